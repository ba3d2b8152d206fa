//! Who may use the page. A link holds a ticket, which a browser tab trades, once, for a key.
//!
//! The tab keeps its key in storage that belongs to the page's own port, and sends it in a header. There is no cookie.
//! Only digests are kept here. Those of keys are also in a file, so that an open page outlasts the daemon.

use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::Env;
use crate::os::home;
use crate::store::now;

const TICKET_MILLIS: i64 = 5 * 60 * 1000;
const KEY_MILLIS: i64 = 30 * 24 * 3600 * 1000;
const MAX_PASSES: usize = 32;

pub struct Access {
    file: PathBuf,
    tickets: Mutex<Vec<Pass>>,
    saved: Mutex<Saved>,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    port: u16,
    keys: Vec<Pass>,
}

/// A pass is a ticket or a key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    digest: String,
    expires_at: i64,
    /// This is the environment of the command that asked for the link. The next daemon does not have it.
    #[serde(skip)]
    pub env: Option<Env>,
}

impl Access {
    pub fn load(file: PathBuf) -> Self {
        let saved = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { file, tickets: Mutex::default(), saved: Mutex::new(saved.unwrap_or_default()) }
    }

    /// The port of the pages whose keys still hold, if there are any.
    pub fn port_in_use(&self) -> Option<u16> {
        let saved = self.saved.lock();
        saved.keys.iter().any(|key| key.expires_at > now()).then_some(saved.port)
    }

    pub fn issue_ticket(&self, env: Env) -> Result<String> {
        issue(&mut self.tickets.lock(), TICKET_MILLIS, Some(env))
    }

    /// Uses up a ticket, and gives a key.
    pub fn trade(&self, ticket: &str, port: u16) -> Result<Option<String>> {
        let Some(ticket) = self.tickets.lock().extract_if(.., |known| known.matches(ticket)).next() else {
            return Ok(None);
        };
        let mut saved = self.saved.lock();
        saved.port = port;
        let key = issue(&mut saved.keys, KEY_MILLIS, ticket.env)?;
        // On a full disk the page still works, until the daemon restarts.
        let _ = home::write_private(&self.file, &serde_json::to_vec(&*saved)?);
        Ok(Some(key))
    }

    pub fn admit(&self, key: &str) -> Option<Pass> {
        self.saved.lock().keys.iter().find(|known| known.matches(key)).cloned()
    }

    pub fn revoke_all(&self) {
        self.saved.lock().keys.clear();
        let _ = std::fs::remove_file(&self.file);
    }
}

impl Pass {
    /// Comparing digests keeps the time taken from telling how much of the secret was right.
    fn matches(&self, secret: &str) -> bool {
        self.expires_at > now() && self.digest == digest(secret)
    }
}

fn issue(passes: &mut Vec<Pass>, lifetime: i64, env: Option<Env>) -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).context("no randomness for a link")?;
    let secret = BASE64_URL_SAFE_NO_PAD.encode(random);
    passes.retain(|pass| pass.expires_at > now());
    passes.insert(0, Pass { digest: digest(&secret), expires_at: now() + lifetime, env });
    passes.truncate(MAX_PASSES);
    Ok(secret)
}

fn digest(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}
