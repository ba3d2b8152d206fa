//! What Clojure source means: scopes, the resolution of names, and findings. Nothing here does I/O.
//!
//! A file is read once for each of its platforms, in three steps:
//! 1. [`Declarations`] come from its text alone: its `ns` form and its definitions.
//! 2. [`Uses`] come from a walk that also needs the [`World`], to know which heads are macros.
//! 3. [`check`] holds those uses against what the world defines now. It walks nothing, so it is cheap to repeat.
//!
//! No macro is expanded. Inside one whose shape is not known, everything is doubtful, and the only plain findings are
//! those that no binding or threading by the macro would explain.

mod arities;
pub mod builtin;
mod check;
mod declarations;
mod docs;
mod finding;
mod form;
mod header;
pub mod host_names;
pub mod java;
mod lint_config;
mod macro_shape;
mod platform;
pub mod refactor;
mod repair_evidence;
mod scope;
pub mod suggest;
mod uses;
mod walk;
mod world;

pub use arities::Arities;
pub use check::check;
pub use declarations::{Declarations, Definition, DefinitionKind, Place};
pub use docs::Docs;
pub use finding::{Fault, Finding, Level};
pub use form::Form;
pub use header::{Header, Import, Refer, Require};
pub use lint_config::LintConfig;
pub use platform::Platform;
pub use repair_evidence::{RepairEvidence, repair_alone, repair_observed};
pub use scope::{Meaning, Scope, without_constructor_dot};
pub use uses::{Local, Role, Target, Usage, Uses};
pub use world::{Namespace, World};

pub use crate::syntax::forms::split_symbol;
