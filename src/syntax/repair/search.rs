//! Runs a beam search over the readings of a broken form. A reading says how many closers each gap should
//! have; their types follow. It pays for each typo that it assumes and for each oddity that it leaves.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::frame::Frame;
use super::tokens::{Class, FormToken, Place, Prefix, Tokens};
use super::{Cost, typo_costs};
use crate::syntax::MAX_DEPTH;

/// At most this many readings are kept at each token, and none that is further than the spread behind the best.
const BEAM_WIDTH: usize = 64;
const BEAM_SPREAD: Cost = 150;
/// One reading may assume this many typos.
const MAX_TYPOS: u8 = 24;
/// This is the cost of assuming that the first line lost its indentation, as the content of an edit often has.
const FIRST_LINE_MOVED: Cost = 27;

#[derive(Clone, Copy, Hash, PartialEq)]
pub enum Fix {
    /// The gap should have this many closers.
    Closers(usize),
    /// An opener is missing after the gap.
    Opener(Class),
}

pub struct Reading {
    pub cost: Cost,
    /// This part of the cost is for the typos that it assumes.
    typo_cost: Cost,
    /// The first line has lost this much indentation.
    pub first_shift: i32,
    /// Each fix has the index of its gap, and they are in order.
    pub fixes: Vec<(usize, Fix)>,
    /// It ends the text on a key or a name without its value.
    pub is_cut_short: bool,
}

impl Reading {
    /// Gives the cost of the code that it leaves.
    pub fn oddness(&self) -> Cost {
        self.cost - self.typo_cost
    }

    /// Says whether it needs at most one plain slip more than `other` does.
    pub fn adds_no_more_than(&self, other: &Self) -> bool {
        self.typo_cost <= other.typo_cost + typo_costs::ONE_MORE_SLIP
    }

    pub fn has_fewer_typos_than(&self, other: &Self) -> bool {
        self.typo_cost < other.typo_cost
    }

    pub fn lacks_opener(&self) -> bool {
        self.fixes.iter().any(|(_, fix)| matches!(fix, Fix::Opener(_)))
    }
}

/// This is a list that readings share, with a hash of all that it holds.
struct ChainNode<T> {
    item: T,
    rest: Chain<T>,
    hash: u64,
}

type Chain<T> = Option<Rc<ChainNode<T>>>;

fn hash_of<T>(chain: &Chain<T>) -> u64 {
    chain.as_ref().map_or(0, |link| link.hash)
}

fn link<T: std::hash::Hash>(item: T, rest: Chain<T>) -> Chain<T> {
    Some(Rc::new(ChainNode { hash: FxBuildHasher.hash_one((&item, hash_of(&rest))), item, rest }))
}

/// This is a reading of the tokens so far.
#[derive(Clone, Default)]
struct Partial<'w> {
    cost: Cost,
    typo_cost: Cost,
    first_shift: i32,
    /// This is the cost, plus the least that it has yet to pay.
    rank: Cost,
    innermost: Frame<'w>,
    outer: Chain<Frame<'w>>,
    depth: usize,
    /// Its fixes move the rest of the current line this far.
    shift: i32,
    fixes: Chain<(usize, Fix)>,
    typos: u8,
    /// It has assumed a typo in the current top-level form.
    has_typo: bool,
    is_cut_short: bool,
}

impl Partial<'_> {
    fn assume(&mut self, gap: usize, fix: Fix, cost: Cost) {
        self.fixes = link((gap, fix), self.fixes.take());
        self.typos += 1;
        let cost = cost + if std::mem::replace(&mut self.has_typo, true) { typo_costs::FURTHER_TYPO } else { 0 };
        self.cost += cost;
        self.typo_cost += cost;
    }
}

struct Search<'w> {
    tokens: &'w Tokens,
    next: Vec<Partial<'w>>,
    best_rank: Cost,
    meant: Vec<u8>,
    steps: usize,
}

/// Gives the readings that survive, best first and all different. It gives up when `budget` runs out.
pub fn readings(tokens: &Tokens, budget: &mut usize) -> Option<Vec<Reading>> {
    let indents = tokens.list.iter().skip(1).filter(|token| token.starts_line).map(|token| token.column);
    let mut search = Search { tokens, next: Vec::new(), best_rank: 0, meant: Vec::new(), steps: 0 };
    let mut beam = vec![Partial::default()];
    if let Some(shift @ 1..) = indents.min().map(|least| least - tokens.margin - 2) {
        beam.push(Partial { cost: FIRST_LINE_MOVED, shift, first_shift: shift, ..Partial::default() });
    }
    for index in 0..tokens.gaps.len() {
        search.best_rank = Cost::MAX / 2;
        beam.drain(..).for_each(|partial| search.cross_gap(&partial, index));
        *budget = budget.checked_sub(std::mem::take(&mut search.steps))?;
        search.prune(index);
        std::mem::swap(&mut beam, &mut search.next);
    }
    let mut readings: Vec<Reading> = Vec::new();
    for partial in beam {
        let links = std::iter::successors(partial.fixes.as_ref(), |link| link.rest.as_ref());
        let mut fixes: Vec<_> = links.map(|link| link.item).collect();
        fixes.reverse();
        if readings.iter().all(|reading| reading.fixes != fixes) {
            let Partial { cost, typo_cost, first_shift, is_cut_short, .. } = partial;
            readings.push(Reading { cost, typo_cost, first_shift, fixes, is_cut_short });
        }
    }
    Some(readings)
}

