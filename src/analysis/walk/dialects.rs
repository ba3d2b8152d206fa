//! Uses that the JVM's own reading of a file would miss: in ClojureScript's dotted names, in templates that expand
//! there, and in branches for other dialects. They are all doubtful, so they count for look-up and refactoring.

use super::Walker;
use crate::analysis::uses::twin_hash;
use crate::analysis::{Declarations, Meaning, Platform, Role, Target, split_symbol};
use crate::syntax::{Kind, Node, Tree};

/// The reader conditionals with code for another dialect, the last one first. One side of a file walks them.
pub fn conditionals<'t>(tree: &'t Tree<'t>, file: &Declarations) -> Vec<Node<'t>> {
    let has_foreign_code = |node: &Node<'_>| {
        matches!(node.kind(), Kind::Conditional | Kind::SplicingConditional)
            && !file.header.range.contains(&node.start())
            && Platform::foreign_branches(*node).next().is_some()
            && node.ancestors().all(|outer| !matches!(outer.kind(), Kind::Discard | Kind::Quote))
    };
    let is_walked = file.platform == Platform::Clj && tree.text().contains("#?");
    let mut found = Vec::from_iter(tree.root().descendants().take_while(|_| is_walked).filter(has_foreign_code));
    found.reverse();
    found
}

impl<'t> Walker<'t> {
    /// Walks the foreign branches that begin before `offset`, with the locals that are bound now.
    pub(super) fn other_dialects(&mut self, offset: usize) {
        while let Some(conditional) = self.conditionals.pop_if(|next| next.start() < offset) {
            let quoting = conditional
                .ancestors()
                .map(Node::kind)
                .find(|kind| matches!(kind, Kind::SyntaxQuote | Kind::Unquote | Kind::UnquoteSplicing));
            for branch in Platform::foreign_branches(conditional) {
                if quoting == Some(Kind::SyntaxQuote) { self.template(branch, 1) } else { self.doubtful(&[branch]) }
            }
        }
    }

    /// ClojureScript reads `state.items` and `db/state.items` as a property of a var.
    pub(super) fn use_property(&mut self, node: Node<'t>, role: Role) -> bool {
        let symbol = node.text();
        let (qualifier, name) = split_symbol(symbol);
        let dot = name.find('.').filter(|dot| self.platform == Platform::Cljs && (1..name.len() - 1).contains(dot));
        let Some(owner) = dot.map(|dot| &symbol[..symbol.len() - name.len() + dot]) else { return false };
        let is_var = (qualifier.is_some() || self.scope.own.definitions(owner).next().is_some())
            && matches!(self.scope.resolve(owner, usize::MAX), Meaning::Var { .. });
        let Some(target) = is_var.then(|| self.resolve(owner, usize::MAX).target).flatten() else { return false };
        self.in_doubt(|walker| walker.add_usage(node.start()..node.start() + owner.len(), target, role, None));
        true
    }

    /// A syntax quote puts a name that it does not know into its own namespace, where ClojureScript may define it.
    pub(super) fn use_twin(&mut self, node: Node<'t>) {
        if matches!(node.text(), "&" | "catch" | "finally") {
            return;
        }
        self.found.twin_hash.get_or_insert_with(|| twin_hash(&self.scope));
        if self.scope.twin().is_some_and(|twin| twin.definitions(node.text()).next().is_some()) {
            let target = self.index_of(Target::var(self.scope.file.namespace(), node.text()));
            self.add_usage(node.range(), target, Role::Template, None);
        }
    }
}
