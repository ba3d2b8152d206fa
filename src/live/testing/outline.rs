//! A file as its top-level forms: what kind each is, and which vars it names.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::analysis::{DefinitionKind, Place, Platform, Require, Role, Target, Usage, Uses, split_symbol};
use crate::project::index::Source;
use crate::syntax::{Kind, Lexer, LineIndex, Node, parse};

/// With these, code can reach any var.
const REFLECTING: [&str; 14] = [
    "resolve",
    "ns-resolve",
    "requiring-resolve",
    "find-var",
    "intern",
    "eval",
    "load-string",
    "ns-publics",
    "ns-interns",
    "ns-map",
    "all-ns",
    "run-tests",
    "run-all-tests",
    "test-ns",
];
/// With these, code can read a file that no `ns` form names.
const LOADING: [&str; 6] = ["require", "use", "requiring-resolve", "load", "load-file", "file-seq"];
/// These change how the forms after them compile.
const STEERING: [&str; 6] =
    ["*unchecked-math*", "*assert*", "*data-readers*", "*default-data-reader-fn*", "*compiler-options*", "in-ns"];
/// These functions of the core library have effects, although their names do not end in `!`.
const EFFECTFUL: [&str; 16] = [
    "alter-var-root",
    "intern",
    "derive",
    "underive",
    "require",
    "eval",
    "extend",
    "extend-type",
    "extend-protocol",
    "defmethod",
    "add-watch",
    "dosync",
    "future",
    "send",
    "spit",
    "deliver",
];
/// These call the functions that they are given.
const CALLING: [&str; 22] = [
    "apply",
    "every?",
    "filter",
    "filterv",
    "group-by",
    "iterate",
    "keep",
    "keep-indexed",
    "map",
    "map-indexed",
    "mapcat",
    "mapv",
    "pmap",
    "reduce",
    "reduce-kv",
    "remove",
    "repeatedly",
    "some",
    "transduce",
    "update",
    "update-in",
    "update-vals",
];
/// These change only what their caller has made.
const TRANSIENT: [&str; 7] = ["volatile!", "vswap!", "vreset!", "conj!", "assoc!", "dissoc!", "persistent!"];
/// These make a value that can change.
const STATEFUL: [&str; 6] = ["atom", "ref", "agent", "volatile!", "promise", "object-array"];

pub struct Outline {
    pub source: Arc<Source>,
    pub uses: Option<Arc<Uses>>,
    pub forms: Vec<TopForm>,
    /// This hashes what the reader passes over: discarded forms, and the branches for other platforms.
    pub skipped_hash: u64,
    /// These are its strings that could be relative paths.
    pub paths: BTreeSet<String>,
    pub loads_files: bool,
    pub sets_properties: bool,
    /// It asks for a garbage collection, so it may be waiting for an object to go.
    pub collects_garbage: bool,
    pub holds_weakly: bool,
    /// A form compiles alone as it would in its place.
    pub is_patchable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FormKind {
    Function,
    Test,
    /// It is a `def` whose value is made with no effect.
    Value,
    Macro,
    /// It concerns only its own namespace and those that require it: `ns`, `use-fixtures`, `declare`.
    Scoped,
    Comment,
    Other,
}

pub struct TopForm {
    pub kind: FormKind,
    pub name: Option<String>,
    pub hash: u64,
    pub signature: Signature,
    pub range: Range<usize>,
    pub lines: Range<usize>,
    pub references: BTreeSet<Reference>,
    pub reflects: bool,
    /// Its own code, less what it quotes, can have an effect, or it is a value that holds state.
    pub acts: bool,
}

/// Hashes of a function or a test without its body.
#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub whole: u64,
    /// This covers what its callers are compiled against, which leaves out the docstring and plain parameters.
    pub compiled: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub name: Box<str>,
    /// With none, it could be any namespace's.
    pub namespace: Option<Box<str>>,
    /// The var's present value may be kept, where a call or `#'f` looks it up each time.
    pub may_capture: bool,
    /// It is not simply called, so its metadata may be read.
    pub may_inspect: bool,
    pub is_quoted: bool,
}

