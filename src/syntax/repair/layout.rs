//! Judges by indentation how odd it is for a token to stand where it does, if it belongs to a given collection.
//!
//! Exact alignment says much more than being somewhere to the right of an opener, and an odd
//! indentation counts mostly once: the lines that keep to it cost little.

use super::Cost;
use super::arg_kinds::ArgKind;
use super::indent_style::IndentStyle;
use super::tokens::{Class, FormToken};

// These costs are for a line that starts at or left of its collection's opener.
const OUTSIDE: Cost = 75;
/// The column says less when the opener ends its line, or nothing at all is indented.
const OUTSIDE_BY_STYLE: Cost = 48;
/// Each further line costs this, if it keeps to such a column.
const STILL_OUTSIDE: Cost = 21;
/// A line at a wrapper's margin offsets what a child costs, so that many of them do not push its end up.
const WRAPPED: Cost = -3;
/// A line in flat text offsets that too, where a second form of a body is as likely to be the next top-level form.
const STILL_FLAT: Cost = -10;

// These costs are for a line that starts inside its collection.
const ALIGNED: Cost = -3;
/// The line is in line with something, but not in the usual style.
const LOOSELY_ALIGNED: Cost = 13;
/// An argument is indented like a body, or a list's child is in line with its head.
const OTHER_STYLE: Cost = 23;
const UNALIGNED: Cost = 40;
/// The line is indented as if it were inside the collection before it.
const UNDER_SIBLING: Cost = 19;
/// The line is not in line with the sibling lines above it.
const OUT_OF_STEP: Cost = 33;
/// In a map or a vector, the line misses them by one column, as happens when code is indented by hand.
const ONE_OFF: Cost = 30;
const INDENTED_AT_TOP: Cost = 100;

// These costs are for the places where lines break.
const BREAK_AFTER_OPENER: Cost = 25;
const BREAK_AFTER_HEAD: Cost = 23;
const BREAK_IN_PAIR: Cost = 20;
const BREAK_AFTER_KEYWORD: Cost = 13;
/// A body that began on the first line goes on below.
const LATE_BREAK: Cost = 28;

// These costs are for children on one line.
/// A first child does not touch its opener.
const DETACHED: Cost = 53;
/// A child is on the line where a sibling of several lines ends.
const TRAILING: Cost = 47;
/// Children share a line other than the first, for the first time.
const SHARED_LINE: Cost = 35;
const TWO_STATEMENTS: Cost = 23;
const TWO_PAIRS: Cost = 35;
const TWO_AT_TOP: Cost = 15;

const NOWHERE: i32 = -9;

/// This holds the columns of an open collection, and of its children so far.
#[derive(Clone, Copy, Default, Hash)]
pub struct Layout {
    /// This column is just past the opener.
    inside: i32,
    /// This is the column of the first argument of a list, or of the first item of anything else.
    anchor: i32,
    /// These are the columns of the first and the latest child that started a line.
    first_line: i32,
    latest_line: i32,
    previous: i32,
    previous_line: u32,
    previous_opens: bool,
    children: u8,
    is_list: bool,
    packs_lines: bool,
}

/// This says where a token stands, and in what role.
pub struct Placed<'w> {
    pub token: &'w FormToken,
    pub column: i32,
    pub slot: ArgKind,
    pub previous_slot: ArgKind,
    pub previous_class: Class,
    pub indent_style: IndentStyle,
}

impl Layout {
    pub fn new(inside: i32, is_list: bool) -> Self {
        let (anchor, first_line, latest_line, previous) = (NOWHERE, NOWHERE, NOWHERE, NOWHERE);
        Self { inside, anchor, first_line, latest_line, previous, is_list, ..Self::default() }
    }

    /// Takes in the next child.
    pub fn add(&mut self, placed: &Placed<'_>) -> Cost {
        let Placed { token, column, .. } = *placed;
        let cost = match (placed.slot, token.starts_line) {
            (ArgKind::Top, _) if self.children == 0 => 0,
            (ArgKind::Top, true) if column <= self.first_line.max(0) => 0,
            (ArgKind::Top, true) if column == self.latest_line => STILL_OUTSIDE,
            (ArgKind::Top, true) => INDENTED_AT_TOP,
            (ArgKind::Top, false) => self.same_line(placed) + TWO_AT_TOP,
            (_, true) => self.line_break(placed) + self.indentation(placed),
            (_, false) => self.same_line(placed),
        };
        if token.starts_line {
            self.first_line = if self.first_line == NOWHERE { column } else { self.first_line };
            self.latest_line = column;
        }
        if self.children == u8::from(self.is_list) {
            self.anchor = column;
        }
        (self.previous, self.previous_line, self.previous_opens) = (column, token.line, token.opens.is_some());
        self.children = (self.children + 1).min(4);
        cost
    }

