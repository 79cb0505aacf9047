//! Which secret goes to which origin. Secrets live only in memory, and a bundle cannot direct one to a host of its own.

use std::collections::HashMap;
use std::sync::Mutex;

use url::Url;

use super::Source;
use crate::error::{Error, Result};
use crate::process::locked;
use crate::store::Config;

#[derive(Clone)]
pub enum Secret {
    Token(String),
    Login(String, String),
}

#[derive(Default)]
pub struct Credentials {
    /// From the command line, for the origins that the operator names.
    token: Option<String>,
    by_origin: Mutex<HashMap<String, Secret>>,
}

/// Scheme, host and port, for HTTP and HTTPS only.
pub fn origin(url: &str) -> Option<String> {
    Url::parse(url).ok().filter(|url| url.scheme().starts_with("http")).map(|url| url.origin().ascii_serialization())
}

impl Credentials {
    pub fn new(token: Option<String>, config: &Config) -> Result<Credentials> {
        let mut by_origin = HashMap::new();
        for (written, variable) in &config.network.tokens {
            let origin = origin(written).ok_or_else(|| {
                Error::new(format!("config.yaml: `network.tokens` has `{written}`, which is not an origin"))
                    .with_hint("write it as https://host")
            })?;
            by_origin.extend(
                std::env::var(variable)
                    .ok()
                    .filter(|token| !token.is_empty())
                    .map(|token| (origin, Secret::Token(token))),
            );
        }
        Ok(Credentials { token, by_origin: by_origin.into() })
    }

    /// Lets the command line's token go to a source that the operator named.
    pub fn trust(&self, source: &Source) {
        if let Some((origin, token)) = source.url().and_then(origin).zip(self.token.clone()) {
            locked(&self.by_origin).insert(origin, Secret::Token(token));
        }
        self.learn(source);
    }

    /// Takes up the login that an address was written with.
    pub(super) fn learn(&self, source: &Source) {
        if let Some((origin, (user, password))) = source.url().and_then(origin).zip(source.login.clone()) {
            locked(&self.by_origin).entry(origin).or_insert(Secret::Login(user, password));
        }
    }

    pub(super) fn for_url(&self, url: &str) -> Option<Secret> {
        locked(&self.by_origin).get(&origin(url)?).cloned()
    }

    /// Removes every known secret from what a remote or a program said.
    pub(super) fn scrub(&self, text: &str) -> String {
        let mut text = crate::merge::secrets::mask_text(text).into_owned();
        for Secret::Token(secret) | Secret::Login(_, secret) in locked(&self.by_origin).values() {
            if !secret.is_empty() {
                text = text.replace(secret, crate::merge::secrets::MASK);
            }
        }
        text
    }
}
