//! One evaluation on the wire: sends the code, once, and records what comes back until it ends or is stopped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::sleep_until;

use super::repl_session::{self, Channel, Link};
use super::{Ending, Evaluation, Repl, Request, State, interrupt};
use crate::base::wire::Frame;
use crate::nrepl::{Message, Replies};

/// How long to wait for the keeper's word on a REPL whose connection closed.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub enum Outcome {
    /// The session can take the next evaluation.
    Reusable,
    Spent {
        is_connection_sound: bool,
    },
}

pub struct Run {
    repl: Arc<Repl>,
    link: Arc<Link>,
    pub channel: Channel,
    evaluation: Arc<Evaluation>,
    pub request: Request,
    replies: Option<Replies>,
    /// The namespace last reported.
    ns: Option<String>,
    has_failed: bool,
    has_error_text: bool,
    is_done: bool,
    /// What the code throws while we stop it is our doing, and is not shown.
    is_stopping: bool,
}

impl Run {
    pub fn new(
        repl: &Arc<Repl>,
        link: &Arc<Link>,
        channel: Channel,
        evaluation: &Arc<Evaluation>,
        request: Request,
    ) -> Self {
        repl.history.began(evaluation);
        Self {
            ns: request.ns.clone().or_else(|| link.ns()),
            repl: repl.clone(),
            link: link.clone(),
            channel,
            evaluation: evaluation.clone(),
            request,
            replies: None,
            has_failed: false,
            has_error_text: false,
            is_done: false,
            is_stopping: false,
        }
    }

    pub async fn in_background(mut self) {
        let outcome = self.complete().await;
        repl_session::close_loose(&self.repl, &self.channel.runtime, &self.channel.session).await;
        if let Outcome::Spent { is_connection_sound: false } = outcome {
            self.link.unpark(&self.channel.connection);
            self.follow_to_the_end();
        }
    }

    pub async fn complete(&mut self) -> Outcome {
        let (deadline, interrupt) = (self.request.started + self.request.timeout, self.evaluation.interrupt.clone());
        let (ending, headline, outcome) = tokio::select! {
            biased;
            () = interrupt.cancelled() => self.stop(false).await,
            () = sleep_until(deadline) => self.stop(true).await,
            exchanged = self.exchange() => match exchanged {
                Ok(()) if self.has_failed => (Ending::Failed, String::new(), Outcome::Reusable),
                Ok(()) => (Ending::Succeeded, String::new(), Outcome::Reusable),
                Err(error) => (Ending::Lost, self.explain_loss(error).await, Outcome::Spent { is_connection_sound: false }),
            },
        };
        if self.request.ns.is_none() && !self.request.background {
            self.link.set_ns(self.ns.clone());
        }
        self.evaluation.finish(ending, headline);
        self.repl.history.ended(&self.evaluation);
        outcome
    }

    async fn exchange(&mut self) -> Result<()> {
        let mut message = Message::op("eval")
            .with("id", self.evaluation.id.to_string().as_str())
            .with("session", self.channel.session.as_str())
            .with("code", self.request.code.as_str())
            .with_some("ns", self.ns.as_deref());
        if self.channel.runtime.dialect.is_jvm() {
            message = message.with("nrepl.middleware.print/quota", self.request.value_limit);
        }
        if self.channel.runtime.has_helpers() {
            message = message.with("eval", "clj-mcp.runtime/evaluate");
            message = message.with("nrepl.middleware.caught/caught", "clj-mcp.runtime/caught");
        }
        self.replies = Some(self.channel.connection.send(message).await?);
        self.absorb_until_done().await
    }

    async fn absorb_until_done(&mut self) -> Result<()> {
        while let (false, Some(replies)) = (self.is_done, &mut self.replies) {
            let reply = replies.next().await?;
            self.absorb(&reply).await?;
        }
        Ok(())
    }

    async fn absorb(&mut self, reply: &Message) -> Result<()> {
        self.is_done |= reply.has_status("done");
        if reply.has_status("unknown-session") {
            bail!("it no longer knows this session, so nothing ran");
        }
        if reply.has_status("namespace-not-found") {
            return self.report_missing_namespace().await;
        }
        self.ns = reply.text("ns").map(String::from).or(self.ns.take());
        if let Some(output) = reply.text("out") {
            self.evaluation.add_output(output);
            self.tap(|| Frame::Out(output.into())).await;
        }
        if let Some(errors) = reply.text("err") {
            self.has_error_text = true;
            self.evaluation.add_output(errors);
            self.tap(|| Frame::Err(errors.into())).await;
        }
        if let Some(value) = reply.text("value") {
            let cut = if reply.has_status("nrepl.middleware.print/truncated") { " ... RESULT TRUNCATED" } else { "" };
            let (ns, dialect) = (self.ns.as_deref().unwrap_or("user"), self.channel.runtime.dialect.name());
            let after = format!("{cut}\n*======== {ns} | {dialect} ========*\n");
            self.evaluation.add_value(value, &after);
            self.tap(|| Frame::Out(format!("=> {value}{after}"))).await;
        }
        if !self.is_stopping
            && (reply.get("ex").is_some() || reply.has_status("error") || reply.has_status("eval-error"))
        {
            self.has_failed = true;
            if !self.has_error_text {
                self.error_line(reply.text("ex").unwrap_or("The REPL reported an error, and gave no detail.")).await;
            }
        }
        if reply.has_status("need-input") {
            let end_of_input = Message::op("stdin").with("session", self.channel.session.as_str()).with("stdin", "");
            self.channel.connection.send(end_of_input).await?;
        }
        Ok(())
    }

