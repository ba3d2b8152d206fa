//! The formatter on one core, over the Clojure source in Leiningen's jar.

use std::path::Path;

use clj_mcp::project::classpath::Contents;
use clj_mcp::syntax::format::{Options, format};

use crate::support::runtimes::recent_jar;
use crate::table::{Bench, sample, timed};

pub fn run(_: &Bench) {
    let (mut jar, options) = (Contents::open(&recent_jar()).unwrap(), Options::default());
    let names = jar.names().into_iter().filter(|name| clj_mcp::fs::is_clojure_source(Path::new(name)));
    let texts = names.flat_map(|name| String::from_utf8(jar.read(&name).unwrap()));
    // Leiningen's templates are not all Clojure.
    let texts: Vec<String> = texts.filter(|text| format(text, &options).is_ok()).collect();
    let stripped = texts.iter().map(|text| text.lines().flat_map(|line| [line.trim_start(), "\n"]).collect()).collect();
    println!("| Formatting, one core | MB | MB a second |\n|---|--:|--:|");
    for (label, texts) in [("As published", texts), ("With no indentation", stripped)] {
        let megabytes = texts.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        let mut samples = sample(|| timed(|| texts.iter().for_each(|text| drop(format(text, &options).unwrap()))));
        samples.sort();
        println!("| {label} | {megabytes:.1} | {:.0} |", megabytes / samples[samples.len() / 2].as_secs_f64());
    }
}
