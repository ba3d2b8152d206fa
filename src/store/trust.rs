//! The `trust` table: the digest of each setting that the user approved in a project's config file.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Store;

impl Store {
    /// `birth` is that of the folder that the file is in now.
    pub fn has_approval(&self, file: &Path, digest: &[u8; 32], birth: Option<i64>) -> Result<bool> {
        let select = "SELECT 1 FROM trust WHERE file = ? AND digest = ? AND (birth IS NULL OR birth = ?)";
        let adopt = "UPDATE trust SET birth = ?2 WHERE file = ?1 AND birth IS NULL AND ?2 IS NOT NULL";
        self.with(|db| {
            // A full disk revokes nothing.
            let _ = db.execute(adopt, (file.to_string_lossy(), birth));
            db.prepare_cached(select)?.exists((file.to_string_lossy(), digest, birth))
        })
    }

    /// Makes `approvals` all that is approved in `files`.
    pub fn replace_approvals<'a>(
        &self,
        files: &[PathBuf],
        approvals: impl Iterator<Item = (&'a Path, [u8; 32], Option<i64>)>,
    ) -> Result<()> {
        self.with(|db| {
            let transaction = db.transaction()?;
            for file in files {
                transaction.execute("DELETE FROM trust WHERE file = ?", [file.to_string_lossy()])?;
            }
            for (file, digest, birth) in approvals {
                let insert = "INSERT OR IGNORE INTO trust (file, digest, birth) VALUES (?, ?, ?)";
                transaction.execute(insert, (file.to_string_lossy(), digest, birth))?;
            }
            transaction.commit()
        })
    }
}
