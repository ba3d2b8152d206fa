//! Changes users' files, all or none. It takes values, and knows of no client or tool. All of it blocks.

pub mod journal;
mod lock;
mod overlap;
mod reads;
mod transaction;

pub use lock::{Locks, lock};
pub use reads::{Line, MAX_LISTED_CHARACTERS, Reads, Record, Seen, Unread};
pub use transaction::{Changes, FileChange, Transaction, TransactionError};
