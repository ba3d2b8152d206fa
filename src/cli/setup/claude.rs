//! What Claude Code gets beside the server: the skill and the hooks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstNode, CstObject};

use super::client::folder;
use super::pi::SKILL_PATH;
use super::{Plan, Setup, json, plan};

/// A skill without this line is the user's own.
const OUR_MARK: &str = "installed-by: clj-mcp";
const TOOLS: Option<&str> = Some("Write|Edit");
/// Each event comes with its matcher.
const EVENTS: [(&str, Option<&str>); 3] = [("PreToolUse", TOOLS), ("PostToolUse", TOOLS), ("SessionEnd", None)];

impl Setup {
    /// Writes the skill, or deletes it.
    pub(super) fn put_skill(&self, skill: Option<&str>, plan: &mut Plan) -> Result<()> {
        let path = self.claude_dir()?.join(SKILL_PATH);
        if plan::read(&path)?.is_none_or(|old| old.contains(OUR_MARK)) {
            return plan.put(&path, skill);
        }
        plan.notes.extend(skill.map(|_| format!("Kept your own skill in {}.", path.display())));
        Ok(())
    }

    /// A hook that is there already keeps its matcher and its flags.
    pub(super) fn add_hooks(&self, program: &str, plan: &mut Plan) -> Result<()> {
        let command = format!("{} hook", shlex::try_quote(program).context("the program's path cannot be quoted")?);
        let add = |settings: &CstObject| {
            for (event, matcher) in EVENTS {
                let groups = json::array(&json::object(settings, "hooks")?, event)?;
                let ours: Vec<_> = objects(Some(groups.clone())).flat_map(|group| our_hooks(&group)).collect();
                for hook in ours.iter().filter(|hook| hook.program != program) {
                    json::set(&hook.node, "command", format!("{command}{}", hook.flags).into());
                }
                if ours.is_empty() {
                    let hooks = jsonc_parser::json!([{"type": "command", "command": (command.as_str())}]);
                    groups.append(match matcher {
                        Some(matcher) => jsonc_parser::json!({"matcher": matcher, "hooks": hooks}),
                        None => jsonc_parser::json!({"hooks": hooks}),
                    });
                }
            }
            Ok(())
        };
        plan.edit(&self.hooks_file()?, |text| json::edit(text, add))
    }

    pub(super) fn remove_hooks(&self, plan: &mut Plan) -> Result<()> {
        let is_empty = |list: Option<CstArray>| list.is_some_and(|list| list.elements().is_empty());
        let remove = |settings: &CstObject| {
            for event in settings.object_value("hooks").iter().flat_map(CstObject::properties) {
                let groups: Vec<_> =
                    objects(event.array_value()).filter(|group| !our_hooks(group).is_empty()).collect();
                for group in &groups {
                    our_hooks(group).into_iter().for_each(|hook| hook.node.remove());
                    if is_empty(group.array_value("hooks")) {
                        group.clone().remove();
                    }
                }
                if !groups.is_empty() && is_empty(event.array_value()) {
                    event.remove();
                }
            }
        };
        plan.edit(&self.hooks_file()?, |text| json::prune(text, remove))
    }

    /// Finds the program that the installed hook runs.
    pub fn hook_program(&self) -> Result<Option<String>> {
        plan::inspect(&self.hooks_file()?, |text| {
            let settings = json::read(text)?;
            let groups = settings["hooks"]["PostToolUse"].as_array().into_iter().flatten();
            let mut hooks = groups.flat_map(|group| group["hooks"].as_array()).flatten();
            Ok(hooks.find_map(|hook| split_ours(hook["command"].as_str()?)).map(|(program, _)| program))
        })
    }

    /// A project's hooks go into the file that is not shared, since a teammate's every edit would fail on our path.
    fn hooks_file(&self) -> Result<PathBuf> {
        Ok(self.claude_dir()?.join(if self.project.is_some() { "settings.local.json" } else { "settings.json" }))
    }

    fn claude_dir(&self) -> Result<PathBuf> {
        let own = self.project.as_ref().map(|project| project.join(".claude"));
        own.map_or_else(|| folder("CLAUDE_CONFIG_DIR", ".claude"), Ok)
    }
}

struct OurHook {
    node: CstObject,
    program: String,
    /// The flags are all that follows `hook`, as it was typed.
    flags: String,
}

fn our_hooks(group: &CstObject) -> Vec<OurHook> {
    let ours = |node: CstObject| {
        let (program, flags) = split_ours(&json::text_at(&node, "command")?)?;
        Some(OurHook { node, program, flags })
    };
    objects(group.array_value("hooks")).filter_map(ours).collect()
}

/// Gives the program and the flags, if the shell command is `…/clj-mcp hook …`.
fn split_ours(command: &str) -> Option<(String, String)> {
    command.match_indices(" hook").find_map(|(at, word)| {
        let [program] = <[String; 1]>::try_from(shlex::split(&command[..at])?).ok()?;
        Path::new(&program).ends_with("clj-mcp").then(|| (program, command[at + word.len()..].into()))
    })
}

fn objects(list: Option<CstArray>) -> impl Iterator<Item = CstObject> {
    list.into_iter().flat_map(|list| list.elements()).filter_map(|node| CstNode::as_object(&node))
}
