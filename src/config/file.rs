//! One config file, as it stands and as it last stood whole.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::settings::{self, TrustClass};
use super::shape::{self, Fault};
use crate::os::{Stamp, birth_of, platform};
use crate::syntax::edn::{self, Edn};
use crate::syntax::{Position, parse};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    /// The file is in the project or a folder above it, so it may have come with a clone.
    Project,
    /// `:config-file` names the file.
    Named,
}

pub struct ConfigFile {
    pub path: PathBuf,
    pub origin: Origin,
    /// A folder above the project may be shared, as `/tmp` is. Another user's file there is not ours to obey.
    pub must_be_own: bool,
    /// This is set once the text can be told unchanged without reading it.
    stamp: Option<Stamp>,
    /// The text of an absent file is empty.
    text: Option<Result<String, String>>,
    /// The same text in another folder has no approval yet.
    birth: Option<i64>,
    pub last_good: Option<Edn>,
    pub problem: Option<String>,
}

impl ConfigFile {
    pub fn new(path: PathBuf, origin: Origin) -> Self {
        Self { path, origin, must_be_own: false, stamp: None, text: None, birth: None, last_good: None, problem: None }
    }

    /// Says whether the file changed. That usually costs one `stat`, and every call asks.
    pub fn refresh(&mut self) -> bool {
        let was_absent = self.origin != Origin::Named && self.birth.is_none() && self.text == Some(Ok(String::new()));
        let has_no_folder =
            || self.path.parent().is_some_and(|folder| folder.symlink_metadata().is_err_and(|it| is_absent(&it)));
        if was_absent && has_no_folder() {
            return false;
        }
        let found = self.path.metadata();
        let stamp = found.as_ref().ok().map(|file| Stamp::of_metadata(file, SystemTime::now()));
        if stamp.is_some() && stamp == self.stamp {
            return false;
        }
        self.stamp = stamp.filter(|stamp| *stamp != Stamp::Unsettled);
        let birth = found.is_ok().then(|| birth_of_config(&self.path)).flatten();
        let is_elsewhere = std::mem::replace(&mut self.birth, birth) != birth;
        let text = self.read(found);
        if self.text.as_ref() == Some(&text) {
            return is_elsewhere;
        }
        match text.clone().and_then(|text| read_settings(&text, self.origin)) {
            Ok(settings) => (self.last_good, self.problem) = (Some(settings), None),
            Err(cause) => self.problem = Some(format!("{}: {cause}", self.path.display())),
        }
        self.text = Some(text);
        true
    }

    fn read(&self, found: std::io::Result<Metadata>) -> Result<String, String> {
        match found {
            Err(error) if is_absent(&error) && self.origin != Origin::Named && !is_broken_link(&self.path) => {
                Ok(String::new())
            }
            _ if self.must_be_own && is_foreign(&self.path) => Ok(String::new()),
            Err(_) if is_broken_link(&self.path) => Err("it is reached by a link that leads nowhere".into()),
            Err(error) => Err(error.to_string()),
            Ok(file) if !file.is_file() => Err("it is not a regular file".into()),
            Ok(file) if file.len() > MAX_CONFIG_BYTES => Err("a config file may be at most 1 MiB".into()),
            // As in Clojure's reader, a line end inside a string is a line feed however it was saved.
            Ok(_) => std::fs::read_to_string(&self.path)
                .map(|text| text.replace("\r\n", "\n"))
                .map_err(|error| error.to_string()),
        }
    }
}

/// Gives the birth of the folder that a config file is for.
pub fn birth_of_config(file: &Path) -> Option<i64> {
    birth_of(file.ancestors().nth(2)?)
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Says whether the file or its folder is a link to nothing. Ignoring it would drop its restrictions.
fn is_broken_link(path: &Path) -> bool {
    path.ancestors().take(2).any(|path| path.is_symlink() && !path.exists())
}

/// Says whether the file or its folder belongs to neither this user nor root.
fn is_foreign(path: &Path) -> bool {
    path.ancestors().take(2).any(|path| path.symlink_metadata().is_ok_and(|file| platform::is_another_users(&file)))
}

fn read_settings(text: &str, origin: Origin) -> Result<Edn, String> {
    let settings = edn::read(text)?;
    let checked = match &settings {
        Edn::Nil => Ok(()),
        Edn::Map(entries) => shape::check_entries(entries, "", |key| shape_of(key, origin)),
        _ => Err(Fault::new("the config must be one map, such as {:cljfmt true}".into())),
    };
    checked.map(|()| settings).map_err(|fault| {
        let offset = parse(text).root().forms().next().map_or(0, |form| fault.offset(form));
        format!("{}: {}", Position::of(text, offset), fault.message)
    })
}

fn shape_of(key: &Edn, origin: Origin) -> Result<&'static shape::Shape, Fault> {
    let setting = settings::public().find(|setting| matches!(key, Edn::Keyword(name) if name == setting.key));
    let Some(setting) = setting else {
        let valid = settings::public().filter(|setting| !matches!(setting.trust, TrustClass::OptionOnly));
        return Err(shape::unknown_key(key, valid.map(|setting| setting.key)));
    };
    match setting.trust {
        TrustClass::OptionOnly => Err(Fault::new(format!("{key} belongs on the command line, not in a file"))),
        TrustClass::UserOnly if origin == Origin::Project => {
            Err(Fault::new(format!("{key} belongs in ~/{}/config.edn, not in a project", super::FOLDER)))
        }
        _ => Ok(&setting.shape),
    }
}
