//! Who is asking: clients, their lasting sessions, and the choice of a REPL.
//!
//! A [`Client`] lasts as long as its connection, and holds what is its alone: options, environment and read records.
//! Its [`Session`] outlives both the client and the daemon, and holds its place in the REPLs.

pub mod activity;
mod binding;
mod call;
mod client;
mod command_reads;
mod lasting;
mod presence;
pub mod repl_choice;

pub use binding::Binding;
pub use call::Call;
pub use client::{Client, Identity, Shared};
pub use command_reads::CommandReads;
pub use lasting::{Holder, Selected, Session, Sessions};
pub use presence::{Presence, Presences};
