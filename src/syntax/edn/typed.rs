//! Converts EDN to and from Rust's types, through serde.
//!
//! A keyword or a symbol reads as its name, so keywords serve as the keys of a struct and the variants of an enum.

use anyhow::{Result, anyhow};
use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserialize, Serialize};

use super::Edn;

impl Edn {
    /// The error names the place of the wrong value.
    pub fn decode<'de, T: Deserialize<'de>>(&'de self) -> Result<T> {
        serde_path_to_error::deserialize(self).map_err(|error| anyhow!("{error}"))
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

    fn entry_reader(&self) -> MapDeserializer<'_, impl Iterator<Item = (&Self, &Self)>, Error> {
        MapDeserializer::new(self.entries().iter().map(|(key, value)| (key, value)))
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
                SeqDeserializer::new(items.iter()).deserialize_any(visitor)
            }
            Edn::Map(_) => self.entry_reader().deserialize_any(visitor),
            Edn::Regex(_) | Edn::Tagged(..) | Edn::Other(_) => {
                Err(serde::de::Error::invalid_type(Unexpected::Other("a value that is not plain data"), &visitor))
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
            None => visitor.visit_enum(MapAccessDeserializer::new(self.entry_reader())),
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

impl<'de> IntoDeserializer<'de, Error> for &'de Edn {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
