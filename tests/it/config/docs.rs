//! The manual and the example say what the product does.

use super::*;

const TOOLS_PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test it tool_reference";

#[test]
fn the_tool_reference_is_current() {
    let mut world = World::new();
    let default = world.client().tool_names();
    // These bring out the tools that are not listed by default.
    world.set_env("ANTHROPIC_API_KEY", "unused");
    let names: Vec<&str> = clj_mcp::tools::built_in().iter().map(|tool| tool.name.as_str()).collect();
    let tools = world.client_with(&[":add-tools", &json!(names).to_string()]).tools();
    let (listed, others): (Vec<_>, Vec<_>) =
        tools.iter().partition(|tool| default.iter().any(|name| tool["name"] == **name));
    let sections = |tools: Vec<&Value>| tools.into_iter().map(section).collect::<String>();
    let page = format!(
        "# Tools\n\n<!-- Generated from the registry by `{REGENERATE}`. -->\n\n\
         Each description is what the model reads. A `*` marks a required argument. \
         [Configuration](configuration.md#which-tools-are-on) says how to turn tools on and off.\n\n\
         ## Listed by default\n{}\n## Listed when they apply\n\n\
         Agents appear when a model can be reached, ClojureScript tools in a ClojureScript project, \
         and mcp-bb-clj's under `:config-profile :toolbox`. `:add-tools` lists any of them.\n{}",
        sections(listed),
        sections(others)
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(TOOLS_PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(TOOLS_PAGE).unwrap() == page, "docs/tools.md is out of date. Run: {REGENERATE}");
}

fn section(tool: &Value) -> String {
    let text = |value: &Value| String::from(value.as_str().unwrap_or_default());
    let schema = &tool["inputSchema"];
    let row = |(name, property): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let kind = match property["enum"].as_array() {
            Some(choices) => choices.iter().map(|choice| format!("`{}`", text(choice))).collect::<Vec<_>>().join(", "),
            None => text(&property["type"]),
        };
        let meaning = text(&property["description"]).replace('|', "\\|").replace('\n', " ");
        format!("| `{name}`{} | {kind} | {meaning} |\n", if is_required { "*" } else { "" })
    };
    let rows: String = schema["properties"].as_object().unwrap().iter().map(row).collect();
    let table = if rows.is_empty() { rows } else { format!("\n| Argument | Type | Meaning |\n|---|---|---|\n{rows}") };
    format!("\n### `{}`\n\n{}\n{table}", text(&tool["name"]), text(&tool["description"]))
}

#[test]
fn the_configuration_reference_has_every_key() {
    let page = include_str!("../../../docs/configuration.md");
    let missing: Vec<&str> = clj_mcp::config::key_names().filter(|key| !page.contains(&format!("`:{key}`"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_example_changes_nothing_as_it_is_and_loads_with_everything_turned_on() {
    let world = World::new();
    let everything = world.client().tools();
    let example = include_str!("../../../config/example.edn");
    world.write(CONFIG, example);
    assert_eq!(world.client().tools(), everything);
    assert_reply(
        run(&world, "trust"),
        expect![[r#"
        exit 0
        --- stdout
        Nothing in this project's config needs approval.
    "#]],
    );
    world.write(CONFIG, example.replace("#_#_", ""));
    assert_reply(
        run(&world, "trust --show"),
        expect![[r#"
            exit 0
            --- stdout
            <root>/project/.clojure-mcp/config.edn
              :allowed-directories ["../shared-lib" "~/notes"]
                reaches outside the project, to <root>/shared-lib, <root>/home/notes (new)
              :start-nrepl-cmd ["clojure" "-M:dev:nrepl"]
                runs this command (new)
              :tools-config :clojure_eval {:description "Evaluate Clojure. Run (user/go) first to start the system."}
                puts these words before the model (new)
              :scratch-pad-load true
                loads the project's file into the scratch pad, and keeps the pad in it (new)
              :tools :find_order {:description "Look up an order in the development database.", :fn shop.orders/find-order, :args [{:name "id", :type :integer, :description "The order number", :required? true}], :read-only? true}
                calls this function in the REPL (new)
              :prompts :review-ns {:description "Review a namespace", :args [{:name "ns", :description "The namespace", :required? true}], :content "Review {{ns}} for mistakes, and check each finding in the REPL."}
                puts these words before the model (new)
              :resources :Architecture {:description "How the system fits together", :file-path "doc/architecture.md"}
                puts these words before the model (new)
              :models :local/coder {:provider :openai, :model-name "coder", :base-url "http://127.0.0.1:<port>/v1", :api-key [:env "LOCAL_API_KEY"]}
                chooses where prompts and keys are sent (new)
              :agents :test_finder {:id :test-finder, :name "test_finder", :description "Find the tests that cover a function.", :system-message "Find the tests that exercise what is named, and list them with their paths.", :model :local/coder, :enable-tools [:read_file :grep :glob_files]}
                puts these words before the model (new)
        "#]],
    );
    world.write(CONFIG, example.replace("#_#_:prompts", ":prompts"));
    world.run(&["trust"]).ok();
    assert!(listed(&mut world.client(), "prompts").contains(&"review-ns".into()));
}
