//! Says where the daemon keeps its state. That follows from `HOME` alone, since some clients strip all else.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// This is what macOS allows a socket's path, less the longest name that we add.
const MAX_PATH_BYTES: usize = 103 - "/repls/99999/nrepl".len();
pub const DEFAULT_DIR: &str = ".local/state/clj-mcp";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        let dir = match std::env::var_os("CLJ_MCP_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => std::path::absolute(dir)?,
            None => user_home()?.join(DEFAULT_DIR),
        };
        ensure!(
            dir.as_os_str().len() <= MAX_PATH_BYTES,
            "{} is too long a path to hold sockets. Set CLJ_MCP_HOME to one of at most {MAX_PATH_BYTES} bytes.",
            dir.display()
        );
        Ok(Self(dir))
    }

    /// Makes the folder, readable by this user alone.
    pub fn create(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .and_then(|()| fs::set_permissions(&self.0, Permissions::from_mode(0o700)))
            .with_context(|| format!("cannot create {}", self.0.display()))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// Says whether `HOME` alone leads here.
    pub fn is_default(&self) -> bool {
        user_home().is_ok_and(|home| home.join(DEFAULT_DIR) == self.0)
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("daemon.sock")
    }

    pub fn token_file(&self) -> PathBuf {
        self.0.join("token")
    }

    /// Holds the page's port, and the digests of its keys.
    pub fn page_keys(&self) -> PathBuf {
        self.0.join("page.json")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("state.db")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    /// The daemon locks this for as long as it runs.
    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// Holds one folder for each managed REPL.
    pub fn repls(&self) -> PathBuf {
        self.0.join("repls")
    }

    /// Holds one folder for each session, with the changes that it can undo.
    pub fn journals(&self) -> PathBuf {
        self.0.join("undo")
    }

    /// Holds one folder for each project that has conversations with an agent.
    pub fn conversations(&self) -> PathBuf {
        self.0.join("conversations")
    }

    /// This empty folder stands in as the project of a client that named none.
    pub fn no_project(&self) -> PathBuf {
        self.0.join("no-project")
    }
}

pub fn user_home() -> Result<PathBuf> {
    std::env::home_dir().context("HOME is not set")
}

/// Opens a file that serves only to be locked.
pub fn open_lock(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).with_context(|| format!("cannot open {}", path.display()))
}

/// Gives the other program of this package, installed beside the running one.
pub fn sibling_program(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe().context("cannot tell where this program is installed")?.with_file_name(name))
}

/// Gives a program of this package, for other programs' settings. A link to it on the `PATH` is preferred,
/// since package managers keep the link and move the file at each upgrade.
pub fn lasting_program(name: &str) -> Result<String> {
    let program = sibling_program(name)?;
    let real = program.canonicalize().with_context(|| format!("cannot find {}", program.display()))?;
    let link = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join(name))
        .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == real));
    as_text(&link.unwrap_or(program)).map(String::from)
}

/// Gives a path as it can stand in a settings file.
pub fn as_text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| format!("the path {path:?} is not plain text, so it cannot go into a settings file"))
}

/// Closes a file to other users.
pub fn make_private(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o600))
}

/// Writes a file atomically, and makes it readable by this user alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))
        .and_then(|mut draft| {
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(path).map(drop)?)
        })
        .with_context(|| format!("cannot write {}", path.display()))
}
