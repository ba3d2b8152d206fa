//! The daemon's log. Only our own events reach it: libraries log requests, and those hold users' code and keys.

use std::path::PathBuf;
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use crate::os::RotatingLog;

/// Logs to `file`, or else to standard error, where the journal reads it.
pub fn start(file: Option<PathBuf>) {
    let writer = match file {
        Some(file) => BoxMakeWriter::new(Mutex::new(RotatingLog::new(file))),
        None => BoxMakeWriter::new(std::io::stderr),
    };
    let format = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false).with_writer(writer);
    tracing_subscriber::registry().with(format).with(Targets::new().with_target("clj_mcp", Level::INFO)).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
