//! From a model's name to its settings, its address and its key. No I/O.
//!
//! A provider's key variable is read only for that provider's own address.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use crate::base::{Env, text};
use crate::config::Config;
use crate::config::models::{Model, ModelOptions, Setting};
use crate::syntax::edn::{self, Edn};

/// A shorter key is a stand-in such as "ollama", and to hide it would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

pub const HIDDEN_KEY: &str = "[key hidden]";

static CATALOGUE: LazyLock<Edn> =
    LazyLock::new(|| edn::read(include_str!("../../config/models.edn")).expect("the catalogue is EDN"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Anthropic,
    Gemini,
    /// OpenAI's Chat Completions, which compatible servers speak.
    Chat,
    /// OpenAI's Responses, which its newer models need.
    Responses,
    Mistral,
}

/// A model that this session can call. It has no `Debug`, since it holds a key.
pub struct Target {
    /// Its catalogue or config key.
    pub label: String,
    /// What the provider calls it.
    pub name: String,
    pub protocol: Protocol,
    pub base_url: Url,
    pub key: Option<String>,
    /// Where the key came from, for when it is refused.
    pub key_source: String,
    pub options: ModelOptions,
}

/// The session lacks a key. Unlike a mistake in the config, this keeps an agent off the list of tools.
#[derive(Debug)]
pub struct NoKey(String);

impl fmt::Display for NoKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "No model can be called until the user sets {} in this client's environment.", self.0)
    }
}

impl std::error::Error for NoKey {}

/// The named model. Without a name: the default of the first provider with a key, else the first usable of `:models`.
pub fn resolve(name: Option<&str>, config: &Config, env: &Env) -> Result<Target> {
    if let Some(name) = name {
        let (label, model) = find(name.trim_start_matches(':'), config)?;
        return locate(label, model, env);
    }
    let defaults = || providers().filter_map(|provider| provider.text("key-variable").zip(provider.text("default")));
    if let Some((_, default)) = defaults().find(|(variable, _)| env.get(variable).is_some()) {
        return resolve(Some(default), config, env);
    }
    config.models.iter().find_map(|(key, _)| resolve(Some(key), config, env).ok()).ok_or_else(|| {
        let variables: Vec<&str> = defaults().map(|(variable, _)| variable).collect();
        NoKey(format!("one of {}", variables.join(", "))).into()
    })
}

fn find(name: &str, config: &Config) -> Result<(String, Model)> {
    let keys = || config.models.iter().map(|(key, _)| key.as_str()).chain(section("models").map(|(key, _)| key));
    let bare = |key: &'_ str| key.split_once('/').map_or(key, |(_, bare)| bare).to_owned();
    let alias = section("aliases").find(|(alias, _)| *alias == name).and_then(|(_, key)| key.name());
    let unqualified = || keys().find(|key| bare(key) == name || bare(key).strip_prefix("claude-") == Some(name));
    let key = if name.contains('/') { name } else { alias.or_else(unqualified).unwrap_or(name) };

    let model = if let Some((_, configured)) = config.models.iter().find(|(known, _)| known == key) {
        Model::from_edn(configured.as_ref().map_err(|advice| anyhow!("{advice}"))?)
    } else if let Some((_, listed)) = section("models").find(|(known, _)| *known == key) {
        Model::from_edn(listed)
    } else if let Some((_, unlisted)) = key.split_once('/').filter(|(prefix, _)| Provider::named(prefix).is_some()) {
        Model::named(unlisted)
    } else {
        let advice = match text::nearest(name, keys().chain(section("aliases").map(|(alias, _)| alias))) {
            Some(meant) => format!("Did you mean :{meant}?"),
            None => format!("Use a key of `:models`, or provider/name with one of {}.", provider_names()),
        };
        bail!("There is no model named :{}. {advice}", text::shorten(name, 80));
    };
    Ok((key.into(), model))
}

