use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Hints, Reply, Tool};
use crate::base::text;
use crate::project::pad::{self, Pad, nested};
use crate::session::Call;
use crate::syntax::edn::Edn;

const MAX_PATH_KEYS: usize = 64;
const DEFAULT_DEPTH: usize = 5;
/// After a write, a parent up to this size is shown.
const SHOWN_PARENT_BYTES: usize = 2000;

/// A nested map for plans and notes, kept for this project across conversations and restarts. `inspect` shows its
/// structure without the values.
#[derive(Deserialize, JsonSchema)]
pub struct ScratchPad {
    op: Operation,
    /// Keys, such as ["todo", "0", "done"]. A number indexes a vector; its length appends.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>")]
    path: Option<Vec<Value>>,
    /// For set_path. A JSON object or array is stored as that structure.
    #[serde(default, deserialize_with = "present")]
    #[schemars(with = "Option<String>")]
    value: Option<Value>,
    /// For inspect. Default 5.
    #[schemars(range(min = 1))]
    depth: Option<usize>,
    /// Where a cut reply goes on.
    offset: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    SetPath,
    GetPath,
    DeletePath,
    Inspect,
}

/// This tells `null`, which deletes, from no value at all.
fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

impl Tool for ScratchPad {
    const NAME: &str = "scratch_pad";
    const TITLE: &str = "Scratch pad";
    const HINTS: Hints = Hints::IDEMPOTENT;
    const AS_SENT: &[&str] = &["value"];

    async fn run(self, call: &Call) -> Result<Reply> {
        let limit = call.config.max_read_bytes.unwrap_or(usize::MAX).min(text::Rows::MAX_BYTES);
        Ok(with_pad(call, move |pad| self.apply(pad, limit)).await?.into())
    }
}

/// Gives the reply of `work`, with a note if the pad's file could not be kept current.
pub async fn with_pad(call: &Call, work: impl FnOnce(&mut Pad) -> Result<String> + Send + 'static) -> Result<String> {
    Ok(match pad::with(call.workspace(), call.client.shared.store.clone(), work).await? {
        (reply, None) => reply,
        (reply, Some(error)) => format!("{reply}\n;; The pad is stored, but its file is left as it is: {error:#}"),
    })
}

impl ScratchPad {
    fn apply(self, pad: &mut Pad, limit: usize) -> Result<String> {
        let path = self.path.iter().flatten().map(key).collect::<Result<Vec<String>>>()?;
        ensure!(path.len() <= MAX_PATH_KEYS, "A path may have at most {MAX_PATH_KEYS} keys.");
        ensure!(self.op == Operation::Inspect || !path.is_empty(), "This `op` needs a `path` with at least one key.");
        let (shown, offset) = (nested::show(&path), self.offset.unwrap_or(0));
        Ok(match (self.op, self.value) {
            (Operation::DeletePath, _) | (Operation::SetPath, Some(Value::Null)) => {
                if pad.delete(&path)? {
                    format!("Removed value at path {shown}")
                } else {
                    format!("No data found at path {shown}, so nothing was removed")
                }
            }
            (Operation::SetPath, value) => {
                pad.set(&path, data(&value.context("set_path needs a `value`. To delete, use delete_path.")?))?;
                small_parent(pad, &path)?.unwrap_or_else(|| format!("Stored value at path {shown}"))
            }
            (Operation::GetPath, _) => text::page(&pad.get(&path)?.unwrap_or(Edn::Nil).pretty(), offset, limit),
            (Operation::Inspect, _) => match pad.get(&path)? {
                Some(value) => {
                    text::page(&nested::outline(&value, self.depth.unwrap_or(DEFAULT_DEPTH)).pretty(), offset, limit)
                }
                None => format!("No data found at path {shown}"),
            },
        })
    }
}

fn key(sent: &Value) -> Result<String> {
    match sent {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => {
            Ok(number.as_f64().filter(|_| number.is_f64()).map_or(number.to_string(), |float| float.to_string()))
        }
        other => bail!("`path` takes strings and numbers, but got {}.", text::shorten(&other.to_string(), 80)),
    }
}

/// The schema calls `value` a string, so some clients can send a structure only as its JSON text.
fn data(sent: &Value) -> Edn {
    let structure = sent.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    structure.and_then(|text| serde_json::from_str::<Value>(text).ok()).as_ref().unwrap_or(sent).into()
}

fn small_parent(pad: &Pad, path: &[String]) -> Result<Option<String>> {
    let parent = &path[..path.len() - 1];
    if parent.is_empty() && pad.bytes()? > SHOWN_PARENT_BYTES {
        return Ok(None);
    }
    Ok(pad.get(parent)?.filter(|parent| parent.to_string().len() <= SHOWN_PARENT_BYTES).map(|parent| parent.pretty()))
}
