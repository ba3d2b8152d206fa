//! What a name means, where it is defined and where it is used.
//!
//! The project's files say what is on disk, a live JVM says what macros made and what libraries hold, and the
//! classpath stands in when there is none. Nothing is loaded or launched in a REPL to find out.

mod card;
mod class;
mod finder;
mod meanings;
mod search;
mod usages;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use card::Card;
use finder::{Finder, name_of};
use meanings::Meanings;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::analysis::{Platform, Target, split_symbol};
use crate::base::{blocking, text};
use crate::live::lookup::{self, Described, VarInfo};
use crate::repl::Runtime;
use crate::session::{Call, repl_choice};

const MAX_SYMBOL_BYTES: usize = 500;
const MAX_LIVE_IMPLEMENTATIONS: usize = 60;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    #[default]
    Doc,
    Source,
    Usages,
    Implementations,
    Search,
}

struct Question {
    symbol: String,
    show: Show,
    offset: usize,
    finder: Arc<Finder>,
    live: Option<Live>,
}

struct Live {
    runtime: Arc<Runtime>,
    /// A symbol is resolved in this namespace: the file's, else the session's.
    namespace: String,
}

pub async fn look_up(
    call: &Call,
    symbol: &str,
    file_path: Option<String>,
    show: Show,
    offset: usize,
) -> Result<String> {
    let symbol = symbol.trim().trim_start_matches(['#', '\'', '@', '^']).to_owned();
    ensure!(!symbol.is_empty(), "`symbol` is empty.");
    ensure!(symbol.len() <= MAX_SYMBOL_BYTES, "`symbol` may have at most {MAX_SYMBOL_BYTES} bytes.");
    // A keyword has nothing but its usages.
    let show = if symbol.starts_with(':') { Show::Usages } else { show };
    let (typed, live_classpath) = (symbol.clone(), call.live_classpath());
    let resolve = move |call: &Call| {
        let only = matches!(show, Show::Doc | Show::Source).then_some(typed.as_str());
        let finder = Finder::new(call.clone(), file_path, only, live_classpath)?;
        let meanings = if show == Show::Search { Meanings::default() } else { finder.meanings(&typed)? };
        let needs_repl = match show {
            Show::Source => !meanings.is_sure || finder.own_definitions(&meanings.targets[0]).is_empty(),
            Show::Usages => !meanings.is_sure,
            _ => true,
        };
        let needs_repl = needs_repl && finder.platforms()[0] == Platform::Clj && repl_choice::may_have_one(call);
        // Each further trip off the async thread would take as long as the answer does.
        let is_settled = !needs_repl && only.is_some() && !meanings.is_ambiguous;
        let described = if is_settled { first_described(&finder, &meanings.targets[..1], show)? } else { None };
        Ok((needs_repl, Arc::new(finder), meanings, described))
    };
    let (needs_repl, finder, meanings, described) = call.blocking(resolve).await?;
    let live = if needs_repl { Live::of(call, &finder).await } else { None };
    let cut_note = finder.view.snapshot.is_cut.then(super::advice::index_cut_note);
    let question = Question { symbol, show, offset, finder, live };
    let answer = match described {
        Some((answer, target)) => with_rivals(answer, &target, &meanings.rivals),
        None if show == Show::Search => question.search().await?,
        None => question.explain(meanings).await?,
    };
    Ok([answer].into_iter().chain(cut_note).collect::<Vec<_>>().join("\n"))
}

impl Question {
    async fn search(self) -> Result<String> {
        let loaded = match &self.live {
            Some(live) => lookup::search(&live.runtime, &self.symbol).await.ok(),
            None => None,
        };
        blocking(move || Ok(search::search(&self.finder, &self.symbol, loaded))).await
    }

    async fn explain(&self, mut meanings: Meanings) -> Result<String> {
        let facts = self.ask_repl(&mut meanings).await;
        let Meanings { targets, rivals, is_ambiguous, .. } = meanings;
        if is_ambiguous {
            let (finder, heading) = (self.finder.clone(), format!("{} has {} definitions.", self.symbol, rivals.len()));
            let row = move |target: &Target| format!("\n  {}", finder.placed(target));
            let rows: String = blocking(move || Ok(rivals.iter().take(30).map(row).collect())).await?;
            bail!("{heading} Qualify it, or give `file_path`.{rows}");
        }
        let (answer, target) = match self.show {
            Show::Usages | Show::Implementations => self.list(targets).await?,
            _ => self.describe(targets, facts).await?,
        };
        Ok(with_rivals(answer, &target, &rivals))
    }

    /// Where the REPL knows the symbol, its meaning replaces those that the files suggest.
    async fn ask_repl(&self, meanings: &mut Meanings) -> Option<VarInfo> {
        let live = self.live.as_ref()?;
        let as_typed = (!meanings.is_sure).then(|| self.symbol.trim_end_matches('.').to_owned());
        let vars = meanings.targets.iter().filter(|it| matches!(it, Target::Var { .. }) && !meanings.is_ambiguous);
        for asked in as_typed.into_iter().chain(vars.map(name_of)).collect::<Vec<_>>() {
            let Ok(Some(described)) = lookup::describe(&live.runtime, &asked, &live.namespace).await else { continue };
            let (target, facts) = match described {
                Described::Var(var) => (Target::var(&var.ns, &var.name), Some(var)),
                Described::Class(class) => {
                    let (qualifier, member) = split_symbol(&asked);
                    (self.finder.class_target(&class, qualifier.map(|_| member)), None)
                }
            };
            (meanings.targets, meanings.is_ambiguous) = (vec![target], false);
            return facts;
        }
        None
    }

