//! How a project chooses its tests: Kaocha's `tests.edn`, Leiningen's paths and selectors, or the options of
//! Cognitect's test runner. What we cannot honour is listed, never dropped. All of this blocks.

use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use serde::Serialize;

use super::Interpreter;
use crate::base::Env;
use crate::project::build::Alias;
use crate::syntax::edn::{self, Edn};

/// These keys of `tests.edn` are either honoured, or only about how results are shown.
const KNOWN_KEYS: [&str; 17] = [
    "tests",
    "plugins",
    "bindings",
    "skip",
    "focus",
    "skip-meta",
    "focus-meta",
    "reporter",
    "color?",
    "diff-style",
    "capture-output?",
    "watch?",
    "ignore",
    "id",
    "type",
    "source-paths",
    "desc",
];
const SUITE_KEYS: [&str; 6] = ["test-paths", "ns-patterns", "before", "after", "pre-test", "post-test"];
const HOOK_KEYS: [&str; 11] = [
    "config",
    "pre-load",
    "post-load",
    "pre-run",
    "post-run",
    "wrap-run",
    "before",
    "after",
    "pre-test",
    "post-test",
    "post-summary",
];
const HARMLESS_PLUGINS: [&str; 9] = [
    "hooks",
    "filter",
    "capture-output",
    "profiling",
    "print-invocations",
    "notifier",
    "junit-xml",
    "randomize",
    "gc-profiling",
];

#[derive(Default)]
pub struct Rules {
    pub groups: Vec<Group>,
    pub selectors: Option<String>,
    pub bindings: Vec<(String, String)>,
    /// This is the text of Kaocha's config, if it has hooks.
    pub hooks: Option<String>,
    pub unhonoured: Vec<String>,
}

/// Which files a suite has.
#[derive(Default)]
pub struct Group {
    pub folders: Vec<PathBuf>,
    /// With none, every namespace in the folders is loaded.
    patterns: Vec<Regex>,
    /// The folders hold scripts too, so only a file that plainly defines tests is loaded.
    pub needs_plain_tests: bool,
    /// A file that it does not take, and that plainly defines no test, is not worth a mention.
    pub has_scripts: bool,
    /// It runs only when it is named.
    pub is_skipped: bool,
    pub suite: Suite,
}

/// Which of a suite's tests run. The runner applies this, since it needs their metadata.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Suite {
    pub id: String,
    is_kaocha: bool,
    /// A test runs if it passes each.
    filters: Vec<Filter>,
}

/// Ids and keys of metadata. Kaocha looks at a suite, a namespace and a test in turn: first for a focus, and from there
/// down for a skip.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
struct Filter {
    skip: Vec<String>,
    focus: Vec<String>,
    skip_meta: Vec<String>,
    focus_meta: Vec<String>,
}

/// What the build tool says of the tests.
#[derive(Clone)]
pub enum Declared {
    Leiningen {
        test_paths: Vec<String>,
        selectors: Option<String>,
    },
    Aliases(Vec<Alias>),
    /// Babashka's task for tests is given as an alias.
    Interpreted(Interpreter, Option<Alias>),
}

impl Declared {
    pub fn extensions(&self) -> &'static [&'static str] {
        match self {
            Self::Interpreted(Interpreter::Babashka, _) => &["bb", "clj", "cljc"],
            Self::Interpreted(Interpreter::Nbb, _) => &["cljs", "cljc", "clj"],
            _ => &["clj", "cljc"],
        }
    }
}

impl Group {
    pub fn takes(&self, namespace: &str) -> bool {
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern.is_match(namespace).unwrap_or(true))
    }
}

