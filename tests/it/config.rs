//! Config, options and profiles, as clients meet them.

mod approval;
mod custom_tools;
mod docs;
mod faults;
mod files;
mod filter;
mod prompts;
mod reload;
mod resources;
mod settings;
mod trust;
mod whereabouts;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::files::transcript::{abridged, printed, rows, table, view};
use crate::support::*;

const CONFIG: &str = ".clojure-mcp/config.edn";

fn user_config(world: &World, text: &str) -> PathBuf {
    world.write(world.home.join(CONFIG), text)
}

/// A path beside the project, and so outside it.
fn beside(world: &World, name: &str) -> PathBuf {
    world.project.with_file_name(name)
}

fn offers(client: &mut impl Mcp, tool: &str) -> bool {
    client.tool_names().iter().any(|name| name == tool)
}

fn sorted_tools(client: &mut impl Mcp) -> Vec<String> {
    let mut names = client.tool_names();
    names.sort();
    names
}

/// The names in `prompts/list` or `resources/list`.
fn listed(client: &mut impl Mcp, kind: &str) -> Vec<String> {
    let response = client.request(&format!("{kind}/list"), json!({}));
    response["result"][kind].as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn prompt(client: &mut impl Mcp, name: &str, arguments: Value) -> String {
    let response = client.request("prompts/get", json!({"name": name, "arguments": arguments}));
    response["result"]["messages"][0]["content"]["text"].as_str().unwrap_or_else(|| panic!("{response}")).into()
}

/// A call that needs nothing but a sound config.
fn any_call(client: &mut impl Mcp) -> Answer {
    client.call("scratch_pad", json!({"op": "inspect"}))
}

/// The command's words are separated by spaces.
fn run(world: &World, command: &str) -> String {
    printed(world.run(&command.split(' ').collect::<Vec<_>>()))
}

/// A `:start-nrepl-cmd` whose JVM has the system property `by`.
fn start_command(by: &str) -> String {
    let classpath = runtimes::DEBIAN_CLASSPATH;
    format!(r#"["java" "-Dby={by}" "-XX:TieredStopAtLevel=1" "-cp" "{classpath}" "clojure.main" "-m" "nrepl.cmdline"]"#)
}
