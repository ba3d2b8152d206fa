//! Finds Java, the Clojure CLI and downloaded jars, as the asking client would. All of this blocks.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Workspace;
use crate::base::Env;

/// This is relative to the user's home.
pub const MAVEN_REPOSITORY: &str = ".m2/repository";
pub const SYSTEM_JARS: &str = "/usr/share/java";
pub const NODE_PROGRAMS: &str = "node_modules/.bin";

/// The project's own copy of a program, in `folder`, comes before that on the PATH.
pub fn own_or_installed(env: &Env, dir: &Path, folder: &str, program: &str) -> Result<PathBuf> {
    env.which(&format!("{folder}/{program}"), dir).or_else(|_| env.which(program, dir))
}

/// Finds the tools.deps CLI. Debian's `clojure` is another program.
pub fn clojure_cli(workspace: &Workspace, dir: &Path) -> Result<PathBuf> {
    let chosen = workspace.config.repl.clojure_command.as_deref();
    let program = workspace.env.which(chosen.unwrap_or("clojure"), dir)?;
    let is_small = program.metadata().is_ok_and(|file| file.len() < 4096);
    let is_debians = is_small
        && std::fs::read_to_string(&program).is_ok_and(|script| script.contains("-cp /usr/share/java/clojure"));
    ensure!(
        !is_debians,
        "{} is Debian's launcher, not the Clojure CLI (clojure.org/guides/install_clojure)",
        program.display()
    );
    Ok(program)
}

pub fn java(env: &Env, dir: &Path) -> Result<PathBuf> {
    let in_java_home = env.get("JAVA_HOME").map(|home| format!("{home}/bin/java"));
    env.which(env.get("JAVA_CMD").or(in_java_home.as_deref()).unwrap_or("java"), dir)
}

/// Gives the newest release of `group/artifact` in the user's Maven repository, if it is at least `oldest`.
pub fn maven_jar(env: &Env, coordinate: &str, oldest: &[u64]) -> Option<PathBuf> {
    let (group, artifact) = coordinate.split_once('/')?;
    let versions = env.home().ok()?.join(MAVEN_REPOSITORY).join(group.replace('.', "/")).join(artifact);
    let releases = versions.read_dir().ok()?.flatten().filter_map(|entry| {
        let version = entry.file_name().into_string().ok()?;
        let numbers: Vec<u64> = version.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let jar = entry.path().join(format!("{artifact}-{version}.jar"));
        (jar.is_file() && numbers.as_slice() >= oldest).then_some((numbers, jar))
    });
    releases.max().map(|(_, jar)| jar)
}

/// Gives a jar that needs no download: from the user's Maven repository, or else the system's own.
pub fn local_jar(env: &Env, coordinate: &str, oldest: &[u64]) -> Option<PathBuf> {
    let system = Path::new(SYSTEM_JARS).join(format!("{}.jar", coordinate.rsplit('/').next()?));
    maven_jar(env, coordinate, oldest).or(system.is_file().then_some(system))
}

/// Gives Clojure's jar, and those that it needs.
pub fn clojure_jars(env: &Env) -> Option<Vec<PathBuf>> {
    let specs = ["org.clojure/spec.alpha", "org.clojure/core.specs.alpha"].map(|spec| local_jar(env, spec, &[]));
    Some([local_jar(env, "org.clojure/clojure", &[1, 10])?].into_iter().chain(specs.into_iter().flatten()).collect())
}
