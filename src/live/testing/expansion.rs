//! Which of a project's macros can change or read state as they expand, by the code that they can run.
//!
//! A test JVM also tells which forms it saw have an effect. That covers libraries' macros, and this covers Java objects.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{FormKind, Outline, Reference, TopForm};

/// Gives their names, and those of the macros that expand to a use of one.
pub fn acting_macros(files: &[Arc<Outline>]) -> FxHashSet<String> {
    let all = || files.iter().flat_map(|file| file.forms.iter().map(move |form| (file.namespace(), form)));
    let macros: Vec<&TopForm> = all().map(|(_, form)| form).filter(|form| form.kind == FormKind::Macro).collect();
    let mut acting = FxHashSet::default();
    if macros.is_empty() {
        return acting;
    }
    let namespaces: FxHashSet<&str> = files.iter().map(|file| file.namespace()).collect();
    let named: FxHashMap<(&str, &str), &TopForm> =
        all().filter_map(|(namespace, form)| Some(((namespace, form.name.as_deref()?), form))).collect();
    let acts = |form: &TopForm| {
        let mut pending: Vec<&Reference> = form.references.iter().filter(|it| !it.is_quoted).collect();
        let mut seen = FxHashSet::default();
        while let Some(reference) = pending.pop() {
            let Some(namespace) = reference.namespace.as_deref().filter(|it| namespaces.contains(it)) else { continue };
            match named.get(&(namespace, &*reference.name)) {
                // A var that is no function or plain value may be a multimethod, or hold any object.
                None => return true,
                Some(used) if used.acts => return true,
                Some(used) if seen.insert(used.hash) => {
                    pending.extend(used.references.iter().filter(|it| !it.is_quoted || used.kind == FormKind::Macro));
                }
                Some(_) => {}
            }
        }
        form.acts
    };
    acting.extend(macros.iter().filter(|form| acts(form)).filter_map(|form| form.name.clone()));
    loop {
        let users = macros.iter().filter(|form| form.references.iter().any(|it| acting.contains(&*it.name)));
        let more: Vec<String> = users.filter_map(|form| form.name.clone()).filter(|it| !acting.contains(it)).collect();
        if more.is_empty() {
            return acting;
        }
        acting.extend(more);
    }
}
