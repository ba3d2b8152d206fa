//! What the page is shown of the values inside a JVM. These questions compute nothing lazy, and mark nothing as read.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::repl::helper::{Function, RUNTIME};
use crate::repl::{Repl, Runtime};

/// The page waits a little longer than this.
const TIMEOUT: Duration = Duration::from_secs(15);

static TAPS: Function<(Option<String>, u64), Taps> = Function::new(&RUNTIME, "peek-taps");
static TAP: Function<(String, u64), Option<Glance>> = Function::new(&RUNTIME, "peek-tap");
static HELD: Function<(u64,), Option<Glance>> = Function::new(&RUNTIME, "peek-held");

#[derive(Deserialize)]
struct Taps {
    /// This names the JVM, since the next one numbers its taps afresh.
    life: String,
    taps: Vec<Tap>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Tap {
    number: u64,
    /// The JVM may have another clock than ours.
    age_millis: i64,
    text: String,
}

#[derive(Deserialize)]
struct Glance {
    text: String,
    /// This is a MIME type, a space and Base64.
    image: Option<String>,
}

/// The start of each tapped value after the one that the page knows.
pub async fn taps(repl: &Repl, life: Option<String>, after: u64) -> Result<Value> {
    let Taps { life, taps } = runtime_of(repl)?.call(&TAPS, (life, after), TIMEOUT).await?;
    let now = crate::store::now();
    let describe =
        |tap: &Tap| json!({"number": tap.number, "at": now.saturating_sub(tap.age_millis), "text": tap.text});
    Ok(json!({"life": life, "taps": taps.iter().map(describe).collect::<Vec<_>>()}))
}

pub async fn tap(repl: &Repl, life: String, number: u64) -> Result<Value> {
    describe(runtime_of(repl)?.call(&TAP, (life, number), TIMEOUT).await?)
}

/// A value that a reply showed by its shape.
pub async fn held(runtime: &Runtime, number: u64) -> Result<Value> {
    describe(runtime.call(&HELD, (number,), TIMEOUT).await?)
}

fn runtime_of(repl: &Repl) -> Result<std::sync::Arc<Runtime>> {
    repl.runtime().filter(|runtime| runtime.has_helpers()).context("That REPL is no JVM that answers.")
}

fn describe(glance: Option<Glance>) -> Result<Value> {
    let Glance { text, image } = glance.context("The REPL no longer holds that value.")?;
    let image = image.as_ref().and_then(|image| image.split_once(' '));
    Ok(json!({"value": text, "image": image.map(|(kind, data)| format!("data:{kind};base64,{data}"))}))
}
