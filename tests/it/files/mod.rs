//! The file, search, shell, project and dependency tools.

mod bash;
mod bytes;
mod deps;
mod named_edits;
mod power_cuts;
mod project;
mod reading;
mod safety;
mod search;
mod sexp_edits;
mod structural;
mod text_edits;
mod transaction;
pub mod transcript;
mod unseen;

use serde_json::{Value, json};

use self::transcript::{abridged, rows, table, view, visible};
use crate::support::{Answer, Mcp, Shim, World, assert_reply, expect, mask};

/// A tool and its arguments, less the path.
type Edit = (&'static str, Value);

fn form(operation: &str, form_type: &str, identifier: &str, content: &str) -> Edit {
    (
        "clojure_edit",
        json!({"operation": operation, "form_type": form_type, "form_identifier": identifier, "content": content}),
    )
}

fn replace(form_type: &str, identifier: &str, content: &str) -> Edit {
    form("replace", form_type, identifier, content)
}

fn sexp(old: &str, new: &str) -> Edit {
    ("clojure_edit_replace_sexp", json!({"match_form": old, "new_form": new}))
}

fn text(old: &str, new: &str) -> Edit {
    ("file_edit", json!({"old_string": old, "new_string": new}))
}

fn write(content: &str) -> Edit {
    ("file_write", json!({"content": content}))
}

fn with(mut edit: Edit, name: &str, value: impl Into<Value>) -> Edit {
    edit.1[name] = value.into();
    edit
}

fn send(client: &mut Shim, path: &str, edit: Edit) -> Answer {
    let (tool, arguments) = with(edit, "file_path", path);
    client.call(tool, arguments)
}

/// The reply to an edit that must succeed.
#[track_caller]
fn accepted(client: &mut Shim, path: &str, edit: Edit) -> String {
    let (tool, arguments) = with(edit, "file_path", path);
    visible(client.ok(tool, arguments))
}

/// The reply to an edit that must fail.
#[track_caller]
fn refused(client: &mut Shim, path: &str, edit: Edit) -> String {
    let (tool, arguments) = with(edit, "file_path", path);
    client.err(tool, arguments)
}

/// The name of each edit's tool, and its reply.
fn by_tool(edits: impl IntoIterator<Item = Edit>, mut reply: impl FnMut(Edit) -> String) -> String {
    rows(edits.into_iter().map(|edit| (edit.0, reply(edit))))
}

/// One client and the file that it works on.
struct Desk {
    client: Shim,
    world: World,
    path: &'static str,
}

impl Desk {
    /// With formatting off.
    fn new() -> Self {
        Self::with(&[":cljfmt", "false"])
    }

    fn with(options: &[&str]) -> Self {
        let world = World::new();
        Self { client: world.client_with(options), world, path: "a.clj" }
    }

    /// Puts the file in place, and reads it.
    #[track_caller]
    fn open(&mut self, content: impl AsRef<[u8]>) -> String {
        self.world.write(self.path, content);
        self.read(json!({}))
    }

    #[track_caller]
    fn read(&mut self, mut arguments: Value) -> String {
        arguments["path"] = self.path.into();
        self.client.ok("read_file", arguments)
    }

    fn send(&mut self, edit: Edit) -> Answer {
        send(&mut self.client, self.path, edit)
    }

    fn content(&self) -> String {
        std::fs::read(self.world.project.join(self.path)).unwrap().escape_ascii().to_string()
    }

    /// Checks that the edit leaves `after` in the file, byte for byte, and gives the reply.
    #[track_caller]
    fn then(&mut self, edit: Edit, after: impl AsRef<[u8]>) -> String {
        let answer = self.send(edit);
        assert!(!answer.is_error, "{}", answer.text);
        assert_eq!(self.content(), after.as_ref().escape_ascii().to_string(), "{}", answer.text);
        visible(answer.text)
    }

    #[track_caller]
    fn check(&mut self, before: impl AsRef<[u8]>, edit: Edit, after: impl AsRef<[u8]>) -> String {
        self.open(before);
        if edit.0 == "file_write" {
            self.read(json!({"collapsed": false}));
        }
        self.then(edit, after)
    }

    /// Checks that the edit fails and leaves the file alone, and gives the reply.
    #[track_caller]
    fn then_refused(&mut self, edit: Edit) -> String {
        let before = self.content();
        let reply = refused(&mut self.client, self.path, edit);
        assert_eq!(self.content(), before);
        reply
    }

    #[track_caller]
    fn refused(&mut self, before: impl AsRef<[u8]>, edit: Edit) -> String {
        self.open(before);
        self.then_refused(edit)
    }
}
