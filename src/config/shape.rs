//! What a value must look like, and where it does not.
//!
//! A fault never quotes a value, which could be a secret.

use crate::base::text;
use crate::syntax::edn::Edn;
use crate::syntax::{Kind, Node};

pub enum Shape {
    Any,
    Bool,
    /// The value is a string that is not blank.
    Text,
    /// The value is a keyword, symbol or string, of the characters that names have.
    Name,
    /// The value is a name that MCP allows for a tool.
    ToolName,
    /// The value is a symbol with a namespace.
    Function,
    Integer(i64, i64),
    Number(i64, i64),
    /// The value prints as one of these.
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// The value is a command of one string or more.
    Words,
    Either(&'static [Shape]),
    MapOf(&'static Shape, &'static Shape),
    /// The value is a map of these keys and no others.
    Record(&'static [Field]),
    /// The value has this shape, and passes this rule as a whole.
    Checked(&'static Shape, fn(&Edn) -> Result<(), String>),
}

pub struct Field {
    pub key: &'static str,
    pub shape: Shape,
    pub is_required: bool,
}

pub const fn optional(key: &'static str, shape: Shape) -> Field {
    Field { key, shape, is_required: false }
}

pub const fn required(key: &'static str, shape: Shape) -> Field {
    Field { key, shape, is_required: true }
}

/// Defines a struct and the `FIELDS` of the map that it is decoded from, so that each key is written once.
///
/// The keys after `keys` have no field of their own, and the fields after `fields` have no key of their own.
macro_rules! record {
    (
        $(#[$meta:meta])*
        $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty = $need:ident($key:literal, $shape:expr),)* }
        $(keys { $($other_key:expr,)* })?
        $(fields { $($(#[$other_attribute:meta])* $other_field:ident: $other_type:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Default, serde::Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct $name {
            $($(#[$attribute])* #[serde(rename = $key)] pub $field: $type,)*
            $($($(#[$other_attribute])* pub $other_field: $other_type,)*)?
        }

        impl $name {
            pub(super) const FIELDS: &[super::shape::Field] = &[$($need($key, $shape),)* $($($other_key,)*)?];
        }
    };
}
pub(super) use record;

pub struct Fault {
    /// The trail leads to the wrong form. It holds indexes among the forms of each collection, innermost first.
    trail: Vec<usize>,
    pub message: String,
}

impl Fault {
    pub fn new(message: String) -> Self {
        Self { trail: Vec::new(), message }
    }

    pub fn under(mut self, index: usize) -> Self {
        self.trail.push(index);
        self
    }

    /// Finds where the wrong form starts, given the node that the checked value was read from.
    pub fn offset(&self, root: Node<'_>) -> usize {
        let inward = self.trail.iter().rev();
        inward.fold(root, |node, &index| collection(node).forms().nth(index).unwrap_or(node)).start()
    }
}

/// Finds the collection under any metadata, quote or `#:prefix`.
fn collection(node: Node<'_>) -> Node<'_> {
    let node = node.without_meta();
    match node.kind() {
        Kind::Quote | Kind::NamespacedMap => node.forms().last().map_or(node, collection),
        _ => node,
    }
}

impl Shape {
    /// `subject` is what a message calls the value.
    pub fn check(&self, value: &Edn, subject: &str) -> Result<(), Fault> {
        let is_list = matches!(value, Edn::Vector(_) | Edn::List(_) | Edn::Set(_));
        let is_made_of = |others: &str| {
            let fits = |character: char| character.is_alphanumeric() || others.contains(character);
            value.name().is_some_and(|name| !name.is_empty() && name.chars().all(fits))
        };
        let fits = match (self, value) {
            (Self::Any, _) | (Self::Bool, Edn::Bool(_)) => true,
            (Self::Text, Edn::Str(text)) => !text.trim().is_empty(),
            (Self::Name, _) => is_made_of(":./*+!-_?<>="),
            (Self::ToolName, _) => {
                is_made_of("-_") && value.name().is_some_and(|name| name.is_ascii() && name.len() <= 64)
            }
            (Self::Function, Edn::Symbol(name) | Edn::Str(name)) => {
                let parts = name.split_once('/').filter(|(_, name)| !name.is_empty());
                is_made_of("./*+!-_?<>='") && parts.is_some_and(|(space, _)| space.starts_with(char::is_alphabetic))
            }
            (Self::Integer(least, most) | Self::Number(least, most), Edn::Int(number)) => {
                (least..=most).contains(&number)
            }
            (Self::Number(least, most), Edn::Float(number)) => (*least as f64..=*most as f64).contains(number),
            (Self::OneOf(choices), _) => choices.contains(&value.to_string().as_str()),
            (Self::List(item), _) if is_list => return check_items(item, value, subject),
            (Self::Words, _) if !value.items().is_empty() => return check_items(&Self::Text, value, subject),
            (Self::Either(shapes), _) => match shapes.iter().find(|shape| matches!(shape, Self::List(_))) {
                Some(list) if is_list => return list.check(value, subject),
                _ => shapes.iter().any(|shape| shape.check(value, subject).is_ok()),
            },
            (Self::MapOf(keys, values), Edn::Map(entries)) => {
                return check_entries(entries, subject, |key| {
                    keys.check(key, &format!("each key of {subject}")).map(|()| *values)
                });
            }
            (Self::Record(fields), Edn::Map(entries)) => {
                check_entries(entries, subject, |key| field(fields, key))?;
                let missing = fields.iter().find(|field| field.is_required && value.get(field.key).is_none());
                return missing.map_or(Ok(()), |field| Err(Fault::new(format!("{subject} needs :{}", field.key))));
            }
            (Self::Checked(shape, rule), _) => {
                shape.check(value, subject)?;
                return rule(value).map_err(|cause| Fault::new(format!("{subject}: {cause}")));
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(Fault::new(format!("{subject} must be {}", self.describe()))) }
    }

    fn describe(&self) -> String {
        match self {
            Self::Any => "any value".into(),
            Self::Bool => "true or false".into(),
            Self::Text => "a string that is not blank".into(),
            Self::Name => "a name, such as :app".into(),
            Self::ToolName => "a name of at most 64 letters, digits, dashes and underscores".into(),
            Self::Function => "a function with its namespace, such as my.app/find-user".into(),
            Self::Integer(least, most) => format!("an integer from {least} to {most}"),
            Self::Number(least, most) => format!("a number from {least} to {most}"),
            Self::OneOf(choices) => choices.join(" or "),
            Self::List(_) => "a vector".into(),
            Self::Words => "a vector of strings, such as [\"clojure\" \"-M:nrepl\"]".into(),
            Self::Either(shapes) => shapes.iter().map(Self::describe).collect::<Vec<_>>().join(", or "),
            Self::MapOf(..) | Self::Record(_) => "a map".into(),
            Self::Checked(shape, _) => shape.describe(),
        }
    }
}

fn check_items(shape: &Shape, list: &Edn, subject: &str) -> Result<(), Fault> {
    list.items().iter().enumerate().try_for_each(|(index, item)| {
        shape.check(item, &format!("item {} of {subject}", index + 1)).map_err(|fault| fault.under(index))
    })
}

/// `subject` is empty for the map that is a whole file.
pub fn check_entries(
    entries: &[(Edn, Edn)],
    subject: &str,
    shape_of: impl Fn(&Edn) -> Result<&'static Shape, Fault>,
) -> Result<(), Fault> {
    let mut seen = rustc_hash::FxHashSet::default();
    entries.iter().enumerate().try_for_each(|(index, (key, value))| {
        let shape = shape_of(key).map_err(|fault| fault.under(index * 2))?;
        let key = key.to_string();
        // A model reads this message, and the key may be a stranger's words.
        let shown = text::shorten(&key, 40);
        let subject = if subject.is_empty() { shown } else { format!("{shown} of {subject}") };
        if !seen.insert(key) {
            return Err(Fault::new(format!("{subject} is given twice")).under(index * 2));
        }
        shape.check(value, &subject).map_err(|fault| fault.under(index * 2 + 1))
    })
}

/// Gives the shape of the value under `key`.
pub fn field(fields: &'static [Field], key: &Edn) -> Result<&'static Shape, Fault> {
    let field = fields.iter().find(|field| matches!(key, Edn::Keyword(name) if name == field.key));
    field.map(|field| &field.shape).ok_or_else(|| unknown_key(key, fields.iter().map(|field| field.key)))
}

/// The fault names the nearest valid key.
pub fn unknown_key(key: &Edn, valid: impl Iterator<Item = &'static str>) -> Fault {
    let nearest = text::nearest(key.name().unwrap_or_default(), valid);
    let advice = nearest.map_or(String::new(), |meant| format!("; did you mean :{meant}?"));
    let key = if let Edn::Keyword(name) = key { format!(":{}", text::shorten(name, 80)) } else { "this".into() };
    Fault::new(format!("{key} is not a valid key{advice}"))
}
