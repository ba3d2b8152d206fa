//! Finds the settings that wait for `clj-mcp trust`. No view waits for this, since a project may be on a hung mount.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Page;
use super::access::Pass;
use crate::base::{Env, text};
use crate::config::{Grant, Options, Source};

const CHECK_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct WaitingConfigs(Mutex<BTreeMap<PathBuf, Check>>);

#[derive(Default)]
struct Check {
    found: Option<Value>,
    ended: Option<Instant>,
    is_running: bool,
}

/// Gives what was last found for each project, and has the projects that are due checked again.
pub fn waiting(page: &Arc<Page>, pass: &Pass, roots: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, Value> {
    let mut checks = page.waiting_configs.0.lock();
    checks.retain(|root, check| check.is_running || roots.contains(root));
    for root in roots {
        let check = checks.entry(root.clone()).or_default();
        if !check.is_running && check.ended.is_none_or(|ended| ended.elapsed() >= CHECK_INTERVAL) {
            check.is_running = true;
            let (page, root, env) = (page.clone(), root.clone(), pass.env.clone().unwrap_or_default());
            tokio::task::spawn_blocking(move || {
                let check = Check { found: find(&page, &root, &env), ended: Some(Instant::now()), is_running: false };
                page.waiting_configs.0.lock().insert(root, check);
            });
        }
    }
    checks.iter().filter_map(|(root, check)| Some((root.clone(), check.found.clone()?))).collect()
}

/// This blocks.
fn find(page: &Page, root: &Path, env: &Env) -> Option<Value> {
    let config = Source::new(&Options::default(), env, root, root, &page.shared.trust).ok()?.current().ok()?;
    let setting = |grant: &Grant| json!({"file": grant.file.to_string_lossy(), "statement": grant.statement});
    let command = format!("clj-mcp trust {}", text::shell_word(root));
    let settings: Vec<Value> = config.withheld.iter().map(setting).collect();
    (!settings.is_empty()).then(|| json!({"command": command, "settings": settings}))
}
