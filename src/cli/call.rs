//! `clj-mcp tools` and `clj-mcp call`: an MCP client, of our daemon or of any Streamable HTTP server.

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::remote::{SessionFlags, option};
use super::{exit_code, say};
use crate::base::wire::RemoteRequest;
use crate::cli::client;
use crate::os::home::{self, Home};

#[derive(clap::Args)]
pub struct Server {
    /// A Streamable HTTP server to use instead of the daemon
    #[arg(long, conflicts_with_all = ["project", "profile"])]
    url: Option<String>,
    /// A file that holds the server's bearer token
    #[arg(long, value_name = "FILE", requires = "url")]
    token_file: Option<PathBuf>,
    /// A config profile, such as toolbox
    #[arg(long)]
    profile: Option<String>,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: SessionFlags,
}

/// Call a tool. Exits 1 if it reports an error
#[derive(clap::Args)]
pub struct Call {
    tool: String,
    /// A JSON object, or - for standard input
    #[arg(default_value = "{}", value_name = "JSON")]
    arguments: String,
    #[command(flatten)]
    server: Server,
}

impl Call {
    pub fn run(self) -> Result<ExitCode> {
        let text = if self.arguments == "-" { std::io::read_to_string(std::io::stdin())? } else { self.arguments };
        let arguments: Map<String, Value> =
            serde_json::from_str(&text).context("the arguments must be a JSON object")?;
        let result = self.server.request(Some(json!({"name": self.tool, "arguments": arguments})))?;
        let failed = result["isError"] == true;
        if self.server.json {
            return say(format!("{result:#}")).map(|()| exit_code(failed));
        }
        for block in result["content"].as_array().into_iter().flatten() {
            let text = block["text"]
                .as_str()
                .map_or_else(|| format!("[{} content; --json prints it]", block["type"]), String::from);
            if failed { writeln!(std::io::stderr(), "{text}")? } else { say(text)? }
        }
        Ok(exit_code(failed))
    }
}

impl Server {
    pub fn list_tools(self) -> Result<()> {
        let result = self.request(None)?;
        if self.json {
            return say(format!("{result:#}"));
        }
        for tool in result["tools"].as_array().into_iter().flatten() {
            let description = tool["description"].as_str().and_then(|text| text.lines().next()).unwrap_or_default();
            let sentence = description.split_inclusive(". ").next().unwrap_or_default().trim_end();
            say(format!("{:26} {sentence}", tool["name"].as_str().unwrap_or_default()))?;
        }
        Ok(())
    }

    /// Gives the result of `tools/call` with these parameters, or else of `tools/list`.
    fn request(&self, call: Option<Value>) -> Result<Value> {
        if let Some(url) = &self.url {
            return self.over_http(url, call);
        }
        let profile = option(":config-profile", self.profile.as_ref());
        let mut daemon = client::connect_or_start(&Home::find()?)?;
        daemon.send(&client::hello([self.flags.options(), profile].concat())?)?;
        // The stateless revision needs no handshake.
        let method = if call.is_some() { "tools/call" } else { "tools/list" };
        let mut params = call.unwrap_or_else(|| json!({}));
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "cli", "version": crate::VERSION},
        });
        daemon.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        for line in daemon.stream.lines().map_while(Result::ok) {
            let mut message: Value = serde_json::from_str(&line)?;
            if let Some(error) = message["error"]["message"].as_str() {
                bail!("{error}");
            } else if message["result"].is_object() {
                return Ok(message["result"].take());
            }
        }
        bail!("the daemon stopped before it answered, so the outcome is unknown")
    }

    fn over_http(&self, url: &str, call: Option<Value>) -> Result<Value> {
        let read =
            |file: &PathBuf| std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()));
        let token = self.token_file.as_ref().map(read).transpose()?.map(|token| token.trim().into());
        let mut program = Command::new(home::sibling_program("clj-mcpd")?);
        program.arg("--remote-request").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut client = program.spawn().context("cannot run clj-mcpd")?;
        let request = RemoteRequest { url: url.into(), token, call };
        serde_json::to_writer(client.stdin.take().context("no pipe")?, &request)?;
        let output = client.wait_with_output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
