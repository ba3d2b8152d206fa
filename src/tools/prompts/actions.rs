//! The `ACT/` prompts, which do something and then say what they did. A user runs them, never a model.

use anyhow::Result;

use crate::base::text;
use crate::project::pad::{self, nested};
use crate::session::Call;
use crate::syntax::edn::Edn;

const OUTLINE_BYTES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    AllowDirectory,
    LoadPad,
    SavePad,
}

impl Action {
    pub async fn run(self, call: &Call, path: Option<String>) -> Result<String> {
        if self == Self::AllowDirectory {
            let directory = call.client.config_source().allow_directory(&path.unwrap_or_default())?;
            return Ok(format!("The tools may now use {}, until this client disconnects.", directory.display()));
        }
        let named = path.map(|path| call.client.config_source().pad_file(&path));
        let file = call.config.confine(named.as_ref().unwrap_or(&call.config.pad.file))?;
        let (report, note) = pad::with(call.workspace(), call.client.shared.store.clone(), move |pad| {
            let done = match self {
                Self::LoadPad => pad.load(&file).map(|()| "Loaded the scratch pad from"),
                _ => pad.save(&file).map(|()| "Saved the scratch pad to"),
            }?;
            let outline = nested::outline(&pad.get(&[])?.unwrap_or(Edn::Nil), 1).pretty();
            Ok(format!("{done} {}. It holds:\n{}", file.display(), text::shorten(&outline, OUTLINE_BYTES)))
        })
        .await?;
        Ok(note.map_or(report.clone(), |note| format!("{report}\n{note}")))
    }
}
