//! The shapes of macro calls and special forms, and the table of those that we know.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::syntax::edn;

/// How the arguments of a call are to be read. Most are named after the core form that has that shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    Function,
    /// A macro that evaluates each argument, as a function would.
    Call,
    /// A macro that may do anything with its arguments.
    Opaque,
    /// It is opaque, and only quotes its arguments, so they need not be code for this place.
    Quoting,
    /// It is opaque, but defines nothing.
    Query,
    /// Its first argument is a name for the rest, which it evaluates.
    Register,
    /// It is in a library that cannot be seen, so it may be a function or a macro.
    Unseen,
    Quote,
    Var,
    Comment,
    /// `ns`, `require` and their kin.
    Header,
    Do,
    If,
    Cond,
    Condp,
    Case,
    Try,
    Let,
    /// As `let`, but its body is not in tail position.
    With,
    /// Its first argument is a vector of one name and then expressions.
    WithName,
    Loop,
    Recur,
    IfLet,
    WhenLet,
    For,
    Binding,
    Fn,
    Letfn,
    ThreadFirst,
    ThreadLast,
    CondThreadFirst,
    CondThreadLast,
    AsThread,
    Doto,
    Dot,
    DotDot,
    Areduce,
    ThisAs,
    Def,
    Declare,
    Defn,
    /// As `defn`, but it may have `:- Schema` annotations, and its callers need not match its parameters.
    DefnLike,
    Defmacro,
    Defmulti,
    Defmethod,
    Defprotocol,
    Definterface,
    Defrecord,
    Deftype,
    Reify,
    Proxy,
    Extend,
    Deftest,
    Is,
    /// Compojure's `(GET path parameters & body)`.
    Route,
}

static KNOWN: LazyLock<FxHashMap<String, FxHashMap<String, Form>>> = LazyLock::new(|| {
    let table = edn::read(include_str!("../../config/forms.edn")).expect("the table of forms is EDN");
    let table: FxHashMap<String, FxHashMap<Form, Vec<String>>> = table.decode().expect("the table of forms fits");
    let by_name = |(form, names): (Form, Vec<String>)| names.into_iter().map(move |name| (name, form));
    table.into_iter().map(|(namespace, forms)| (namespace, forms.into_iter().flat_map(by_name).collect())).collect()
});

impl Form {
    pub fn known(namespace: &str, name: &str) -> Option<Self> {
        let of_namespace = match namespace.strip_prefix("cljs.") {
            Some("core") => KNOWN.get("clojure.core"),
            Some(rest) => KNOWN.get(&format!("clojure.{}", rest.trim_end_matches(".macros"))),
            None => KNOWN.get(namespace),
        };
        of_namespace?.get(name).copied()
    }

    /// A special form belongs to no namespace, and no local can hide it.
    pub fn special(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "def" => Self::Def,
            "if" => Self::If,
            "do" => Self::Do,
            "let*" => Self::Let,
            "loop*" => Self::Loop,
            "fn*" => Self::Fn,
            "quote" => Self::Quote,
            "var" => Self::Var,
            "recur" => Self::Recur,
            "try" => Self::Try,
            "." => Self::Dot,
            "throw" | "new" | "set!" | "monitor-enter" | "monitor-exit" | "js*" => Self::Function,
            "letfn*" | "case*" | "reify*" | "deftype*" | "defrecord*" | "ns*" | "clojure.core/import*" => Self::Opaque,
            _ => return None,
        })
    }

    pub fn defines(self) -> bool {
        use Form::*;
        matches!(
            self,
            Def | Defn | DefnLike | Defmacro | Defmulti | Defprotocol | Definterface | Defrecord | Deftype | Deftest
        )
    }

    pub fn threads(self) -> bool {
        matches!(self, Self::ThreadFirst | Self::ThreadLast | Self::CondThreadFirst | Self::CondThreadLast | Self::Doto)
    }
}

/// Whether a macro's name suggests that it defines its first argument.
pub fn sounds_like_definer(name: &str) -> bool {
    const WORDS: [&str; 5] = ["default", "defer", "defined", "definition", "deflate"];
    name.trim_start_matches('>').starts_with("def") && !WORDS.iter().any(|word| name.starts_with(word))
}
