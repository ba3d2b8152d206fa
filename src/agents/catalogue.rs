//! Finds a model's options, address and key from its name. Nothing here does I/O.
//!
//! A provider's key variable is read only for that provider's own address.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::IgnoredAny;
use url::Url;

use crate::base::{Env, text};
use crate::config::Config;
use crate::config::models::{CATALOGUE, Model, Protocol, Provider, TextSource};

/// A shorter key is a stand-in such as "ollama", and to hide it would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

pub const HIDDEN_KEY: &str = "[key hidden]";

/// A model that this client can call. It has no `Debug`, since it holds a key.
pub struct Target {
    /// The label is the model's key in the catalogue or the config.
    pub label: String,
    /// The provider knows the model by this name.
    pub name: String,
    pub protocol: Protocol,
    pub base_url: Url,
    pub key: Option<String>,
    /// This says where the key came from, for when it is refused.
    pub key_source: String,
    pub model: Model,
}

/// The client lacks a key. Unlike a mistake in the config, this keeps an agent off the list of tools.
#[derive(Debug, thiserror::Error)]
#[error("No model can be called until the user sets {0} in this client's environment.")]
pub struct NoKey(String);

/// With no name, this takes the default of the first provider that has a key, or else the first usable of `:models`.
pub fn resolve(name: Option<&str>, config: &Config, env: &Env) -> Result<Target> {
    if let Some(name) = name {
        let (label, model) = find(name.trim_start_matches(':'), config)?;
        return locate(label, model, env);
    }
    let defaults =
        || providers().filter_map(|provider| provider.key_variable.as_deref().zip(provider.default.as_deref()));
    if let Some((_, default)) = defaults().find(|(variable, _)| env.get(variable).is_some()) {
        return resolve(Some(default), config, env);
    }
    keys(&config.models).find_map(|key| resolve(Some(key), config, env).ok()).ok_or_else(|| {
        let variables: Vec<&str> = defaults().map(|(variable, _)| variable).collect();
        NoKey(format!("one of {}", variables.join(", "))).into()
    })
}

fn find(name: &str, config: &Config) -> Result<(String, Model)> {
    let known = || keys(&config.models).chain(keys(&CATALOGUE.models));
    let bare = |key: &'_ str| key.split_once('/').map_or(key, |(_, bare)| bare).to_owned();
    let alias = value_of(&CATALOGUE.aliases, name).map(String::as_str);
    let is_meant = |key: &&str| bare(key) == name || bare(key).strip_prefix("claude-") == Some(name);
    let unqualified = || known().chain(keys(&CATALOGUE.retired)).find(is_meant);
    let key = if name.contains('/') { name } else { alias.or_else(unqualified).unwrap_or(name) };

    let model = if let Some(configured) = value_of(&config.models, key) {
        configured.clone().map_err(|advice| anyhow!(advice))?
    } else if let Some(listed) = value_of(&CATALOGUE.models, key) {
        listed.clone()
    } else if let Some(successor) = value_of(&CATALOGUE.retired, key) {
        // Another model has another price, so it is for the user to choose.
        bail!("The provider has shut down :{key}. The user can set :{successor} in its place.");
    } else if let Some((_, unlisted)) = key.split_once('/').filter(|(prefix, _)| CATALOGUE.provider(prefix).is_some()) {
        Model { model_name: Some(TextSource::Literal(unlisted.into())), ..Model::default() }
    } else {
        let advice = match text::nearest(name, known().chain(keys(&CATALOGUE.aliases))) {
            Some(meant) => format!("Did you mean :{meant}?"),
            None => format!("Use a key of `:models`, or provider/name with one of {}.", provider_names()),
        };
        bail!("There is no model named :{}. {advice}", text::shorten(name, 80));
    };
    Ok((key.into(), model))
}

