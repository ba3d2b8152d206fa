//! The `trust` table: the digest of each setting that the user approved in a project's config file.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Store;

impl Store {
    pub fn has_approval(&self, file: &Path, digest: &[u8; 32]) -> Result<bool> {
        let select = "SELECT 1 FROM trust WHERE file = ? AND digest = ?";
        self.with(|db| db.prepare_cached(select)?.exists((file.to_string_lossy(), digest)))
    }

    /// Makes `approvals` all that is approved in `files`.
    pub fn replace_approvals<'a>(
        &self,
        files: &[PathBuf],
        approvals: impl Iterator<Item = (&'a Path, [u8; 32])>,
    ) -> Result<()> {
        self.with(|db| {
            let transaction = db.transaction()?;
            for file in files {
                transaction.execute("DELETE FROM trust WHERE file = ?", [file.to_string_lossy()])?;
            }
            for (file, digest) in approvals {
                let insert = "INSERT OR IGNORE INTO trust (file, digest) VALUES (?, ?)";
                transaction.execute(insert, (file.to_string_lossy(), digest))?;
            }
            transaction.commit()
        })
    }
}
