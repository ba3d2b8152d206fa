//! A `HOME`, a project and a daemon of the test's own.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Http, Mcp, Shim, eventually, is_alive, kill};

pub const CLJ_MCP: &str = env!("CARGO_BIN_EXE_clj-mcp");

pub struct World {
    _dir: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    /// All that the programs get.
    pub env: BTreeMap<String, String>,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl World {
    pub fn new() -> Self {
        // Sockets need short paths.
        let dir = tempfile::Builder::new().prefix("cm").tempdir_in("/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        std::fs::create_dir(&home).unwrap();
        std::fs::create_dir(&project).unwrap();
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", "/usr/bin:/bin"),
            ("SHELL", "/bin/sh"),
            ("CLJ_MCP_HTTP_PORT", "0"),
        ];
        Self { env: env.map(|(name, value)| (name.into(), value.into())).into(), _dir: dir, home, project }
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.insert(name.into(), value.as_ref().to_str().unwrap().into());
    }

    pub fn prepend_path(&mut self, dir: impl AsRef<Path>) {
        self.set_env("PATH", format!("{}:{}", dir.as_ref().display(), self.env["PATH"]));
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/clj-mcp")
    }

    /// Writes a file, relative to the project, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        // Written by a child: a descriptor that another thread's fork inherited would make it "text file busy".
        let path = self.write(path, "");
        let mut writer = Command::new("/bin/sh");
        writer.args(["-c", r#"rm "$0" && cat > "$0" && chmod +x "$0""#]).arg(&path);
        Ran::of(&mut writer, format!("#!/bin/sh\n{body}\n").as_bytes()).ok();
        path
    }

    /// Puts a new folder with the same files at the project's path, as a new clone would.
    pub fn clone_anew(&self) {
        let old = tempfile::tempdir_in(self.project.parent().unwrap()).unwrap();
        let (old, birth) = (old.path().join("old"), |path: &Path| path.metadata().unwrap().created().unwrap());
        std::fs::rename(&self.project, &old).unwrap();
        // The file system's clock must have ticked.
        eventually("a later folder", || {
            let _ = std::fs::remove_dir(&self.project);
            std::fs::create_dir(&self.project).unwrap();
            (birth(&self.project) != birth(&old)).then_some(())
        });
        Ran::of(self.program("cp").arg("-r").arg(old.join(".")).arg("."), b"").ok();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Any program, in the project and with this world's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(CLJ_MCP);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with_input(arguments, "")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(&mut self.command(arguments), input.as_ref())
    }

    /// An initialized client of `clj-mcp stdio`.
    pub fn client(&self) -> Shim {
        self.client_with(&[])
    }

    pub fn client_with(&self, options: &[&str]) -> Shim {
        Shim::start(self.command(&["stdio"]).args(options))
    }

    /// An initialized HTTP client of this project.
    pub fn http_client(&self) -> Http {
        let mut client = self.http(&format!("project={}", self.project.display()));
        client.initialize();
        client
    }

    pub fn http(&self, query: &str) -> Http {
        self.run(&["daemon", "start"]).ok();
        let token = std::fs::read_to_string(self.state().join("token")).unwrap();
        Http::new(&format!("{}?{query}", self.status()["url"].as_str().unwrap()), &token)
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).out).unwrap()
    }

    pub fn daemon_pid(&self) -> i64 {
        self.status()["pid"].as_i64().expect("a daemon runs")
    }

    /// `kill -9`
    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid();
        kill(pid, libc::SIGKILL);
        eventually("the daemon to die", || (!is_alive(pid)).then_some(()));
        // Its last thread closes its sockets and its lock.
        std::fs::File::open(self.state().join("daemon.lock")).unwrap().lock_shared().unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["daemon", "stop", "--all"]).current_dir("/").output();
    }
}
