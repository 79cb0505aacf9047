//! Downloads archives and indexes, and revalidates them so that an unchanged one is not sent again.

use std::io::{Read, Write};
use std::sync::Arc;

use base64::Engine;
use serde::{Deserialize, Serialize};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::credentials::{Secret, origin};
use super::proxy::proxy_for;
use super::{Answer, Source, Sources};
use crate::error::{Error, IoContext, Result};
use crate::process;
use crate::store::now;
use crate::tree::Digest;

const MOST_REDIRECTS: usize = 10;

/// What a URL last gave.
#[derive(Serialize, Deserialize)]
struct Download {
    at: i64,
    revision: String,
    etag: Option<String>,
    last_modified: Option<String>,
    /// Where the redirects ended. The validators say nothing about another file.
    #[serde(default)]
    served_by: Option<Digest>,
}

impl Download {
    /// A server answers 304 for any file that is no newer, even an older one that has been put back.
    fn is_contradicted_by<B>(&self, response: &Response<B>) -> bool {
        self.etag.is_none()
            && header(response, "last-modified")
                .is_some_and(|time| Some(time) != self.last_modified)
    }
}

/// Leaves out the query, where a signed address differs each time.
fn file_at(url: &Url) -> Digest {
    Digest::of(&url[..url::Position::AfterPath])
}

/// Whether a status says that the request is wrong, and not that the server is busy.
pub(super) fn is_refusal(status: u16) -> bool {
    (400..500).contains(&status) && !matches!(status, 408 | 429)
}

fn header<B>(response: &Response<B>, name: &str) -> Option<String> {
    response
        .headers()
        .get(name)?
        .to_str()
        .ok()
        .map(str::to_owned)
}

