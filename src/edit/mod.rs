//! Changing users' files.

mod lock;
mod records;

pub use lock::lock;
pub use records::{Change, Changes, Reads, Seen};
