//! What a name means, where it is defined and where it is used.
//!
//! The project's files say what is on disk, a live JVM says what macros made and what libraries hold, and the
//! classpath stands in when there is none. Nothing is loaded or launched in a REPL to find out.

mod card;
mod library;
mod lists;
mod scope;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use card::Card;
use schemars::JsonSchema;
use scope::{Guess, Name, Scope};
use serde::Deserialize;

use crate::base::{blocking, text};
use crate::repl::Runtime;
use crate::session::Call;
use crate::syntax::edn::{self, Edn};

const MAX_SYMBOL_BYTES: usize = 500;
/// A REPL that is slower than this is passed over for the files.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    #[default]
    Doc,
    Source,
    Usages,
    Search,
}

pub async fn look_up(call: &Call, symbol: &str, file_path: Option<String>, show: Show) -> Result<String> {
    let symbol = symbol.trim().trim_start_matches(['#', '\'', '@']).to_owned();
    ensure!(!symbol.is_empty(), "`symbol` is empty.");
    ensure!(symbol.len() <= MAX_SYMBOL_BYTES, "`symbol` may have at most {MAX_SYMBOL_BYTES} bytes.");
    let (owned_call, typed) = (call.clone(), symbol.clone());
    let (scope, guess) = blocking(move || {
        let scope = Scope::new(owned_call, file_path, matches!(show, Show::Doc | Show::Source).then_some(&typed))?;
        let guess = scope.guess(&typed);
        Ok((Arc::new(scope), guess))
    })
    .await?;
    let needs_repl = match show {
        Show::Doc | Show::Search => true,
        Show::Source => !guess.is_sure || scope.definition(&guess.names[0]).is_none(),
        Show::Usages => !guess.is_sure,
    };
    let live = if needs_repl && !scope.is_clojurescript() { Live::of(call, &scope).await } else { None };
    let cut_note = scope.index.is_cut.then(crate::project::index::cut_note);
    let answer = match show {
        Show::Search => {
            let loaded = match &live {
                Some(live) => live.ask("search", &[&symbol.to_lowercase()]).await,
                None => None,
            };
            blocking(move || Ok(lists::search(&scope, &symbol, loaded))).await?
        }
        _ => explain(scope, live, &symbol, guess, show).await?,
    };
    Ok([answer].into_iter().chain(cut_note).collect::<Vec<_>>().join("\n"))
}

async fn explain(scope: Arc<Scope>, live: Option<Live>, symbol: &str, guess: Guess, show: Show) -> Result<String> {
    let (mut names, mut facts) = (guess.names.clone(), None);
    if let Some(live) = &live {
        let as_typed = (!guess.is_sure).then(|| symbol.to_owned());
        let guessed = guess.names.iter().filter(|name| name.var.is_some() && guess.rivals.len() < 2);
        for asked in as_typed.into_iter().chain(guessed.map(Name::to_string)) {
            let answer = live.ask("describe", &[&asked, &live.namespace]).await.unwrap_or(Edn::Nil);
            if let Some(class) = answer.name_at("class") {
                bail!(
                    "{symbol} is of the Java class {class}, which this tool cannot see into. Try deps_read or deps_grep."
                );
            }
            if let Some(var) = answer.name_at("name") {
                names = vec![Name::var(answer.name_at("ns").unwrap_or_default(), var)];
                facts = Some(answer);
                break;
            }
        }
    }
    if facts.is_none() && guess.rivals.len() > 1 {
        let rows: String = guess.rivals.iter().take(30).map(|name| format!("\n  {}", scope.placed(name))).collect();
        bail!("{symbol} has {} definitions. Qualify it, or give `file_path`.{rows}", guess.rivals.len());
    }
    let others: Vec<String> = guess.rivals.iter().filter(|rival| **rival != names[0]).map(Name::to_string).collect();
    let also = if others.is_empty() { String::new() } else { format!("\nAlso defined: {}", text::list(&others, 10)) };
    if show == Show::Usages {
        return blocking(move || Ok(lists::usages(&scope, &names[0]) + &also)).await;
    }
    let (in_scope, first) = (scope.clone(), names[0].clone());
    let known = blocking(move || Ok(Card::of(&in_scope, &first, facts.as_ref(), show))).await?;
    let (card, problem) = match known {
        Some(card) => (Some(card), None),
        None if scope.sources_of(&names[0].namespace).next().is_some() => (None, None),
        None => match library::find(&scope, names).await {
            Ok(card) => (card, None),
            Err(error) => (None, Some(format!("\nLibraries were not searched. {error:#}"))),
        },
    };
    match card {
        Some(card) => Ok(card.render(show) + &also),
        None => {
            let unseen = match live {
                Some(_) => "A name that a macro makes is seen only once its namespace is loaded.",
                None => {
                    "No JVM REPL was asked, so names that macros make, and those defined at a REPL, cannot be seen."
                }
            };
            let meant = scope.nearest(symbol).map_or(String::new(), |meant| format!(" Did you mean {meant}?"));
            bail!(
                "{symbol} was not found.{meant} {unseen} `show: \"search\"` matches parts of names.{}",
                problem.unwrap_or_default()
            )
        }
    }
}

struct Live {
    runtime: Arc<Runtime>,
    /// In which a symbol is resolved: the file's, else the session's.
    namespace: String,
}

impl Live {
    async fn of(call: &Call, scope: &Scope) -> Option<Self> {
        let (repl, runtime) =
            crate::session::repl_choice::current(call).await.filter(|(_, runtime)| runtime.has_helpers())?;
        runtime.load_once(include_str!("../clj/lookup.clj")).await.ok()?;
        let namespace = match &scope.file {
            Some(file) => file.namespace().map(String::from),
            None => repl.namespace(call.client.session().ok()?.id),
        };
        Some(Self { runtime, namespace: namespace.unwrap_or_else(|| "user".into()) })
    }

    async fn ask(&self, function: &str, arguments: &[&str]) -> Option<Edn> {
        let arguments: Vec<String> = arguments.iter().map(|argument| edn::quote(argument)).collect();
        self.runtime.ask(&format!("(clj-mcp.lookup/{function} {})", arguments.join(" ")), PATIENCE).await.ok()
    }
}
