//! One evaluation on the wire: it sends the code, once, and records what comes back until that ends or is stopped.

mod cljs;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use tokio::time::sleep_until;

use self::cljs::Cljs;
use super::helper::{Function, RUNTIME};
use super::repl_session::{Channel, ChannelState, ReplSession};
use super::{Dialect, Ending, EvalRequest, Evaluation, Event, Image, Notice, Repl, State, interrupt, process_log};
use crate::base::{in_background, text};
use crate::nrepl::{Message, Replies};

/// How long to wait for the keeper's word on a REPL whose connection closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const HEAP_TIMEOUT: Duration = Duration::from_secs(3);

static IS_HEAP_FULL: Function<[(); 0], bool> = Function::new(&RUNTIME, "heap-full?");

/// `print-value` in runtime.clj writes this, a MIME type and Base64.
const IMAGE_MARK: &str = "\u{1}image ";
/// That function bounds its own text, so this only has to fit an image.
const IMAGE_LIMIT: usize = 6 << 20;

pub struct Exchange {
    repl: Arc<Repl>,
    channel: Channel,
    evaluation: Arc<Evaluation>,
    code: String,
    request: EvalRequest,
    replies: Option<Replies>,
    /// The namespace that the REPL last reported.
    ns: Option<String>,
    /// The namespace that the session knows itself to be in.
    known_ns: Option<String>,
    has_failed: bool,
    has_error_text: bool,
    is_done: bool,
    /// What the code throws while we stop it is our doing, and is not recorded.
    is_stopping: bool,
    cljs: Cljs,
}

impl Exchange {
    pub fn begin(
        repl: &Arc<Repl>,
        channel: Channel,
        evaluation: &Arc<Evaluation>,
        code: String,
        request: EvalRequest,
    ) -> Self {
        repl.history.began(evaluation);
        let ns = request.ns.clone().or_else(|| repl.sessions.row(evaluation.session, request.purpose)?.ns);
        Self {
            known_ns: ns.clone(),
            ns,
            repl: repl.clone(),
            channel,
            evaluation: evaluation.clone(),
            code,
            request,
            replies: None,
            has_failed: false,
            has_error_text: false,
            is_done: false,
            is_stopping: false,
            cljs: Cljs::default(),
        }
    }

    pub async fn run_in_background(mut self, parent: Arc<ReplSession>) {
        let next = self.run().await;
        self.repl.sessions.close_background(&self.channel.nrepl_id, &self.channel.runtime).await;
        if matches!(next, ChannelState::NeedsClone { connection: None, .. }) || self.is_left_running() {
            parent.drop_background_connection(&self.channel.connection);
            self.follow_to_the_end();
        }
    }

    /// Gives the state in which the next evaluation finds the nREPL session.
    pub async fn run(&mut self) -> ChannelState {
        let (interrupt, after) = (self.evaluation.interrupt.clone(), self.request.timeout);
        let ending = tokio::select! {
            biased;
            () = interrupt.cancelled() => Ending::Interrupted { has_stopped: self.stop().await },
            () = sleep_until(self.request.deadline()) => {
                if self.request.is_for_model && !self.cljs.is_on() {
                    let frames = interrupt::whereabouts(&self.channel).await;
                    self.evaluation.transcript().whereabouts = frames;
                }
                Ending::TimedOut { after, has_stopped: self.stop().await }
            }
            exchanged = self.send() => match exchanged {
                Ok(()) if self.has_failed => Ending::Failed,
                Ok(()) => Ending::Succeeded,
                Err(error) => self.explain_loss(error).await,
            },
        };
        if self.has_run_out_of_memory(&ending).await {
            self.record(Event::Notice(Notice::OutOfMemory)).await;
        }
        let next = if self.cljs.has_left_piggieback {
            // The session's thread may be waiting for a JavaScript runtime that will never answer.
            let Channel { connection, runtime, .. } = &self.channel;
            ChannelState::NeedsClone { connection: Some(connection.clone()), runtime: Arc::downgrade(runtime) }
        } else if self.cljs.mode.is_left_to_run() && !ending.is_lost() {
            ChannelState::Open(self.channel.clone())
        } else {
            self.channel.clone().after(&ending)
        };
        if (self.request.ns.is_none() || self.cljs.has_left_piggieback) && !self.request.background {
            self.repl.sessions.set_namespace(self.evaluation.session, self.request.purpose, self.ns.clone()).await;
        }
        self.evaluation.finish(ending);
        self.repl.history.ended(&self.evaluation);
        next
    }