    async fn list(&self, targets: Vec<Target>) -> Result<(String, Target)> {
        let (finder, show, offset) = (self.finder.clone(), self.show, self.offset);
        let (mut answer, target) = blocking(move || {
            let target = targets.iter().find(|it| targets.len() == 1 || finder.exists(it)).unwrap_or(&targets[0]);
            Ok((usages::list(&finder, target, show, offset), target.clone()))
        })
        .await?;
        if let (Show::Implementations, Some(live), Target::Var { namespace, name }) = (show, &self.live, &target) {
            let loaded = lookup::implementations(&live.runtime, namespace, name).await.unwrap_or_default();
            let loaded: Vec<String> = loaded.iter().map(|it| text::shorten(it, 100)).collect();
            if !loaded.is_empty() {
                answer += &format!("\nRegistered in the REPL: {}", text::list(&loaded, MAX_LIVE_IMPLEMENTATIONS));
            }
        }
        Ok((answer, target))
    }

    /// Tries what is at hand, then the REPL's classes, and last the build tool, which may take seconds.
    async fn describe(&self, targets: Vec<Target>, facts: Option<VarInfo>) -> Result<(String, Target)> {
        let (finder, show, wanted) = (self.finder.clone(), self.show, targets.clone());
        let at_hand = blocking(move || {
            if let Some(facts) = facts {
                return Ok(Some((
                    Card::with_facts(&finder, &wanted[0], facts, show).render(&finder, show),
                    wanted[0].clone(),
                )));
            }
            // A library that is not in sight yet may hold a likelier meaning than the later ones.
            first_described(&finder, &wanted[..1], show)
        });
        if let Some(found) = at_hand.await? {
            return Ok(found);
        }
        for target in &targets {
            if let (Some(live), Some((name, member))) = (&self.live, class::parts(target)) {
                let lineage = lookup::lineage(&live.runtime, name).await.unwrap_or_default();
                if !lineage.is_empty() {
                    let lineage: Vec<_> = lineage.into_iter().map(Arc::new).collect();
                    return Ok((class::render(&lineage, member, show)?, target.clone()));
                }
            }
        }
        let is_own = matches!(&targets[0], Target::Var { namespace, .. } if self.finder.is_own(namespace));
        let classpath = if is_own { None } else { Some(self.finder.call.classpath().await) };
        let problem = classpath.as_ref().and_then(|it| it.as_ref().err());
        let problem = problem.map(|error| format!("\nLibraries were not searched. {error:#}")).unwrap_or_default();
        let (finder, symbol) = (self.finder.clone(), self.symbol.clone());
        let found = blocking(move || {
            let finder = classpath.and_then(Result::ok).map_or(finder.clone(), |it| finder.with_classpath(&it).into());
            let targets = [targets, finder.meanings(&symbol)?.targets].concat();
            let built_in =
                || targets.iter().find_map(|it| Some((Card::built_in(it)?.render(&finder, show), it.clone())));
            Ok(first_described(&finder, &targets, show)?.or_else(built_in).ok_or_else(|| finder.nearest(&targets)))
        });
        found.await?.map_err(|advice| anyhow::anyhow!("{}{problem}", self.not_found(&advice)))
    }

    fn not_found(&self, advice: &str) -> String {
        let unseen = match self.live {
            Some(_) => "A name that a macro makes is seen only once its namespace is loaded.",
            None => "No JVM REPL was asked, so names that macros make, and those defined at a REPL, cannot be seen.",
        };
        format!("{} was not found.{advice} {unseen} `show: \"search\"` matches parts of names.", self.symbol)
    }
}

fn with_rivals(answer: String, target: &Target, rivals: &[Target]) -> String {
    let others: Vec<String> = rivals.iter().filter(|rival| *rival != target).map(name_of).collect();
    if others.is_empty() { answer } else { format!("{answer}\nAlso defined: {}", text::list(&others, 10)) }
}

/// This blocks.
fn first_described(finder: &Finder, targets: &[Target], show: Show) -> Result<Option<(String, Target)>> {
    for target in targets {
        let described = match class::parts(target) {
            Some((name, member)) => finder.lineage(name).map(|it| class::render(&it, member, show)).transpose()?,
            None => Card::of(finder, target).map(|card| card.render(finder, show)),
        };
        if let Some(text) = described {
            return Ok(Some((text, target.clone())));
        }
    }
    Ok(None)
}

impl Live {
    async fn of(call: &Call, finder: &Finder) -> Option<Self> {
        let live = repl_choice::current(call).await.filter(|live| lookup::can_answer(&live.runtime))?;
        let namespace = match &finder.file {
            Some(file) => file.namespace().map(String::from),
            None => live.repl.sessions.namespace(live.user.session),
        };
        Some(Self { runtime: live.runtime, namespace: namespace.unwrap_or_else(|| "user".into()) })
    }
}
