//! Every use of a var, namespace, class, keyword and local in one file, on one platform.

use std::ops::Range;
use std::sync::Arc;

use super::{Declarations, Finding, Place, Scope, World, walk};
use crate::syntax::Tree;

#[derive(Debug, Default)]
pub struct Uses {
    /// Each distinct thing that the file names.
    pub targets: Vec<Target>,
    /// These are in source order.
    pub usages: Vec<Usage>,
    /// These are kept only by [`Self::with_locals`].
    pub locals: Vec<Local>,
    /// The aliases that some symbol, keyword or map has as its namespace part, or is.
    pub aliases: Vec<String>,
    /// What is wrong whatever other files define.
    pub(super) problems: Vec<Finding>,
    /// The ranges that a `:clj-kondo/ignore` hint covers, each with its linters, if it names any.
    pub(super) ignored: Vec<(Range<usize>, Vec<String>)>,
    /// For an unresolved symbol at an offset, this gives the local that is nearest in spelling.
    pub(super) near_locals: Vec<(usize, String)>,
    /// Each namespace that the walk rests on, whether it rests on all its names, and a hash of that.
    pub(super) consulted: Vec<(String, bool, u64)>,
    pub(super) own_hash: u64,
    /// This is set if the walk rests on [`Scope::twin`].
    pub(super) twin_hash: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Var {
        namespace: Box<str>,
        name: Box<str>,
    },
    Namespace(Box<str>),
    Class(Box<str>),
    StaticMember {
        class: Box<str>,
        name: Box<str>,
    },
    /// It has no colon, and its alias is resolved.
    Keyword(Box<str>),
    /// This is a symbol, as it was written, that resolves to nothing.
    Unresolved(Box<str>),
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub(super) start: u32,
    pub(super) end: u32,
    /// This is an index into [`Uses::targets`].
    pub target: u32,
    pub role: Role,
    /// A call has this many arguments, threaded ones included.
    pub arguments: Option<u8>,
    pub place: Place,
    /// It lies in a macro call that may give it another meaning, or in code that is never compiled.
    pub is_doubtful: bool,
    /// It is doubtful only for lying in an unknown macro's call, and nothing there looks as if it binds this name.
    pub(super) is_likely_code: bool,
    /// It heads an argument of such a macro, which may thread one more argument into it.
    pub(super) may_be_threaded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Code calls it or takes its value.
    Code,
    /// It is the name in its own definition or `declare`.
    Definition,
    /// A `require`, `:refer` or `import` lists it.
    Header,
    /// The var itself is meant, as in `#'x` or `with-redefs`, so it may be private.
    VarItself,
    /// It is inside a syntax quote.
    Template,
    /// It is a qualified symbol inside a plain quote.
    Quoted,
    /// A `defmethod`, a type or an extension implements it.
    Implementation,
    /// It is a name in `:keys`, which stands for a keyword and binds a local.
    Destructured,
}

#[derive(Debug)]
pub struct Local {
    pub name: String,
    /// The symbol or keyword that binds it.
    pub binding: Range<usize>,
    /// Where its name means it, unless an inner local hides it.
    pub scope: Range<usize>,
    pub uses: Vec<Range<usize>>,
    /// A name in `:keys`, `:syms` or `:strs` also says which key is taken, and a type's field is visible outside.
    pub is_also_key: bool,
}

impl Usage {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Target {
    pub fn var(namespace: &str, name: &str) -> Self {
        Self::Var { namespace: namespace.into(), name: name.into() }
    }
}

impl Uses {
    pub fn of(tree: &Tree<'_>, file: &Arc<Declarations>, world: &dyn World) -> Self {
        walk::walk(tree, Scope::new(file, world), false)
    }

    pub fn with_locals(tree: &Tree<'_>, file: &Arc<Declarations>, world: &dyn World) -> Self {
        walk::walk(tree, Scope::new(file, world), true)
    }

    /// Whether a new walk of the same text would come out the same.
    pub fn is_current(&self, file: &Arc<Declarations>, world: &dyn World) -> bool {
        let holds = |(name, with_names, hash): &(String, bool, u64)| {
            *hash == world.namespace(name, file.platform).map_or(0, |namespace| namespace.hash(*with_names))
        };
        let scope = Scope::new(file, world);
        self.own_hash == own_hash(&scope)
            && self.twin_hash.is_none_or(|hash| hash == twin_hash(&scope))
            && self.consulted.iter().all(holds)
    }

    pub fn target(&self, usage: &Usage) -> &Target {
        &self.targets[usage.target as usize]
    }

    /// The usages of the targets that pass a test.
    pub fn matching(&self, is_wanted: impl Fn(&Target) -> bool) -> impl Iterator<Item = &Usage> {
        let wanted: Vec<bool> = self.targets.iter().map(is_wanted).collect();
        let usages = if wanted.contains(&true) { &self.usages[..] } else { &[] };
        usages.iter().filter(move |usage| wanted[usage.target as usize])
    }

    pub fn at(&self, offset: usize) -> Option<&Usage> {
        let before = &self.usages[..self.usages.partition_point(|usage| usage.start as usize <= offset)];
        before.last().filter(|usage| usage.range().contains(&offset))
    }
}

pub(super) fn own_hash(scope: &Scope<'_>) -> u64 {
    scope.own.hash(true) ^ scope.config.hash
}

pub(super) fn twin_hash(scope: &Scope<'_>) -> u64 {
    scope.twin().map_or(0, |twin| twin.hash(true))
}
