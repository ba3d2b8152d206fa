//! Converts EDN to and from Rust's types, through serde.
//!
//! A keyword or a symbol reads as its name, so keywords serve as the keys of a struct and the variants of an enum.

use std::{fmt, slice};

use anyhow::Result;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Serialize};

use super::Edn;
use crate::base::text;

impl Edn {
    /// The error names the place of the wrong value.
    pub fn decode<'de, T: Deserialize<'de>>(&'de self) -> Result<T> {
        Ok(T::deserialize(self)?)
    }

    /// The keys of maps become keywords, and the variants of enums become strings.
    pub fn encode(value: &impl Serialize) -> Result<Self> {
        Ok(Self::from(&serde_json::to_value(value)?).with_keyword_keys())
    }

    /// Turns each string key into a keyword, where that would read back as one.
    pub fn with_keyword_keys(self) -> Self {
        let is_word = |key: &str| {
            key.starts_with(char::is_alphabetic)
                && key.chars().all(|letter| letter.is_alphanumeric() || "-_?".contains(letter))
        };
        let entry = |(key, value): (Self, Self)| match key {
            Self::Str(key) if is_word(&key) => (Self::Keyword(key), value.with_keyword_keys()),
            key => (key, value.with_keyword_keys()),
        };
        match self {
            Self::Map(entries) => Self::Map(entries.into_iter().map(entry).collect()),
            Self::Vector(items) => Self::Vector(items.into_iter().map(Self::with_keyword_keys).collect()),
            other => other,
        }
    }
}

impl<'de> Deserializer<'de> for &'de Edn {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Edn::Nil => visitor.visit_unit(),
            Edn::Bool(value) => visitor.visit_bool(*value),
            Edn::Int(value) => visitor.visit_i64(*value),
            Edn::Float(value) => visitor.visit_f64(*value),
            Edn::Str(name) | Edn::Keyword(name) | Edn::Symbol(name) => visitor.visit_borrowed_str(name),
            Edn::List(items) | Edn::Vector(items) | Edn::Set(items) => {
                let mut reader = ItemReader { items, next: 0 };
                let value = visitor.visit_seq(&mut reader)?;
                reader.ensure_all_read().map(|()| value)
            }
            Edn::Map(_) => visitor.visit_map(EntryReader::new(self)),
            Edn::Regex(_) | Edn::Tagged(..) | Edn::Other(_) => {
                Err(de::Error::invalid_type(Unexpected::Other("a value that is not plain data"), &visitor))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if *self == Edn::Nil { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// A variant is its name, which may be `true` or `false`, or a map from its name to what it holds.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.name() {
            Some(name) => visitor.visit_enum(name.into_deserializer()),
            None if matches!(self, Edn::Bool(_)) => visitor.visit_enum(self.to_string().into_deserializer()),
            None => visitor.visit_enum(MapAccessDeserializer::new(EntryReader::new(self))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf
        unit unit_struct newtype_struct seq tuple tuple_struct map struct identifier
    }
}

struct ItemReader<'de> {
    items: &'de [Edn],
    next: usize,
}

impl ItemReader<'_> {
    /// A tuple reads only as many items as it has fields.
    fn ensure_all_read(&self) -> Result<(), Error> {
        if self.next == self.items.len() {
            return Ok(());
        }
        let expected = format!("{} in sequence", text::count(self.next, "element"));
        Err(de::Error::invalid_length(self.items.len(), &expected.as_str()))
    }
}

impl<'de> SeqAccess<'de> for ItemReader<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(item) = self.items.get(self.next) else { return Ok(None) };
        self.next += 1;
        seed.deserialize(item).map(Some).map_err(|error| error.at_index(self.next - 1))
    }
}

struct EntryReader<'de> {
    rest: slice::Iter<'de, (Edn, Edn)>,
    /// This is the entry whose key was read last.
    current: &'de (Edn, Edn),
}

impl<'de> EntryReader<'de> {
    fn new(map: &'de Edn) -> Self {
        Self { rest: map.entries().iter(), current: &(Edn::Nil, Edn::Nil) }
    }
}

impl<'de> MapAccess<'de> for EntryReader<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(entry @ (key, _)) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(key).map(Some).map_err(|error| error.at_key(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = self.current;
        seed.deserialize(value).map_err(|error| error.at_key(key))
    }
}

/// An error gathers its place, such as `.agents[0].name`, on its way out of each collection.
#[derive(Debug)]
pub struct Error {
    place: Box<str>,
    cause: Box<str>,
}

impl Error {
    fn at_index(self, index: usize) -> Self {
        Self { place: format!("[{index}]{}", self.place).into(), ..self }
    }

    fn at_key(self, key: &Edn) -> Self {
        let key = key.name().map_or_else(|| key.to_string(), String::from);
        Self { place: format!(".{key}{}", self.place).into(), ..self }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self { place: Box::default(), cause: cause.to_string().into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.strip_prefix('.').unwrap_or(&self.place) {
            "" => out.write_str(&self.cause),
            place => write!(out, "{place}: {}", self.cause),
        }
    }
}

impl std::error::Error for Error {}
