//! What replacing a file needs beyond the standard library.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn may_write(path: &Path) -> bool {
    // SAFETY: the string outlives the call.
    c_path(path).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

/// A file in `folder` that vanishes unless it is given a name by [`link`].
#[cfg(target_os = "linux")]
pub fn create_unnamed(folder: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder)
}

#[cfg(not(target_os = "linux"))]
pub fn create_unnamed(_folder: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn link(unnamed: &File, name: &Path) -> io::Result<()> {
    let (from, to) = (CString::new(format!("/proc/self/fd/{}", unnamed.as_raw_fd()))?, c_path(name)?);
    // SAFETY: both strings outlive the call.
    match unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Does `work` in a child process, which finishes even if this one is killed.
///
/// # Safety
/// `work` may make system calls, but must neither allocate nor take a lock.
pub unsafe fn in_child(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: the child runs only `work`, and leaves without unwinding.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => unsafe { libc::_exit(work().map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| 0)) },
        child => child,
    };
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while unsafe { libc::waitpid(child, &raw mut status, 0) } == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    match ExitStatus::from_raw(status).code() {
        Some(0) => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EINTR))),
    }
}

/// Copies the extended attributes that we may set. Access control lists are among them.
#[cfg(target_os = "linux")]
pub fn copy_attributes(from: &Path, to: &File) {
    const MAX_BYTES: usize = 4096;
    let Ok(from) = c_path(from) else { return };
    let (mut names, mut value) = ([0u8; MAX_BYTES], [0u8; MAX_BYTES]);
    // SAFETY: each buffer outlives its call and has the size given, and each name ends in a NUL.
    unsafe {
        let length = libc::listxattr(from.as_ptr(), names.as_mut_ptr().cast(), MAX_BYTES);
        for name in names[..length.max(0) as usize].split_inclusive(|byte| *byte == 0) {
            let name = name.as_ptr().cast();
            if let length @ 0.. = libc::getxattr(from.as_ptr(), name, value.as_mut_ptr().cast(), MAX_BYTES) {
                libc::fsetxattr(to.as_raw_fd(), name, value.as_ptr().cast(), length as usize, 0);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn copy_attributes(_from: &Path, _to: &File) {}
