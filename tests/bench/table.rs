//! Measuring, and the table that most areas print.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Http, Mcp, Shim, World};

const BUDGET: Duration = Duration::from_millis(600);
const MIN_RUNS: usize = 5;
/// The routes take turns, so that a drift in the machine's speed touches them alike.
const ROUNDS: usize = 3;

pub struct Bench {
    pub peer: Option<String>,
}

/// Each way to reach the tools of one world.
pub struct Routes<'w> {
    world: &'w World,
    pub shim: Shim,
    pub http: Http,
    pub peer: Option<Shim>,
}

impl Bench {
    pub fn spawn_peer(&self, world: &World) -> Option<Shim> {
        Some(Shim::spawn(world.program("sh").args(["-c", self.peer.as_ref()?])))
    }

    /// Connects, and prints the table's head.
    pub fn routes<'w>(&self, world: &'w World) -> Routes<'w> {
        let mut peer = self.spawn_peer(world);
        peer.as_mut().map(Shim::initialize);
        println!("| Work (median, ms) | Floor | Shim | HTTP | `clj-mcp call` | Peer |\n|---|--:|--:|--:|--:|--:|");
        Routes { world, shim: world.client(), http: world.http_client(), peer }
    }
}

impl Routes<'_> {
    /// Makes a call on every route, untimed: a read before edits, say.
    pub fn prepare(&mut self, tool: &str, arguments: Value) {
        self.shim.ok(tool, arguments.clone());
        self.http.ok(tool, arguments.clone());
        self.peer.as_mut().map(|peer| peer.call(tool, arguments));
    }

    /// Prints one row. `arguments` gets the run's number. The floor is the least that the work could cost.
    pub fn row(
        &mut self,
        label: &str,
        tool: &str,
        arguments: impl Fn(usize) -> Value,
        mut floor: Option<&mut dyn FnMut()>,
    ) {
        self.row_with(label, tool, |_| {}, arguments, &mut floor, true);
    }

    /// For edits: `before` runs untimed ahead of each call, on that call's route. The command line has read no file, so it sits out.
    pub fn edit_row(
        &mut self,
        label: &str,
        tool: &str,
        before: impl Fn(&mut dyn Mcp),
        arguments: impl Fn(usize) -> Value,
        mut floor: Option<&mut dyn FnMut()>,
    ) {
        self.row_with(label, tool, before, arguments, &mut floor, false);
    }

    fn row_with(
        &mut self,
        label: &str,
        tool: &str,
        before: impl Fn(&mut dyn Mcp),
        arguments: impl Fn(usize) -> Value,
        floor: &mut Option<&mut dyn FnMut()>,
        with_command_line: bool,
    ) {
        let mut samples: [Vec<Duration>; 5] = Default::default();
        let mut run = 0;
        let mut next = || (run += 1, arguments(run)).1;
        if let Some(peer) = &mut self.peer {
            before(peer);
        }
        let peer_has_it = self.peer.as_mut().is_some_and(|peer| {
            let response = peer.request("tools/call", serde_json::json!({"name": tool, "arguments": next()}));
            response["result"]["content"].is_array() && response["result"]["isError"] != true
        });
        for _ in 0..ROUNDS {
            if let Some(floor) = floor {
                samples[0].extend(sample(|| timed(&mut *floor)));
            }
            let peer = self.peer.as_mut().filter(|_| peer_has_it).map(|peer| (4, peer as &mut dyn Mcp));
            for (column, client) in [(1, &mut self.shim as &mut dyn Mcp), (2, &mut self.http)].into_iter().chain(peer) {
                samples[column].extend(sample(|| {
                    before(client);
                    let arguments = next();
                    timed(|| drop(client.ok(tool, arguments)))
                }));
            }
            if with_command_line {
                samples[3].extend(sample(|| {
                    let mut command = self.world.command(&["call", tool, &next().to_string()]);
                    timed(|| assert!(command.output().unwrap().status.success(), "{label}"))
                }));
            }
        }
        println!("| {label} | {} |", samples.map(cell).join(" | "));
    }
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// Repeats a measurement for a while, after one run to warm up.
pub fn sample(mut measure: impl FnMut() -> Duration) -> Vec<Duration> {
    measure();
    let (started, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < MIN_RUNS || started.elapsed() < BUDGET / ROUNDS as u32 {
        samples.push(measure());
    }
    samples
}

/// The median in milliseconds.
pub fn cell(mut samples: Vec<Duration>) -> String {
    samples.sort();
    let Some(median) = samples.get(samples.len() / 2) else { return String::new() };
    let milliseconds = median.as_secs_f64() * 1000.0;
    format!("{milliseconds:.*}", if milliseconds < 10.0 { 2 } else { usize::from(milliseconds < 100.0) })
}

/// A process's resident and proportional memory, in MiB. Linux only.
pub fn memory(pid: i64) -> (f64, f64) {
    (mebibytes(pid, "smaps_rollup", "Rss:"), mebibytes(pid, "smaps_rollup", "Pss:"))
}

/// The most memory that a process has had resident, in MiB.
pub fn peak_memory(pid: i64) -> f64 {
    mebibytes(pid, "status", "VmHWM:")
}

fn mebibytes(pid: i64, file: &str, field: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let read = |line: &str| line.strip_prefix(field)?.trim_end_matches("kB").trim().parse::<f64>().ok();
    text.lines().find_map(read).unwrap_or_default() / 1024.0
}
