use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::blocking;
use crate::session::Call;
use crate::syntax::{parse, repair};
use crate::tools::{Hints, Reply, Tool};

/// Check that the brackets and quotes of Clojure code balance, and say where they do not.
#[derive(Deserialize, JsonSchema)]
pub struct FindMalformedDelimiters {
    code: String,
}

impl Tool for FindMalformedDelimiters {
    const NAME: &str = "find-malformed-delimiters";
    const TITLE: &str = "Find malformed delimiters";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, _: &Call) -> Result<Reply> {
        blocking(move || {
            let Some(error) = parse(&self.code).first_error() else {
                return Ok("No malformed delimiters found.".into());
            };
            let mend = repair::repair(&self.code).ok().flatten();
            let mend = mend.map(|repaired| format!("\nIt would balance if you {}.", repaired.summary()));
            Ok(Reply::error(format!("Malformed delimiters found: {error}{}", mend.unwrap_or_default())))
        })
        .await
    }
}
