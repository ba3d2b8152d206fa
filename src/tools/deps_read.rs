use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::Numbering;
use super::{Hints, Reply, Tool};
use crate::base::blocking;
use crate::base::text::{self, Rows};
use crate::fs::{self, Document};
use crate::os::real_path;
use crate::project::Workspace;
use crate::project::classpath::{Contents, Entry};
use crate::session::Call;

const NUMBERING: Numbering = Numbering { separator: '→', max_characters: 2000, offset_name: "offset" };

/// Read a file of a dependency.
#[derive(Deserialize, JsonSchema)]
pub struct DepsRead {
    /// As deps_grep gives it: `/path/lib.jar:entry`.
    file_path: String,
    /// Lines to skip.
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for DepsRead {
    const NAME: &str = "deps_read";
    const TITLE: &str = "Read a dependency";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (place, name) = self.locate(call).await?;
        let mut rows = Rows::within(call.config.max_read_bytes);
        blocking(move || {
            let bytes = Contents::open(&place)?.read(&name)?;
            fs::ensure_text(&bytes, &name)?;
            let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
            NUMBERING.add_text(&mut rows, Document::new(bytes).text(), self.offset.unwrap_or(0), limit)?;
            Ok(String::from(rows).into())
        })
        .await
    }
}

impl DepsRead {
    /// Gives a jar or folder that the client may read, and the file's name in it.
    async fn locate(&self, call: &Call) -> Result<(PathBuf, String)> {
        let (workspace, shown) = (call.workspace(), text::shorten(&self.file_path, 300));
        let Some((jar, name)) = self.file_path.split_once(".jar:") else {
            let given = call.root().join(&self.file_path);
            let (path, classpath) = (blocking(move || real_path(&given)).await?, call.classpath().await?);
            let within = |place: &Path| Some((place.into(), path.strip_prefix(place).ok()?.to_str()?.into()));
            let found = classpath.entries.iter().filter(|it| it.path != path).find_map(|it| within(&it.path));
            let problem = "is neither `<jar>:<entry>` nor a file on the classpath. deps_grep gives such paths.";
            return found.with_context(|| format!("{shown} {problem}"));
        };
        let given = call.root().join(format!("{jar}.jar"));
        let confine = move |workspace: &Workspace| {
            let (jar, repository) = (real_path(&given)?, real_path(&workspace.env.home()?.join(".m2/repository"))?);
            Ok((jar.starts_with(repository) || workspace.path(&jar).is_ok(), jar))
        };
        let (is_allowed, jar) = workspace.blocking(confine).await?;
        if !is_allowed {
            let outside =
                || format!("{} is not on the classpath, in ~/.m2/repository or in an allowed directory", jar.display());
            let (classpath, wanted) = (call.classpath().await.with_context(outside)?, jar.clone());
            let is_wanted = move |known: &PathBuf| known.canonicalize().is_ok_and(|real| real == wanted);
            let known = blocking(move || Ok(classpath.entries.iter().flat_map(Entry::with_sources).find(is_wanted)));
            known.await?.with_context(outside)?;
        }
        Ok((jar, name.trim_start_matches('/').into()))
    }
}
