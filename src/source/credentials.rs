//! Which secret goes to which origin. Secrets live only in memory, and a bundle cannot direct one
//! to a host of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use url::Url;

use super::address::{Login, Source};
use super::pasted::decoded;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::process::locked;
use crate::redact::{MASK, mask_text};

#[derive(Clone)]
pub enum Credential {
    Token(String),
    Login { user: String, password: String },
}

impl Credential {
    fn written_in(source: &Source) -> Option<Credential> {
        match source.login.clone() {
            Login::Secret { user, password } => Some(Credential::Login { user, password }),
            Login::Unstated | Login::User(_) => None,
        }
    }

    /// The user and password that git's protocols take it as.
    pub(super) fn into_login(self) -> (String, String) {
        match self {
            Credential::Token(token) => ("x-access-token".to_owned(), token),
            Credential::Login { user, password } => (user, password),
        }
    }

    /// The part that must not be shown.
    fn text(&self) -> &str {
        match self {
            Credential::Login { user, password } if password.is_empty() => user,
            Credential::Token(text) | Credential::Login { password: text, .. } => text,
        }
    }
}

/// The tokens and logins of one run.
#[derive(Default)]
pub struct Credentials {
    /// From the command line, for the origins that the operator names.
    token: Option<String>,
    variables: Vec<String>,
    by_origin: Mutex<HashMap<String, Credential>>,
    /// The logins that addresses were written with. Two repositories on one host may each have one.
    by_address: Mutex<HashMap<String, Credential>>,
    /// The origins that the operator named. An index, a bundle or a project's lock adds none.
    named: Mutex<HashSet<String>>,
}

/// Scheme, host and port, for HTTP and HTTPS only.
pub fn origin(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    match url.scheme() {
        "http" | "https" => Some(url.origin().ascii_serialization()),
        _ => None,
    }
}

impl Credentials {
    /// Reads the variables that `network.tokens` names. `token` is the command line's.
    pub fn new(token: Option<String>, config: &Config) -> Result<Credentials> {
        let mut by_origin = HashMap::new();
        let mut tokens = Vec::from_iter(token.clone());
        for (written, variable) in &config.network.tokens {
            let Some(origin) = origin(written) else {
                let message = format!(
                    "config.yaml: `network.tokens` has `{written}`, which is not an origin"
                );
                return Err(Error::new(message).with_hint("write it as https://host"));
            };
            if let Ok(token) = std::env::var(variable)
                && !token.is_empty()
            {
                tokens.push(token.clone());
                by_origin.insert(origin, Credential::Token(token));
            }
        }
        let holders =
            std::env::vars_os().filter(|(_, value)| tokens.iter().any(|it| value == &**it));
        let variables = holders.filter_map(|(name, _)| name.into_string().ok());
        Ok(Credentials {
            token,
            variables: variables.collect(),
            by_origin: by_origin.into(),
            by_address: Mutex::default(),
            named: Mutex::default(),
        })
    }

    /// The environment variables that hold a token, under whatever name. No command that we start gets them.
    pub fn token_variables(&self) -> &[String] {
        &self.variables
    }

    /// Notes that the operator chose this source: on the command line, in a setting, or by installing from it.
    pub fn mark_named(&self, source: &Source) {
        locked(&self.named).extend(source.url().and_then(origin));
    }

    /// Lets the command line's token, or the login in its address, go to the origin of a source
    /// that is about to be read, if the operator named that origin.
    pub fn offer(&self, source: &Source) {
        self.learn(source);
        let origin = source.url().and_then(origin);
        let Some(origin) = origin.filter(|it| locked(&self.named).contains(it)) else {
            return;
        };
        let mut by_origin = locked(&self.by_origin);
        if let Some(token) = &self.token {
            by_origin.insert(origin, Credential::Token(token.clone()));
        } else if let Some(login) = Credential::written_in(source) {
            by_origin.entry(origin).or_insert(login);
        }
    }

    /// Like [`Credentials::offer`], for an address that the operator wrote.
    pub fn trust(&self, source: &Source) {
        self.mark_named(source);
        self.offer(source);
    }

    /// Takes up the login that an address was written with, for that address alone.
    fn learn(&self, source: &Source) {
        if let (Some(url), Some(login)) = (source.url(), Credential::written_in(source)) {
            locked(&self.by_address).insert(url.to_owned(), login);
        }
    }

    /// The secret for a request to `url`, which is that of `source` or one that it redirects to.
    pub(super) fn for_request(&self, source: &Source, url: &str) -> Option<Credential> {
        self.learn(source);
        let own_url = source.url()?;
        let origin_of_url = origin(url)?;
        let of_origin = locked(&self.by_origin).get(&origin_of_url).cloned();
        if origin(own_url) != Some(origin_of_url) {
            return of_origin;
        }
        let of_address = locked(&self.by_address).get(own_url).cloned();
        let secret = of_address.or(of_origin)?;
        let Login::User(named) = &source.login else {
            return Some(secret);
        };
        let named = decoded(named);
        match secret {
            // Bitbucket and GitLab each want a token under a certain user.
            Credential::Token(password) => Some(Credential::Login {
                user: named,
                password,
            }),
            Credential::Login { user, .. } if user != named => None,
            login => Some(login),
        }
    }

    /// Removes every known secret from what a remote or a program said.
    pub(super) fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for known in [&self.by_origin, &self.by_address] {
            for secret in locked(known).values() {
                if !secret.text().is_empty() {
                    text = text.replace(secret.text(), MASK);
                }
            }
        }
        mask_text(&text).into_owned()
    }
}
