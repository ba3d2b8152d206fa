//! The command that starts a JVM as a module's own test command would, and the modules that have tests.
//! Build files are read, never evaluated. All of this blocks.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::rules;
use crate::os::FileId;
use crate::project::build::{Alias, Build, BuildFile, BuildTool};
use crate::project::{Workspace, toolchain};
use crate::repl::launch::path_text;
use crate::syntax::edn::{self, Edn};

const MAX_MODULES: usize = 500;
/// A shell sets these anew for each command, and they say nothing to a test.
const VOLATILE_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];
/// With one of these, Leiningen runs the project's code before our main program.
const LEININGEN_PRELUDES: [&str; 4] = ["aot", "prep-tasks", "injections", "hooks"];
const OTHER_BUILD_FILES: [&str; 5] = ["pom.xml", "build.boot", "build.gradle", "build.gradle.kts", "nbb.edn"];

#[derive(Clone)]
pub struct TestLaunch {
    pub dir: PathBuf,
    pub command: Vec<String>,
    /// This changes whenever the same start could give another JVM.
    pub key: u64,
    /// These are the aliases of `deps.edn` that apply.
    pub aliases: Vec<Alias>,
    /// The JVM's arguments are then the project's test paths and selectors.
    pub is_leiningen: bool,
    pub runs_project_code: bool,
    /// The build tool compiles what is in these folders.
    pub java_folders: Vec<PathBuf>,
}

/// This machine has no way to start a JVM for the tests.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CannotLaunch(pub String);

/// `script` is the JVM's main program.
pub fn derive(workspace: &Workspace, dir: &Path, script: &Path) -> Result<TestLaunch> {
    let (build, script) = (Build::read(dir), script.to_string_lossy().into_owned());
    let (deps, project) = (build.file(BuildTool::Deps), build.file(BuildTool::Leiningen));
    let settings = &workspace.config.testing;
    let aliases = match deps {
        Some(deps) => test_aliases(deps, dir, settings.aliases.as_deref().filter(|_| dir == workspace.root())),
        None => Vec::new(),
    };
    let lein = workspace.env.which("lein", dir);
    let custom = settings.command.as_ref().filter(|_| dir == workspace.root());
    // A `deps.edn` with no test alias beside a `project.clj` is there for the library's users.
    let is_leiningen = custom.is_none()
        && project.is_some()
        && (deps.is_none()
            || (lein.is_ok() && (aliases.is_empty() || toolchain::clojure_cli(workspace, dir).is_err())));
    let (kaocha_paths, build_hash) = (rules::kaocha_paths(dir), build_hash(workspace, dir));
    let command = match (custom, project) {
        (Some(command), _) => {
            let program = workspace.env.which(command.first().context("the test command is empty")?, dir)?;
            [vec![path_text(&program)], command[1..].to_vec(), vec![script]].concat()
        }
        (None, Some(project)) if is_leiningen => {
            leiningen(&lein?, project, settings.aliases.as_deref(), &kaocha_paths, &script)
        }
        _ => {
            let is_foreign = deps.is_none()
                && (!build.files.is_empty() || OTHER_BUILD_FILES.iter().any(|name| dir.join(name).is_file()));
            ensure!(!is_foreign, "it has no deps.edn or project.clj");
            let added = if aliases.is_empty() { [vec!["test".into()], kaocha_paths].concat() } else { kaocha_paths };
            match toolchain::clojure_cli(workspace, dir) {
                Ok(program) => clojure_cli(&program, &aliases, &added, &script, build_hash),
                Err(missing) => plain_java(workspace, dir, &build, &aliases, added, script).map_err(|_| missing)?,
            }
        }
    };
    let options = || project.filter(|_| is_leiningen).into_iter().flat_map(leiningen_options);
    let java_paths = options()
        .flat_map(|it| it.names_at("java-source-paths").into_iter().map(|path| dir.join(path)).collect::<Vec<_>>());
    Ok(TestLaunch {
        key: key(workspace, dir, &command, build_hash),
        java_folders: java_paths.collect(),
        runs_project_code: custom.is_some()
            || options().any(|it| LEININGEN_PRELUDES.iter().any(|key| it.get(key).is_some())),
        aliases: if is_leiningen { Vec::new() } else { aliases },
        dir: dir.into(),
        command,
        is_leiningen,
    })
}

/// The project's own options, and then those of the profiles that a test run has.
pub fn leiningen_options(project: &BuildFile) -> impl Iterator<Item = &Edn> {
    let profiles = ["dev", "test"].into_iter().filter_map(|name| project.data.get("profiles")?.get(name));
    std::iter::once(&project.data).chain(profiles)
}

