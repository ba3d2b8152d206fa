//! A Java class, as far as Clojure code can see it.

use std::sync::Arc;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Class {
    pub name: String,
    pub is_interface: bool,
    /// The superclass and the interfaces.
    pub parents: Vec<String>,
    /// These are its own public ones.
    pub members: Vec<Member>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Member {
    /// A constructor is called `new`.
    pub name: String,
    pub is_static: bool,
    pub is_varargs: bool,
    /// A field has `None`.
    pub parameters: Option<Vec<String>>,
    pub result: String,
}

pub enum ClassLookup {
    Found(Arc<Class>),
    /// Its package is all in sight, and has no such class.
    Missing,
    Unknown,
}

/// Gives `Date` for `java.util.Date`.
pub fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

pub fn sounds_like_class(name: &str) -> bool {
    simple_name(name).starts_with(char::is_uppercase)
}

/// A class and all its ancestors, the nearest first. The flag says whether each of them could be read.
pub fn lineage(class: Arc<Class>, find: impl Fn(&str) -> ClassLookup) -> (Vec<Arc<Class>>, bool) {
    let (mut all, mut is_whole, mut next) = (vec![class], true, 0);
    while let Some(class) = all.get(next).cloned() {
        for parent in &class.parents {
            match find(parent) {
                _ if all.iter().any(|known| known.name == *parent) => {}
                ClassLookup::Found(parent) => all.push(parent),
                _ => is_whole = false,
            }
        }
        next += 1;
    }
    (all, is_whole)
}