fn locate(label: String, model: Model, env: &Env) -> Result<Target> {
    let value = |setting: &Setting| match setting {
        Setting::Text(text) => Ok(text.trim().to_owned()),
        Setting::Variable(name) => env.get(name).map(|value| value.trim().into()).ok_or_else(|| NoKey(name.clone())),
    };
    let provider = Provider::named(model.provider.as_deref().unwrap_or(label.split('/').next().unwrap_or_default()));
    let parse = |url: &str, what: &str| {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.with_context(|| format!("{what} must be a URL that starts with http:// or https://."))
    };
    let (base_url, owner) = match (&model.base_url, provider) {
        (Some(url), _) => {
            let url = parse(&value(url)?, &format!("The :base-url of :{label}"))?;
            let owner = providers().find(|provider| provider.is_at(&url));
            (url, owner)
        }
        // The environment's address is for the environment's key, not for one in the config.
        (None, Some(provider)) => match provider.moved_to(env).filter(|_| provider.owns(model.api_key.as_ref())) {
            Some((url, variable)) => (parse(&url, variable)?, Some(provider)),
            None => (parse(provider.text("url").unwrap_or_default(), "The provider's address")?, Some(provider)),
        },
        (None, None) => bail!("The model :{label} needs a :base-url, or a :provider: one of {}.", provider_names()),
    };
    let owners_key = owner.and_then(|owner| owner.text("key-variable")).map(|name| Setting::Variable(name.into()));
    let key_setting = model.api_key.or(owners_key);
    let key = key_setting.as_ref().map(value).transpose()?;
    let key_source = match key_setting {
        Some(Setting::Variable(name)) => name,
        _ => format!("the :api-key of :{label}"),
    };
    let is_header_text = |key: &String| key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    ensure!(key.iter().all(is_header_text), "The key in {key_source} holds a character that no key has.");

    let protocol = match provider.map_or(Protocol::Chat, Provider::protocol) {
        Protocol::Chat | Protocol::Responses => {
            let host = providers().find(|provider| provider.is_at(&base_url)).map(Provider::protocol);
            host.filter(|spoken| matches!(spoken, Protocol::Responses | Protocol::Mistral)).unwrap_or(Protocol::Chat)
        }
        other => other,
    };
    Ok(Target { name: value(&model.name)?, label, protocol, base_url, key, key_source, options: model.options })
}

/// Every key of a session, so that none is shown to another provider, put in a reply or saved.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(config: &Config, env: &Env) -> Self {
        let models = config.models.iter().filter_map(|(_, model)| model.as_ref().ok()).map(Model::from_edn);
        let configured = models.filter_map(|model| match model.api_key? {
            Setting::Text(key) => Some(key),
            Setting::Variable(name) => env.get(&name).map(String::from),
        });
        let standard = providers().filter_map(|provider| env.get(provider.text("key-variable")?).map(String::from));
        let keys = configured.chain(standard).map(|key| key.trim().to_owned());
        Self(keys.filter(|key| key.len() >= MIN_SECRET_BYTES).collect())
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, key| text.replace(key, HIDDEN_KEY))
    }
}

#[derive(Clone, Copy)]
struct Provider(&'static Edn);

impl Provider {
    fn named(name: &str) -> Option<Self> {
        section("providers").find(|(known, _)| *known == name).map(|(_, facts)| Self(facts))
    }

    fn text(self, key: &str) -> Option<&'static str> {
        self.0.get(key)?.name()
    }

    fn protocol(self) -> Protocol {
        match self.text("protocol") {
            Some("anthropic") => Protocol::Anthropic,
            Some("gemini") => Protocol::Gemini,
            Some("responses") => Protocol::Responses,
            Some("mistral") => Protocol::Mistral,
            _ => Protocol::Chat,
        }
    }

    /// Whether a model's key is the one in this provider's usual variable, named or not.
    fn owns(self, key: Option<&Setting>) -> bool {
        key.is_none_or(|key| matches!(key, Setting::Variable(name) if self.text("key-variable") == Some(name)))
    }

    fn is_at(self, url: &Url) -> bool {
        self.text("url").and_then(|own| Url::parse(own).ok()).is_some_and(|own| own.origin() == url.origin())
    }

    /// Where the session's environment says that this provider is, and the variable that says so.
    fn moved_to(self, env: &Env) -> Option<(String, &'static str)> {
        let (variable, suffix) = (self.text("url-variable")?, self.text("url-suffix").unwrap_or_default());
        let url = env.get(variable)?.trim().trim_end_matches('/');
        Some((format!("{}{suffix}", url.strip_suffix(suffix).unwrap_or(url)), variable))
    }
}

