//! A client's options: the shim's `:key value …` arguments, or the query of the HTTP URL.

use anyhow::{Context, Result, anyhow, bail};

use super::settings::{self, Setting};
use crate::base::text;
use crate::syntax::edn::{self, Edn};

/// An unknown option that is this few edits from a valid one is a misspelling.
const MAX_TYPOS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Options(Vec<(String, Edn)>);

impl Options {
    /// Unknown keys are ignored, unless they are misspellings: those could drop a restriction.
    pub fn from_arguments(arguments: &[String]) -> Result<Self> {
        let mut options = Vec::new();
        for pair in arguments.chunks(2) {
            let key = pair[0].strip_prefix(':').with_context(|| format!("expected a :key, but got `{}`", pair[0]))?;
            let Some(written) = pair.get(1) else { bail!("the option :{key} has no value") };
            if let Some(setting) = settings::find(key) {
                options.retain(|(earlier, _)| earlier != key);
                if written != "nil" || setting.shape.check(&Edn::Nil, "").is_ok() {
                    options.push((key.into(), value(setting, written)?));
                }
            } else if let Some(meant) = text::nearest(key, settings::names())
                && strsim::damerau_levenshtein(key, meant) <= MAX_TYPOS
            {
                bail!(":{key} is not an option; did you mean :{meant}?");
            }
        }
        Ok(Self(options))
    }

    pub fn from_query(query: &str) -> Result<Self> {
        let pairs = url::form_urlencoded::parse(query.as_bytes()).flat_map(|(key, value)| match &*key {
            "project" => [":project-dir".into(), edn::quote(&value)],
            "session" => [":session".into(), edn::quote(&value)],
            "profile" => [":config-profile".into(), value.into()],
            _ => [format!(":{}", key.trim_start_matches(':')), value.into()],
        });
        Self::from_arguments(&pairs.collect::<Vec<String>>())
    }

    pub fn get(&self, key: &str) -> Option<&Edn> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn project_dir(&self) -> Option<&str> {
        self.get("project-dir")?.name()
    }

    pub fn session_name(&self) -> Option<&str> {
        self.get("session")?.name()
    }

    /// Under `:not-cwd`, the client's working folder says nothing about its project.
    pub fn ignores_working_folder(&self) -> bool {
        self.get("not-cwd") == Some(&Edn::Bool(true))
    }

    pub(super) fn to_map(&self) -> Edn {
        Edn::Map(self.0.iter().map(|(key, value)| (Edn::Keyword(key.clone()), value.clone())).collect())
    }
}

/// A value is EDN. Strings may go without their quotes, and keywords without their colon.
fn value(setting: &Setting, written: &str) -> Result<Edn> {
    let subject = format!("the option :{}", setting.key);
    let is_literal = written.starts_with(['"', '[', '{', '(']);
    let read = match edn::read(written) {
        Err(cause) if is_literal => bail!("{subject} is not EDN: {cause}"),
        // A bare word is taken whole, whatever the reader would make of a `;` or `,` in it.
        read => read.ok().filter(|value| is_literal || value.to_string() == written),
    };
    let bare = (!is_literal).then(|| [Edn::Str(written.into()), Edn::Keyword(written.into())]);
    let readings: Vec<Edn> = read.into_iter().chain(bare.into_iter().flatten()).collect();
    let mut refusal = String::new();
    for reading in readings {
        match setting.shape.check(&reading, &subject) {
            Ok(()) => return Ok(reading),
            Err(fault) => refusal = fault.message,
        }
    }
    Err(anyhow!(refusal))
}
