//! Holds every call that depends on the operating system: our own paths, child processes, stamps and atomic writes.

mod atomic;
pub mod home;
mod in_place;
mod login_env;
pub mod platform;
pub mod process;
mod real_path;
mod rotating_log;
pub mod socket;
mod stamp;

pub use atomic::{is_read_only, write_atomically};
pub use in_place::finish_interrupted_writes;
pub use login_env::login_env;
pub use real_path::real_path;
pub use rotating_log::RotatingLog;
pub use stamp::{FileId, Stamp, birth_of, changed_at, has_hard_links};