    async fn report_missing_namespace(&mut self) -> Result<()> {
        let ns = self.ns.take().unwrap_or_default();
        let advice =
            if self.request.ns.is_some() { "Require it first." } else { "The session has left it; call again." };
        self.has_failed = true;
        self.error_line(&format!("The namespace {ns} is not loaded, so nothing ran. {advice}")).await;
        Ok(())
    }

    async fn stop(&mut self, is_timeout: bool) -> (Ending, String, Outcome) {
        self.is_stopping = true;
        // The command line's reader may be what we are waiting for.
        self.request.tap.take_if(|tap| tap.capacity() == 0);
        let (channel, id) = (self.channel.clone(), self.evaluation.id.to_string());
        let mut stopping = std::pin::pin!(interrupt::stop(&channel, &id));
        let verdict = tokio::select! {
            verdict = &mut stopping => verdict,
            _ = self.absorb_until_done() => stopping.await,
        };
        while let Some(reply) = self.replies.as_mut().and_then(Replies::next_now) {
            let _ = self.absorb(&reply).await;
        }
        let is_jvm = channel.runtime.dialect.is_jvm();
        let stopped = verdict.unwrap_or(!is_jvm && self.is_done);
        let fate = match stopped {
            true => "The code has stopped, but not any future or thread that it started.",
            false => "The code may still be running: this REPL could not stop it. Restarting the REPL does.",
        };
        let outcome =
            if stopped && !is_jvm { Outcome::Reusable } else { Outcome::Spent { is_connection_sound: stopped } };
        match is_timeout {
            true => (
                Ending::TimedOut { stopped },
                format!("Eval timed out after {}ms. {fate}", self.request.timeout.as_millis()),
                outcome,
            ),
            false => (Ending::Interrupted { stopped }, format!("Eval was interrupted. {fate}"), outcome),
        }
    }

    /// Where code cannot be stopped, its result may yet come.
    pub fn follow_to_the_end(mut self) {
        if self.channel.runtime.dialect.is_jvm() || self.evaluation.ending() == Some(Ending::Lost) {
            return;
        }
        self.request.tap = None;
        tokio::spawn(async move {
            while let (false, false, Some(replies)) =
                (self.is_done, self.evaluation.has_overflowed(), &mut self.replies)
            {
                let Some(Ok(reply)) = self.repl.removed.run_until_cancelled(replies.next()).await else { return };
                let _ = self.absorb(&reply).await;
            }
            if self.is_done {
                self.evaluation.finish_late();
            }
        });
    }

    async fn explain_loss(&self, error: anyhow::Error) -> String {
        let mut states = self.repl.state.subscribe();
        let has_news = |state: &State| {
            !matches!(state, State::Connecting)
                && !matches!(state, State::Ready(now) if Arc::ptr_eq(now, &self.channel.runtime))
        };
        let patience = if self.channel.connection.is_closed() { EXIT_PATIENCE } else { Duration::ZERO };
        let state = tokio::time::timeout(patience, states.wait_for(has_news))
            .await
            .ok()
            .and_then(|state| Some(state.ok()?.clone()));
        match state {
            Some(state @ State::Ended(_)) => format!("The evaluation was cut off. {}", self.repl.explain(&state)),
            _ => format!(
                "The evaluation was cut off ({error:#}), and was not sent again. Check what took effect before you repeat it."
            ),
        }
    }

    pub async fn note(&mut self, note: Option<String>) {
        if let Some(note) = note {
            self.error_line(&format!(";; {note}")).await;
        }
    }

    async fn error_line(&mut self, line: &str) {
        self.evaluation.add_line(line);
        self.tap(|| Frame::Err(format!("{line}\n"))).await;
    }

    async fn tap(&mut self, frame: impl FnOnce() -> Frame) {
        if let Some(tap) = &self.request.tap {
            let _ = tap.send(frame()).await;
        }
    }
}
