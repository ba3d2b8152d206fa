//! Replacing a file so that no reader, and no crash, ever sees half of it.
//!
//! The new bytes go to a file with no name, where the system has those. It is named in our own state folder and
//! moved from there, so that a crash leaves nothing in the user's tree.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use crate::os::home::Home;
use crate::os::platform::drafts;

/// Writes through symbolic links, and keeps the file's mode, owner, attributes and hard links.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = super::real_path(&std::path::absolute(path)?).map_err(io::Error::other)?;
    let Ok(old) = fs::metadata(&path) else { return replace(&path, bytes, None) };
    if !old.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if old.permissions().readonly() || !drafts::may_write(&path) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
    }
    if old.nlink() > 1 {
        return overwrite(&path, bytes, old.len());
    }
    match replace(&path, bytes, Some(&old)) {
        // The file is another user's, its folder is closed to us, or it is mounted on its own.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => {
            overwrite(&path, bytes, old.len())
        }
        done => done,
    }
}

fn replace(path: &Path, bytes: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let fill = |mut draft: &File| {
        if let Some(old) = old {
            let new = draft.metadata()?;
            if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
                fchown(draft, Some(old.uid()), Some(old.gid()))?;
            }
            drafts::copy_attributes(path, draft);
            draft.set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)
    };
    let mut names = tempfile::Builder::new();
    names.prefix(".clj-mcp-");
    if let Ok(draft) = drafts::create_unnamed(folder) {
        fill(&draft)?;
        let home = Home::find().ok();
        for stage in home.iter().map(Home::dir).chain([folder]) {
            if let Ok(named) = names.make_in(stage, |name| drafts::link(&draft, name))
                && named.persist(path).is_ok()
            {
                return Ok(());
            }
        }
    }
    let draft =
        names.permissions(old.map_or(Permissions::from_mode(0o666), Metadata::permissions)).tempfile_in(folder)?;
    fill(draft.as_file())?;
    draft.persist(path)?;
    Ok(())
}

/// For a file that must stay the same file. It grows first, so that a full disk leaves it as it was.
fn overwrite(path: &Path, bytes: &[u8], old_length: u64) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let (within, beyond) = bytes.split_at(bytes.len().min(old_length as usize));
    let steps = || {
        file.write_all_at(beyond, old_length).inspect_err(|_| _ = file.set_len(old_length))?;
        file.write_all_at(within, 0)?;
        file.set_len(bytes.len() as u64)
    };
    // SAFETY: the steps are plain system calls.
    unsafe { drafts::in_child(steps) }
}