pub fn test_aliases(deps: &BuildFile, dir: &Path, configured: Option<&[String]>) -> Vec<Alias> {
    let declared = deps.aliases();
    let named = |name: &str| declared.iter().find(|alias| alias.name == name.trim_start_matches(':')).cloned();
    if let Some(names) = configured {
        // One that `deps.edn` lacks may be in the user's own.
        let unseen = |name: &str| Alias {
            name: name.trim_start_matches(':').into(),
            paths: vec![],
            dependencies: vec![],
            data: Edn::Nil,
        };
        return names.iter().map(|name| named(name).unwrap_or_else(|| unseen(name))).collect();
    }
    let mut chosen = Vec::new();
    // Polylith's development project has its components under `:dev`.
    chosen.extend(named("dev").filter(|_| dir.join("workspace.edn").is_file()));
    chosen.extend(named("test"));
    let runs_tests =
        |alias: &&Alias| rules::is_test_runner(alias) || (rules::is_kaocha(alias) && dir.join("tests.edn").is_file());
    let is_plain =
        |alias: &&Alias| !alias.data.to_string().contains("cljs") && alias.data.get("replace-paths").is_none();
    let runners = || declared.iter().filter(runs_tests).filter(is_plain);
    if !chosen.iter().any(|alias| runs_tests(&alias)) {
        let is_usual =
            |alias: &&Alias| matches!(alias.name.as_str(), "runner" | "test-runner" | "kaocha" | "run-tests");
        chosen.extend(runners().find(is_usual).or(runners().next().filter(|_| named("test").is_none())).cloned());
    }
    let has_tests = |alias: &Alias| alias.paths.iter().any(|path| path == "test" || path.starts_with("test/"));
    if named("test").is_none() && !chosen.iter().any(has_tests) {
        chosen.splice(
            ..0,
            declared.iter().filter(|alias| has_tests(alias)).min_by_key(|alias| alias.name == "dev").cloned(),
        );
    }
    chosen
}

/// The hash gives each version of the build files its own entry in the CLI's cache. Otherwise a spare that is starting
/// as they change would leave a stale or half-written one.
fn clojure_cli(
    program: &Path,
    aliases: &[Alias],
    added_paths: &[String],
    script: &str,
    build_hash: u64,
) -> Vec<String> {
    let paths = Edn::Vector(added_paths.iter().cloned().map(Edn::Str).collect());
    // Ours comes last, so that its main options replace those of the others.
    let ours = format!(
        "{{#_{build_hash} :aliases {{:clj-mcp {{:extra-paths {paths} :main-opts [{}]}}}}}}",
        edn::quote(script)
    );
    let chain: String = aliases.iter().map(|alias| format!(":{}", alias.name)).collect();
    vec![path_text(program), "-Sdeps".into(), ours, format!("-M{chain}:clj-mcp")]
}

