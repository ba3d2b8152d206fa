//! Agents, against loopback servers. No test names a provider's real address.

mod catalogue;
mod keys;
mod prompt;
mod providers;
mod server;
mod work;

use serde_json::{Value, json};
use server::{Api, Server};

use crate::support::*;

const KEY: &str = "sk-the-test-key";

/// A user whose agent `helper` has a model on a scripted server.
struct Setup {
    world: World,
    server: Server,
}

impl Setup {
    fn new() -> Self {
        let mut world = World::new();
        world.set_env("TEST_KEY", KEY);
        Self { world, server: Server::start() }
    }

    /// `model` and `agent` are further keys of each. The model is also the built-in agents'.
    fn configure(&self, api: Api, model: &str, agent: &str) {
        let (url, api) = (&self.server.url, api.config());
        self.user_config(&format!(
            r#"{{:models {{:test/m {{{api} :model-name "m-medium" :base-url "{url}/v1" :api-key [:env "TEST_KEY"] {model}}}}}
                :agents [{{:id :helper :name "helper" :description "Helps" :system-message "Be brief." {agent}}}]}}"#
        ));
    }

    fn user_config(&self, text: &str) {
        self.world.write(self.world.home.join(".clojure-mcp/config.edn"), text);
    }

    fn client(&self, api: Api, model: &str, agent: &str) -> Shim {
        self.configure(api, model, agent);
        self.world.client()
    }
}

fn ask(prompt: &str) -> Value {
    json!({"prompt": prompt})
}

/// The text of each message of a Chat Completions request.
fn contents(body: &Value) -> Vec<&str> {
    body["messages"].as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs a model behind an OpenAI-compatible server, at CLJ_MCP_TEST_MODEL_URL"]
fn a_real_model_answers() {
    let (setup, url) = (Setup::new(), std::env::var("CLJ_MCP_TEST_MODEL_URL").unwrap());
    setup.user_config(&format!(
        r#"{{:models {{:local/m {{:model-name "m" :base-url "{url}" :temperature 0 :max-tokens 64}}}}
            :agents [{{:id :helper :name "helper" :description "Helps" :system-message "Answer in one sentence."
                       :enable-tools [:echo]}}]}}"#
    ));
    let answer = setup.world.client().ok("helper", ask("What is the capital of France?"));
    println!("{answer}");
    assert_has(&answer, &["Paris", "[:local/m, "]);
}
