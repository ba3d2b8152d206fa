//! Gives delimiter repair what the project and the REPL know of the names in a broken text.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::analysis::{Platform, RepairEvidence};
use crate::base::{blocking, text};
use crate::fs;
use crate::live::arities;
use crate::project::index::Source;
use crate::repl::Evaluator;
use crate::session::Call;
use crate::syntax::repair::{Evidence, Refusal, Repaired, Setting, repair};
use crate::syntax::{ErrorKind, errors, parse};

const MAX_CODE_BYTES: usize = 4 << 20;
/// Up to this size, balance is checked without leaving the async thread.
const SMALL_CODE_BYTES: usize = 16 << 10;
const SHOWN_CODE_BYTES: usize = 1500;

/// Repairs `code` that is, or is to go into, the file at `path`, whose names are those of `file`. This blocks.
pub fn for_file(
    call: &Call,
    path: &Path,
    file: &str,
    code: &str,
    new_part: Option<Range<usize>>,
) -> Result<Option<Repaired>, Refusal> {
    if errors(code).is_empty() {
        return Ok(None);
    }
    let tree = parse(file);
    let place = (!fs::has_extension(path, "edn")).then(|| call.view().place_of(&Source::with_tree(path, &tree)));
    let evidence = place.as_deref().map(|world| RepairEvidence::new(&tree, Platform::of_file(path)[0], world));
    // The file's tree goes before the code's is made, since each may be a hundred megabytes.
    let same_tree = Some(tree).filter(|_| file == code);
    let code = same_tree.unwrap_or_else(|| parse(code));
    let evidence = evidence.as_ref().map(|evidence| evidence as &dyn Evidence);
    repair(&code, &Setting { evidence, new_part, ..Setting::default() })
}

/// This is code to evaluate, which may need repair once its REPL is known.
pub struct Code {
    text: String,
    is_broken: bool,
}

impl Code {
    pub async fn new(text: String) -> Result<Self> {
        let limit = MAX_CODE_BYTES >> 20;
        ensure!(text.len() <= MAX_CODE_BYTES, "The code is over the limit of {limit} MiB. Load it from a file.");
        let is_small = text.len() <= SMALL_CODE_BYTES;
        let read = move || {
            let errors = errors(&text);
            // No repair could cure this, so it is refused before a REPL is sought.
            if let Some(error) = errors.iter().find(|error| error.kind == ErrorKind::TooDeep) {
                bail!("The code does not read, so nothing ran: {}", error.describe(&text));
            }
            Ok(Self { is_broken: !errors.is_empty(), text })
        };
        if is_small { read() } else { blocking(read).await }
    }

    /// Gives the code to send, and a note if it was repaired. `namespace` is the one that the call names.
    /// Code that cannot be repaired is not sent: the forms before its fault would run without the rest.
    pub async fn repaired(
        self,
        call: &Call,
        evaluator: &Evaluator,
        namespace: Option<&str>,
        platform: Platform,
    ) -> Result<(String, Option<String>)> {
        let Self { text: code, is_broken: true } = self else { return Ok((self.text, None)) };
        let current =
            || evaluator.repl.sessions.namespace(evaluator.user.session).filter(|_| platform == Platform::Clj);
        let namespace = namespace.map(String::from).or_else(current).unwrap_or_else(|| "user".into());
        let (symbols, code) = blocking(move || Ok((arities::symbols_of(&code), code))).await?;
        let can_answer = platform == Platform::Clj && evaluator.runtime.capabilities().runs_helpers;
        let live = if can_answer { arities::of(&evaluator.runtime, symbols, &namespace).await.ok() } else { None };
        call.with_view(move |view| {
            let (world, in_namespace) = (view.root_place(), format!("(in-ns '{namespace})\n{code}"));
            let mut evidence = RepairEvidence::new(&parse(&in_namespace), platform, &*world);
            (evidence.doubts_all_names, evidence.live) = (live.is_none(), live.unwrap_or_default());
            let setting = Setting { evidence: Some(&evidence), runs_unseen: true, ..Setting::default() };
            let Some(repaired) = repair(&parse(&code), &setting).context("The code does not read, so nothing ran")?
            else {
                return Ok((code, None));
            };
            let shown = text::shorten(repaired.text.trim_end(), SHOWN_CODE_BYTES);
            let note = format!(";; Repaired: {}. The code that ran:\n{shown}", repaired.summary());
            Ok((repaired.text, Some(note)))
        })
        .await
    }
}