    fn line_break(&self, placed: &Placed<'_>) -> Cost {
        match placed.previous_slot {
            previous if previous.starts_pair() => BREAK_IN_PAIR,
            _ if placed.previous_class == Class::Keyword && self.children > 1 => BREAK_AFTER_KEYWORD,
            _ if self.is_list && self.children == 1 => BREAK_AFTER_HEAD,
            ArgKind::Body | ArgKind::Branch if self.latest_line == NOWHERE && placed.column != self.previous => {
                LATE_BREAK
            }
            _ => 0,
        }
    }

    fn indentation(&self, placed: &Placed<'_>) -> Cost {
        let column = placed.column;
        let follows_key = placed.previous_slot.starts_pair() || placed.previous_class == Class::Keyword;
        match self.latest_line {
            _ if placed.indent_style == IndentStyle::Unindented => 0,
            _ if placed.indent_style == IndentStyle::Wrapper && column < self.inside => WRAPPED,
            latest if column == latest && placed.indent_style == IndentStyle::Flat => STILL_FLAT,
            latest if column == latest && column < self.inside => STILL_OUTSIDE,
            latest if column == latest => 0,
            _ if column == self.first_line => LOOSELY_ALIGNED,
            _ if follows_key && (0..=4).contains(&(column - self.previous)) => LOOSELY_ALIGNED,
            NOWHERE => self.alignment(placed),
            latest if latest.abs_diff(column) == 1 && column > self.inside - 2 && !self.is_list => ONE_OFF,
            _ => self.alignment(placed) + OUT_OF_STEP,
        }
    }

    /// Judges a line that no sibling line vouches for.
    fn alignment(&self, placed: &Placed<'_>) -> Cost {
        let column = placed.column;
        let starts_body = placed.slot == ArgKind::Body && placed.previous_slot != ArgKind::Body;
        match column - self.inside {
            _ if column == self.anchor && starts_body => LOOSELY_ALIGNED,
            _ if column == self.anchor => ALIGNED,
            ..0 if self.children == 0 || placed.indent_style == IndentStyle::Flat => OUTSIDE_BY_STYLE,
            ..0 => OUTSIDE,
            _ if self.children == 0 => BREAK_AFTER_OPENER,
            0 if self.is_list && self.children == 1 => 0,
            1 if self.is_list && (self.children == 1 || !placed.slot.is_argument()) => 0,
            0 | 1 if self.is_list => OTHER_STYLE,
            _ if column == self.previous => LOOSELY_ALIGNED,
            4.. if self.previous_opens && column > self.previous => UNALIGNED + UNDER_SIBLING,
            _ => UNALIGNED,
        }
    }

    fn same_line(&mut self, placed: &Placed<'_>) -> Cost {
        let has_broken = self.latest_line != NOWHERE;
        match (placed.previous_slot, placed.slot) {
            _ if self.children == 0 && placed.column > self.inside => DETACHED,
            _ if self.children == 0 => 0,
            _ if self.previous_line != placed.token.line => TRAILING,
            (ArgKind::Body, ArgKind::Body) if has_broken => TWO_STATEMENTS + SHARED_LINE,
            (ArgKind::Body, ArgKind::Body) => TWO_STATEMENTS,
            (ArgKind::Branch, ArgKind::Branch) if has_broken => SHARED_LINE,
            (ArgKind::Value | ArgKind::Step | ArgKind::LastStep, ArgKind::Binder | ArgKind::Clause) => TWO_PAIRS,
            (previous, _) if previous.starts_pair() || placed.previous_class == Class::Keyword => 0,
            (_, ArgKind::Params) => 0,
            _ if has_broken && !self.packs_lines => {
                self.packs_lines = true;
                SHARED_LINE
            }
            _ => 0,
        }
    }
}
