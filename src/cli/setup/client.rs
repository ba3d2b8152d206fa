//! The clients, and where each keeps its settings.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::Setup;
use crate::os::home::user_home;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Client {
    /// Claude Code
    Claude,
    ClaudeDesktop,
    Codex,
    Gemini,
    Cursor,
    Vscode,
    Pi,
}

impl Client {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// Claude Desktop has one file, so a project can only be named in it.
    pub fn has_project_settings(self) -> bool {
        self != Self::ClaudeDesktop
    }

    pub(super) fn servers_key(self) -> &'static str {
        if self == Self::Vscode { "servers" } else { "mcpServers" }
    }
}

impl Setup {
    pub fn settings_file(&self) -> Result<PathBuf> {
        Ok(match (self.client, &self.project) {
            (Client::Claude, Some(project)) => project.join(".mcp.json"),
            (Client::Claude, None) => folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            (Client::ClaudeDesktop, _) => application_data()?.join("Claude/claude_desktop_config.json"),
            (Client::Codex, Some(project)) => project.join(".codex/config.toml"),
            (Client::Codex, None) => folder("CODEX_HOME", ".codex")?.join("config.toml"),
            (Client::Gemini, Some(project)) => project.join(".gemini/settings.json"),
            (Client::Gemini, None) => folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            (Client::Cursor, Some(project)) => project.join(".cursor/mcp.json"),
            (Client::Cursor, None) => user_home()?.join(".cursor/mcp.json"),
            (Client::Vscode, Some(project)) => project.join(".vscode/mcp.json"),
            (Client::Vscode, None) => application_data()?.join("Code/User/mcp.json"),
            (Client::Pi, Some(project)) => project.join(".pi/settings.json"),
            (Client::Pi, None) => folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("settings.json"),
        })
    }
}

/// Gives the folder that `variable` names, or else `usual` under the user's home.
pub fn folder(variable: &str, usual: &str) -> Result<PathBuf> {
    let Some(dir) = std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from) else {
        return Ok(user_home()?.join(usual));
    };
    Ok(if let Ok(rest) = dir.strip_prefix("~") { user_home()?.join(rest) } else { std::path::absolute(dir)? })
}

fn application_data() -> Result<PathBuf> {
    if cfg!(target_os = "macos") {
        return Ok(user_home()?.join("Library/Application Support"));
    }
    folder("XDG_CONFIG_HOME", ".config")
}