    /// A JVM whose heap is full may be unable to answer, and then only its log tells.
    async fn has_run_out_of_memory(&self, ending: &Ending) -> bool {
        let tells = |event: &Event| matches!(event, Event::Err(text) | Event::SilentError(Some(text)) if process_log::tells_of_full_heap(text));
        match ending {
            Ending::Succeeded | Ending::Interrupted { .. } => false,
            Ending::TimedOut { has_stopped: true, .. } => {
                let runtime = &self.channel.runtime;
                runtime.has_helpers() && runtime.call(&IS_HEAP_FULL, [], HEAP_TIMEOUT).await.unwrap_or(false)
            }
            Ending::Failed => self.evaluation.transcript().events().any(tells),
            _ => process_log::tells_of_full_heap(&self.repl.log_tail()),
        }
    }

    async fn send(&mut self) -> Result<()> {
        let code = std::mem::take(&mut self.code);
        if self.may_be_cljs() { self.send_by_mode(&code).await } else { self.send_part(&code).await }
    }

    async fn send_part(&mut self, code: &str) -> Result<()> {
        (self.replies, self.is_done) = (None, false);
        let mut message = Message::op("eval")
            .with("id", self.evaluation.id.to_string().as_str())
            .with("session", self.channel.nrepl_id.as_str())
            .with("code", code)
            .with_some("ns", self.ns.as_deref());
        if self.cljs.mode.uses_piggieback() {
            // With any other printer it calls cljs.pprint, which a page no longer has once it is reloaded.
            message = message.with("nrepl.middleware.print/print", "nrepl.util.print/pr");
            message = message.with("nrepl.middleware.print/quota", self.request.value_limit);
        } else if self.request.is_for_model
            && self.channel.runtime.has_helpers()
            && self.channel.runtime.dialect == Dialect::Clj
        {
            message = message.with("nrepl.middleware.print/print", "clj-mcp.runtime/print-value");
            message = message.with("nrepl.middleware.print/quota", IMAGE_LIMIT);
        } else if self.channel.runtime.capabilities().limits_printing {
            message = message.with("nrepl.middleware.print/quota", self.request.value_limit);
        }
        if self.channel.runtime.has_helpers() {
            message = message.with("eval", "clj-mcp.runtime/evaluate-for-client");
            message = message.with("nrepl.middleware.caught/caught", "clj-mcp.runtime/caught");
        }
        self.replies = Some(self.channel.connection.send(message).await?);
        self.absorb_until_done().await?;
        self.add_error_detail().await
    }

    async fn add_error_detail(&mut self) -> Result<()> {
        let is_wanted = self.has_error_text && self.has_failed && self.request.is_for_model;
        let Some(code) = self.channel.runtime.capabilities().error_detail.filter(|_| is_wanted) else { return Ok(()) };
        let question = Message::op("eval").with("session", self.channel.nrepl_id.as_str()).with("code", code);
        let mut replies = self.channel.connection.send(question).await?;
        loop {
            let reply = replies.next().await?;
            if let Some(detail) = reply.text("out") {
                self.record(Event::Err(detail.into())).await;
            }
            if reply.has_status("done") {
                return Ok(());
            }
        }
    }

    fn tells_of_missing_namespace(&self, reply: &Message) -> bool {
        let pattern = self.channel.runtime.capabilities().missing_namespace_text;
        let text = pattern.zip(self.ns.as_deref()).map(|(pattern, ns)| pattern.replace("{}", ns));
        let is_said = text.zip(reply.text("err")).is_some_and(|(text, errors)| errors.contains(&text));
        reply.has_status("namespace-not-found") || (is_said && self.evaluation.value().is_none())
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
        ensure!(!reply.has_status("unknown-session"), "it no longer knows this session, so nothing ran");
        if self.tells_of_missing_namespace(reply) {
            self.has_failed = true;
            let ns = self.ns.take().unwrap_or_default();
            self.record(Event::MissingNamespace { ns, was_requested: self.request.ns.is_some() }).await;
            return Ok(());
        }
        self.ns = reply.text("ns").map(String::from).or(self.ns.take());
        if self.cljs.is_on() && self.is_stopping {
            return Ok(());
        }
        self.cljs.note(reply);
        let has_cljs = self.channel.runtime.has_cljs();
        let plain = |printed: &str| if has_cljs { text::without_colour(printed) } else { printed.into() };
        if let Some(output) = reply.text("out") {
            self.record(Event::Out(plain(output))).await;
        }
        if let Some(errors) = reply.text("err") {
            self.has_error_text = true;
            self.record(Event::Err(plain(errors))).await;
        }
        if let Some(value) = reply.text("value") {
            let is_cut = reply.has_status("nrepl.middleware.print/truncated");
            let (ns, dialect) = (self.ns.clone().unwrap_or("user".into()), self.channel.runtime.dialect);
            let is_ns_news = self.note_namespace(&ns, dialect);
            let printed = self.take_image(value).unwrap_or_else(|| value.into());
            self.record(Event::Value { printed, is_cut, ns, dialect, is_ns_news }).await;
        }
        if reply.reports_failure() && !self.is_stopping {
            let is_explained = self.has_error_text || (self.has_failed && self.ns.is_none());
            self.has_failed = true;
            if !is_explained && !self.cljs.is_on() {
                self.record(Event::SilentError(reply.text("ex").map(String::from))).await;
            }
        }
        if reply.has_status("need-input") {
            let end_of_input = Message::op("stdin").with("session", self.channel.nrepl_id.as_str()).with("stdin", "");
            self.channel.connection.send(end_of_input).await?;
        }
        Ok(())
    }

