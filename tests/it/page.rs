//! `clj-mcp ui`. The scripts of `tests/page` drive it in Chromium, with assistants made from the official SDK.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::runtimes::{Runtime, tool};
use crate::support::*;

fn run_script(world: &World, script: &str, argument: &str) {
    // Node looks for packages beside the script.
    std::os::unix::fs::symlink(tool("node/node_modules"), world.home.join("node_modules")).unwrap();
    for file in [script, "support.mjs"] {
        std::fs::copy(format!("{}/tests/page/{file}", env!("CARGO_MANIFEST_DIR")), world.home.join(file)).unwrap();
    }
    let mut node = world.program(tool("conda/bin/node"));
    print!("{}", Ran::of(node.arg(world.home.join(script)).args([env!("CARGO_BIN_EXE_clj-mcp"), argument]), b"").ok());
}

#[test]
fn a_person_watches_and_acts_in_chromium() {
    run_script(&World::new(), "watch.mjs", "");
}

/// `CLJ_MCP_SCREENSHOTS` names a folder for pictures of it.
#[test]
fn a_person_sees_taps_large_values_and_traces_and_leaves_repls() {
    let world = World::with_files(
        r#"
        ;;- src/shop.clj
        (ns shop)
        (defn price [{:keys [each amount]}] (* each amount))
        (defn total [items] (reduce + (map price items)))
        (defn fetch-rates [] (Thread/sleep 2000))
        (defn save-order [] (Thread/sleep 1000))
        (defn checkout [] (fetch-rates) (save-order))

        ;;- test/shop_test.clj
        (ns shop-test (:require [clojure.test :refer [deftest is]] shop))
        (deftest totals (is (= 5 (shop/total [{:each "<i>5</i>" :amount 1}]))))
        (deftest adds (is (= 7 (shop/total [{:each 2 :amount 3}]))))
        "#,
    );
    world.write(world.home.join(".clojure-mcp/config.edn"), "{:test-repl :default :test-trace-ms 170000}");
    let _jvm = world.nrepl(Runtime::OldJvm);
    run_script(&world, "inspect.mjs", &std::env::var("CLJ_MCP_SCREENSHOTS").unwrap_or_default());
}

#[test]
fn the_page_stays_responsive_under_a_flood_of_evaluations() {
    let is_full = std::env::var("CLJ_MCP_FAULTS").is_ok_and(|form| form == "full");
    run_script(&World::new().with_recent_jvm(), "flood.mjs", if is_full { "100000" } else { "2500" });
}

/// Gives the address and the ticket.
fn parts(link: &str) -> (String, String) {
    let (address, ticket) = link.trim().strip_prefix("http://").unwrap().split_once("/#").unwrap();
    (address.into(), ticket.into())
}

/// Gives the whole response.
fn post(address: &str, path: &str, headers: &[&str], body: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let host =
        if headers.iter().any(|it| it.starts_with("Host")) { String::new() } else { format!("Host: {address}\r\n") };
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let length = body.len();
    let request =
        format!("POST {path} HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn only_a_key_from_a_fresh_link_is_answered() {
    const OVERVIEW: &str = r#"{"view": "overview", "daemon": 0, "after": 0}"#;
    let world = World::new();
    let (address, ticket) = parts(&world.run(&["ui", "--print"]).ok());
    let bearer = |secret: &str| format!("Authorization: Bearer {secret}");
    let status = |path: &str, headers: &[&str]| post(&address, path, headers, OVERVIEW)[9..12].to_string();
    assert_eq!(status("/view", &[&bearer(&ticket)]), "401");
    assert_eq!(status("/enter", &[&bearer(&ticket), "Origin: http://127.0.0.1:3000"]), "403");

    let entered = post(&address, "/enter", &[&bearer(&ticket)], "");
    assert_has(
        &entered,
        &["content-security-policy: default-src 'none'; script-src 'self';", "frame-ancestors 'none'"],
    );
    assert_lacks(&entered.to_lowercase(), &["set-cookie", "access-control"]);
    let answer: Value = serde_json::from_str(entered.split_once("\r\n\r\n").unwrap().1).unwrap();
    let key = answer["key"].as_str().unwrap();
    let token = std::fs::read_to_string(world.state().join("token")).unwrap();
    assert_eq!(status("/view", &[&bearer(key)]), "200");
    assert_eq!(status("/enter", &[&bearer(&ticket)]), "401");
    assert_eq!(status("/enter", &[&bearer(key)]), "401");
    for path in ["/view", "/act"] {
        assert_eq!(status(path, &[]), "401");
        assert_eq!(status(path, &[&format!("Cookie: key={key}")]), "401");
        assert_eq!(status(path, &[&bearer(&token)]), "401");
        assert_eq!(status(path, &[&bearer(key), "Origin: null"]), "403");
        assert_eq!(status(path, &[&bearer(key), "Host: rebound.example"]), "403");
        assert_has(&post(&address, path, &[&bearer(key)], "{"), &[r#"{"error":"#]);
    }
    assert_lacks(&std::fs::read_to_string(world.state().join("page.json")).unwrap(), &[key, &ticket]);

    // Whoever takes the port while no daemon runs is sent the keys of open pages.
    world.run(&["daemon", "stop"]).ok();
    let _squatter = eventually("the port to close", || std::net::TcpListener::bind(&address).ok());
    let (address, _) = parts(&world.run(&["ui", "--print"]).ok());
    assert_has(&post(&address, "/view", &[&bearer(key)], OVERVIEW), &["HTTP/1.1 401"]);
}

#[test]
fn another_user_gets_nothing_even_with_the_link() {
    // Only root can be another user.
    if clj_mcp::os::platform::user_id() != 0 {
        return;
    }
    let world = World::new();
    let (address, ticket) = parts(&world.run(&["ui", "--print"]).ok());
    let enter = |user: u32| {
        use std::os::unix::process::CommandExt;
        let mut curl = world.program("curl");
        curl.args([
            "-s",
            "-d",
            "",
            "-H",
            &format!("Authorization: Bearer {ticket}"),
            &format!("http://{address}/enter"),
        ]);
        Ran::of(curl.current_dir("/").uid(user), b"").out
    };
    assert_eq!(enter(65534), "");
    assert_has(&enter(0), &[r#"{"key":"#]);
}

#[test]
fn the_link_is_opened_in_the_chosen_browser() {
    let mut world = World::new();
    let browser = world.write_script("browser", "echo \"$@\" > opening && mv opening opened");
    world.set_env("BROWSER", format!("no-such-browser:{} --new-tab", browser.display()));
    let link = world.run(&["ui"]).ok();
    let opened = eventually("the browser", || std::fs::read_to_string(world.project.join("opened")).ok());
    assert_eq!(opened, format!("--new-tab {link}"));
}