impl Rules {
    /// `folders` are those of the classpath.
    pub fn read(dir: &Path, declared: &Declared, folders: &[PathBuf], env: &Env) -> Self {
        let mut rules = Self::default();
        let is_for_jvm = !matches!(declared, Declared::Interpreted(..));
        match kaocha_config(dir, env.get("CI") == Some("true")).filter(|_| is_for_jvm) {
            Some(Ok(config)) => {
                rules.read_kaocha(dir, &config);
                return rules;
            }
            Some(Err(cause)) => rules.unhonoured.push(format!("tests.edn ({cause})")),
            None => {}
        }
        match declared {
            Declared::Leiningen { test_paths, selectors } => {
                rules.selectors = selectors.clone();
                rules.groups.push(Group { folders: real(dir, test_paths), ..Group::default() });
            }
            Declared::Aliases(aliases) => match aliases.iter().rfind(|alias| is_test_runner(alias)) {
                Some(runner) => rules.read_test_runner(dir, runner),
                None => rules.read_folders(dir, folders, aliases),
            },
            Declared::Interpreted(_, Some(task)) if is_test_runner(task) => rules.read_test_runner(dir, task),
            Declared::Interpreted(_, task) => {
                // Among the tests there is mostly a script that runs them, and then exits.
                let own: Vec<PathBuf> = folders.iter().filter(|folder| folder.starts_with(dir)).cloned().collect();
                let patterns = rules.compile(["[-.]test$".into()]);
                rules.groups.push(Group { folders: own.clone(), patterns, has_scripts: true, ..Group::default() });
                rules.groups.push(Group { folders: own, needs_plain_tests: true, ..Group::default() });
                rules.unhonoured.extend(task.iter().map(|task| format!("the code of the task {}", task.name)));
            }
        }
        rules
    }

    /// With no runner that we know, the folders' names tell.
    fn read_folders(&mut self, dir: &Path, folders: &[PathBuf], aliases: &[Alias]) {
        let is_for_tests = |folder: &PathBuf| {
            let parts = folder.strip_prefix(dir).into_iter().flatten().filter_map(|part| part.to_str());
            parts.flat_map(|part| part.split(['-', '_'])).any(|word| matches!(word, "test" | "tests" | "spec"))
        };
        let is_other_module = |folder: &PathBuf| {
            folder.ancestors().take_while(|above| *above != dir).any(crate::project::module::has_build_file)
        };
        let own = folders.iter().filter(|folder| folder.starts_with(dir)).cloned();
        let (tests, mut others): (Vec<_>, Vec<_>) = own.partition(is_for_tests);
        others.retain(|folder| !is_other_module(folder));
        self.groups.push(Group { folders: tests, ..Group::default() });
        self.groups.push(Group { folders: others, needs_plain_tests: true, ..Group::default() });
        let has_own_runner = |alias: &&Alias| {
            ["main-opts", "exec-fn"].iter().any(|key| alias.data.get(key).is_some()) && !is_kaocha(alias)
        };
        self.unhonoured
            .extend(aliases.iter().filter(has_own_runner).map(|alias| format!("the runner of :{}", alias.name)));
    }

    fn read_test_runner(&mut self, dir: &Path, alias: &Alias) {
        let words = alias.data.names_at("main-opts");
        let option = |flags: [&str; 2], key: &str| -> Vec<String> {
            let given = words.windows(2).filter(|pair| flags.contains(&pair[0])).map(|pair| pair[1]);
            let in_map = alias
                .data
                .get("exec-args")
                .map(|map| map.items_at(key))
                .unwrap_or_default()
                .iter()
                .filter_map(pattern_text);
            given.chain(in_map).map(|word| word.trim_start_matches(':').into()).collect()
        };
        let (mut folders, mut patterns) =
            (option(["-d", "--dir"], "dirs"), option(["-r", "--namespace-regex"], "patterns"));
        patterns.extend(option(["-n", "--namespace"], "nses").iter().map(|name| regex::escape(name)));
        folders.extend(folders.is_empty().then(|| "test".into()));
        patterns.extend(patterns.is_empty().then(|| ".*-test".into()));
        let filters = vec![
            Filter { focus: option(["-v", "--var"], "vars"), ..Filter::default() },
            Filter { focus_meta: option(["-i", "--include"], "includes"), ..Filter::default() },
            Filter { skip_meta: option(["-e", "--exclude"], "excludes"), ..Filter::default() },
        ];
        let suite = Suite { filters, ..Suite::default() };
        let patterns = self.compile(patterns.iter().map(|pattern| format!("^(?:{pattern})$")));
        self.groups.push(Group { folders: real(dir, &folders), patterns, suite, ..Group::default() });
    }

