//! What every layer needs: text helpers, a client's environment, cancellation and progress, and the wire types.

mod env;
pub mod idle;
mod job;
pub mod text;
pub mod wire;

pub use env::Env;
pub use job::{Job, Progress, blocking, in_background};
