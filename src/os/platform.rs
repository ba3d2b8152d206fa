//! Holds the calls on processes, sockets and the heap that differ between Linux and macOS, or that need `unsafe`.

use std::fs::{File, Metadata};
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::{self, Pid, Resource, Rlimit};
use serde::{Deserialize, Serialize};
pub use tokio::signal::unix::Signal as Signals;

pub fn user_id() -> u32 {
    process::geteuid().as_raw()
}

/// Says whether a file belongs to neither this user nor root.
pub fn is_another_users(file: &Metadata) -> bool {
    file.uid() != 0 && file.uid() != user_id()
}

/// Says whether a folder is another user's, or is there for all users, as `/tmp` is.
pub fn is_shared_folder(folder: &std::path::Path) -> bool {
    const STICKY: u32 = 0o1000;
    // Root often works on the files of another user, as in a container.
    folder.metadata().is_ok_and(|found| found.mode() & STICKY != 0 || (user_id() != 0 && is_another_users(&found)))
}

/// A terminal and `/dev/null` do not count as redirected input.
pub fn input_is_redirected() -> bool {
    let input = io::stdin().as_fd().try_clone_to_owned().and_then(|input| File::from(input).metadata());
    input.is_ok_and(|input| !input.file_type().is_char_device())
}

/// An id tells a process apart from any later one that reuses its pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub started: u64,
}

impl ProcessId {
    /// Gives `None` when no such process runs.
    pub fn of(pid: u32) -> Option<Self> {
        start_mark(pid).map(|started| Self { pid, started })
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    /// Does nothing if the pid has passed to another process.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = as_pid(self.pid).filter(|_| self.is_alive()) {
            let _ = process::kill_process(pid, signal.number());
        }
    }
}

/// Gives the start time in ticks, mixed with the boot's id. Unlike wall time, it holds when the clock is set.
#[cfg(target_os = "linux")]
fn start_mark(pid: u32) -> Option<u64> {
    static BOOT: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        xxhash_rust::xxh3::xxh3_64(&std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default())
    });
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    Some(fields.nth(18)?.parse::<u64>().ok()? ^ *BOOT)
}

#[cfg(not(target_os = "linux"))]
fn start_mark(pid: u32) -> Option<u64> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
    let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie).map(|process| process.start_time())
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Signal {
    Terminate = libc::SIGTERM,
    Interrupt = libc::SIGINT,
    Hangup = libc::SIGHUP,
    Kill = libc::SIGKILL,
    Continue = libc::SIGCONT,
}

impl Signal {
    /// From now on the signal comes through the stream, and no longer ends this process.
    pub fn listen(self) -> io::Result<Signals> {
        tokio::signal::unix::signal((self as i32).into())
    }

    fn number(self) -> process::Signal {
        process::Signal::from_named_raw(self as i32).expect("each of these has a name")
    }
}

fn as_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

/// Signals the process group that `leader` leads, or led. To the system, group 1 means every process.
pub fn signal_group(leader: u32, signal: Signal) {
    if let Some(group) = as_pid(leader).filter(|group| !group.is_init()) {
        let _ = process::kill_process_group(group, signal.number());
    }
}

pub fn group_exists(leader: u32) -> bool {
    as_pid(leader).is_some_and(|group| !group.is_init() && process::test_kill_process_group(group).is_ok())
}

pub fn process_group(pid: u32) -> Option<u32> {
    // SAFETY: the call takes only an integer. rustix is no help, since it takes a kernel thread's group 0 for a pid.
    u32::try_from(unsafe { libc::getpgid(pid.try_into().ok()?) }).ok()
}

/// Makes the child the leader of a new process group, so that all it starts can be signalled at once.
pub fn lead_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Turns this process into `command`, under the same pid. It returns only if that fails.
pub fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// Gives the number of the signal that ended a process, if one did.
pub fn exit_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Makes `command` run as an orphan in a session of its own, out of reach of whatever ends our process group.
/// The child that `spawn` returns is a go-between that exits at once.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(process::setsid().map(drop)?),
            _ => libc::_exit(0),
        })
    }
}