    fn read_kaocha(&mut self, dir: &Path, config: &Edn) {
        let plugins = names(config, "plugins");
        let has_plugin = plugins.iter().any(|plugin| short(plugin) == "hooks");
        self.hooks = Some(config.to_string()).filter(|text| has_plugin && text.contains(":kaocha.hooks/"));
        let unknown = plugins.iter().filter(|plugin| !HARMLESS_PLUGINS.contains(&short(plugin)));
        self.unhonoured.extend(unknown.map(|plugin| format!("Kaocha's plugin :{plugin}")));
        self.note_unknown_keys(config, &HOOK_KEYS);
        let bindings = value(config, "bindings").map_or(&[][..], Edn::entries).iter();
        let bindings = bindings.filter_map(|(name, value)| Some((name.name()?.to_owned(), value.to_string())));
        self.bindings = bindings
            .filter(|(name, _)| !name.starts_with("kaocha.") && !name.starts_with("lambdaisland.deep-diff"))
            .collect();

        let suites = kaocha_suites(config);
        let id = |suite: &Edn| value(suite, "id").and_then(Edn::name).unwrap_or("unit").to_owned();
        // At the top, Kaocha takes a filter only by its full name.
        let shared = |key: &str| -> Vec<String> {
            config.items_at(&format!("kaocha.filter/{key}")).iter().filter_map(Edn::name).map(String::from).collect()
        };
        let focus = shared("focus");
        let focuses_on_suites = suites.iter().any(|suite| focus.contains(&id(suite)));
        for map in &suites {
            let id = id(map);
            if let Some(kind) = value(map, "type").and_then(Edn::name).filter(|kind| short(kind) != "clojure.test") {
                self.unhonoured.push(format!("the suite :{id} of type :{kind}"));
                continue;
            }
            self.note_unknown_keys(map, &SUITE_KEYS);
            let own = Filter {
                skip: names(map, "skip"),
                skip_meta: [names(map, "skip-meta"), vec!["kaocha/skip".into()]].concat(),
                focus: names(map, "focus"),
                focus_meta: names(map, "focus-meta"),
            };
            let of_all = Filter {
                skip: shared("skip").into_iter().filter(|name| *name != id).chain(own.skip.clone()).collect(),
                skip_meta: [shared("skip-meta"), own.skip_meta.clone()].concat(),
                focus: if focuses_on_suites { vec![id.clone()] } else { focus.clone() },
                focus_meta: shared("focus-meta"),
            };
            let pending = Filter { skip_meta: vec!["kaocha/pending".into()], ..Filter::default() };
            let mut patterns = names(map, "ns-patterns");
            patterns.extend(patterns.is_empty().then(|| "-test$".into()));
            let group = Group {
                folders: real(dir, &suite_paths(map)),
                patterns: self.compile(patterns),
                needs_plain_tests: false,
                has_scripts: false,
                is_skipped: map.get("kaocha.testable/skip") == Some(&Edn::Bool(true))
                    || shared("skip").contains(&id)
                    || (focuses_on_suites && !focus.contains(&id)),
                suite: Suite { id, is_kaocha: true, filters: vec![own, of_all, pending] },
            };
            self.groups.push(group);
        }
    }

    fn note_unknown_keys(&mut self, map: &Edn, also_known: &[&str]) {
        for (key, value) in map.entries() {
            let is_known =
                key.name().map(short).is_some_and(|key| KNOWN_KEYS.contains(&key) || also_known.contains(&key));
            let is_computed = [value].into_iter().chain(value.items()).any(|it| matches!(it, Edn::Tagged(..)));
            if (!is_known && *value != Edn::Bool(false)) || is_computed {
                self.unhonoured.push(format!("{key} in tests.edn"));
            }
        }
    }

