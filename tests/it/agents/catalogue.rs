//! From a model's name to its address and key, with no daemon.

use anyhow::Result;
use clj_mcp::agents::api_options::ApiOptions;
use clj_mcp::agents::catalogue::{NoKey, Target, resolve};
use clj_mcp::config::Config;
use clj_mcp::config::models::{CATALOGUE, Model};
use clj_mcp::syntax::edn;

fn model(text: &str) -> Model {
    edn::read(text).unwrap().decode().unwrap()
}

fn target(name: Option<&str>, variables: &[&str]) -> Result<Target> {
    let mut config = Config::default();
    let mine = model(r#"{:provider :openai :model-name "m" :base-url "https://api.mistral.ai/v1"}"#);
    config.models.push(("my/mistral".into(), Ok(mine)));
    resolve(name, &config, &variables.iter().map(|name| (name.to_string(), format!("value of {name}"))).collect())
}

const KEYS: &[&str] = &["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "MISTRAL_API_KEY"];

#[test]
fn every_listed_model_and_alias_can_be_called_with_its_options() {
    let listed = || CATALOGUE.models.iter().map(|(key, _)| key.as_str());
    for name in listed().chain(CATALOGUE.aliases.iter().map(|(alias, _)| alias.as_str())) {
        let target = target(Some(name), KEYS).unwrap();
        assert!(listed().any(|key| key == target.label), "{name}");
        ApiOptions::of(&target).unwrap();
    }
}

#[test]
fn names_lead_to_the_providers_own_model_address_and_key() {
    for (name, expected) in [
        (":sonnet", "claude-sonnet-4-6 Anthropic api.anthropic.com ANTHROPIC_API_KEY"),
        ("opus-4-8", "claude-opus-4-8 Anthropic api.anthropic.com ANTHROPIC_API_KEY"),
        ("gpt-5-3-codex", "gpt-5.3-codex Responses api.openai.com OPENAI_API_KEY"),
        ("openai/not-listed.7", "not-listed.7 Responses api.openai.com OPENAI_API_KEY"),
        ("gemini", "gemini-3.1-pro-preview Gemini generativelanguage.googleapis.com GEMINI_API_KEY"),
        ("codestral", "codestral-latest Mistral api.mistral.ai MISTRAL_API_KEY"),
        ("my/mistral", "m Mistral api.mistral.ai MISTRAL_API_KEY"),
    ] {
        let Target { name, protocol, base_url, key, .. } = target(Some(name), KEYS).unwrap();
        let key = key.unwrap().replace("value of ", "");
        assert_eq!(format!("{name} {protocol:?} {} {key}", base_url.host_str().unwrap()), expected);
    }
}

#[test]
fn a_retired_model_is_refused_with_a_successor_that_can_be_called() {
    for (retired, successor) in &CATALOGUE.retired {
        assert!(target(Some(retired), KEYS).is_err(), "{retired}");
        assert!(CATALOGUE.models.iter().any(|(listed, _)| listed == successor), "{successor}");
    }
    assert_eq!(
        target(Some("opus-4-1"), KEYS).err().unwrap().to_string(),
        "The provider has shut down :anthropic/claude-opus-4-1. The user can set :anthropic/claude-opus-4-8 in its place."
    );
}

#[test]
fn no_provider_gets_the_key_of_another() {
    let error = target(Some("mistral"), &["OPENAI_API_KEY"]).err().unwrap();
    assert!(error.is::<NoKey>() && error.to_string().contains("MISTRAL_API_KEY"), "{error}");
}

#[test]
fn a_gateways_key_goes_to_the_gateway_even_when_the_config_names_its_variable() {
    let env = [("OPENAI_API_KEY", "a"), ("OTHER", "b"), ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")];
    let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    for (variable, host) in [("OPENAI_API_KEY", "127.0.0.1"), ("OTHER", "api.openai.com")] {
        let mut config = Config::default();
        let own = model(&format!(r#"{{:model-name "m" :api-key [:env "{variable}"]}}"#));
        config.models.push(("openai/m".into(), Ok(own)));
        let target = resolve(Some("openai/m"), &config, &env).unwrap();
        assert_eq!(target.base_url.host_str(), Some(host));
    }
}

#[test]
fn the_first_key_that_is_set_picks_the_default() {
    let labels: Vec<String> = (0..4).map(|from| target(None, &KEYS[from..]).unwrap().label).collect();
    let expected = "anthropic/claude-sonnet-4-6 google/gemini-3-5-flash openai/gpt-5-4-mini mistral/mistral-large";
    assert_eq!(labels.join(" "), expected);
}
