//! The real nREPL servers that `tests/setup.sh` installs.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::World;

pub const DEBIAN_CLASSPATH: &str = "/usr/share/java/clojure.jar:/usr/share/java/nrepl.jar";
/// Lets the Clojure CLI work with no network.
pub const OFFLINE_DEPS: &str = r#":mvn/repos {"central" nil "clojars" nil}
 :deps {org.clojure/clojure {:local/root "/usr/share/java/clojure.jar"}}"#;
/// Lets Leiningen work with no network.
pub const OFFLINE_LEIN: &str = r#":dependencies [[org.clojure/clojure "1.11.1"]] :local-repo ".m2"
 :repositories ^:replace [["debian" {:url "file:///usr/share/maven-repo" :checksum :ignore}]]"#;

/// A path under the folder of test tools.
#[track_caller]
pub fn tool(path: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/clj-mcp-test");
    let path = std::env::var_os("CLJ_MCP_TEST_TOOLS").map_or_else(default, PathBuf::from).join(path);
    assert!(path.exists(), "{} is missing; `make test` installs it", path.display());
    path
}

/// Holds Clojure 1.12 and nREPL 1.3.
pub fn recent_jar() -> PathBuf {
    tool("conda/lib/leiningen/libexec/leiningen-2.12.0-standalone.jar")
}

#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    /// Clojure 1.11 and nREPL 1.0 on Java 17.
    OldJvm,
    /// Clojure 1.12 and nREPL 1.3 on Java 21 or later.
    NewJvm,
    /// Java 8, with the jars in `CLJ_MCP_TEST_JAVA8_CLASSPATH`, or else with Clojure 1.12 and nREPL 1.3.
    Java8,
    Nbb,
    Basilisp,
}

impl World {
    /// Puts the Clojure CLI, a recent Java, Node, nbb and Basilisp on the `PATH`.
    pub fn with_runtimes(mut self) -> Self {
        for dir in ["python/bin", "node/node_modules/.bin", "conda/bin"] {
            self.prepend_path(tool(dir));
        }
        self.set_env("JAVA_CMD", tool("conda/bin/java"));
        self.set_env("CONDA_PREFIX", tool("conda"));
        self
    }

    /// A server that the user started in the project. It writes `.nrepl-port`.
    pub fn nrepl(&self, runtime: Runtime) -> Nrepl {
        Nrepl::start(&mut self.nrepl_command(runtime))
    }

    pub fn nrepl_command(&self, runtime: Runtime) -> Command {
        let java = |java: &Path, classpath: &Path| {
            let mut command = self.program(java);
            command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]);
            command.arg(format!("src:test:{}", classpath.display())).args(["clojure.main", "-m", "nrepl.cmdline"]);
            command
        };
        match runtime {
            Runtime::OldJvm => java(Path::new("/usr/bin/java"), Path::new(DEBIAN_CLASSPATH)),
            Runtime::NewJvm => java(&tool("conda/bin/java"), &recent_jar()),
            Runtime::Java8 => {
                let classpath = std::env::var_os("CLJ_MCP_TEST_JAVA8_CLASSPATH").map_or_else(recent_jar, PathBuf::from);
                java(&tool("java8/bin/java"), &classpath)
            }
            Runtime::Nbb => {
                let mut command = self.program(tool("conda/bin/node"));
                command.arg(tool("node/node_modules/.bin/nbb")).arg("nrepl-server");
                command
            }
            Runtime::Basilisp => {
                let mut command = self.program(tool("python/bin/basilisp"));
                command.arg("nrepl-server").env("PYTHONUNBUFFERED", "1");
                command
            }
        }
    }
}

pub struct Nrepl {
    pub child: Child,
    pub port: u16,
}

impl Nrepl {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.split("started on port ").nth(1)?.split(' ').next()?.parse().ok());
        std::thread::spawn(move || lines.count());
        let server = Self { child, port: port.expect("an nREPL banner") };
        // The standard servers write their port file only after the banner.
        if command.get_args().any(|word| word == "nrepl.cmdline" || word == "nrepl-server") {
            let file = command.get_current_dir().unwrap().join(".nrepl-port");
            let named = || std::fs::read_to_string(&file).ok()?.trim().parse().ok();
            super::eventually("the port file", || (named() == Some(server.port)).then_some(()));
        }
        server
    }
}

/// `kill -9`, which leaves `.nrepl-port` stale.
impl Drop for Nrepl {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            super::kill(-i64::from(self.child.id()), libc::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

impl World {
    /// Makes a managed REPL use Clojure 1.12 and nREPL 1.3 from `~/.m2`, on Java 21 or later.
    pub fn with_recent_jvm(mut self) -> Self {
        for jar in ["org/clojure/clojure/1.12.2/clojure-1.12.2.jar", "nrepl/nrepl/1.3.0/nrepl-1.3.0.jar"] {
            let link = self.home.join(".m2/repository").join(jar);
            std::fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(recent_jar(), link).unwrap();
        }
        self.set_env("JAVA_CMD", tool("conda/bin/java"));
        self
    }
}
