//! pi gets a package, which registers the server itself in trusted projects.
//!
//! There is one copy for the user and all projects, since pi refuses two that define the same flags.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jsonc_parser::cst::{CstNode, CstObject};

use super::{Plan, ServerEntry, json, plan};
use crate::os::home;

pub const SKILL_PATH: &str = "skills/repl-driven-development/SKILL.md";
pub const SKILL: &str = include_str!("../../../config/pi/skills/repl-driven-development/SKILL.md");
/// This file names the program to run. It is the one file that is written afresh.
const PROGRAM_PATH: &str = "clj-mcp/program.json";
/// Every client that has file tools of its own gets these, beside its profile.
pub const ADDED_TOOLS: &str = include_str!("../../../config/pi/clj-mcp/added-tools.json");
const FILES: [(&str, &str); 6] = [
    ("clj-mcp/added-tools.json", ADDED_TOOLS),
    (SKILL_PATH, SKILL),
    ("clj-mcp/index.ts", include_str!("../../../config/pi/clj-mcp/index.ts")),
    ("clj-mcp/render.ts", include_str!("../../../config/pi/clj-mcp/render.ts")),
    ("clj-mcp/status.ts", include_str!("../../../config/pi/clj-mcp/status.ts")),
    ("package.json", include_str!("../../../config/pi/package.json")),
];

pub fn add(settings_file: &Path, plan: &mut Plan) -> Result<()> {
    let package = package_dir()?;
    let program = serde_json::json!({"program": home::lasting_program("clj-mcp")?});
    plan.put(&package.join(PROGRAM_PATH), Some(&format!("{program:#}\n")))?;
    put_files(plan)?;
    let (source, mut has_conflict) = (home::as_text(&package)?, false);
    let add = |settings: &CstObject| {
        let packages = json::array(settings, "packages")?;
        let sources: Vec<String> = packages.elements().iter().filter_map(source_of).collect();
        has_conflict = sources.iter().any(|source| source.contains("pi-clojure-mcp"));
        if !sources.iter().any(|known| known == source) {
            packages.append(source.into());
        }
        Ok(())
    };
    plan.edit(settings_file, |text| json::edit(text, add))?;
    plan.notes.extend(has_conflict.then(|| "pi-clojure-mcp defines the same flags; drop it with `pi remove`.".into()));
    Ok(())
}

pub fn put_files(plan: &mut Plan) -> Result<()> {
    FILES.iter().try_for_each(|(name, text)| plan.put(&package_dir()?.join(name), Some(text)))
}

/// `with_package` deletes the package too, which a project's removal must leave for the others.
pub fn remove(settings_file: &Path, with_package: bool, plan: &mut Plan) -> Result<()> {
    let package = package_dir()?;
    let remove = |settings: &CstObject| {
        let packages = settings.array_value("packages").into_iter().flat_map(|packages| packages.elements());
        packages.filter(|entry| source_of(entry).is_some_and(|source| package == *source)).for_each(CstNode::remove);
    };
    plan.edit(settings_file, |text| json::prune(text, remove))?;
    let names = [PROGRAM_PATH].into_iter().chain(FILES.map(|(name, _)| name));
    names.filter(|_| with_package).try_for_each(|name| plan.put(&package.join(name), None))
}

pub fn entry(settings_file: &Path) -> Result<Option<ServerEntry>> {
    let package = package_dir()?;
    let settings = plan::inspect(settings_file, json::read)?;
    let mut packages = settings["packages"].as_array().into_iter().flatten();
    if !packages.any(|entry| entry.get("source").unwrap_or(entry).as_str() == package.to_str()) {
        return Ok(None);
    }
    let command = plan::inspect(&package.join(PROGRAM_PATH), json::read)?["program"].as_str().map(String::from);
    Ok(Some(ServerEntry { command, args: Vec::new() }))
}

/// An entry is a source, or an object that narrows what is loaded from one.
fn source_of(entry: &CstNode) -> Option<String> {
    json::text_of(entry).or_else(|| json::text_at(&entry.as_object()?, "source"))
}

fn package_dir() -> Result<PathBuf> {
    Ok(home::user_home()?.join(".local/share/clj-mcp/pi"))
}