fn providers() -> impl Iterator<Item = Provider> {
    section("providers").map(|(_, facts)| Provider(facts))
}

fn provider_names() -> String {
    section("providers").map(|(name, _)| name).collect::<Vec<_>>().join(", ")
}

fn section<'a>(name: &str) -> impl Iterator<Item = (&'a str, &'static Edn)> + use<'a> {
    let entries = CATALOGUE.get(name).map(Edn::entries).unwrap_or_default();
    entries.iter().filter_map(|(key, value)| Some((key.name()?, value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::settings::Settings;

    fn target(name: Option<&str>, model: &str, variables: &[&str]) -> Result<Target> {
        let models = edn::read(model).unwrap();
        let models = models.entries().iter().map(|(key, model)| (key.name().unwrap().into(), Ok(model.clone())));
        let env = variables.iter().map(|name| (name.to_string(), format!("value of {name}"))).collect();
        resolve(name, &Config { models: models.collect(), ..Config::default() }, &env)
    }

    const KEYS: &[&str] = &["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "MISTRAL_API_KEY"];

    #[test]
    fn every_listed_model_and_alias_can_be_called_with_its_options() {
        for (name, _) in section("models").chain(section("aliases")) {
            let target = target(Some(name), "", KEYS).unwrap();
            assert!(section("models").any(|(key, _)| key == target.label), "{name}");
            Settings::of(&target).unwrap();
        }
    }

    #[test]
    fn names_lead_to_the_providers_own_model_address_and_key() {
        for (name, expected) in [
            (":sonnet", "claude-sonnet-4-6 Anthropic api.anthropic.com ANTHROPIC_API_KEY"),
            ("opus-4-1", "claude-opus-4-1-20250805 Anthropic api.anthropic.com ANTHROPIC_API_KEY"),
            ("gpt-5-1-codex-max", "gpt-5.1-codex-max Responses api.openai.com OPENAI_API_KEY"),
            ("openai/not-listed.7", "not-listed.7 Responses api.openai.com OPENAI_API_KEY"),
            ("gemini", "gemini-3.1-pro-preview Gemini generativelanguage.googleapis.com GEMINI_API_KEY"),
            ("codestral", "codestral-latest Mistral api.mistral.ai MISTRAL_API_KEY"),
            ("my/mistral", "m Mistral api.mistral.ai MISTRAL_API_KEY"),
        ] {
            let models = r#"{:my/mistral {:provider :openai :model-name "m" :base-url "https://api.mistral.ai/v1"}}"#;
            let Target { name, protocol, base_url, key, .. } = target(Some(name), models, KEYS).unwrap();
            let key = key.unwrap().replace("value of ", "");
            assert_eq!(format!("{name} {protocol:?} {} {key}", base_url.host_str().unwrap()), expected);
        }
    }

    #[test]
    fn no_provider_gets_the_key_of_another() {
        let error = target(Some("mistral"), "", &["OPENAI_API_KEY"]).err().unwrap();
        assert!(error.is::<NoKey>() && error.to_string().contains("MISTRAL_API_KEY"), "{error}");
    }

    #[test]
    fn a_gateways_key_goes_to_the_gateway_even_when_the_config_names_its_variable() {
        let env = [("OPENAI_API_KEY", "a"), ("OTHER", "b"), ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")];
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        for (variable, host) in [("OPENAI_API_KEY", "127.0.0.1"), ("OTHER", "api.openai.com")] {
            let model = edn::read(&format!(r#"{{:model-name "m" :api-key [:env "{variable}"]}}"#)).unwrap();
            let target = locate("openai/m".into(), Model::from_edn(&model), &env).unwrap();
            assert_eq!(target.base_url.host_str(), Some(host));
        }
    }

    #[test]
    fn the_first_key_that_is_set_picks_the_default() {
        let labels: Vec<String> = (0..4).map(|from| target(None, "", &KEYS[from..]).unwrap().label).collect();
        let expected = "anthropic/claude-sonnet-4-6 google/gemini-3-5-flash openai/gpt-5-4-mini mistral/mistral-large";
        assert_eq!(labels.join(" "), expected);
    }
}
