//! Finds the nREPL port of a command in what it prints.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::keeper::ReplDir;
use super::process_log;
use crate::base::blocking;
use crate::os::platform::{self, ProcessId};

/// How long a port that no nREPL banner names is left alone, and how often it is then considered.
const GUESS_PAUSE: Duration = Duration::from_secs(3);
const MAX_PORTS: usize = 16;
const MAX_LINE_BYTES: usize = 4096;

static PORT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)(?:port|:|started on|listening on)[ =:]*([0-9]{4,5})\b").ok());

#[derive(Clone)]
pub struct Banner {
    pub process: ProcessId,
    cursor: process_log::Cursor,
    unfinished_line: String,
    /// These come from lines that speak of nREPL.
    announced: Vec<u16>,
    /// These come from any other line.
    mentioned: Vec<u16>,
    last_guess: Instant,
}

impl Banner {
    pub fn new(process: ProcessId, log_start: u64) -> Self {
        Self {
            process,
            cursor: process_log::Cursor::at(log_start),
            unfinished_line: String::new(),
            announced: Vec::new(),
            mentioned: Vec::new(),
            last_guess: Instant::now(),
        }
    }

    /// The ports worth a `describe`. One that was merely mentioned must belong to the command's own processes.
    pub async fn ports(&mut self, dir: &ReplDir) -> Vec<u16> {
        // The log may hold megabytes.
        let (banner, dir) = (self.clone(), dir.clone());
        if let Ok(read) = blocking(move || Ok(banner.read(&dir))).await {
            *self = read;
        }
        if !self.announced.is_empty() || self.mentioned.is_empty() || self.last_guess.elapsed() < GUESS_PAUSE {
            return self.announced.clone();
        }
        self.last_guess = Instant::now();
        let listening = crate::base::blocking(|| Ok(super::discovery::listening_ports())).await.unwrap_or_default();
        let is_own = |pid| platform::process_group(pid) == Some(self.process.pid);
        let own = listening.into_iter().filter(|(pid, port)| self.mentioned.contains(port) && is_own(*pid));
        own.map(|(_, port)| port).collect()
    }

    fn read(mut self, dir: &ReplDir) -> Self {
        let text = std::mem::take(&mut self.unfinished_line) + &self.cursor.read_new(dir, usize::MAX);
        let (lines, rest) = text.rsplit_once('\n').unwrap_or(("", &text));
        self.unfinished_line = crate::base::text::tail(rest, MAX_LINE_BYTES).into();
        for line in lines.lines() {
            let lower = line.to_ascii_lowercase();
            let is_banner = lower.contains("nrepl") && !lower.contains("download") && !lower.contains("retriev");
            let ports = if is_banner { &mut self.announced } else { &mut self.mentioned };
            for found in PORT.iter().flat_map(|pattern| pattern.captures_iter(line)) {
                if let Ok(port @ 1024..) = found[1].parse()
                    && !ports.contains(&port)
                {
                    ports.truncate(MAX_PORTS - 1);
                    ports.insert(0, port);
                }
            }
        }
        self
    }
}
