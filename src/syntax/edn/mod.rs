//! Reads data from the tree, and prints it back. Nothing is evaluated and no tag is looked up.

mod typed;

use std::fmt::{self, Write};

use super::{Kind, Node, parse_whole};

#[derive(Clone, Debug, PartialEq)]
pub enum Edn {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    /// The name lacks its first colon.
    Keyword(String),
    Symbol(String),
    /// This holds the pattern between the quotes of `#"…"`.
    Regex(String),
    List(Vec<Edn>),
    Vector(Vec<Edn>),
    Set(Vec<Edn>),
    /// The entries are in source order.
    Map(Vec<(Edn, Edn)>),
    Tagged(String, Box<Edn>),
    /// This holds the source text of anything else: a character, a ratio, `#=(…)`, `~x`, `#(…)`.
    Other(String),
}

/// This says why a node is not data.
#[derive(Debug, PartialEq)]
pub struct NotData {
    pub offset: usize,
    pub cause: &'static str,
}

impl NotData {
    pub fn describe(&self, text: &str) -> String {
        format!("{}: {}", super::Position::of(text, self.offset), self.cause)
    }
}

/// Reads the one value in `text`; `nil` when it holds none. The error gives line and column.
pub fn read(text: &str) -> Result<Edn, String> {
    let tree = parse_whole(text)?;
    let mut forms = tree.root().forms();
    match (forms.next(), forms.next()) {
        (None, _) => Ok(Edn::Nil),
        (Some(form), None) => Edn::from_node(form),
        (_, Some(extra)) => Err(NotData { offset: extra.start(), cause: "expected one value, but this is a second" }),
    }
    .map_err(|error| error.describe(text))
}

impl Edn {
    /// Metadata and a leading quote are dropped.
    pub fn from_node(node: Node<'_>) -> Result<Self, NotData> {
        let node = node.without_meta();
        let text = node.text();
        let fail = |cause| NotData { offset: node.start(), cause };
        let items = || node.forms().map(Self::from_node).collect::<Result<Vec<_>, _>>();
        let last = || node.forms().last().ok_or_else(|| fail("a form is missing")).and_then(Self::from_node);
        Ok(match node.kind() {
            Kind::Symbol => match text {
                "nil" => Self::Nil,
                "true" => Self::Bool(true),
                "false" => Self::Bool(false),
                _ => Self::Symbol(text.into()),
            },
            Kind::Keyword => Self::Keyword(text[1..].into()),
            Kind::Number => number(text),
            Kind::Str => Self::Str(
                unescape(&text[1..text.len() - 1])
                    .ok_or_else(|| fail("this string has a bad escape; write a backslash as \\\\"))?,
            ),
            Kind::Regex => Self::Regex(text[2..text.len() - 1].into()),
            Kind::List => Self::List(items()?),
            Kind::Vector => Self::Vector(items()?),
            Kind::Set => Self::Set(items()?),
            Kind::Map => Self::Map(pairs(items()?).ok_or_else(|| fail("this map has a key with no value"))?),
            Kind::Quote => last()?,
            Kind::NamespacedMap => {
                let marker = node.children().next().map_or("", Node::text);
                last()?.qualify_keys(marker.trim_start_matches("#:"))
            }
            Kind::Tagged => Self::Tagged(node.forms().next().map_or("", Node::text).into(), Box::new(last()?)),
            _ => Self::Other(text.into()),
        })
    }

    fn qualify_keys(mut self, namespace: &str) -> Self {
        let Self::Map(entries) = &mut self else { return self };
        for (key, _) in entries {
            let (Self::Keyword(name) | Self::Symbol(name)) = key else { continue };
            if let Some(bare) = name.strip_prefix("_/") {
                *name = bare.into();
            } else if !name.contains('/') {
                *name = format!("{namespace}/{name}");
            }
        }
        self
    }

    /// Gives the value of a map under the keyword `:key`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let is_key = |candidate: &Self| matches!(candidate, Self::Keyword(name) if name == key);
        self.entries().iter().rfind(|(candidate, _)| is_key(candidate)).map(|(_, value)| value)
    }

    /// Gives a map's entries, and none for any other value.
    pub fn entries(&self) -> &[(Self, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// Gives the items of a list, vector or set, and none for any other value.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) | Self::Vector(items) | Self::Set(items) = self { items } else { &[] }
    }

    /// Gives the text of a string, keyword or symbol.
    pub fn name(&self) -> Option<&str> {
        if let Self::Str(name) | Self::Keyword(name) | Self::Symbol(name) = self { Some(name) } else { None }
    }

    pub fn name_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.name()
    }

    pub fn entries_at(&self, key: &str) -> &[(Self, Self)] {
        self.get(key).map_or(&[], Self::entries)
    }

    pub fn items_at(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub fn names_at(&self, key: &str) -> Vec<&str> {
        self.items_at(key).iter().filter_map(Self::name).collect()
    }

    /// Prints the value on one line when that fits in 80 columns, and else with one entry a line.
    pub fn pretty(&self) -> String {
        self.pretty_at(0)
    }

    fn pretty_at(&self, column: usize) -> String {
        let flat = self.to_string();
        let stacked = |rows: Vec<String>| rows.join(&format!("\n{:1$}", "", column + 1));
        let entry = |(key, value): &(Self, Self)| {
            let key = format!("{key} ");
            format!("{key}{}", value.pretty_at(column + 1 + key.chars().count().min(40)))
        };
        match self {
            _ if column + flat.len() <= 80 => flat,
            Self::Map(entries) => format!("{{{}}}", stacked(entries.iter().map(entry).collect())),
            Self::Vector(items) if items.iter().any(|item| !item.entries().is_empty()) => {
                format!("[{}]", stacked(items.iter().map(|item| item.pretty_at(column + 1)).collect()))
            }
            _ => flat,
        }
    }
}

