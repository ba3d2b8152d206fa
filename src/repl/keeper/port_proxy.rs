//! The loopback port that editors use for a REPL on a private socket. It admits this user's processes alone.

use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use crate::os::platform;
use crate::os::socket::BlockingLocalStream;

/// Serves in the background, and gives the port.
pub fn open(socket: PathBuf) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        for editor in listener.incoming() {
            match editor {
                Ok(editor) => drop(admit(editor, &socket)),
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    })?;
    Ok(port)
}

fn admit(editor: TcpStream, socket: &PathBuf) -> io::Result<()> {
    if !platform::is_own_connection(editor.peer_addr()?, editor.local_addr()?) {
        return Ok(());
    }
    editor.set_nodelay(true)?;
    let repl = BlockingLocalStream::connect(socket)?;
    let (editor_out, repl_in) = (editor.try_clone()?, repl.try_clone()?);
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut &editor, &mut &repl_in);
        repl_in.shutdown(Shutdown::Both)
    })?;
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut &repl, &mut &editor_out);
        editor_out.shutdown(Shutdown::Both)
    })?;
    Ok(())
}
