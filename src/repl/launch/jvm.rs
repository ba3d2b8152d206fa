//! The commands for a JVM. Each runs `serve.clj`, which listens on a private socket.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{LaunchContext, LaunchOptions, Launcher, path_text};
use crate::os::home::Home;
use crate::project::build::{Alias, Build, BuildFile, BuildTool};
use crate::project::toolchain::{SYSTEM_JARS, clojure_cli, clojure_jars, java, local_jar};
use crate::syntax::edn::{self, Edn};

/// The Clojure CLI downloads this when neither the project nor the machine has one.
const NREPL_VERSION: &str = "1.7.0";
/// The first lets nREPL stop a runaway thread on Java 21 and later. The second keeps stack traces in hot code.
const JVM_OPTIONS: [&str; 2] = ["-Djdk.attach.allowAttachSelf", "-XX:-OmitStackTraceInFastThrow"];
/// These apply if the project has them, unless the caller names its own.
const USUAL_ALIASES: [&str; 2] = ["dev", "test"];

impl LaunchContext<'_> {
    pub(super) fn clojure_command(&self) -> Result<Vec<String>> {
        let clojure = clojure_cli(self.workspace, self.dir)?;
        let deps = self.build.file(BuildTool::Deps);
        let declared = deps.map(BuildFile::aliases).unwrap_or_default();
        let only_adds =
            |alias: &&Alias| ["replace-deps", "deps", "replace-paths"].iter().all(|key| alias.data.get(key).is_none());
        let usual = declared.iter().filter(|alias| USUAL_ALIASES.contains(&alias.name.as_str())).filter(only_adds);
        let aliases = self.aliases.clone().unwrap_or_else(|| usual.map(|alias| alias.name.clone()).collect());
        self.check_aliases(&aliases, &declared)?;

        let chosen =
            declared.iter().filter(|alias| aliases.contains(&alias.name)).flat_map(|alias| alias.dependencies.clone());
        let has_nrepl = chosen
            .chain(deps.map(BuildFile::dependencies).unwrap_or_default())
            .any(|needed| needed.name == "nrepl/nrepl");
        let nrepl = if has_nrepl { String::new() } else { format!("nrepl/nrepl {}", self.nrepl_coordinate()) };
        let strings = |texts: &[&str]| Edn::Vector(texts.iter().map(|text| Edn::Str(text.to_string())).collect());
        let test_paths = strings(if declared.iter().any(|alias| alias.name == "test") { &[] } else { &["test"] });
        let (options, main) = (strings(&JVM_OPTIONS), strings(&[&serve_script(self.home)?]));
        // Ours comes last, so that its main options replace those of the others.
        let ours = format!(
            "{{:aliases {{:clj-mcp {{:extra-deps {{{nrepl}}} :extra-paths {test_paths} :jvm-opts {options} :main-opts {main}}}}}}}"
        );
        let chain: String = aliases.iter().map(|alias| format!(":{alias}")).collect();
        Ok(vec![path_text(&clojure), "-Sdeps".into(), ours, format!("-M{chain}:clj-mcp")])
    }

    /// The CLI only warns of an alias that it does not know, and starts without it.
    fn check_aliases(&self, aliases: &[String], declared: &[Alias]) -> Result<()> {
        let env = &self.workspace.env;
        let in_xdg = env.get("XDG_CONFIG_HOME").map(|dir| Path::new(dir).join("clojure"));
        let config_dir = env.get("CLJ_CONFIG").map(PathBuf::from).or(in_xdg).unwrap_or(env.home()?.join(".clojure"));
        let users = Build::read(&config_dir);
        let users = users.file(BuildTool::Deps).map(BuildFile::aliases).unwrap_or_default();
        let known: Vec<&str> = declared.iter().chain(&users).map(|alias| alias.name.as_str()).collect();
        for alias in aliases {
            ensure!(
                known.contains(&alias.as_str()) || alias == "test",
                "deps.edn has no alias :{alias} (it has: {})",
                known.join(", ")
            );
        }
        Ok(())
    }

    /// This prefers what needs no download. Before 1.3, nREPL cannot stop a thread on Java 21.
    fn nrepl_coordinate(&self) -> String {
        match local_jar(&self.workspace.env, "nrepl/nrepl", &[1, 3]) {
            Some(jar) => format!("{{:local/root {}}}", edn::quote(&path_text(&jar))),
            None => format!("{{:mvn/version \"{NREPL_VERSION}\"}}"),
        }
    }

    pub(super) fn lein_command(&self) -> Result<Vec<String>> {
        let mut command = vec![path_text(&self.workspace.env.which("lein", self.dir)?)];
        self.build.file(BuildTool::Leiningen).context("there is no project.clj")?;
        let profiles: String = self.aliases.iter().flatten().map(|profile| format!("+{profile},")).collect();
        command.extend(["with-profile".into(), format!("{profiles}+repl")]);
        for option in JVM_OPTIONS {
            command.extend(["update-in", ":jvm-opts", "conj", &edn::quote(option), "--"].map(String::from));
        }
        // Only an alias can hand on the options as Leiningen has merged them from every profile and plugin.
        let task =
            format!(r#"["run" "-m" "clojure.main" {} :project/repl-options]"#, edn::quote(&serve_script(self.home)?));
        command.extend(["update-in", ":aliases", "assoc", "\"clj-mcp\"", &task, "--"].map(String::from));
        // Leiningen's own JVM exits at the trampoline. Its base profile supplies nREPL.
        command.extend(["trampoline", "clj-mcp"].map(String::from));
        Ok(command)
    }

    pub(super) fn java_command(&self) -> Result<Vec<String>> {
        let java = java(&self.workspace.env, self.dir)?;
        let missing = |name| format!("there is no {name} jar in ~/.m2 or {SYSTEM_JARS}; install the Clojure CLI");
        let mut jars = clojure_jars(&self.workspace.env).with_context(|| missing("Clojure"))?;
        jars.insert(1, local_jar(&self.workspace.env, "nrepl/nrepl", &[1, 0]).with_context(|| missing("nREPL"))?);
        let paths =
            [self.build.source_paths(), self.build.test_paths(), jars.iter().map(|jar| path_text(jar)).collect()];
        let (java, classpath, script) = (path_text(&java), paths.concat().join(":"), serve_script(self.home)?);
        Ok([&java, JVM_OPTIONS[0], JVM_OPTIONS[1], "-cp", &classpath, "clojure.main", &script].map(String::from).into())
    }
}

/// The options that one of these commands shows. Aliases that apply anyway are taken not to have been named.
pub(super) fn options_of(command: &[String]) -> LaunchOptions {
    let named = |joined: &str, separator, usual: &[&str]| {
        let names = joined.split(separator).map(|name| name.trim_start_matches('+')).filter(|name| !name.is_empty());
        Some(names.map(String::from).collect::<Vec<_>>()).filter(|names| names.iter().any(|it| !usual.contains(&&**it)))
    };
    if command.iter().any(|word| word == "trampoline") {
        let profiles = command.iter().skip_while(|word| *word != "with-profile").nth(1);
        return LaunchOptions {
            launcher: Some(Launcher::Lein),
            aliases: profiles.and_then(|it| named(it, ',', &["repl"])),
        };
    }
    let chain = command.last().and_then(|word| word.strip_prefix("-M")?.strip_suffix(":clj-mcp"));
    LaunchOptions { launcher: None, aliases: chain.and_then(|chain| named(chain, ':', &USUAL_ALIASES)) }
}

/// Writes out the main program of a JVM whose launch is `private`, and gives its path.
fn serve_script(home: &Home) -> Result<String> {
    super::script(home, "serve.clj", include_bytes!("../clj/serve.clj"))
}