/// Sends any delayed ACK now. nREPL writes `value` and `done` apart with Nagle's algorithm on,
/// so the second would otherwise wait 40 ms. Only Linux has the option.
pub fn acknowledge_now(_socket: &impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_quickack(_socket, true);
}

/// Says whether this user owns the far end of an IPv4 loopback connection that we accepted.
#[cfg(target_os = "linux")]
pub fn is_own_connection(peer: SocketAddr, ours: SocketAddr) -> bool {
    let as_in_table = |address: SocketAddr| match address {
        SocketAddr::V4(v4) => format!("{:08X}:{:04X}", u32::from_ne_bytes(v4.ip().octets()), v4.port()),
        SocketAddr::V6(_) => "none".into(),
    };
    let (peer, ours, user) = (as_in_table(peer), as_in_table(ours), user_id().to_string());
    // A JVM connects from an IPv6 socket, under an address that ends in the IPv4 one.
    let mapped = format!("{:024X}", u32::from_ne_bytes([0, 0, 0xff, 0xff]));
    [("/proc/net/tcp", ""), ("/proc/net/tcp6", mapped.as_str())].into_iter().any(|(table, prefix)| {
        std::fs::read_to_string(table).unwrap_or_default().lines().any(|row| {
            let fields: Vec<&str> = row.split_whitespace().take(10).collect();
            // A closed socket has no inode, and shows as root's whoever made it.
            matches!(fields[..], [_, from, to, _, _, _, _, owner, _, inode]
                if from.strip_prefix(prefix) == Some(&peer)
                    && to.strip_prefix(prefix) == Some(&ours)
                    && owner == user
                    && inode != "0")
        })
    })
}

#[cfg(not(target_os = "linux"))]
pub fn is_own_connection(peer: SocketAddr, ours: SocketAddr) -> bool {
    let (user, port) = (user_id().to_string(), format!("-iTCP:{}", peer.port()));
    let listing = Command::new("/usr/sbin/lsof").args(["-nP", "-Fn", "-a", "-u", &user, &port]).output();
    let wanted = format!("n{peer}->{ours}");
    listing.is_ok_and(|listing| String::from_utf8_lossy(&listing.stdout).lines().any(|row| row == wanted))
}

/// Hands freed memory back to the system.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes only an integer.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Keeps the heap in one arena that [`trim_heap`] can shrink, and lets a call reuse the large blocks of the last.
/// After edits of a file of 80,000 lines, the two leave under 1 MiB in use where the defaults hold on to over 20.
/// A block of over 8 MiB goes back at once, or the copies of a huge file would leave holes that nothing fills.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take only integers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// Keeps a static glibc to the name services that it has built in. The system's plug-ins are made for the system's own
/// glibc, and loading one can crash us. This must come before any other thread starts.
pub fn use_built_in_name_services() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both strings end in NUL, and last as long as the program.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}

/// Lifts the soft limit on open files, which is as low as 256, towards the hard one.
pub fn raise_file_limit() {
    let limit = process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_240);
    let _ =
        process::setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|soft| soft.max(wanted)), ..limit });
}

/// This is true if a folder's watch costs nothing for what happens in its subfolders. FSEvents always reports those.
pub const WATCHES_ARE_SHALLOW: bool = cfg!(target_os = "linux");

/// This program opens a link in the user's browser.
pub const LINK_OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub struct ProcessUsage {
    pub resident_bytes: u64,
    /// This is in milliseconds since 1970.
    pub started_at: u64,
    pub folder: Option<std::path::PathBuf>,
}

impl ProcessUsage {
    /// This blocks.
    pub fn of(pid: u32) -> Option<Self> {
        use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
        let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        system.process(pid).map(|process| Self {
            resident_bytes: process.memory(),
            started_at: process.start_time() * 1000,
            folder: process.cwd().map(Into::into),
        })
    }
}
