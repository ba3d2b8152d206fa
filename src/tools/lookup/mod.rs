//! What a name means, where it is defined and where it is used.
//!
//! The project's files say what is on disk, a live JVM says what macros made and what libraries hold, and the
//! classpath stands in when there is none. Nothing is loaded or launched in a REPL to find out.

mod card;
mod library;
mod lists;
mod scope;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use card::Card;
use schemars::JsonSchema;
use scope::{Guess, Name, Scope};
use serde::Deserialize;

use crate::base::{blocking, text};
use crate::live::lookup::{self, Described};
use crate::repl::Runtime;
use crate::session::{Call, repl_choice};

const MAX_SYMBOL_BYTES: usize = 500;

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
    let cut_note = scope.index.is_cut.then(super::advice::index_cut_note);
    let answer = match show {
        Show::Search => {
            let loaded = match &live {
                Some(live) => lookup::search(&live.runtime, &symbol).await.ok(),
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
            match lookup::describe(&live.runtime, &asked, &live.namespace).await {
                Ok(Some(Described::Class(class))) => bail!(
                    "{symbol} is of the Java class {class}, which this tool cannot see into. Try deps_read or deps_grep."
                ),
                Ok(Some(Described::Var(var))) => {
                    names = vec![Name::var(&var.ns, &var.name)];
                    facts = Some(var);
                    break;
                }
                Ok(None) | Err(_) => {}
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
    let known = blocking(move || Ok(Card::of(&in_scope, &first, facts, show))).await?;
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
        let live = repl_choice::current(call).await.filter(|live| live.runtime.has_helpers())?;
        let namespace = match &scope.file {
            Some(file) => file.namespace().map(String::from),
            None => live.repl.sessions.namespace(live.user.session),
        };
        Some(Self { runtime: live.runtime, namespace: namespace.unwrap_or_else(|| "user".into()) })
    }
}
