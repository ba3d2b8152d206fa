//! The tools of `:tools`: each calls a function in the project's REPL with its arguments as a map.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::FutureExt;
use serde_json::{Map, Value, json};

use super::transcript::{self, REPLY_BYTES};
use super::{Arguments, Definition, Hints, Reply};
use crate::base::blocking;
use crate::config::{Argument, CustomTool};
use crate::repl::{DEFAULT_TIMEOUT, EvalRequest, Purpose, helper};
use crate::session::Call;
use crate::session::repl_choice::{self, Target};
use crate::syntax::edn::{self, Edn};

const CALL_FUNCTION: &str = include_str!("clj/call_function.clj");
const MAX_ARGUMENT_BYTES: usize = 4 << 20;

pub fn definition(tool: &CustomTool) -> Definition {
    let properties = tool.arguments.iter().map(|argument| (argument.name.clone(), property(argument)));
    let required = tool.arguments.iter().filter(|argument| argument.is_required).map(|argument| &*argument.name);
    let schema = [("type", json!("object")), ("properties", properties.collect()), ("required", required.collect())];
    let shared = Arc::new(tool.clone());
    Definition {
        name: tool.name.clone(),
        title: String::new(),
        description: tool.description.clone(),
        schema: Arc::new(schema.into_iter().map(|(key, value)| (key.into(), value)).collect()),
        hints: if tool.is_read_only { Hints::READ_ONLY } else { Hints::NONE },
        as_sent: &[],
        is_default: |_, _| true,
        run: Arc::new(move |arguments, call| run(shared.clone(), arguments, call).boxed()),
    }
}

fn property(argument: &Argument) -> Value {
    let kind = argument.kind.as_deref().unwrap_or("string");
    let mut property = Map::from_iter([("type".into(), kind.into())]);
    if kind == "array" {
        property.insert("items".into(), json!({"type": argument.items.as_deref().unwrap_or("string")}));
    }
    property.extend(argument.description.clone().map(|description| ("description".into(), description.into())));
    property.into()
}

async fn run(tool: Arc<CustomTool>, arguments: Arguments, call: Call) -> Result<Reply> {
    let request = EvalRequest::new(Purpose::CustomTool, tool.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis));
    let (function, namespace) = (&tool.function, tool.function.split('/').next().unwrap_or_default());
    let load = format!("(if (clojure.core/resolve '{function}) nil (clojure.core/require '{namespace}))");
    let code = blocking(move || code(&tool, &arguments)).await?;
    let evaluator = repl_choice::resolve(&call, Target::default(), request.timeout).await?;
    let mut evaluation = evaluator.evaluate(load, request.clone()).await?;
    if !evaluation.has_failed() {
        evaluation = evaluator.evaluate(code, request).await?;
    }
    let summary = transcript::summary(&evaluation);
    if evaluation.has_failed() {
        return Ok(Reply::error(summary));
    }
    let (output, value) = (transcript::output(&evaluation), evaluation.value().unwrap_or_default());
    if output.len() + value.len() > REPLY_BYTES {
        return Ok(summary.into());
    }
    Ok(match edn::read(&value) {
        Ok(Edn::Str(text)) => output + &text,
        _ => output + &value,
    }
    .into())
}

fn code(tool: &CustomTool, arguments: &Arguments) -> Result<String> {
    let entry =
        |argument: &Argument| Some((Edn::Keyword(argument.name.clone()), arguments.get(&argument.name)?.into()));
    let data = Edn::Map(tool.arguments.iter().filter_map(entry).collect()).to_string();
    ensure!(data.len() <= MAX_ARGUMENT_BYTES, "The arguments are over the limit of {} MiB.", MAX_ARGUMENT_BYTES >> 20);
    Ok(format!("({CALL_FUNCTION} '{} {})", tool.function, helper::string_code(&data)))
}
