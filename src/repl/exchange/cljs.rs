//! The ClojureScript side of an exchange: it cuts the code up, and tells from the replies whether a form failed.

use std::ops::Range;

use anyhow::Result;

use super::Exchange;
use crate::nrepl::Message;
use crate::repl::repl_session::Channel;
use crate::repl::{Event, Mode, Notice, Purpose, cljs_mode};
use crate::syntax::parse;

/// The functions of shadow-cljs, figwheel-main and Piggieback that take a session into ClojureScript.
const ENTRANCES: [&str; 5] = ["repl", "nrepl-select", "node-repl", "browser-repl", "cljs-repl"];
const SHADOW_FAILED_VALUES: [&str; 2] = [":repl/exception!", ":repl/print-error!"];
const SHADOW_TIMEOUT: &str = "Timeout while waiting for result.";
const QUIT: &str = ":cljs/quit";

/// This is about the part of the code that was sent last.
#[derive(Default)]
pub(super) struct Cljs {
    pub mode: Mode,
    pub has_left_piggieback: bool,
    signs: Signs,
}

impl Cljs {
    pub fn is_on(&self) -> bool {
        self.mode != Mode::Clojure
    }

    pub fn note(&mut self, reply: &Message) {
        self.signs.note(&self.mode, reply);
    }

    pub fn has_given_up(&self) -> bool {
        self.signs.has_given_up
    }
}

impl Exchange {
    pub(super) fn may_be_cljs(&self) -> bool {
        self.channel.runtime.has_cljs() && matches!(self.request.purpose, Purpose::User | Purpose::ClojureScript)
    }

    /// The mode is read again after each part that may have changed it.
    pub(super) async fn send_by_mode(&mut self, code: &str) -> Result<()> {
        let mut parts = Parts::of(code);
        let Some(mut has_runtime) = self.find_mode(self.request.ns.clone()).await else { return Ok(()) };
        while parts.forms_left() > 0 {
            let part = parts.next(&self.cljs.mode);
            if self.cljs.is_on() {
                self.send_form(part, has_runtime).await?;
            } else {
                self.send_part(part).await?;
                if parts.forms_left() > 0 && !self.has_failed {
                    has_runtime = self.find_mode(None).await == Some(true);
                }
            }
            if parts.forms_left() > 0 && (self.has_failed || part == QUIT) {
                self.record(Event::Notice(Notice::FormsLeft(parts.forms_left()))).await;
                break;
            }
        }
        Ok(())
    }

    /// Gives whether that mode has a runtime, or `None` if it lacks the namespace `ns`.
    async fn find_mode(&mut self, ns: Option<String>) -> Option<bool> {
        let Channel { runtime, nrepl_id, .. } = &self.channel;
        let standing = cljs_mode::prepare(runtime, nrepl_id, ns.clone(), self.request.timeout).await;
        self.evaluation.transcript().mode = standing.mode.clone();
        self.cljs.mode = standing.mode;
        if let Some(ns) = ns.filter(|_| standing.lacks_namespace) {
            self.has_failed = true;
            self.record(Event::MissingNamespace { ns, was_requested: true }).await;
            return None;
        }
        Some(!standing.lacks_runtime)
    }

    async fn send_form(&mut self, form: &str, has_runtime: bool) -> Result<()> {
        if form == QUIT && self.cljs.mode.uses_piggieback() {
            let ns = cljs_mode::leave(&self.channel.runtime, &self.channel.nrepl_id).await?;
            (self.cljs.has_left_piggieback, self.is_done) = (true, true);
            return self.absorb(&Message::op("eval").with("ns", ns.as_str()).with("value", form)).await;
        }
        if !has_runtime && form != QUIT {
            self.has_failed = true;
            self.record(Event::Notice(Notice::NoJsRuntime)).await;
            return Ok(());
        }
        self.cljs.signs = Signs::default();
        self.send_part(form).await?;
        self.has_failed |= self.cljs.signs.has_failed();
        if let Some(error) = self.cljs.signs.unexplained.take() {
            self.record(error).await;
        }
        if self.cljs.has_given_up() {
            self.record(Event::Notice(Notice::ShadowGaveUp)).await;
        }
        Ok(())
    }
}

/// Code that is still to be sent. Piggieback reads only the first form of a request, and shadow-cljs would go on
/// after a timeout, so ClojureScript goes one form at a time.
struct Parts<'a> {
    code: &'a str,
    /// Each says whether it may enter ClojureScript. The next one comes last.
    forms: Vec<(Range<usize>, bool)>,
    sent: usize,
}

impl<'a> Parts<'a> {
    fn of(code: &'a str) -> Self {
        let enters = |head: &str| head.rsplit('/').next().is_some_and(|name| ENTRANCES.contains(&name));
        let mut forms: Vec<_> =
            parse(code).root().forms().map(|it| (it.range(), it.head().is_some_and(enters))).collect();
        forms.reverse();
        Self { code, forms, sent: 0 }
    }

    fn forms_left(&self) -> usize {
        self.forms.len()
    }

    fn next(&mut self, mode: &Mode) -> &'a str {
        let from = self.sent;
        while let Some((form, enters)) = self.forms.pop() {
            self.sent = form.end;
            if *mode != Mode::Clojure {
                return &self.code[form];
            }
            if enters && !self.forms.is_empty() {
                return &self.code[from..form.end];
            }
        }
        &self.code[from..]
    }
}

/// What the replies to one form of ClojureScript amount to. Few of its failures have a status.
#[derive(Default)]
struct Signs {
    has_value: bool,
    follows_error_text: bool,
    is_fault: bool,
    /// Piggieback names an exception's class before it describes the exception.
    unexplained: Option<Event>,
    /// shadow-cljs has stopped waiting for the runtime.
    has_given_up: bool,
}

impl Signs {
    fn note(&mut self, mode: &Mode, reply: &Message) {
        self.unexplained.take_if(|_| reply.get("out").or(reply.get("err")).is_some());
        if reply.reports_failure() {
            self.unexplained = Some(Event::SilentError(reply.text("ex").map(String::from)));
        }
        if let Some(text) = reply.text("err") {
            self.follows_error_text = !text.trim().is_empty();
            self.has_given_up |= text.starts_with(SHADOW_TIMEOUT);
            // shadow-cljs runs no code that has a warning. Piggieback does, and gives `nil` for what is undefined.
            let is_warning =
                (text.starts_with("WARNING: ") && text.contains(" at line ")) || text.contains("Compile Warning");
            self.is_fault |= is_warning && mode.uses_piggieback();
        }
        if let Some(value) = reply.text("value") {
            // shadow-cljs marks the `nil` that stands for no result.
            let is_stand_in = value == "nil" && reply.get("printed-value").is_some() && self.follows_error_text;
            self.is_fault |= matches!(mode, Mode::Shadow(_)) && (is_stand_in || SHADOW_FAILED_VALUES.contains(&value));
            self.has_value = true;
        }
    }

    fn has_failed(&self) -> bool {
        self.is_fault || !self.has_value
    }
}