fn locate(label: String, model: Model, env: &Env) -> Result<Target> {
    let provider = CATALOGUE.provider(model.provider.as_deref().unwrap_or(label.split('/').next().unwrap_or_default()));
    let parse = |url: &str, what: &str| {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.with_context(|| format!("{what} must be a URL that starts with http:// or https://."))
    };
    let hosted_at =
        |url: &Url| providers().find(|known| Url::parse(&known.url).is_ok_and(|own| own.origin() == url.origin()));
    let (base_url, owner) = match (&model.base_url, provider) {
        (Some(url), _) => {
            let url = parse(&read(url, env)?, &format!("The :base-url of :{label}"))?;
            (url.clone(), hosted_at(&url))
        }
        (None, Some(provider)) => match url_in_env(provider, &model, env) {
            Some((url, variable)) => (parse(&url, variable)?, Some(provider)),
            None => (parse(&provider.url, "The provider's address")?, Some(provider)),
        },
        (None, None) => bail!("The model :{label} needs a :base-url, or a :provider: one of {}.", provider_names()),
    };
    let owners_key =
        owner.and_then(|owner| owner.key_variable.clone()).map(|name| TextSource::Variable(IgnoredAny, name));
    let key_source = model.api_key.clone().or(owners_key);
    let key = key_source.as_ref().map(|source| read(source, env)).transpose()?;
    let key_source = match key_source {
        Some(TextSource::Variable(_, name)) => name,
        _ => format!("the :api-key of :{label}"),
    };
    let is_header_text = |key: &String| key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    ensure!(key.iter().all(is_header_text), "The key in {key_source} holds a character that no key has.");

    let protocol = match provider.map_or(Protocol::Chat, |provider| provider.protocol) {
        Protocol::Chat | Protocol::Responses => {
            let host = hosted_at(&base_url).map(|host| host.protocol);
            host.filter(|spoken| matches!(spoken, Protocol::Responses | Protocol::Mistral)).unwrap_or(Protocol::Chat)
        }
        other => other,
    };
    let name = read(model.model_name.as_ref().context("The model has no :model-name.")?, env)?;
    Ok(Target { name, label, protocol, base_url, key, key_source, model })
}

fn read(source: &TextSource, env: &Env) -> Result<String, NoKey> {
    match source {
        TextSource::Literal(text) => Ok(text.trim().into()),
        TextSource::Variable(_, name) => {
            env.get(name).map(|value| value.trim().into()).ok_or_else(|| NoKey(name.clone()))
        }
    }
}

/// Every key of a client, so that none is shown to another provider, put in a reply or saved.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(config: &Config, env: &Env) -> Self {
        let configured =
            config.models.iter().filter_map(|(_, model)| read(model.as_ref().ok()?.api_key.as_ref()?, env).ok());
        let standard = providers().filter_map(|provider| Some(env.get(provider.key_variable.as_ref()?)?.trim().into()));
        Self(configured.chain(standard).filter(|key| key.len() >= MIN_SECRET_BYTES).collect())
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, key| text.replace(key, HIDDEN_KEY))
    }
}

/// Gives the address that the client's environment has for a provider, and the variable that holds it.
/// That address is for the key in the provider's usual variable, named or not, and for no other.
fn url_in_env<'a>(provider: &'a Provider, model: &Model, env: &Env) -> Option<(String, &'a str)> {
    let is_own =
        |key: &TextSource| matches!(key, TextSource::Variable(_, name) if provider.key_variable.as_ref() == Some(name));
    let (variable, suffix) = (provider.url_variable.as_ref()?, provider.url_suffix.as_deref().unwrap_or_default());
    let url = env.get(variable).filter(|_| model.api_key.iter().all(is_own))?.trim().trim_end_matches('/');
    Some((format!("{}{suffix}", url.strip_suffix(suffix).unwrap_or(url)), variable))
}

fn providers() -> impl Iterator<Item = &'static Provider> {
    CATALOGUE.providers.iter().map(|(_, provider)| provider)
}

fn provider_names() -> String {
    keys(&CATALOGUE.providers).collect::<Vec<_>>().join(", ")
}

fn keys<T>(entries: &[(String, T)]) -> impl Iterator<Item = &str> {
    entries.iter().map(|(key, _)| key.as_str())
}

fn value_of<'a, T>(entries: &'a [(String, T)], key: &str) -> Option<&'a T> {
    entries.iter().find(|(known, _)| known == key).map(|(_, value)| value)
}
