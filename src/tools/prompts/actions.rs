//! The `ACT/` prompts, which do something and then say what they did. A user runs them, never a model.

use anyhow::Result;

use crate::base::{blocking, text};
use crate::project::pad::nested;
use crate::session::Call;
use crate::syntax::edn::Edn;
use crate::tools::scratch_pad::with_pad;

const OUTLINE_BYTES: usize = 10_000;

#[derive(Clone, Copy)]
pub enum Action {
    AllowDirectory,
    LoadPad,
    SavePad,
}

impl Action {
    pub async fn run(self, call: &Call, path: Option<String>) -> Result<String> {
        let (client, config) = (call.client.clone(), call.config.clone());
        if let Self::AllowDirectory = self {
            let directory = blocking(move || client.config_source().allow_directory(&path.unwrap_or_default())).await?;
            return Ok(format!("The tools may now use {}, until this client disconnects.", directory.display()));
        }
        let named = path.map_or(config.pad.file.clone(), |path| client.config_source().bases.pad_file(path));
        with_pad(call, move |pad| {
            let file = config.confine(&named)?;
            let done = match self {
                Self::LoadPad => pad.load(&file).map(|()| "Loaded the scratch pad from"),
                _ => pad.save(&file).map(|()| "Saved the scratch pad to"),
            }?;
            let outline = nested::outline(&pad.get(&[])?.unwrap_or(Edn::Nil), 1).pretty();
            Ok(format!("{done} {}. It holds:\n{}", file.display(), text::shorten(&outline, OUTLINE_BYTES)))
        })
        .await
    }
}
