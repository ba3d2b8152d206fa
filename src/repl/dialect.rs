//! The kinds of runtime, and the one table of what each can do.

use crate::nrepl::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Clj,
    Shadow,
    Babashka,
    Basilisp,
    Nbb,
    Scittle,
    Unknown,
}

pub struct Capabilities {
    /// Replies and `:nrepl-env-type` call it this.
    pub name: &'static str,
    /// The key among the versions of `describe` that tells it.
    version_key: &'static str,
    /// Its nREPL sessions outlive their connection, and a clone keeps their state.
    pub has_lasting_sessions: bool,
    /// It stays in the last namespace that anyone sent, so each request must name its own.
    pub shares_namespace: bool,
    /// It obeys the `ns` of a request.
    pub takes_namespace: bool,
    /// It stops printing a value at nREPL's quota.
    pub limits_printing: bool,
    /// An interrupt may leave the nREPL session with no working thread, and `done` says nothing of the code.
    pub interrupt_spoils_session: bool,
    /// It is a JVM, where our `.clj` helpers load.
    pub runs_helpers: bool,
    /// It is Babashka or nbb, where the helpers that are written for interpreters load.
    pub runs_interpreter_helpers: bool,
    /// It has no `namespace-not-found` status, and says this of the namespace instead.
    pub missing_namespace_text: Option<&'static str>,
    /// This code prints what its own report of `*e` leaves out, and changes nothing in the session.
    pub error_detail: Option<&'static str>,
    /// This code gives its folder and its process id.
    pub process_info: Option<&'static str>,
    /// This code makes `repl` an alias of its own exploring functions.
    pub alias_repl: Option<&'static str>,
    /// This code gives its classpath as one string.
    pub classpath: Option<&'static str>,
    /// This function of its port keeps it alive when a client leaves before its answer.
    pub guard_sockets: Option<&'static str>,
}

const UNKNOWN: Capabilities = Capabilities {
    name: "unknown",
    version_key: "",
    has_lasting_sessions: false,
    shares_namespace: false,
    takes_namespace: true,
    limits_printing: false,
    interrupt_spoils_session: false,
    runs_helpers: false,
    runs_interpreter_helpers: false,
    missing_namespace_text: None,
    error_detail: None,
    process_info: None,
    alias_repl: None,
    classpath: None,
    guard_sockets: None,
};

const JVM: Capabilities = Capabilities {
    name: "clj",
    version_key: "clojure",
    has_lasting_sessions: true,
    limits_printing: true,
    interrupt_spoils_session: true,
    runs_helpers: true,
    process_info: Some(include_str!("clj/process_info.clj")),
    alias_repl: Some(include_str!("clj/alias_repl.clj")),
    classpath: Some(include_str!("clj/classpath.clj")),
    ..UNKNOWN
};

const INTERPRETER: Capabilities = Capabilities { shares_namespace: true, ..UNKNOWN };

impl Dialect {
    /// Several of these also report a version of Clojure, so the JVM's come last.
    const KNOWN: [Self; 6] = [Self::Babashka, Self::Basilisp, Self::Nbb, Self::Scittle, Self::Clj, Self::Shadow];

    pub const fn capabilities(self) -> Capabilities {
        match self {
            Self::Clj => JVM,
            Self::Shadow => Capabilities { name: "shadow", ..JVM },
            Self::Babashka => Capabilities {
                name: "bb",
                version_key: "babashka",
                runs_interpreter_helpers: true,
                missing_namespace_text: Some("No namespace: {} found"),
                error_detail: Some(include_str!("clj/error_detail.bb")),
                process_info: JVM.process_info,
                alias_repl: JVM.alias_repl,
                classpath: Some(include_str!("clj/classpath.bb")),
                ..INTERPRETER
            },
            Self::Basilisp => Capabilities {
                name: "basilisp",
                version_key: "basilisp",
                process_info: Some(include_str!("clj/process_info.lpy")),
                alias_repl: Some(include_str!("clj/alias_repl.lpy")),
                ..INTERPRETER
            },
            // All of nbb's clients share one `*1`, which any question of ours would overwrite.
            Self::Nbb => Capabilities {
                name: "nbb",
                version_key: "nbb-nrepl",
                takes_namespace: false,
                runs_interpreter_helpers: true,
                guard_sockets: Some(include_str!("clj/guard_sockets.cljs")),
                ..INTERPRETER
            },
            Self::Scittle => Capabilities { name: "scittle", version_key: "sci-nrepl", ..INTERPRETER },
            Self::Unknown => UNKNOWN,
        }
    }

    pub fn name(self) -> &'static str {
        self.capabilities().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::KNOWN.into_iter().find(|dialect| dialect.name() == name)
    }

    /// Tells the dialect from a server's answer to `describe`.
    pub(super) fn detect(description: &Message) -> Self {
        let has = |map, key| description.get(map).and_then(|map| map.get(key)).is_some();
        let first_ns = description.get("aux").and_then(|aux| aux.text("current-ns"));
        match Self::KNOWN.into_iter().find(|dialect| has("versions", dialect.capabilities().version_key)) {
            // A project may give shadow-cljs another first namespace, so its op counts too.
            Some(Self::Clj) if first_ns == Some("shadow.user") || has("ops", "shadow-remote-init") => Self::Shadow,
            found => found.unwrap_or(Self::Unknown),
        }
    }
}