fn pairs(items: Vec<Edn>) -> Option<Vec<(Edn, Edn)>> {
    let mut items = items.into_iter();
    std::iter::from_fn(|| items.next().map(|key| Some((key, items.next()?)))).collect()
}

fn number(text: &str) -> Edn {
    let digits = text.trim_start_matches(['+', '-']);
    let is_octal = digits.len() > 1 && digits.starts_with('0');
    match (text.parse(), text.parse::<f64>()) {
        (Ok(int), _) if !is_octal => Edn::Int(int),
        (_, Ok(float)) if text.contains(['.', 'e', 'E']) && float.is_finite() => Edn::Float(float),
        _ => Edn::Other(text.into()),
    }
}

/// Gives the value of a string literal's contents, unless it has a bad escape.
pub fn unescape(raw: &str) -> Option<String> {
    if !raw.contains('\\') {
        return Some(raw.into());
    }
    // Escapes name UTF-16 units, so one character may take two of them.
    let mut units: Vec<u16> = Vec::with_capacity(raw.len());
    let mut rest = raw;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match escape.bytes().next()? {
            b'n' => (0x0a, 1),
            b't' => (0x09, 1),
            b'r' => (0x0d, 1),
            b'b' => (0x08, 1),
            b'f' => (0x0c, 1),
            byte @ (b'"' | b'\\') => (u16::from(byte), 1),
            b'u' => (u16::from_str_radix(escape.get(1..5)?, 16).ok()?, 5),
            _ => {
                let length = escape.bytes().take(3).take_while(|byte| (b'0'..b'8').contains(byte)).count();
                (u16::from_str_radix(&escape[..length], 8).ok()?, length)
            }
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    Some(String::from_utf16_lossy(&units))
}

/// Makes `text` a Clojure string literal, which is the way to put a user's text into code.
pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(character.escape_default()),
            control if control.is_control() => {
                let _ = write!(out, "\\u{:04x}", u32::from(control));
            }
            other => out.push(other),
        }
    }
    out.push('"');
    out
}

impl fmt::Display for Edn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sequence = |out: &mut fmt::Formatter<'_>, open, close| {
            out.write_str(open)?;
            for (index, item) in self.items().iter().enumerate() {
                write!(out, "{}{item}", if index > 0 { " " } else { "" })?;
            }
            for (index, (key, value)) in self.entries().iter().enumerate() {
                write!(out, "{}{key} {value}", if index > 0 { ", " } else { "" })?;
            }
            out.write_str(close)
        };
        match self {
            Self::Nil => out.write_str("nil"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Int(value) => write!(out, "{value}"),
            Self::Float(value) => write!(out, "{value:?}"),
            Self::Str(text) => out.write_str(&quote(text)),
            Self::Keyword(name) => write!(out, ":{name}"),
            Self::Symbol(text) | Self::Other(text) => out.write_str(text),
            Self::Regex(pattern) => write!(out, "#\"{pattern}\""),
            Self::List(_) => sequence(out, "(", ")"),
            Self::Vector(_) => sequence(out, "[", "]"),
            Self::Set(_) => sequence(out, "#{", "}"),
            Self::Map(_) => sequence(out, "{", "}"),
            Self::Tagged(tag, value) => write!(out, "#{tag} {value}"),
        }
    }
}

/// Object keys stay strings.
impl From<&serde_json::Value> for Edn {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value;
        match json {
            Value::Null => Self::Nil,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(value) => number(&value.to_string()),
            Value::String(text) => Self::Str(text.clone()),
            Value::Array(items) => Self::Vector(items.iter().map(Self::from).collect()),
            Value::Object(entries) => {
                Self::Map(entries.iter().map(|(key, value)| (Self::Str(key.clone()), value.into())).collect())
            }
        }
    }
}

/// Keywords and symbols become their names, and what JSON lacks becomes its printed form.
impl From<&Edn> for serde_json::Value {
    fn from(value: &Edn) -> Self {
        let text = |value: &Edn| value.name().map_or_else(|| value.to_string(), String::from);
        match value {
            Edn::Nil => Self::Null,
            Edn::Bool(value) => (*value).into(),
            Edn::Int(value) => (*value).into(),
            Edn::Float(value) => (*value).into(),
            Edn::List(items) | Edn::Vector(items) | Edn::Set(items) => items.iter().map(Self::from).collect(),
            Edn::Map(entries) => entries.iter().map(|(key, value)| (text(key), Self::from(value))).collect(),
            Edn::Tagged(_, value) => Self::from(&**value),
            other => text(other).into(),
        }
    }
}