    /// Gives whether it is news. Until it hears otherwise, a session takes itself to be in `user` on a JVM.
    fn note_namespace(&mut self, ns: &str, dialect: Dialect) -> bool {
        let is_lasting = self.request.ns.is_none() && !self.request.background;
        let is_expected = match self.known_ns.replace(ns.into()) {
            Some(known) => known == ns,
            None => ns == "user" && matches!(dialect, Dialect::Clj | Dialect::Unknown),
        };
        is_lasting && !is_expected
    }

    /// Keeps a value that is an image, and gives the text that stands for it.
    fn take_image(&self, value: &str) -> Option<String> {
        let (mime_type, data) =
            value.strip_prefix(IMAGE_MARK).filter(|_| self.request.is_for_model)?.split_once(' ')?;
        let bytes = base64::prelude::BASE64_STANDARD.decode(data).ok()?;
        let printed = format!("#image[{mime_type}, {} bytes]", bytes.len());
        self.evaluation.transcript().image = Some(Image { mime_type: mime_type.into(), bytes });
        Some(printed)
    }

    pub async fn record(&mut self, event: Event) {
        self.known_ns.take_if(|_| matches!(event, Event::Notice(Notice::OtherRepl { .. })));
        let Some(listener) = &self.request.listener else { return self.evaluation.transcript().push(event) };
        self.evaluation.transcript().push(event.clone());
        let _ = listener.send(event).await;
    }

    /// Gives whether the code is known to have stopped.
    async fn stop(&mut self) -> bool {
        if self.cljs.mode.is_left_to_run() {
            return false;
        }
        self.is_stopping = true;
        // A listener that does not read may be what we are waiting for.
        self.request.listener.take_if(|listener| listener.capacity() == 0);
        let (channel, id) = (self.channel.clone(), self.evaluation.id.to_string());
        let mut stopping = std::pin::pin!(interrupt::stop(&channel, &id));
        let verdict = tokio::select! {
            verdict = &mut stopping => verdict,
            _ = self.absorb_until_done() => stopping.await,
        };
        while let Some(reply) = self.replies.as_mut().and_then(Replies::next_now) {
            let _ = self.absorb(&reply).await;
        }
        !self.cljs.is_on()
            && verdict.unwrap_or(self.is_done && !channel.runtime.capabilities().interrupt_spoils_session)
    }

    /// Whether ClojureScript was sent that has not answered, and may yet.
    pub fn is_left_running(&self) -> bool {
        self.cljs.mode.is_left_to_run() && self.replies.is_some() && !self.is_done
    }

    /// Where code cannot be stopped, its result may yet come.
    pub fn follow_to_the_end(mut self) {
        let is_lost = self.evaluation.ending().is_some_and(|ending| ending.is_lost());
        if is_lost || (self.channel.runtime.capabilities().interrupt_spoils_session && !self.is_left_running()) {
            return;
        }
        self.request.listener = None;
        in_background(async move {
            while !self.is_done {
                let has_overflowed = self.evaluation.transcript().dropped > 0;
                let Some(replies) = self.replies.as_mut().filter(|_| !has_overflowed) else { return };
                let Some(Ok(reply)) = self.repl.removed.run_until_cancelled(replies.next()).await else { return };
                let _ = self.absorb(&reply).await;
            }
            let mut transcript = self.evaluation.transcript();
            (transcript.has_ended_late, transcript.is_ending_read) = (!self.cljs.has_given_up(), false);
        });
    }

    async fn explain_loss(&self, error: anyhow::Error) -> Ending {
        let has_moved_on = |state: &State| match state {
            State::Connecting => false,
            State::Ready(runtime) => !Arc::ptr_eq(runtime, &self.channel.runtime),
            State::Unreachable(_) | State::Ended(_) => true,
        };
        if self.channel.connection.is_closed() {
            let _ = tokio::time::timeout(EXIT_TIMEOUT, self.repl.states().wait_for(has_moved_on)).await;
        }
        match self.repl.runtime_or_report(self.repl.state()) {
            Err(ended) if self.repl.has_ended() => Ending::ReplEnded(ended),
            _ => Ending::ConnectionLost(format!("{error:#}")),
        }
    }
}