/// An alias hands the JVM the test paths and selectors as Leiningen has merged them from every profile.
fn leiningen(
    program: &Path,
    project: &BuildFile,
    configured: Option<&[String]>,
    kaocha_paths: &[String],
    script: &str,
) -> Vec<String> {
    let has_kaocha = !kaocha_paths.is_empty() && project.aliases().iter().any(|profile| profile.name == "kaocha");
    let others = configured.map_or_else(|| Vec::from_iter(has_kaocha.then(|| "kaocha".to_owned())), <[String]>::to_vec);
    let others: String = others
        .iter()
        .map(|name| name.trim_start_matches(':'))
        .filter(|name| *name != "test")
        .map(|name| format!("+{name},"))
        .collect();
    let mut command = vec![path_text(program), "with-profile".into(), format!("{others}+test")];
    for path in kaocha_paths {
        command.extend(["update-in", ":test-paths", "conj", &edn::quote(path), "--"].map(String::from));
    }
    let task =
        format!(r#"["run" "-m" "clojure.main" {} :project/test-paths :project/test-selectors]"#, edn::quote(script));
    command.extend(
        ["update-in", ":aliases", "assoc", "\"clj-mcp\"", &task, "--", "trampoline", "clj-mcp"].map(String::from),
    );
    command
}

/// A project that needs only Clojure can do without a build tool.
fn plain_java(
    workspace: &Workspace,
    dir: &Path,
    build: &Build,
    aliases: &[Alias],
    added: Vec<String>,
    script: String,
) -> Result<Vec<String>> {
    let declared = build.file(BuildTool::Deps).map(BuildFile::dependencies).unwrap_or_default();
    let mut needed = declared.iter().chain(aliases.iter().flat_map(|alias| &alias.dependencies));
    if !build.problems.is_empty() || needed.any(|it| it.name != "org.clojure/clojure") {
        bail!("it needs the Clojure CLI");
    }
    let jars = toolchain::clojure_jars(&workspace.env).context("there is no Clojure jar")?;
    let paths = aliases.iter().flat_map(|alias| alias.paths.clone()).chain(added).chain(build.source_paths());
    let classpath: Vec<String> = paths.chain(jars.iter().map(|jar| path_text(jar))).collect();
    let mut command = vec![path_text(&toolchain::java(&workspace.env, dir)?), "-XX:-OmitStackTraceInFastThrow".into()];
    command.extend(aliases.iter().flat_map(|alias| alias.data.names_at("jvm-opts")).map(String::from));
    command.extend(["-cp".into(), classpath.join(":"), "clojure.main".into(), script]);
    Ok(command)
}

fn key(workspace: &Workspace, dir: &Path, command: &[String], build_hash: u64) -> u64 {
    let mut hasher = Xxh3::new();
    (command, build_hash).hash(&mut hasher);
    format!("{:?}", dir.metadata().ok().map(|folder| FileId::of(&folder))).hash(&mut hasher);
    workspace
        .env
        .pairs()
        .filter(|(name, _)| !VOLATILE_VARIABLES.contains(&name.as_str()))
        .for_each(|it| it.hash(&mut hasher));
    hasher.finish()
}

fn build_hash(workspace: &Workspace, dir: &Path) -> u64 {
    let mut hasher = Xxh3::new();
    let home = workspace.env.home().unwrap_or_default();
    let users = [".clojure/deps.edn", ".config/clojure/deps.edn", ".lein/profiles.clj"].map(|name| home.join(name));
    let own = reach(dir)
        .into_iter()
        .flat_map(|dir| ["deps.edn", "project.clj", "profiles.clj", "tests.edn"].map(|name| dir.join(name)));
    for file in own.chain(users) {
        // The Clojure CLI writes a user's file that holds only comments when it first runs.
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let tokens = crate::syntax::Lexer::new(&text).filter(|token| !token.kind.is_trivia());
        let words: Vec<&str> = tokens.map(|token| &text[token.range()]).collect();
        if edn::read(&text).map_or(true, |data| data.entries().iter().any(|(_, value)| *value != Edn::Map(vec![])))
            || text.contains("defproject")
        {
            words.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// A folder, and then its `:local/root` dependencies and Leiningen's `:sub` projects at any depth.
fn reach(dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut next) = (vec![dir.to_owned()], 0);
    while let Some(folder) = found.get(next).cloned().filter(|_| next < MAX_MODULES) {
        for file in Build::read(&folder).files {
            let optional = file.aliases().into_iter().filter(|_| next == 0).flat_map(|alias| alias.dependencies);
            let dependencies: Vec<_> = file.dependencies().into_iter().chain(optional).collect();
            let locals = dependencies
                .iter()
                .filter_map(|it| it.coordinate.name_at("local/root"))
                .chain(file.data.names_at("sub"));
            for local in locals.filter_map(|path| folder.join(path).canonicalize().ok()) {
                found.extend((local.is_dir() && !found.contains(&local)).then_some(local));
            }
        }
        next += 1;
    }
    found
}

/// The folders whose tests are the project's, each of which has its own test command. The project's own comes first.
pub fn modules(project: &Path) -> Vec<PathBuf> {
    let is_for_jvm = |dir: &Path| dir.join("deps.edn").is_file() || dir.join("project.clj").is_file();
    let has_tests = |dir: &PathBuf| {
        is_for_jvm(dir)
            && (dir.join("tests.edn").is_file()
                || Build::read(dir).test_paths().iter().any(|path| dir.join(path).is_dir()))
    };
    if !is_for_jvm(project) && !project.join("test").is_dir() {
        let mut below: Vec<_> =
            project.read_dir().into_iter().flatten().flatten().map(|it| it.path()).filter(has_tests).collect();
        below.sort();
        if !below.is_empty() {
            return below;
        }
    }
    let others = reach(project).into_iter().skip(1).filter(|dir| dir.starts_with(project)).filter(has_tests);
    std::iter::once(project.to_owned()).chain(others).collect()
}
