//! The test suite: one program, so that it links once. Tests drive the built programs as users do.

mod support;

mod agents;
mod analysis;
mod bad_servers;
mod check;
mod commands;
mod config;
mod daemon;
mod doctor;
mod evaluation;
mod faults;
mod files;
mod format;
mod hook;
#[cfg(target_os = "linux")]
mod hung_mount;
mod isolation;
mod layers;
mod live;
mod page;
mod pi;
mod pool;
mod protocol;
mod reader;
mod refactor;
mod repair;
mod repl_choice;
mod restarts;
mod scratch_pad;
mod sdks;
mod service;
mod setup;
mod toolbox;
mod upgrade;
