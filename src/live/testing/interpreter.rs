//! The back end for Babashka and nbb. They start in a moment, so each run has a new process and `changed` means all.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::plan::{Layout, Memory};
use super::process::{Command, TestJvm};
use super::rules::Declared;
use super::{ModuleRun, Request, Venue, launch};
use crate::os::home::Home;
use crate::project::build::{Alias, Build, BuildFile, BuildTool};
use crate::project::{Workspace, toolchain};
use crate::repl::Dialect;
use crate::repl::helper::INTERPRETER;
use crate::repl::launch::path_text;
use crate::syntax::edn::{self, Edn};

/// The first is for a project whose `test` task is the JVM's.
const TASK_NAMES: [&str; 4] = ["test:bb", "test-bb", "bb-test", "test"];
const TEST_RUNNER: &str = "cognitect.test-runner";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interpreter {
    Babashka,
    Nbb,
}

/// How the project's own command would start the interpreter.
struct Start {
    program: PathBuf,
    /// These are added to the classpath that the interpreter takes from its build file.
    added_paths: Vec<String>,
    added_libraries: Edn,
    layout: Layout,
}

impl Interpreter {
    pub fn of_dialect(dialect: Dialect) -> Option<Self> {
        [Self::Babashka, Self::Nbb].into_iter().find(|interpreter| interpreter.dialect() == dialect)
    }

    fn dialect(self) -> Dialect {
        match self {
            Self::Babashka => Dialect::Babashka,
            Self::Nbb => Dialect::Nbb,
        }
    }

    /// The interpreter that the project's tests are written for, unless that is the JVM or a compiler. This blocks.
    pub fn of_project(dir: &Path) -> Option<Self> {
        let build = Build::read(dir);
        let has = |tool| build.file(tool).is_some();
        if has(BuildTool::Leiningen) || has(BuildTool::Shadow) {
            return None;
        }
        let tasks = build.file(BuildTool::Babashka);
        if let Some(deps) = build.file(BuildTool::Deps) {
            // A `deps.edn` with nothing for tests is there for the library's users.
            let adds_tests = tasks.and_then(test_task).is_some_and(|task| !task.paths.is_empty());
            return (adds_tests && launch::test_aliases(deps, dir, None).is_empty()).then_some(Self::Babashka);
        }
        let is_for_nbb = dir.join("nbb.edn").is_file() || npm_test_words(dir).iter().any(|word| word == "nbb");
        if is_for_nbb { Some(Self::Nbb) } else { tasks.map(|_| Self::Babashka) }
    }