impl Outline {
    pub fn read(source: &Arc<Source>, uses: Option<Arc<Uses>>) -> Self {
        let mut outline = Self {
            source: source.clone(),
            uses: uses.clone(),
            forms: Vec::new(),
            skipped_hash: source.hash,
            paths: BTreeSet::new(),
            loads_files: false,
            sets_properties: false,
            collects_garbage: false,
            holds_weakly: false,
            is_patchable: false,
        };
        let header = &source.declarations.header;
        let (Some(text), Some(uses), false) = (source.text(), uses, source.declarations.is_broken) else {
            return outline;
        };
        let (tree, lines) = (parse(&text), LineIndex::new(&text));
        let (mut skipped, mut reached) = (Xxh3::new(), 0);
        let mut skip = |gap: &str| {
            Lexer::new(gap)
                .filter(|token| !token.kind.is_trivia())
                .for_each(|token| gap[token.range()].hash(&mut skipped))
        };
        // Names that come from further down the file would be known too early.
        let gives_names = |it: &Require| it.alias.is_some() || it.refers_all || !it.refers.is_empty();
        outline.is_patchable = header.parts.is_empty()
            && header.requires.iter().all(|it| it.is_in_ns_form || !it.loads || !gives_names(it))
            && header.imports.iter().all(|import| import.range.start < header.range.end);
        for node in Platform::Clj.forms(tree.root()) {
            skip(&text[reached..node.start()]);
            reached = node.end();
            let reader = FormReader { source, uses: &uses, text: &text, node };
            let (kind, name, signature) = reader.classify();
            let mut form = TopForm {
                kind,
                name,
                signature,
                hash: xxh3_64(node.text().as_bytes()),
                range: node.range(),
                lines: lines.line(node.start())..lines.line(node.end()) + 1,
                references: BTreeSet::new(),
                reflects: false,
                acts: false,
            };
            if kind != FormKind::Comment {
                let symbols = node.descendants().filter(|it| it.kind() == Kind::Symbol && is_quoted(*it));
                let quoted: BTreeSet<usize> = symbols.map(|symbol| symbol.start()).collect();
                for usage in reader.usages() {
                    let is_quoted = quoted.contains(&usage.range().start);
                    form.references.extend(reader.reference(usage, is_quoted));
                    form.acts |= !is_quoted && may_set_statics(uses.target(usage));
                }
                node.descendants().for_each(|inner| outline.note(&mut form, inner));
            }
            outline.forms.push(form);
        }
        skip(&text[reached..]);
        outline.skipped_hash = skipped.finish();
        outline
    }

    fn note(&mut self, form: &mut TopForm, node: Node<'_>) {
        let text = node.text();
        if node.kind() == Kind::Symbol {
            let name = split_symbol(text).1;
            form.reflects |= REFLECTING.contains(&name);
            let holds_state = form.kind == FormKind::Value && STATEFUL.contains(&name);
            form.acts |= (is_effect(name) || holds_state) && !is_quoted(node);
            self.loads_files |= LOADING.contains(&name);
            self.sets_properties |= name.starts_with("setProperty");
            self.collects_garbage |= matches!(text, "System/gc" | "java.lang.System/gc" | ".gc");
            self.holds_weakly |=
                ["WeakReference", "PhantomReference", "WeakHashMap"].iter().any(|it| text.contains(it));
            let is_only_read = matches!(form.kind, FormKind::Function | FormKind::Test)
                && node.parent().and_then(Node::head).is_some_and(|head| matches!(head, "when" | "if" | "and" | "or"));
            self.is_patchable &= is_only_read || !STEERING.contains(&name);
        } else if node.kind() == Kind::Str && text.len() < 200 && !text.contains(['\n', '\\']) {
            self.paths.insert(text.trim_matches('"').trim_start_matches("./").into());
        }
    }

