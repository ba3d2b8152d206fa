//! A frame is one open collection in a reading. It follows its shape, and prices each child and its end.

use std::hash::{Hash, Hasher};

use super::Cost;
use super::arg_kinds::ArgKind;
use super::indent_style::IndentStyle;
use super::layout::{Layout, Placed};
use super::names::Callee;
use super::shapes::{MALFORMED, Need, Part, Shape};
use super::tokens::{Class, FormToken, Prefix};

/// Each surplus argument after the first costs this.
const FURTHER_SURPLUS: Cost = 25;
/// Once a collection has many children, another is no surprise.
const MANY: u8 = 6;
const ONE_OF_MANY: Cost = 3;
/// This is for a name or a literal in a body, with more forms after it.
const IDLE_VALUE: Cost = 45;

#[derive(Clone, Copy)]
pub struct Frame<'w> {
    pub closer: u8,
    shape: &'static Shape,
    next_slot: u8,
    callee: Option<&'w Callee>,
    arguments: u8,
    /// The collection itself fills this slot.
    role: ArgKind,
    /// After a splice, nobody knows which slot is next.
    is_spliced: bool,
    /// An annotation still needs its form.
    is_dangling: bool,
    /// The latest child, a keyword, has opened this slot for the next.
    announced: Option<ArgKind>,
    previous_slot: ArgKind,
    previous_class: Class,
    layout: Layout,
}

impl Hash for Frame<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.shape), self.closer, self.next_slot, self.arguments, self.layout).hash(state);
    }
}

/// A reading starts at the top level.
impl Default for Frame<'_> {
    fn default() -> Self {
        Self::new(Part::Top, ArgKind::Top, Class::Vector, 0)
    }
}

impl<'w> Frame<'w> {
    fn new(part: Part, role: ArgKind, class: Class, inside: i32) -> Self {
        Self {
            closer: class.closer(),
            shape: part.shape(),
            next_slot: 0,
            callee: None,
            arguments: 0,
            role,
            is_spliced: false,
            is_dangling: false,
            announced: None,
            previous_slot: ArgKind::Head,
            previous_class: Class::Opaque,
            layout: Layout::new(inside, class.closer() == b')'),
        }
    }

    /// Gives the collection that `token`, the latest child of this one, opens.
    pub fn open(&self, token: &FormToken, class: Class, shift: i32) -> Self {
        let role = match token.prefix {
            Prefix::None => self.previous_slot,
            Prefix::Quote => ArgKind::Data,
            _ if self.previous_slot == ArgKind::Top => ArgKind::Top,
            _ => ArgKind::Expression,
        };
        let part = if token.prefix == Prefix::Conditional { Part::Conditional } else { role.inner(class) };
        Self::new(part, role, class, token.inside + shift)
    }

    /// Takes in the next child, which stands `shift` columns further right once the line is repaired.
    pub fn add(&mut self, token: &FormToken, callee: &'w Callee, shift: i32, indent_style: IndentStyle) -> Cost {
        let (previous_slot, previous_class) = (self.previous_slot, self.previous_class);
        let indent_style = match indent_style {
            IndentStyle::Wrapper if self.role != ArgKind::Top => IndentStyle::Indented,
            other => other,
        };
        let follows_annotation = std::mem::replace(&mut self.is_dangling, token.prefix == Prefix::Annotation);
        let (slot, cost) = match token.prefix {
            Prefix::Annotation | Prefix::Discard => {
                let slot = self.shape.slot(self.next_slot).map_or(ArgKind::Any, |(slot, _)| slot);
                (slot, if token.class == Class::Macro { slot.fit(Class::Macro) } else { 0 })
            }
            _ => self.fill(token, callee),
        };
        let placed = Placed { token, column: token.column + shift, slot, previous_slot, previous_class, indent_style };
        // A token and its annotation are laid out as one.
        cost + if follows_annotation && !token.starts_line { 0 } else { self.layout.add(&placed) }
    }

    fn fill(&mut self, token: &FormToken, callee: &'w Callee) -> (ArgKind, Cost) {
        let class = token.class;
        let (slot, mut cost) = self.take_slot(class);
        let slot = self.announced.unwrap_or(slot);
        cost += slot.fit(class);
        cost += self.sequence(slot, class);
        // A keyword such as `:as` comes after the names, and is never one of them.
        cost += if self.role == ArgKind::Names && token.announces.is_some() { MALFORMED } else { 0 };
        self.announced = token.announces.filter(|_| slot.heeds_announcements());
        (self.previous_slot, self.previous_class) = (slot, class);
        self.is_spliced |= class == Class::Splice;
        self.arguments = self.arguments.saturating_add(1);
        match (slot, class) {
            (ArgKind::Head, _) => self.begin_call(class, callee),
            (ArgKind::Params, Class::List) => (self.shape, self.next_slot) = (Part::Arities.shape(), 0),
            _ => {}
        }
        (slot, cost)
    }

