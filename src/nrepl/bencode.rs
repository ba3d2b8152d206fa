//! Bencode as nREPL speaks it: lengths count UTF-8 bytes, and keys come in any order.

use anyhow::{Result, bail, ensure};

pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 64;
const MAX_ITEMS: usize = 1 << 20;
/// A sign and the digits of any 64-bit number.
const MAX_NUMBER_BYTES: usize = 21;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl Value {
    pub fn op(name: &str) -> Self {
        Self::Map(Vec::with_capacity(8)).with("op", name)
    }

    pub fn with(mut self, key: &str, value: impl Into<Self>) -> Self {
        if let Self::Map(entries) = &mut self {
            entries.push((key.into(), value.into()));
        }
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl Into<Self>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        if let Self::Text(text) = self.get(key)? { Some(text) } else { None }
    }

    pub fn has_status(&self, wanted: &str) -> bool {
        let is_wanted = |status: &Self| matches!(status, Self::Text(status) if status == wanted);
        match self.get("status") {
            Some(Self::List(statuses)) => statuses.iter().any(is_wanted),
            status => status.is_some_and(is_wanted),
        }
    }

    /// Servers differ in which of these they send for code that threw.
    pub fn reports_failure(&self) -> bool {
        self.get("ex").is_some() || self.has_status("error") || self.has_status("eval-error")
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let put_text = |text: &str, out: &mut Vec<u8>| {
            out.extend(text.len().to_string().bytes().chain([b':']));
            out.extend_from_slice(text.as_bytes());
        };
        match self {
            Self::Text(text) => return put_text(text, out),
            Self::Int(number) => out.extend(format!("i{number}").bytes()),
            Self::List(items) => {
                out.push(b'l');
                items.iter().for_each(|item| item.encode(out));
            }
            Self::Map(entries) => {
                out.push(b'd');
                for (key, value) in entries {
                    put_text(key, out);
                    value.encode(out);
                }
            }
        }
        out.push(b'e');
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Int(number as i64)
    }
}

/// Takes bytes as they arrive, and reads each of them once.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    /// How much of `buffer` has been decoded.
    at: usize,
    /// The unfinished lists and maps, outermost first, each with whether it is a map.
    open: Vec<(bool, Vec<Value>)>,
    message_bytes: usize,
    message_items: usize,
}

impl Decoder {
    /// Append what was read to this.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        if self.buffer.is_empty() {
            self.buffer.shrink_to(64 << 10);
        }
        &mut self.buffer
    }

    /// The next message, or `None` until more bytes come.
    pub fn next_message(&mut self) -> Result<Option<Value>> {
        loop {
            let rest = &self.buffer[self.at..];
            let Some(&first) = rest.first() else { return Ok(None) };
            let (finished, length) = match first {
                b'd' | b'l' if first == b'd' || !self.open.is_empty() => {
                    ensure!(self.open.len() < MAX_DEPTH, "a message nests more than {MAX_DEPTH} deep");
                    self.open.push((first == b'd', Vec::new()));
                    (None, 1)
                }
                b'i' if !self.open.is_empty() => {
                    let Some((number, length)) = number::<i64>(&rest[1..], b'e')? else { return Ok(None) };
                    (Some(Value::Int(number)), 1 + length)
                }
                b'0'..=b'9' if !self.open.is_empty() => {
                    let Some((size, start)) = number::<usize>(rest, b':')? else { return Ok(None) };
                    let room = MAX_MESSAGE_BYTES.saturating_sub(self.message_bytes);
                    ensure!(size <= room, "a message is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
                    let Some(bytes) = rest.get(start..start + size) else { return Ok(None) };
                    (Some(Value::Text(String::from_utf8_lossy(bytes).into_owned())), start + size)
                }
                b'e' if let Some((is_map, items)) = self.open.pop() => {
                    (Some(if is_map { pair_up(items)? } else { Value::List(items) }), 1)
                }
                _ => bail!("it sent \"{}\", which is not bencode", rest[..rest.len().min(24)].escape_ascii()),
            };
            self.at += length;
            self.message_bytes += length;
            self.message_items += 1;
            ensure!(self.message_items <= MAX_ITEMS, "a message has more than {MAX_ITEMS} parts");
            match (finished, self.open.last_mut()) {
                (None, _) => {}
                (Some(value), Some((_, items))) => items.push(value),
                (Some(message), None) => {
                    (self.message_bytes, self.message_items) = (0, 0);
                    return Ok(Some(message));
                }
            }
        }
    }
}

/// The number before `end`, and the bytes that it takes with `end`.
fn number<T: std::str::FromStr>(bytes: &[u8], end: u8) -> Result<Option<(T, usize)>> {
    match bytes.iter().take(MAX_NUMBER_BYTES).position(|&byte| byte == end) {
        None if bytes.len() < MAX_NUMBER_BYTES => Ok(None),
        Some(length) if let Ok(Ok(number)) = str::from_utf8(&bytes[..length]).map(str::parse) => {
            Ok(Some((number, length + 1)))
        }
        _ => bail!("it sent a number that is not bencode"),
    }
}

fn pair_up(items: Vec<Value>) -> Result<Value> {
    let (mut entries, mut items) = (Vec::with_capacity(items.len() / 2), items.into_iter());
    while let Some(key) = items.next() {
        let (Value::Text(key), Some(value)) = (key, items.next()) else { bail!("it sent a map that is not bencode") };
        entries.push((key, value));
    }
    Ok(Value::Map(entries))
}