    pub fn name(self) -> &'static str {
        self.dialect().name()
    }

    fn main_program(self) -> String {
        let main = match self {
            Self::Babashka => include_str!("../clj/test_main.bb"),
            Self::Nbb => include_str!("../clj/test_main.cljs"),
        };
        let (lines, testing) =
            (include_str!("../clj/failure_lines.clj"), include_str!("../clj/interpreter_testing.cljc"));
        [INTERPRETER.source, lines, include_str!("../clj/choice.clj"), testing, main].join("\n")
    }

    /// This blocks.
    fn start(self, workspace: &Workspace) -> Result<Start> {
        let (dir, env) = (workspace.root(), &workspace.env);
        let file_name = format!("{}.edn", self.name());
        let text = std::fs::read_to_string(dir.join(&file_name)).unwrap_or("{}".into());
        let file = BuildFile::parse(BuildTool::Babashka, &text).map_err(|cause| anyhow!("{file_name}: {cause}"))?;
        let task = test_task(&file);
        let given = match (&task, self) {
            (Some(task), _) => task.paths.clone(),
            (None, Self::Babashka) => Vec::new(),
            (None, Self::Nbb) => {
                let words = npm_test_words(dir);
                let classpaths = words.windows(2).filter(|pair| matches!(&*pair[0], "-cp" | "--classpath"));
                classpaths.flat_map(|pair| pair[1].split(':').map(String::from)).collect()
            }
        };
        let mut own_paths = file.source_paths();
        let has_own_paths = !own_paths.is_empty();
        let usual = ["src", "test"].into_iter().skip(has_own_paths.into()).map(String::from);
        let added_paths = if given.is_empty() { usual.collect() } else { given };
        own_paths.extend((self == Self::Nbb && !has_own_paths).then(|| ".".into()));
        let locals =
            file.dependencies().into_iter().filter_map(|it| Some(dir.join(it.coordinate.name_at("local/root")?)));
        let local_paths =
            locals.flat_map(|root| Build::read(&root).source_paths().into_iter().map(move |it| root.join(it)));
        let classpath = own_paths.iter().chain(&added_paths).map(|path| dir.join(path)).chain(local_paths).collect();
        // We run the tests ourselves, so the runner need not be downloaded.
        let libraries = task.iter().filter_map(|task| task.data.get("extra-deps")).flat_map(Edn::entries);
        let libraries = libraries.filter(|(name, _)| !name.to_string().ends_with("/test-runner")).cloned().collect();
        Ok(Start {
            program: toolchain::own_or_installed(env, dir, toolchain::NODE_PROGRAMS, self.name())?,
            added_paths,
            added_libraries: Edn::Map(libraries),
            layout: Layout {
                dir: dir.into(),
                key: 0,
                classpath,
                declared: Declared::Interpreted(self, task),
                java_folders: Vec::new(),
            },
        })
    }

    pub(super) async fn run(
        self,
        workspace: &Workspace,
        home: &Home,
        memory: Arc<Mutex<Memory>>,
        request: &Request,
    ) -> Result<ModuleRun> {
        let (own_memory, own_request) = (memory.clone(), request.clone());
        let prepare = move |workspace: &Workspace| {
            let (start, mut memory) = (self.start(workspace).context("No test ran")?, own_memory.lock());
            memory.make_all_due();
            Ok((memory.plan(workspace, &start.layout, &own_request)?, start))
        };
        let (plan, start) = workspace.blocking(prepare).await?;
        if plan.is_idle {
            return Ok(ModuleRun::idle(plan));
        }
        let starting = workspace.job.cancel.run_until_cancelled(self.spawn(workspace, home, start));
        let mut process = starting.await.context("The run was stopped before any test ran.")??;
        let load = plan.loaded_members().map(|member| member.namespace.as_str()).collect();
        let command = Command::Run { load, patches: None, order: &plan.order };
        let run = process.follow(&workspace.job, &command, request.timeout).await?;
        process.end().await;
        let (mut report, _) = run.context("the interpreter refused to run the tests")?;
        plan.place_failures(&mut report, workspace.root());
        let note = move |_: &Workspace| Ok((memory.lock().note_run(&plan, &report, None, false), plan, report));
        let (is_current, plan, report) = workspace.blocking(note).await?;
        Ok(ModuleRun { plan, report, venue: Some(Venue::Interpreter(self)), is_current, is_unsettled: false })
    }

    async fn spawn(self, workspace: &Workspace, home: &Home, start: Start) -> Result<TestJvm> {
        let (dir, path) = (workspace.root(), home.dir().join(format!("test-{}.cljc", self.name())));
        let (script, project) = (edn::quote(&path_text(&path)), edn::quote(&path_text(dir)));
        let paths = Edn::Vector(start.added_paths.iter().map(|path| Edn::Str(path_text(&dir.join(path)))).collect());
        let load = if self == Self::Nbb { "nbb.core/load-file" } else { "load-file" };
        let options = format!("{{:project {project} :paths {paths} :libraries {}}}", start.added_libraries);
        let words =
            [path_text(&start.program), "-e".into(), format!("({load} {script}) (clj-mcp.test-main/serve '{options})")];
        let mut process = TestJvm::spawn(&words, dir, &workspace.env, path, self.main_program()).await?;
        process.ready(self.name()).await?;
        Ok(process)
    }
}

/// Gives Babashka's task for tests as the alias that would do the same.
fn test_task(file: &BuildFile) -> Option<Alias> {
    let tasks = file.data.get("tasks")?.entries();
    let named = |wanted: &str| tasks.iter().find(|(name, _)| name.name() == Some(wanted));
    let (name, task) = TASK_NAMES.into_iter().find_map(named)?;
    let mut data = task.entries().to_vec();
    data.extend(
        task.to_string().contains(TEST_RUNNER).then(|| (Edn::Keyword("exec-fn".into()), Edn::Str(TEST_RUNNER.into()))),
    );
    let paths = task.names_at("extra-paths").into_iter().map(String::from).collect();
    Some(Alias { name: name.to_string(), paths, dependencies: Vec::new(), data: Edn::Map(data) })
}

/// The words of `npm test`.
fn npm_test_words(dir: &Path) -> Vec<String> {
    let package = std::fs::read(dir.join("package.json")).unwrap_or_default();
    let package: serde_json::Value = serde_json::from_slice(&package).unwrap_or_default();
    let words = package["scripts"]["test"].as_str().unwrap_or_default().split_whitespace();
    words.map(|word| word.trim_matches(['"', '\'']).into()).collect()
}
