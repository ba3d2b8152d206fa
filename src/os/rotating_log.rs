//! This log stays small: when it is full it becomes `<name>.1`, and the older one goes.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const MAX_LOG_BYTES: u64 = 4 << 20;

pub struct RotatingLog {
    path: PathBuf,
    /// This holds the file and its length.
    open: Option<(File, u64)>,
}

impl RotatingLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: None }
    }

    pub fn older(path: &Path) -> PathBuf {
        path.with_added_extension("1")
    }
}

impl Write for RotatingLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.open.take_if(|(_, length)| *length >= MAX_LOG_BYTES).is_some() {
            std::fs::rename(&self.path, Self::older(&self.path))?;
        }
        let (file, length) = match &mut self.open {
            Some(open) => open,
            closed => {
                let file = File::options().create(true).append(true).open(&self.path)?;
                let length = file.metadata()?.len();
                closed.insert((file, length))
            }
        };
        file.write(bytes).inspect(|written| *length += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
