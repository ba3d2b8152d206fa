//! What a caller knows beyond the broken text. It is passed in, since finding it out takes a project or a REPL.

use std::ops::Range;

/// These are the circumstances of one repair. By default nothing is known of them.
#[derive(Clone, Default)]
pub struct Setting<'a> {
    pub evidence: Option<&'a dyn Evidence>,
    /// The text was balanced before this part was put in, so the fault lies here.
    pub new_part: Option<Range<usize>>,
    /// The result will run before anyone sees it, so the likeliest of several fitting readings is not enough.
    pub runs_unseen: bool,
    /// This is shown each broken form's signs of missing code, which then refuse nothing. It serves to fit their weights.
    pub observe_signs: Option<SignObserver<'a>>,
}

pub type SignObserver<'a> = &'a dyn Fn(&[String]);

pub trait Evidence {
    /// Says what is known of the function that a symbol names, if it names one.
    fn function(&self, symbol: &str) -> Option<Function>;

    /// `code` is one reading of a broken form.
    fn loose_ends(&self, code: &str) -> LooseEnds;
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// This is a set of bits, whose last stands for all higher counts. It is empty if they are not known.
    pub(super) arities: u16,
    /// It does not come with Clojure, so the table of shapes says nothing of how it is usually called.
    pub(super) is_own: bool,
}

/// These are the places of the names in some code that lead nowhere.
#[derive(Default)]
pub struct LooseEnds {
    /// Nothing is known to bind or define these.
    pub unknown: Vec<Range<usize>>,
    /// These are the ones among them that nothing out of sight can define either.
    pub unbound: Vec<Range<usize>>,
    /// These are bound, and never used.
    pub unused: Vec<Range<usize>>,
}

impl Function {
    /// `accepts` is asked about each count of arguments. If it accepts none, the arities are not known.
    pub fn new(is_own: bool, accepts: impl Fn(usize) -> bool) -> Self {
        Self { arities: (0..16).filter(|count| accepts(*count)).fold(0, |bits, count| bits | 1 << count), is_own }
    }

    pub(super) fn accepts(self, count: usize) -> bool {
        self.arities == 0 || self.arities >> count.min(15) & 1 == 1
    }
}