impl Sources<'_> {
    fn remembered(&self, url: &str) -> Option<Download> {
        self.cache.scratch.load("answers", &format!("http {url}"))
    }

    pub(super) fn last_download(&self, url: &str) -> Option<String> {
        self.remembered(url).map(|known| known.revision)
    }

    pub(super) fn download(&self, url: &str) -> Result<Answer> {
        let known = self
            .remembered(url)
            .filter(|known| self.cache.has(&format!("archives/{}", known.revision)));
        if let Some((known, age)) = known
            .as_ref()
            .and_then(|known| Some((known, self.trusted_age(url, known.at)?)))
        {
            return Ok(Answer {
                revision: Some(known.revision.clone()),
                age: Some(age),
            });
        }
        self.check_online(url)?;
        let _turn = self.turns.take();
        let (mut response, mut served_by) = self.get(url, known.as_ref())?;
        if response.status() == 304
            && known
                .as_ref()
                .is_some_and(|known| known.is_contradicted_by(&response))
        {
            (response, served_by) = self.get(url, None)?;
        }
        let fresh = match (response.status().as_u16(), known) {
            // A 304 need not repeat the validators.
            (304, Some(known)) => Download { at: now(), ..known },
            (200, _) => Download {
                at: now(),
                etag: header(&response, "etag"),
                // A file that changes again within the second that it was sent keeps its time, so that time is no validator.
                last_modified: header(&response, "last-modified")
                    .filter(|time| header(&response, "date").as_ref() != Some(time)),
                served_by: Some(served_by),
                revision: self.receive(url, response)?,
            },
            (status, _) if is_refusal(status) => {
                return Err(Error::new(format!("{url} answered {}", response.status())).with_hint(
                    "check the address; a private one needs --token-env, or `network.tokens` in config.yaml",
                ));
            }
            _ => {
                return Err(
                    Error::unreachable(format!("{url} answered {}", response.status()))
                        .with_hint("try again later"),
                );
            }
        };
        self.cache
            .scratch
            .save("answers", &format!("http {url}"), &fresh);
        Ok(Answer {
            revision: Some(fresh.revision),
            age: None,
        })
    }

    fn unreachable(&self, url: &str, cause: impl std::fmt::Display) -> Error {
        let cause = cause.to_string();
        let hint = match cause.contains("certificate") {
            true => {
                "if a private authority signed its certificate, add that to the system's, or name it in SSL_CERT_FILE"
            }
            false => {
                "check the address, the network and any proxy; `network.timeout` in config.yaml sets how long it may take"
            }
        };
        let message = format!("cannot reach {url}: {}", cause.trim_start_matches("io: "));
        Error::unreachable(self.credentials.scrub(&message)).with_hint(hint)
    }

    fn client(&self) -> &ureq::Agent {
        self.http.get_or_init(|| {
            let network = &self.config.network;
            #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
            let stall = Some(network.timeout.0);
            let config = ureq::Agent::config_builder()
                .tls_config(tls.build())
                .user_agent(concat!("agent-bundles/", env!("CARGO_PKG_VERSION")))
                .http_status_as_error(false)
                .max_redirects(0)
                .timeout_resolve(stall)
                .timeout_connect(stall)
                .timeout_per_read(stall)
                .timeout_per_write(stall)
                .timeout_global(Some(network.download_timeout.0));
            config.build().into()
        })
    }

    /// Follows redirects here, so that each request carries only the credentials of its own origin.
    fn get(&self, url: &str, known: Option<&Download>) -> Result<(Response<ureq::Body>, Digest)> {
        let mut next = Url::parse(url).map_err(|cause| self.unreachable(url, cause))?;
        for _ in 0..=MOST_REDIRECTS {
            let addressee = if origin(next.as_str()) == origin(url) {
                url
            } else {
                next.as_str()
            };
            let authorization = self
                .credentials
                .for_url(addressee)
                .map(|secret| match secret {
                    Secret::Token(token) => format!("Bearer {token}"),
                    Secret::Login(user, password) => {
                        format!(
                            "Basic {}",
                            base64::engine::general_purpose::STANDARD
                                .encode(format!("{user}:{password}"))
                        )
                    }
                });
            let known = known.filter(|known| known.served_by == Some(file_at(&next)));
            let validator = known.and_then(|known| match (&known.etag, &known.last_modified) {
                (Some(etag), _) => Some(("if-none-match", etag.clone())),
                (None, time) => Some(("if-modified-since", time.clone()?)),
            });
            let headers = authorization
                .map(|value| ("authorization", value))
                .into_iter()
                .chain(validator);
            let request = self
                .client()
                .get(next.as_str())
                .config()
                .proxy(proxy_for(&next)?)
                .build();
            let request = headers.fold(request, |request, (name, value)| {
                request.header(name, value)
            });
            let response = request
                .call()
                .map_err(|cause| self.unreachable(url, cause))?;
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = header(&response, "location").filter(|_| is_redirect) else {
                return Ok((response, file_at(&next)));
            };
            let is_allowed = |to: &Url| {
                to.scheme() == "https" || (to.scheme() == "http" && next.scheme() == "http")
            };
            next = next
                .join(&location)
                .ok()
                .filter(is_allowed)
                .ok_or_else(|| self.unreachable(url, "it redirects to an unsafe address"))?;
        }
        Err(self.unreachable(url, "it redirects too often"))
    }

    fn receive(&self, url: &str, response: Response<ureq::Body>) -> Result<String> {
        let folder = self.cache.workspaces()?;
        let mut file = tempfile::tempfile_in(&folder).at("write in", &folder)?;
        let (mut body, mut buffer, mut size) =
            (response.into_body().into_reader(), vec![0; 1 << 16], 0);
        loop {
            let length = body.read(&mut buffer).map_err(|cause| {
                self.unreachable(url, format!("the download broke off: {cause}"))
            })?;
            if length == 0 {
                break;
            }
            size += length as u64;
            self.config
                .limits
                .check_size(0, size)
                .and_then(|()| process::check_interrupt())
                .map_err(|error| error.about(url))?;
            file.write_all(&buffer[..length]).at("write in", &folder)?;
        }
        let name = url
            .split('?')
            .next()
            .and_then(|path| path.rsplit('/').next());
        self.unpack(file, &Source::parse(url)?, name)
    }
}