impl<'w> Search<'w> {
    /// Tries each count of closers in the gap, and goes on to the token after it.
    fn cross_gap(&mut self, from: &Partial<'w>, index: usize) {
        let tokens = self.tokens;
        let (gap, token) = (&tokens.gaps[index], tokens.list.get(index));
        let written = tokens.written(gap);
        let (mut innermost, mut outer, mut cost) = (&from.innermost, &from.outer, from.cost);
        self.meant.clear();
        for count in 0..=from.depth {
            self.steps += 1;
            let depth = from.depth - count;
            let to_come = typo_costs::least_to_balance(depth as i32 + gap.balance_after);
            let limit = self.best_rank + BEAM_SPREAD - to_come;
            let miscount = typo_costs::miscount(gap, count).filter(|miscount| cost + miscount <= limit);
            match miscount {
                None if count > written.len() => break,
                Some(miscount) if token.is_some() || depth == 0 => {
                    let is_typo = written != self.meant;
                    let may_add_typo = from.typos < MAX_TYPOS && !gap.is_certain;
                    let typo_cost = if is_typo { miscount + typo_costs::mistype(written, &self.meant) } else { 0 };
                    if cost + typo_cost <= limit && (may_add_typo || !is_typo) {
                        let shift = from.shift + count as i32 - written.len() as i32;
                        let (outer, fixes) = (outer.clone(), from.fixes.clone());
                        let mut partial = Partial { cost, innermost: *innermost, outer, depth, shift, fixes, ..*from };
                        if is_typo {
                            partial.assume(index, Fix::Closers(count), typo_cost);
                            partial.is_cut_short |=
                                token.is_none() && written.is_empty() && from.innermost.has_half_pair();
                        }
                        self.continue_with(partial, index);
                    }
                }
                _ => {}
            }
            let Some(parent) = outer else { break };
            cost += innermost.close();
            self.meant.push(innermost.closer);
            (innermost, outer) = (&parent.item, &parent.rest);
        }
    }

    fn continue_with(&mut self, mut partial: Partial<'w>, index: usize) {
        let Some(token) = self.tokens.list.get(index) else { return self.keep(partial, 0) };
        if token.starts_line && index > 0 {
            partial.shift = 0;
        }
        let gap = &self.tokens.gaps[index];
        partial.has_typo &= partial.depth > 0 || gap.place != Place::FormEnd;
        let balance = gap.balance_after - i32::from(token.opens.is_some());
        let has_spare_closer = partial.depth as i32 + gap.balance_after < 0;
        if has_spare_closer && !self.tokens.gaps[index + 1].is_certain && partial.typos < MAX_TYPOS {
            for &class in &self.tokens.lacking_openers {
                let mut supposed = partial.clone();
                supposed.assume(index, Fix::Opener(class), typo_costs::DROPPED_OPENER);
                let opener = FormToken {
                    class,
                    opens: Some(class),
                    prefix: Prefix::None,
                    announces: None,
                    inside: token.column + 1,
                    ..*token
                };
                self.read(&mut supposed, &opener, token);
                supposed.shift += 1;
                self.read(&mut supposed, &FormToken { starts_line: false, ..*token }, token);
                self.keep(supposed, balance);
            }
        }
        self.read(&mut partial, token, token);
        self.keep(partial, balance);
    }

    /// Adds `token`, which is `real` or stands in for it, to the innermost collection.
    fn read(&mut self, partial: &mut Partial<'w>, token: &FormToken, real: &'w FormToken) {
        self.steps += 1;
        partial.cost += partial.innermost.add(token, &real.callee, partial.shift, self.tokens.indent_style);
        if let Some(class) = token.opens {
            let opened = partial.innermost.open(token, class, partial.shift);
            partial.outer = link(std::mem::replace(&mut partial.innermost, opened), partial.outer.take());
            partial.depth += 1;
        }
    }

    fn keep(&mut self, mut partial: Partial<'w>, balance_to_come: i32) {
        partial.rank = partial.cost + typo_costs::least_to_balance(partial.depth as i32 + balance_to_come);
        if partial.rank <= self.best_rank + BEAM_SPREAD && partial.depth <= MAX_DEPTH {
            self.best_rank = self.best_rank.min(partial.rank);
            self.next.push(partial);
        }
    }

    fn prune(&mut self, index: usize) {
        let limit = self.best_rank + BEAM_SPREAD;
        self.next.retain(|partial| partial.rank <= limit);
        self.next.sort_by_key(|partial| partial.rank);
        if self.tokens.list.get(index).is_some_and(|token| token.starts_line) {
            self.drop_third_ways();
        }
        self.next.truncate(BEAM_WIDTH);
    }

    /// Readings in the same state have the same future, so only the best and its nearest rival matter.
    fn drop_third_ways(&mut self) {
        let mut kept: Vec<(u64, u64)> = Vec::with_capacity(self.next.len());
        self.next.retain(|partial| {
            let state = FxBuildHasher.hash_one((&partial.innermost, hash_of(&partial.outer)));
            let way = (state, hash_of(&partial.fixes));
            let is_new = !kept.contains(&way) && kept.iter().filter(|(other, _)| *other == state).count() < 2;
            kept.extend(is_new.then_some(way));
            is_new
        });
    }
}
