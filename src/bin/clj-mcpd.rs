//! The daemon.

fn main() -> std::process::ExitCode {
    clj_mcp::server::main()
}
