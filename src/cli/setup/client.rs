//! The clients, and where each keeps its settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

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

    pub(super) fn settings_file(self, project: Option<&Path>) -> Result<PathBuf> {
        Ok(match (self, project) {
            (Self::Claude, Some(project)) => project.join(".mcp.json"),
            (Self::Claude, None) => folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            (Self::ClaudeDesktop, _) => application_data()?.join("Claude/claude_desktop_config.json"),
            (Self::Codex, Some(project)) => project.join(".codex/config.toml"),
            (Self::Codex, None) => folder("CODEX_HOME", ".codex")?.join("config.toml"),
            (Self::Gemini, Some(project)) => project.join(".gemini/settings.json"),
            (Self::Gemini, None) => folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            (Self::Cursor, Some(project)) => project.join(".cursor/mcp.json"),
            (Self::Cursor, None) => user_home()?.join(".cursor/mcp.json"),
            (Self::Vscode, Some(project)) => project.join(".vscode/mcp.json"),
            (Self::Vscode, None) => application_data()?.join("Code/User/mcp.json"),
            (Self::Pi, Some(project)) => project.join(".pi/settings.json"),
            (Self::Pi, None) => folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("settings.json"),
        })
    }

    pub(super) fn servers_key(self) -> &'static str {
        if self == Self::Vscode { "servers" } else { "mcpServers" }
    }
}

/// Gives the folder that `variable` names, or else `usual` under the user's home.
pub fn folder(variable: &str, usual: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    Ok(match named {
        Some(dir) => match dir.strip_prefix("~") {
            Ok(under_home) => user_home()?.join(under_home),
            Err(_) => std::path::absolute(dir)?,
        },
        None => user_home()?.join(usual),
    })
}

fn application_data() -> Result<PathBuf> {
    if cfg!(target_os = "macos") {
        return Ok(user_home()?.join("Library/Application Support"));
    }
    folder("XDG_CONFIG_HOME", ".config")
}