    pub fn namespace(&self) -> &str {
        self.source.declarations.namespace()
    }

    pub fn usages(&self, form: &TopForm) -> impl Iterator<Item = (&Usage, &Target)> {
        let range = form.range.clone();
        self.uses.iter().flat_map(move |uses| within(uses, &range).iter().map(|usage| (usage, uses.target(usage))))
    }
}

fn is_effect(name: &str) -> bool {
    (name.ends_with('!') && !TRANSIENT.contains(&name)) || EFFECTFUL.contains(&name)
}

fn may_set_statics(target: &Target) -> bool {
    let Target::StaticMember { class, name } = target else { return false };
    let is_of_jdk = class.starts_with("java.") || class.starts_with("clojure.lang.");
    !is_of_jdk || name.starts_with("set") || name.starts_with("clear")
}

fn is_quoted(node: Node<'_>) -> bool {
    let is_mark = |kind: &Kind| matches!(kind, Kind::Quote | Kind::SyntaxQuote | Kind::Unquote | Kind::UnquoteSplicing);
    matches!(node.ancestors().map(Node::kind).find(is_mark), Some(Kind::Quote | Kind::SyntaxQuote))
}

fn within<'a>(uses: &'a Uses, range: &Range<usize>) -> &'a [Usage] {
    let at = |offset: usize| uses.usages.partition_point(|usage| usage.range().start < offset);
    &uses.usages[at(range.start)..at(range.end)]
}

struct FormReader<'a> {
    source: &'a Source,
    uses: &'a Uses,
    text: &'a str,
    node: Node<'a>,
}

