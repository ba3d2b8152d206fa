//! The daemon's side of `clj-mcp trust`.

use anyhow::{Result, ensure};

use crate::base::wire::TrustAction;
use crate::session::Client;

pub fn run(action: TrustAction, client: &Client) -> Result<String> {
    let (source, trust) = (client.config_source(), &client.shared.trust);
    let shown = match action {
        TrustAction::Revoke => return trust.replace(&source.files(), &[]).map(|()| String::new()),
        TrustAction::Show => None,
        TrustAction::Approve { shown } => Some(shown),
    };
    let grants = source.grants()?;
    let mut listing = String::new();
    for of_one_file in grants.chunk_by(|left, right| left.file == right.file) {
        listing += &format!("{}\n", of_one_file[0].file.display().to_string().escape_debug());
        for grant in of_one_file {
            let standing = if trust.approves(grant)? { "approved before" } else { "new" };
            listing += &format!("  {} ({standing})\n", grant.statement.replace('\n', "\n  "));
        }
    }
    if let Some(shown) = shown {
        ensure!(shown == listing, "the config changed just now, so nothing was approved. Run this again.");
        trust.replace(&source.files(), &grants)?;
    }
    Ok(listing)
}
