//! Resources, and subscriptions to them.

use super::*;

fn read(client: &mut Shim, uri: &str) -> Value {
    let response = client.request("resources/read", json!({"uri": uri}));
    response.pointer("/result/contents/0").unwrap_or(&response["error"]).clone()
}

#[test]
fn guides_are_listed_while_they_exist_and_read_afresh() {
    let world = World::new();
    world.write("deps.edn", r#"{:deps {acme/widgets {:mvn/version "1.2"}}}"#);
    let mut client = world.client();
    assert_eq!(listed(&mut client, "resources"), ["Clojure Project Info"]);
    assert_reply(
        read(&mut client, "custom://project-info")["text"].as_str().unwrap(),
        expect![[r#"
            Clojure Project Information:

            Environment:
            • Working Directory: <root>/project
            • Project Type: deps.edn

            Dependencies:
            • acme/widgets 1.2"#]],
    );
    assert_reply(
        read(&mut client, "custom://readme").to_string(),
        expect![[
            r#"{"code":-32002,"message":"There is no resource at custom://readme.","data":{"uri":"custom://readme"}}"#
        ]],
    );
    for (file, uri) in [
        ("PROJECT_SUMMARY.md", "custom://project-summary"),
        ("README.md", "custom://readme"),
        ("CLAUDE.md", "custom://claude"),
        ("LLM_CODE_STYLE.md", "custom://llm-code-style"),
    ] {
        world.write(file, "first");
        client.message("notifications/resources/list_changed");
        world.write(file, file);
        assert_eq!(read(&mut client, uri), json!({"uri": uri, "mimeType": "text/markdown", "text": file}));
    }
}

#[test]
fn custom_resources_get_a_uri_and_a_type() {
    let world = World::new();
    world.write("README.md", "replaced");
    world.write("doc/api.json", "{}");
    world.write("doc/logo.png", b"\x89PNG\0");
    world.write(
        CONFIG,
        r#"{:disable-resources ["Clojure Project Info"]
            :resources {"API Guide (v2)" {:description "d" :file-path "doc/api.json"}
                        "README.md" {:description "d" :file-path "doc/api.json" :url "my://readme" :mime-type "text/x"}
                        "logo" {:description "d" :file-path "doc/logo.png"}
                        "lost" {:description "d" :file-path "absent"}}}"#,
    );
    world.run(&["trust"]).ok();
    let mut client = world.client();
    assert_eq!(listed(&mut client, "resources"), ["API Guide (v2)", "README.md", "logo"]);
    assert_eq!(read(&mut client, "custom://api-guide-v2")["mimeType"], "application/json");
    assert_eq!(read(&mut client, "my://readme"), json!({"uri": "my://readme", "mimeType": "text/x", "text": "{}"}));
    assert_eq!(read(&mut client, "custom://logo")["blob"], "iVBORwA=");
    assert_eq!(read(&mut client, "custom://project-info")["code"], -32002);
}

#[test]
fn only_the_user_may_name_a_file_outside_the_allowed_directories() {
    let world = World::new();
    let secret = world.write(world.home.join("secret.md"), "private");
    std::os::unix::fs::symlink(&secret, world.project.join("README.md")).unwrap();
    let entry = r#"{"s" {:description "d" :file-path "~/secret.md"}}"#;
    let config = format!(r#"{{:resources {entry} :prompts {entry} :enable-prompts ["s"]}}"#);
    world.write(CONFIG, &config);
    world.run(&["trust"]).ok();
    let mut client = world.client();
    assert_eq!(listed(&mut client, "resources"), ["Clojure Project Info"]);
    assert_eq!(listed(&mut client, "prompts"), [""; 0]);
    assert_eq!(read(&mut client, "custom://s")["code"], -32002);

    world.write(CONFIG, "");
    user_config(&world, &config);
    assert_eq!(read(&mut client, "custom://s")["text"], "private");
    assert_eq!(prompt(&mut client, "s", json!({})), "private");
}

#[test]
fn a_subscriber_hears_of_its_own_resources_until_it_leaves() {
    let world = World::new();
    world.write("README.md", "one");
    world.write("CLAUDE.md", "one");
    let mut client = world.client();
    let updated = |client: &mut Shim| client.message("notifications/resources/updated")["params"]["uri"].clone();
    for uri in ["custom://claude", "custom://project-info"] {
        client.request("resources/subscribe", json!({"uri": uri}));
    }
    world.write("README.md", "two");
    std::fs::rename(world.write("draft", "two"), world.project.join("CLAUDE.md")).unwrap();
    assert_eq!(updated(&mut client), "custom://claude");
    client.request("resources/unsubscribe", json!({"uri": "custom://claude"}));
    world.write("CLAUDE.md", "three");
    world.write("deps.edn", "{}");
    assert_eq!(updated(&mut client), "custom://project-info");
}

#[test]
fn a_stateless_client_hears_through_its_listen_request() {
    let world = World::new();
    let mut client = Shim::spawn(&mut world.command(&["stdio"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let wanted = json!({"resourceSubscriptions": ["custom://readme"]});
    client.begin("subscriptions/listen", json!({"_meta": meta, "notifications": wanted}));
    client.message("notifications/subscriptions/acknowledged");
    world.write("README.md", "new");
    assert_eq!(client.message("notifications/resources/updated")["params"]["uri"], "custom://readme");
    assert!(client.backlog.is_empty(), "it asked for no list changes: {:?}", client.backlog);
}