    fn compile(&mut self, patterns: impl IntoIterator<Item = String>) -> Vec<Regex> {
        let compile = |pattern: String| {
            Regex::new(&pattern).inspect_err(|_| self.unhonoured.push(format!("the pattern {pattern}"))).ok()
        };
        patterns.into_iter().filter_map(compile).collect()
    }
}

pub fn is_test_runner(alias: &Alias) -> bool {
    starts(alias, "cognitect.test-runner")
}

pub fn is_kaocha(alias: &Alias) -> bool {
    starts(alias, "kaocha.runner")
}

fn starts(alias: &Alias, namespace: &str) -> bool {
    alias
        .data
        .names_at("main-opts")
        .into_iter()
        .chain(alias.data.name_at("exec-fn"))
        .any(|it| it.starts_with(namespace))
}

/// Kaocha adds these to the classpath itself.
pub fn kaocha_paths(dir: &Path) -> Vec<String> {
    let config = kaocha_config(dir, false).and_then(Result::ok);
    config.iter().flat_map(kaocha_suites).flat_map(|suite| suite_paths(&suite)).collect()
}

fn kaocha_config(dir: &Path, is_ci: bool) -> Option<Result<Edn, String>> {
    let text = std::fs::read_to_string(dir.join("tests.edn")).ok()?;
    Some(edn::read(&text).and_then(|data| match without_profiles(data, is_ci) {
        Edn::Tagged(tag, config) if tag.starts_with("kaocha") && matches!(*config, Edn::Map(_)) => Ok(*config),
        config @ Edn::Map(_) => Ok(config),
        _ => Err("it is computed".into()),
    }))
}

/// Puts in each `#profile` the branch that Kaocha would take.
fn without_profiles(data: Edn, is_ci: bool) -> Edn {
    match data {
        Edn::Tagged(tag, branches) if tag == "profile" => {
            let taken = branches.get("ci").filter(|_| is_ci).or(branches.get("default"));
            without_profiles(taken.cloned().unwrap_or(Edn::Nil), is_ci)
        }
        Edn::Tagged(tag, inner) => Edn::Tagged(tag, without_profiles(*inner, is_ci).into()),
        Edn::Map(entries) => {
            Edn::Map(entries.into_iter().map(|(key, it)| (key, without_profiles(it, is_ci))).collect())
        }
        Edn::Vector(items) => Edn::Vector(items.into_iter().map(|it| without_profiles(it, is_ci)).collect()),
        other => other,
    }
}

fn kaocha_suites(config: &Edn) -> Vec<Edn> {
    value(config, "tests")
        .map(Edn::items)
        .filter(|suites| !suites.is_empty())
        .map_or(vec![Edn::Map(vec![])], <[Edn]>::to_vec)
}

fn suite_paths(suite: &Edn) -> Vec<String> {
    Some(names(suite, "test-paths")).filter(|paths| !paths.is_empty()).unwrap_or_else(|| vec!["test".into()])
}

/// Kaocha takes most keys with their namespace or without.
fn value<'a>(map: &'a Edn, key: &str) -> Option<&'a Edn> {
    let is_meant = |name: &str| short(name) == key && name != "kaocha.testable/skip";
    map.entries().iter().find(|(name, _)| name.name().is_some_and(is_meant)).map(|(_, value)| value)
}

fn names(map: &Edn, key: &str) -> Vec<String> {
    value(map, key).into_iter().flat_map(Edn::items).filter_map(pattern_text).map(String::from).collect()
}

fn pattern_text(value: &Edn) -> Option<&str> {
    if let Edn::Regex(pattern) = value { Some(pattern) } else { value.name() }
}

fn short(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn real(dir: &Path, paths: &[String]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| dir.join(path).canonicalize().ok()).collect()
}
