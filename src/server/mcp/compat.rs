//! Two things that real clients send and rmcp refuses.

use memchr::memmem;
use serde_json::{Value, json};

pub enum Fix {
    /// Serve this in the message's place.
    Request(Vec<u8>),
    /// Answer with this, and serve nothing.
    Answer(Value),
}

pub fn fix_request(message: &[u8]) -> Option<Fix> {
    let after_arguments = memmem::find(message, br#""arguments""#).map(|at| &message[at + r#""arguments""#.len()..]);
    let has_null = after_arguments.is_some_and(|rest| rest.iter().find(|byte| !b": ".contains(byte)) == Some(&b'n'));
    if !has_null && memmem::find(message, b"server/discover").is_none() {
        return None;
    }
    let mut request: Value = serde_json::from_slice(message).ok()?;
    match request["method"].as_str()? {
        "tools/call" if has_null => {
            request["params"].as_object_mut()?.retain(|name, value| name != "arguments" || !value.is_null());
            serde_json::to_vec(&request).ok().map(Fix::Request)
        }
        // A probe that names no revision comes from a client that goes on to `initialize` after this error.
        "server/discover" if request["params"]["_meta"].is_null() => {
            let error = json!({"code": -32601, "message": "server/discover needs the _meta of revision 2026-07-28"});
            Some(Fix::Answer(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})))
        }
        _ => None,
    }
}
