//! Holds the source to the table of layers in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules, the lowest first.
fn layers() -> Vec<String> {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    Regex::new(r"(?m)^\| `(\w+)` \|").unwrap().captures_iter(section).map(|row| row[1].to_string()).collect()
}

/// Each Rust and Clojure file of a module, with its text.
fn sources(module: &str) -> Vec<(String, String)> {
    let files = ignore::Walk::new(Path::new(ROOT).join("src").join(module)).flatten().map(ignore::DirEntry::into_path);
    let code = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs" || extension == "clj"));
    code.map(|file| (file.strip_prefix(ROOT).unwrap().display().to_string(), std::fs::read_to_string(file).unwrap()))
        .collect()
}

/// The lines of these modules that match, apart from comments.
fn matches(modules: &[String], pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for (file, text) in modules.iter().flat_map(|module| sources(module)) {
        let code = text.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with(";;"));
        found.extend(code.filter(|line| pattern.is_match(line)).map(|line| format!("{file}: {line}")));
    }
    found
}

fn below(module: &str) -> Vec<String> {
    layers().into_iter().take_while(|layer| layer != module).collect()
}

#[test]
fn the_table_lists_every_module() {
    let entries = Path::new(ROOT).join("src").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let modules: BTreeSet<String> =
        entries.map(|name| name.into_string().unwrap()).filter(|name| name != "bin" && name != "lib.rs").collect();
    assert_eq!(modules, layers().into_iter().collect());
}

/// The order is total, so this also rules out every cycle.
#[test]
fn a_module_uses_only_those_before_it() {
    let layers = layers();
    let mut faults = Vec::new();
    for (index, layer) in layers.iter().enumerate().rev().skip(1) {
        let later = layers[index + 1..].join("|");
        let pattern = format!(r#"crate::(\{{[^;]*)?\b({later})\b|crate::\{{$"#);
        faults.extend(matches(std::slice::from_ref(layer), &pattern));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn nothing_below_session_names_a_tool() {
    let names = clj_mcp::tools::built_in().iter().map(|tool| tool.name.as_str()).filter(|name| name.contains('_'));
    let in_a_string = format!(r#""[^"]*\b({})\b[^"]*""#, names.collect::<Vec<_>>().join("|"));
    // Settings are about tools, so their table has to name some.
    let modules: Vec<String> = below("session").into_iter().filter(|module| module != "config").collect();
    assert_eq!(matches(&modules, &in_a_string), [""; 0]);
}

#[test]
fn only_os_makes_platform_calls() {
    let others: Vec<String> = layers().into_iter().filter(|layer| layer != "os").collect();
    assert_eq!(matches(&others, r"\b(libc|rustix|unix)::|std::os::|\bUnix(Stream|Listener)\b|\bunsafe\b"), [""; 0]);
}

#[test]
fn syntax_and_analysis_do_no_io() {
    assert_eq!(matches(&["syntax".into(), "analysis".into()], r"std::(fs|process|net)\b|tokio::|crate::os\b"), [""; 0]);
}

#[test]
fn only_store_speaks_sql_and_only_server_speaks_rmcp() {
    for (owner, library) in [("store", r"\brusqlite\b"), ("server", r"\brmcp::")] {
        let others: Vec<String> = layers().into_iter().filter(|layer| layer != owner).collect();
        assert_eq!(matches(&others, library), [""; 0]);
    }
}