impl FormReader<'_> {
    fn usages(&self) -> &[Usage] {
        within(self.uses, &self.node.range())
    }

    fn is_called(&self, usage: &Usage) -> bool {
        self.text[..usage.range().start].ends_with('(')
    }

    fn reference(&self, usage: &Usage, is_quoted: bool) -> Option<Reference> {
        let (namespace, name) = match self.uses.target(usage) {
            _ if matches!(usage.role, Role::Definition | Role::Header) => return None,
            Target::Var { namespace, .. } if &**namespace == "clojure.core" => return None,
            Target::Var { namespace, name } => (Some(namespace.clone()), name.clone()),
            Target::Unresolved(symbol) => (None, split_symbol(symbol).1.into()),
            _ => return None,
        };
        let may_inspect = usage.is_doubtful || !self.is_called(usage);
        let may_capture = usage.is_doubtful || (may_inspect && usage.role != Role::VarItself);
        Some(Reference { name, namespace, may_capture, may_inspect, is_quoted })
    }

    fn classify(&self) -> (FormKind, Option<String>, Signature) {
        let parts = Platform::Clj.forms(self.node);
        let head = parts.first().filter(|_| self.node.kind() == Kind::List).and_then(|head| self.uses.at(head.start()));
        let head = match head.map(|usage| self.uses.target(usage)) {
            Some(Target::Var { namespace, name }) if matches!(&**namespace, "clojure.core" | "clojure.test") => &**name,
            _ => self.node.head().filter(|head| matches!(*head, "def" | "ns")).unwrap_or_default(),
        };
        let all = &self.source.declarations.definitions;
        let mut inside = all.iter().filter(|it| self.node.range().contains(&it.range.start));
        let only = inside.next().filter(|_| inside.next().is_none()).filter(|first| {
            let counts = |kind: &DefinitionKind, place| *kind != DefinitionKind::Declared && place != Place::Comment;
            all.iter().filter(|it| it.name == first.name && counts(&it.kind, it.place)).count() == 1
        });
        let name = only.map(|definition| definition.name.clone());
        let plain = |kind, name| (kind, name, Signature::default());
        match head {
            "comment" => plain(FormKind::Comment, None),
            "defmacro" if name.is_some() => plain(FormKind::Macro, name),
            "ns" | "use-fixtures" | "defmacro" | "declare" => plain(FormKind::Scoped, None),
            "def" | "defonce" if name.is_some() && self.has_no_effect() => plain(FormKind::Value, name),
            "deftest" | "deftest-" if name.is_some() => {
                let whole = xxh3_64(&self.text.as_bytes()[self.node.start()..parts[1].end()]);
                (FormKind::Test, name, Signature { whole, compiled: whole })
            }
            "defn" | "defn-" if name.is_some() => {
                self.signature(&parts).map_or(plain(FormKind::Other, None), |it| (FormKind::Function, name, it))
            }
            _ => plain(FormKind::Other, None),
        }
    }

    /// There is none if the function's metadata holds code, which runs or is compiled into its callers.
    fn signature(&self, parts: &[Node<'_>]) -> Option<Signature> {
        let is_arity = |part: &Node<'_>| matches!(part.without_meta().kind(), Kind::Vector | Kind::List);
        let first = parts.iter().position(is_arity)?;
        let (mut outside, mut parameters) = (parts[..first].to_vec(), Vec::new());
        if parts[first].without_meta().kind() == Kind::Vector {
            parameters.push(parts[first].text());
        } else {
            for part in &parts[first..] {
                match Platform::Clj.forms(part.without_meta()).first().filter(|_| is_arity(part)) {
                    Some(vector) => parameters.push(vector.text()),
                    None => outside.push(*part),
                }
            }
        }
        let hash = |is_whole: bool| {
            let mut hasher = Xxh3::new();
            let has_hints =
                parameters.iter().any(|it| it.starts_with('^') || it.contains("long") || it.contains("double"));
            (is_whole || has_hints).then_some(&parameters).hash(&mut hasher);
            outside.iter().filter(|it| is_whole || it.kind() != Kind::Str).for_each(|it| it.text().hash(&mut hasher));
            hasher.finish()
        };
        let is_code = |node: Node<'_>| {
            matches!(node.text(), ":inline" | ":macro" | ":test")
                || (matches!(node.kind(), Kind::List | Kind::Fn)
                    && !node.ancestors().any(|above| above.kind() == Kind::Quote))
        };
        (!outside.iter().flat_map(|part| part.descendants()).any(is_code))
            .then(|| Signature { whole: hash(true), compiled: hash(false) })
    }

    fn has_no_effect(&self) -> bool {
        let calls_functions = self.usages().iter().any(|usage| match self.uses.target(usage) {
            Target::Var { name, .. } => usage.place == Place::Load && CALLING.contains(&&**name),
            _ => false,
        });
        let is_harmless = |usage: &Usage| match self.uses.target(usage) {
            _ if (usage.place != Place::Load && !calls_functions) || usage.role == Role::Definition => true,
            Target::Var { namespace, name } if &**namespace == "clojure.core" => !is_effect(name),
            Target::Var { namespace, name } if calls_functions => self.is_literal(namespace, name),
            Target::Var { .. } => !self.is_called(usage) && usage.arguments.is_none(),
            Target::Keyword(_) => true,
            _ => false,
        };
        self.usages().iter().all(is_harmless) && !self.node.text().contains("(.")
    }

    /// Whether this file defines a var as plain data, which holds no function.
    fn is_literal(&self, namespace: &str, name: &str) -> bool {
        let declarations = &self.source.declarations;
        let is_data = |it: &Usage| it.role == Role::Definition || matches!(self.uses.target(it), Target::Keyword(_));
        namespace == declarations.namespace()
            && declarations.definition(name).is_some_and(|definition| {
                let inside = within(self.uses, &definition.range).iter();
                definition.definer == "def"
                    && inside.filter(|it| it.range().start > definition.range.start + 1).all(is_data)
            })
    }
}
