//! Local sockets lead to the daemon and to managed REPLs. On Unix they are Unix-domain sockets.

use std::io;
use std::os::fd::AsFd;
pub use std::os::unix::net::UnixStream as BlockingLocalStream;

pub use tokio::net::unix::{OwnedReadHalf as LocalReader, OwnedWriteHalf as LocalWriter};
pub use tokio::net::{UnixListener as LocalListener, UnixStream as LocalStream};

/// Gives a second handle on a connection, which can shut it down while others read and write.
pub fn duplicate(stream: &LocalStream) -> io::Result<BlockingLocalStream> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}
