//! Which secret goes to which origin. Secrets live only in memory, and a bundle cannot direct one to a host of its own.

use std::collections::HashMap;
use std::sync::Mutex;

use url::Url;

use super::Source;
use crate::error::{Error, Result};
use crate::merge::redact::{MASK, mask_text};
use crate::process::locked;
use crate::store::Config;

/// A lone name before the `@` that is this long is a token. A shorter one is a user, whose password git's helpers have.
const SHORTEST_TOKEN: usize = 20;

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
    /// The logins that addresses were written with. Two repositories on one host may each have their own.
    by_address: Mutex<HashMap<String, Secret>>,
}

/// Scheme, host and port, for HTTP and HTTPS only.
pub fn origin(url: &str) -> Option<String> {
    Url::parse(url)
        .ok()
        .filter(|url| url.scheme().starts_with("http"))
        .map(|url| url.origin().ascii_serialization())
}

fn login(source: &Source) -> Option<Secret> {
    let (user, password) = source.login.clone()?;
    (!password.is_empty() || user.len() >= SHORTEST_TOKEN).then_some(Secret::Login(user, password))
}

impl Credentials {
    pub fn new(token: Option<String>, config: &Config) -> Result<Credentials> {
        let mut by_origin = HashMap::new();
        for (written, variable) in &config.network.tokens {
            let origin = origin(written).ok_or_else(|| {
                Error::new(format!(
                    "config.yaml: `network.tokens` has `{written}`, which is not an origin"
                ))
                .with_hint("write it as https://host")
            })?;
            by_origin.extend(
                std::env::var(variable)
                    .ok()
                    .filter(|token| !token.is_empty())
                    .map(|token| (origin, Secret::Token(token))),
            );
        }
        Ok(Credentials {
            token,
            by_origin: by_origin.into(),
            by_address: Mutex::default(),
        })
    }

    /// Lets the command line's token, or the login in its address, go to the origin of a source that the operator named.
    pub fn trust(&self, source: &Source) {
        self.learn(source);
        let Some(origin) = source.url().and_then(origin) else {
            return;
        };
        match (self.token.clone(), login(source)) {
            (Some(token), _) => drop(locked(&self.by_origin).insert(origin, Secret::Token(token))),
            (None, Some(login)) => drop(locked(&self.by_origin).entry(origin).or_insert(login)),
            (None, None) => {}
        }
    }

    /// Takes up the login that an address was written with, for that address alone.
    pub(super) fn learn(&self, source: &Source) {
        locked(&self.by_address).extend(source.url().map(str::to_owned).zip(login(source)));
    }

    pub(super) fn for_url(&self, url: &str) -> Option<Secret> {
        let own = locked(&self.by_address).get(url).cloned();
        own.or_else(|| locked(&self.by_origin).get(&origin(url)?).cloned())
    }

    /// Removes every known secret from what a remote or a program said.
    pub(super) fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for known in [&self.by_origin, &self.by_address] {
            for secret in locked(known).values() {
                let secret = match secret {
                    Secret::Login(token, password) if password.is_empty() => token,
                    Secret::Token(secret) | Secret::Login(_, secret) => secret,
                };
                if !secret.is_empty() {
                    text = text.replace(secret, MASK);
                }
            }
        }
        mask_text(&text).into_owned()
    }
}