    /// Says how odd a child is after the one before it.
    fn sequence(&self, slot: ArgKind, class: Class) -> Cost {
        let previous = self.previous_class;
        match (slot, previous, class) {
            (ArgKind::LibPart, Class::Vector | Class::List, _) if class.is_symbol() => 25,
            _ if self.previous_slot != slot => 0,
            (_, Class::Opaque | Class::Splice, _) | (_, _, Class::Opaque | Class::Splice) => 0,
            (ArgKind::Body, Class::List | Class::Text, _) => 0,
            (ArgKind::Body, ..) => IDLE_VALUE,
            (ArgKind::Item, ..) if previous == class => -14,
            (ArgKind::Item, ..) if previous.is_collection() != class.is_collection() => 14,
            (ArgKind::Data, Class::Vector, Class::Vector) => -10,
            (ArgKind::Expression, Class::Text, Class::Text) => 8,
            _ => 0,
        }
    }

    fn take_slot(&mut self, class: Class) -> (ArgKind, Cost) {
        while self.shape.slot(self.next_slot).is_some_and(|(slot, _)| slot.is_skipped_by(class)) {
            self.next_slot += 1;
        }
        let index = self.next_slot;
        self.next_slot = self.shape.after(index);
        let most = if self.arguments >= MANY { ONE_OF_MANY } else { Cost::MAX };
        match self.shape.slot(index) {
            _ if self.is_spliced => (ArgKind::Any, Need::SOMETIMES.when_filled.min(most)),
            None if class == Class::Splice => (ArgKind::Any, FURTHER_SURPLUS),
            Some((slot, _)) if slot.is_skippable() => (slot, 0),
            Some((slot, need)) => (slot, need.when_filled.min(most)),
            None if index > 0 && self.shape.slot(index - 1).is_none() => (ArgKind::Expression, FURTHER_SURPLUS),
            None => (ArgKind::Expression, MALFORMED),
        }
    }

    fn begin_call(&mut self, head: Class, callee: &'w Callee) {
        (self.next_slot, self.arguments) = (0, 0);
        if self.role == ArgKind::Member || !(head.is_symbol() || head == Class::Keyword) {
            self.shape = if self.role == ArgKind::Member { Part::Defined } else { Part::Unknown }.shape();
        } else {
            (self.shape, self.callee) = (callee.shape, Some(callee));
        }
        if self.role == ArgKind::Step {
            (self.next_slot, self.arguments) = (self.shape.after(0), 1);
        }
    }

    /// Its next child would be one of a body, which by custom starts on a line of its own.
    pub fn takes_body(&self) -> bool {
        self.shape.slot(self.next_slot).is_some_and(|(slot, _)| matches!(slot, ArgKind::Body | ArgKind::Branch))
    }

    /// A key or a name still lacks its value.
    pub fn has_half_pair(&self) -> bool {
        !self.is_spliced && self.shape.slot(self.next_slot) == Some((ArgKind::Value, Need::ALWAYS))
    }

    /// Gives the cost of ending here.
    pub fn close(&self) -> Cost {
        if self.is_dangling {
            return MALFORMED;
        }
        if self.is_spliced {
            return 0;
        }
        let (mut index, mut arguments, mut cost) = (self.next_slot, usize::from(self.arguments), 0);
        if self.role == ArgKind::LastStep {
            cost = self.shape.slot(index).map_or(MALFORMED, |(_, need)| need.when_filled);
            (index, arguments) = (self.shape.after(index), arguments + 1);
        }
        while self.shape.slot(index).is_some_and(|(slot, _)| slot.is_skippable()) {
            index += 1;
        }
        cost += match self.shape.slot(index) {
            _ if self.announced.is_some() => MALFORMED,
            Some((ArgKind::Head, _)) => Need::USUALLY.when_empty,
            // The string or the map was the value after all.
            Some((ArgKind::Body | ArgKind::Branch, _))
                if matches!(self.previous_slot, ArgKind::Doc | ArgKind::Attrs) =>
            {
                0
            }
            slot => slot.map_or(0, |(_, need)| need.when_empty),
        };
        cost + self.callee.map_or(0, |callee| callee.arity_cost(arguments))
    }
}
