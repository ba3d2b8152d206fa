//! Checks what each client's settings say of us, for the user and for the project.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use crate::base::Env;
use crate::base::wire::Finding;
use crate::cli::setup::{Client, Setup};
use crate::config::Options;

pub fn examine(project: &Path) -> Vec<Finding> {
    // In the home folder, several clients' two files are one.
    let is_project = crate::os::home::user_home().is_ok_and(|home| home != project);
    let setups = Client::value_variants().iter().flat_map(|&client| {
        let local = (is_project && client.has_project_settings()).then(|| Some(project.into()));
        [None].into_iter().chain(local).map(move |project| Setup { client, project })
    });
    let mut findings = Vec::new();
    for setup in setups {
        let fix = "Mend that file, so that its entry can be checked.";
        let unreadable = |error: anyhow::Error| Some(Finding::fault(&setup.client.name(), format!("{error:#}"), fix));
        findings.extend(server(&setup).unwrap_or_else(unreadable));
        if setup.client == Client::Claude {
            findings.extend(hook(&setup).unwrap_or_else(unreadable));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::fine("clients", "none is registered; `clj-mcp setup CLIENT` adds one"));
    }
    findings
}

fn server(setup: &Setup) -> Result<Option<Finding>> {
    let Some(entry) = setup.entry()? else { return Ok(None) };
    let (name, file) = (setup.client.name(), setup.settings_file()?);
    let again = format!("Run `{}`.", setup.command());
    let fault = |what: String, fix: &str| Finding::fault(&name, format!("{}: {what}", file.display()), fix);
    Ok(Some(if let Some(what) = entry.command.as_deref().and_then(program_fault) {
        fault(what, &again)
    } else if setup.is_stale()? {
        fault("its skill or package is not this version's".into(), &again)
    } else if let Err(error) = Options::from_arguments(entry.args.get(1..).unwrap_or_default()) {
        fault(format!("{error:#}"), "Mend the entry's `args`.")
    } else {
        Finding::fine(&name, file.display())
    }))
}

fn hook(setup: &Setup) -> Result<Option<Finding>> {
    Ok(setup.hook_program()?.map(|program| match program_fault(&program) {
        Some(what) => Finding::fault("hook", what, format!("Run `{} --hooks`.", setup.command())),
        None => Finding::fine("hook", program),
    }))
}

/// Says why a path or name in a client's settings does not lead to this program.
fn program_fault(program: &str) -> Option<String> {
    let ours = std::env::current_exe().and_then(|ours| ours.canonicalize()).ok();
    match Env::of_process().which(program, Path::new(".")) {
        Err(error) => Some(format!("{error:#}")),
        Ok(found) => (found.canonicalize().ok() != ours).then(|| format!("{program} is another copy of clj-mcp")),
    }
}
