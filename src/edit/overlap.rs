//! Writes many files at once. Each write mostly waits for its flush, and a file system serves several with one.

use rayon::prelude::*;

const WRITERS: usize = 8;
/// For fewer files than this, threads cost more than they save.
const FEW_FILES: usize = 4;

/// Gives the results in the order of `files`.
pub fn each<File: Sync, Outcome: Send>(files: &[File], write: impl Fn(&File) -> Outcome + Sync) -> Vec<Outcome> {
    let threads = (files.len() >= FEW_FILES).then(|| rayon::ThreadPoolBuilder::new().num_threads(WRITERS).build());
    match threads {
        Some(Ok(threads)) => threads.install(|| files.par_iter().map(&write).collect()),
        _ => files.iter().map(write).collect(),
    }
}
