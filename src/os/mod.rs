//! The operating system: our own paths, child processes, and the calls that differ between Linux and macOS.

mod atomic;
pub mod home;
mod login_env;
pub mod platform;
pub mod process;
mod real_path;
mod rotating_log;

pub use atomic::write_atomically;
pub use login_env::login_env;
pub use real_path::real_path;
pub use rotating_log::RotatingLog;
