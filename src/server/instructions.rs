//! What a model is told as its client connects. It names only the tools that the client is offered.

use std::collections::BTreeSet;

use anyhow::Result;

use super::offered_tools;
use crate::base::text;
use crate::config::Instructions;
use crate::session::Client;

/// Clients cut instructions at 2,048 characters.
const MAX_BYTES: usize = 2040;

const OPENING: &str = "These tools work on a Clojure project. Its REPL outlasts this conversation, and may be shared.";
const CLOSING: &str = "An error says what to send next. `clj-mcp trust` is for the user to run, not you.";

/// A sentence is said when each of its conditions holds. A condition names a tool that is on, or with `!` one that is
/// off. A tool that is only a fallback to the client's own counts as off, and as on with `?`.
type Sentence = (&'static [&'static str], &'static str);

/// Each topic makes one line.
#[rustfmt::skip]
const TOPICS: &[&[Sentence]] = &[
    &[
        (&["clojure_eval"], "Try code with clojure_eval before you save it; vars stay between calls."),
        (&["clojurescript_eval"], "For ClojureScript, use clojurescript_eval, which runs in the build's page or Node."),
        (&["clojure_repl"], "If no REPL runs, start one with clojure_repl."),
        (&["list_nrepl_ports", "!clojure_repl"], "list_nrepl_ports finds running REPLs."),
        (&["repl_output"], "repl_output has late output and the rest of a cut reply."),
    ],
    &[
        (&["read_file", "clojure_edit", "!file_edit"], "Use these tools for Clojure files, and your own for others; your own editor does not see their writes."),
        (&["read_file"], "read_file collapses a Clojure file to its signatures; name_pattern or content_pattern expands forms. Read a file before you change it."),
        (&["clojure_edit"], "clojure_edit changes a top-level form by name."),
        (&["clojure_edit_replace_sexp"], "clojure_edit_replace_sexp changes an expression."),
        (&["?clojure_edit_replace_sexp"], "Edit with your own editor first. If it cannot match its target, use the editing tools here."),
        (&["paren_repair"], "If delimiters are unbalanced, run paren_repair rather than counting them."),
    ],
    &[
        (&["clojure_refactor"], "To rename or move anything, or to mend an ns form, call clojure_refactor once rather than editing each use. It also undoes an edit made here."),
        (&["clojure_check"], "clojure_check finds unresolved names and broken callers in the whole project at once."),
    ],
    &[
        (&["clojure_test"], "After editing, run clojure_test, not the project's test command: it runs the affected tests in a warm JVM of their own."),
        (&["clojure_test", "clojurescript_eval"], "ClojureScript tests run in the build's runtime; its target `cljs` chooses them."),
        (&["clojure_reload"], "clojure_reload brings your REPL up to date."),
        (&["clojure_reload", "clojurescript_eval"], "It also gives the build's errors."),
        (&["clojure_eval", "!clojure_reload"], "(require 'the.ns :reload) loads your edits."),
        (&["clojure_trace"], "To see calls and locals, use clojure_trace rather than adding prints."),
    ],
    &[
        (&["clojure_lookup"], "clojure_lookup gives a name's doc, source or usages."),
        (&["deps_list", "deps_grep", "deps_read"], "deps_list, deps_grep and deps_read look inside dependencies."),
    ],
    &[(&["scratch_pad"], "scratch_pad keeps plans and notes across conversations.")],
];

/// This blocks, since some tools look for files to decide whether they are offered.
pub fn for_client(client: &Client) -> Result<Option<String>> {
    let config = client.config()?;
    if let Instructions::Given(given) = &config.instructions {
        return Ok(given.clone());
    }
    let mark = |name: &String| if config.fallback_tools.contains(name) { format!("?{name}") } else { name.clone() };
    let offered: BTreeSet<String> =
        offered_tools::offered(client, &config).iter().map(|tool| mark(&tool.name)).collect();
    let holds = |condition: &&str| match condition.strip_prefix('!') {
        Some(name) => !offered.contains(name),
        None => offered.contains(*condition),
    };

    let mut said = format!("{OPENING}\n\n");
    for topic in TOPICS {
        let sentences = topic.iter().filter(|(conditions, _)| conditions.iter().all(holds));
        let sentences: Vec<&str> = sentences.map(|(_, sentence)| *sentence).collect();
        if !sentences.is_empty() {
            said += &format!("- {}\n", sentences.join(" "));
        }
    }
    said += &format!("\n{CLOSING}");
    if let Some(grant) = config.withheld.first() {
        said += &format!("\n{}", text::shorten(&grant.advice(), MAX_BYTES.saturating_sub(said.len())));
    }
    Ok(Some(said))
}
