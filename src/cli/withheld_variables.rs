//! The variables that Codex and Gemini CLI keep from a server unless its entry names them.

use crate::config::models::CATALOGUE;

/// Codex passes on few variables beyond `HOME` and `PATH`. These pick the JVM, and fetch a project's dependencies.
pub const BY_CODEX: [&str; 6] =
    ["JAVA_HOME", "JAVA_CMD", "CLJ_CONFIG", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "SSL_CERT_FILE"];

/// Gemini drops each variable whose name suggests a secret. These are the ones that REPLs and agents mostly need.
pub fn by_gemini() -> impl Iterator<Item = &'static str> {
    let keys = CATALOGUE.providers.iter().filter_map(|(_, provider)| provider.key_variable.as_deref());
    ["DATABASE_URL", "SSH_AUTH_SOCK", "SSL_CERT_FILE"].into_iter().chain(keys)
}

/// Gemini passes a variable that the entry names, and that is not set, as an empty one. A program would use that value.
pub fn is_unset_for_gemini(name: &str, value: &str) -> bool {
    value.is_empty() && std::env::var_os("GEMINI_CLI").is_some() && by_gemini().any(|withheld| withheld == name)
}
