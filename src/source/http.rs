//! Downloads archives and indexes, and revalidates them so that an unchanged one is not sent again.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tracing::debug;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::address::{Source, without_query};
use super::archive::{self, Gunzip, NoArchive};
use super::cache::ANSWERS;
use super::context::FetchContext;
use super::credentials::{Credential, origin};
use super::network::{Retry, is_busy, is_refusal};
use super::proxy::proxy_for;
use super::resolved::{Freshness, archive_entry};
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::process;
use crate::store::now;
use crate::tree::Digest;

const MOST_REDIRECTS: usize = 10;

type Response = ureq::http::Response<ureq::Body>;

/// What a URL last gave.
#[derive(Clone, Serialize, Deserialize)]
struct LastDownload {
    at: i64,
    revision: Digest,
    etag: Option<String>,
    last_modified: Option<String>,
    /// Where the redirects ended. The validators say nothing about another file.
    served_by: Digest,
}

impl LastDownload {
    fn recall(context: FetchContext<'_>, source: &Source) -> Option<LastDownload> {
        context.cache.scratch.load(ANSWERS, &Self::key(source))
    }

    fn key(source: &Source) -> String {
        format!("http {}", source.key())
    }

    /// The header that lets a server answer 304.
    fn validator(&self) -> Option<(&'static str, &str)> {
        match (&self.etag, &self.last_modified) {
            (Some(etag), _) => Some(("if-none-match", etag)),
            (None, Some(time)) => Some(("if-modified-since", time)),
            (None, None) => None,
        }
    }

    /// A server answers 304 for any file that is no newer, even an older one that was put back.
    fn is_contradicted_by(&self, response: &Response) -> bool {
        let time = header(response, "last-modified");
        self.etag.is_none() && time.is_some() && time != self.last_modified.as_deref()
    }
}

/// A failed attempt at a download.
struct FailedAttempt {
    error: Error,
    retry: Retry,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> FailedAttempt {
        let retry = Retry::No;
        FailedAttempt { error, retry }
    }
}

/// The digest of what `source` gave when it last answered.
pub fn last_digest(context: FetchContext<'_>, source: &Source) -> Option<Digest> {
    LastDownload::recall(context, source).map(|known| known.revision)
}

/// A request for a file that is taken as it is, on behalf of a source.
pub struct FileRequest<'r> {
    pub url: &'r str,
    /// They go to the origin of `url` alone.
    pub headers: &'r [(String, String)],
    /// With one, the request is a POST.
    pub body: Option<&'r [u8]>,
    /// A longer answer is an error. The limit on unpacked bytes holds too.
    pub most_bytes: u64,
}

impl<'r> FileRequest<'r> {
    pub fn get(url: &'r str) -> Self {
        FileRequest {
            url,
            headers: &[],
            body: None,
            most_bytes: u64::MAX,
        }
    }
}

/// The cause of an error for HTTP 401.
#[derive(Debug, thiserror::Error)]
#[error("it needs a login")]
pub struct LoginNeeded;

/// Fails unless `file` has this SHA-256. It is left rewound.
pub fn check_sha256(mut file: &File, expected: &str) -> Result<()> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    let mut hash = || loop {
        match file.read(&mut buffer)? {
            0 => return file.rewind(),
            length => hasher.update(&buffer[..length]),
        }
    };
    hash().map_err(|cause| Error::new(format!("it cannot be read back: {cause}")))?;
    let found = String::from_iter(hasher.finalize().iter().map(|byte| format!("{byte:02x}")));
    if found.eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    let message = format!("its SHA-256 is {found}, and should be {expected}");
    Err(Error::new(message)
        .with_hint("nothing of it was used; try again later, or tell its publisher"))
}

/// The HTTP client of a run, made when it is first needed.
#[derive(Default)]
pub struct Downloader(OnceLock<ureq::Agent>);

impl Downloader {
    /// Makes sure that the cache has what `source` holds now, and gives its digest.
    pub fn download(
        &self,
        context: FetchContext<'_>,
        source: &Source,
    ) -> Result<(Digest, Freshness)> {
        let known = LastDownload::recall(context, source)
            .filter(|known| context.cache.has(&archive_entry(known.revision)));
        if let Some(known) = &known
            && let Some(age) = context.network.trusted_age(&source.key(), known.at)
        {
            return Ok((known.revision, Freshness::Remembered(age)));
        }
        context.network.check_online(source)?;
        let url = source.key();
        let transfer = Transfer {
            context,
            client: self.0.get_or_init(|| client(context.config)),
            source,
            wanted: FileRequest::get(&url),
        };
        let attempt = || transfer.attempt(known.as_ref());
        let outcome = context.network.call(source, attempt, |failed| failed.retry);
        let fresh = outcome.map_err(|failed| failed.error)?;
        let key = LastDownload::key(source);
        context.cache.scratch.save(ANSWERS, &key, &fresh);
        Ok((fresh.revision, Freshness::Current))
    }

    /// Downloads a file into a temporary one, which is left rewound.
    pub fn file(
        &self,
        context: FetchContext<'_>,
        source: &Source,
        wanted: FileRequest<'_>,
    ) -> Result<File> {
        context.network.check_online(source)?;
        let url = wanted.url;
        let transfer = Transfer {
            context,
            client: self.0.get_or_init(|| client(context.config)),
            source,
            wanted,
        };
        let attempt = || match transfer.get(None)?.0 {
            response if response.status() == 200 => transfer.save_body(response),
            response => Err(transfer.status_error(&response)),
        };
        let outcome = context.network.call(source, attempt, |failed| failed.retry);
        // The query of a signed address is a secret.
        let shown = without_query(url);
        outcome.map_err(|failed| failed.error.reworded(|text| text.replace(url, shown)))
    }
}

fn client(config: &Config) -> ureq::Agent {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
    )]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let stall = Some(config.network.timeout.0);
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("agent-bundles/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(stall)
        .timeout_connect(stall)
        .timeout_per_read(stall)
        .timeout_per_write(stall)
        .timeout_global(Some(config.network.download_timeout.0))
        .build()
        .into()
}

/// The download of one source.
struct Transfer<'t> {
    context: FetchContext<'t>,
    client: &'t ureq::Agent,
    source: &'t Source,
    wanted: FileRequest<'t>,
}

impl Transfer<'_> {
    fn attempt(&self, known: Option<&LastDownload>) -> Result<LastDownload, FailedAttempt> {
        let (response, served_by) = self.get(known)?;
        match (response.status().as_u16(), known) {
            (304, Some(known)) if known.is_contradicted_by(&response) => self.attempt(None),
            // A 304 need not repeat the validators.
            (304, Some(known)) => Ok(LastDownload {
                at: now(),
                ..known.clone()
            }),
            (200, _) => self.receive(response, served_by),
            _ => Err(self.status_error(&response)),
        }
    }

    /// Follows redirects here, so that each request carries only the secret of its own origin.
    /// Also gives the file that answered.
    fn get(&self, known: Option<&LastDownload>) -> Result<(Response, Digest), FailedAttempt> {
        let mut url = Url::parse(self.wanted.url).map_err(|cause| self.unreachable(cause))?;
        for _ in 0..=MOST_REDIRECTS {
            // The query is left out, since a signed address differs each time.
            let file = Digest::of(&url[..url::Position::AfterPath]);
            let known = known.filter(|known| known.served_by == file);
            // The log has no login and no query, since either may be a secret.
            debug!("GET {}{}", url.origin().ascii_serialization(), url.path());
            let response = self.request(&url, known)?;
            debug!("{} answered {}", url.path(), response.status());
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let location = match header(&response, "location") {
                Some(location) if is_redirect => location,
                _ => return Ok((response, file)),
            };
            url = match url.join(location) {
                Ok(next) if next.scheme() == "https" || next.scheme() == url.scheme() => next,
                _ => return Err(self.unreachable("it redirects to an unsafe address").into()),
            };
        }
        Err(self.unreachable("it redirects too often").into())
    }

    fn request(&self, url: &Url, known: Option<&LastDownload>) -> Result<Response, FailedAttempt> {
        let mut request = ureq::http::Request::builder().uri(url.as_str());
        request = request.header("accept-encoding", "gzip");
        // GitHub's API otherwise describes the asset. For its archives it refuses this same header.
        if url.path().contains("/releases/assets/") {
            request = request.header("accept", "application/octet-stream");
        }
        if origin(url.as_str()) == origin(self.wanted.url) {
            for (name, value) in self.wanted.headers {
                request = request.header(name, value);
            }
        }
        let has_login = request
            .headers_ref()
            .is_some_and(|it| it.contains_key("authorization"));
        let credentials = self.context.credentials;
        if !has_login && let Some(secret) = credentials.for_request(self.source, url.as_str()) {
            request = request.header("authorization", authorization(secret));
        }
        if let Some((name, value)) = known.and_then(LastDownload::validator) {
            request = request.header(name, value);
        }
        let proxy = proxy_for(url)?;
        let answer = match self.wanted.body {
            Some(body) => self.send(request.method("POST").body(body), proxy),
            None => self.send(request.body(()), proxy),
        };
        answer.map_err(|cause| FailedAttempt {
            retry: match &cause {
                ureq::Error::Io(cause) => retry_after_break(cause),
                _ => Retry::No,
            },
            error: self.unreachable(cause),
        })
    }

    fn send(
        &self,
        request: ureq::http::Result<ureq::http::Request<impl ureq::AsSendBody>>,
        proxy: Option<ureq::Proxy>,
    ) -> Result<Response, ureq::Error> {
        let request = self.client.configure_request(request?);
        self.client.run(request.proxy(proxy).build())
    }

    fn status_error(&self, response: &Response) -> FailedAttempt {
        let message = format!("{} answered {}", self.wanted.url, response.status());
        let status = response.status().as_u16();
        let wait = header(response, "retry-after").and_then(parse_retry_after);
        // GitHub answers 403 when a rate limit is reached.
        let is_quota_spent = header(response, "x-ratelimit-remaining") == Some("0");
        let is_limited = status == 429 || (status == 403 && (is_quota_spent || wait.is_some()));
        if is_refusal(status) && !is_limited {
            let hint = "check the address; a private one needs --token-env, or `network.tokens` \
                        in config.yaml";
            let error = Error::new(message).with_hint(hint);
            return FailedAttempt::from(match status {
                401 => error.caused_by(LoginNeeded),
                _ => error,
            });
        }
        let error = if is_limited {
            Error::unreachable(format!("{message}: its rate limit is reached"))
                .with_hint("try again later; a token usually raises the limit")
        } else if status < 400 {
            // Azure DevOps answers 203 with its page for signing in.
            Error::unreachable(message)
                .with_hint("try again later")
                .caused_by(NoArchive)
        } else {
            Error::unreachable(message).with_hint("try again later")
        };
        let retry = match wait {
            Some(wait) => Retry::After(wait),
            None if is_busy(status) && !is_quota_spent => Retry::Soon,
            None => Retry::No,
        };
        FailedAttempt { error, retry }
    }

    fn receive(
        &self,
        response: Response,
        served_by: Digest,
    ) -> Result<LastDownload, FailedAttempt> {
        let etag = header(&response, "etag").map(str::to_owned);
        // A file that changes again within the second that it was sent keeps its time.
        let last_modified = header(&response, "last-modified")
            .filter(|time| header(&response, "date") != Some(time))
            .map(str::to_owned);
        let file = self.save_body(response)?;
        let path = without_query(self.wanted.url);
        let whole = self.source.root();
        Ok(LastDownload {
            at: now(),
            revision: archive::unpack(self.context, file, &whole, path.rsplit('/').next())?,
            etag,
            last_modified,
            served_by,
        })
    }

    fn save_body(&self, response: Response) -> Result<File, FailedAttempt> {
        let is_gzipped = header(&response, "content-encoding")
            .is_some_and(|coding| coding.to_ascii_lowercase().ends_with("gzip"));
        let body = response.into_body().into_reader();
        if is_gzipped {
            self.save(Gunzip::new(BufReader::new(body)))
        } else {
            self.save(body)
        }
    }

    fn save(&self, mut body: impl Read) -> Result<File, FailedAttempt> {
        let folder = self.context.cache.workspaces()?;
        let mut file = tempfile::tempfile_in(&folder).at("write in", &folder)?;
        let mut buffer = vec![0; 1 << 16];
        let mut size = 0;
        loop {
            let length = body.read(&mut buffer).map_err(|cause| FailedAttempt {
                retry: retry_after_break(&cause),
                error: self.unreachable(format!("the download broke off: {cause}")),
            })?;
            if length == 0 {
                file.rewind().at("write in", &folder)?;
                return Ok(file);
            }
            size += length as u64;
            if size > self.wanted.most_bytes {
                let (url, most) = (self.wanted.url, self.wanted.most_bytes);
                return Err(Error::new(format!("{url} sends more than {most} bytes")).into());
            }
            process::check_interrupt()?;
            let within_limit = self.context.config.limits.check_size(0, size);
            within_limit.map_err(|error| error.about(self.wanted.url))?;
            file.write_all(&buffer[..length]).at("write in", &folder)?;
        }
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let cause = cause.to_string();
        let hint = if cause.contains("CaUsedAsEndEntity") {
            "the server shows an authority's certificate as its own, which is never accepted; make \
             it anew with `-addext basicConstraints=critical,CA:FALSE`, and name that in \
             SSL_CERT_FILE"
        } else if cause.contains("certificate") {
            "if a private authority signed its certificate, add that to the system's, or name it \
             in SSL_CERT_FILE"
        } else {
            "check the address, the network and any proxy; `network.timeout` in config.yaml sets \
             how long it may take"
        };
        let cause = cause.trim_start_matches("io: ");
        let message = format!("cannot reach {}: {cause}", self.wanted.url);
        Error::unreachable(self.context.credentials.scrub(&message)).with_hint(hint)
    }
}

fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// The value of the header `Authorization`.
pub fn authorization(secret: Credential) -> String {
    match secret {
        Credential::Token(token) => format!("Bearer {token}"),
        Credential::Login { user, password } => {
            let login = format!("{user}:{password}");
            let encoded = base64::engine::general_purpose::STANDARD.encode(login);
            format!("Basic {encoded}")
        }
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    let seconds = u64::try_from(time.as_second() - now()).unwrap_or(0);
    Some(Duration::from_secs(seconds))
}

/// A connection that was dropped is worth another try. One that stalled has used up its time.
fn retry_after_break(cause: &io::Error) -> Retry {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match cause.kind() {
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => Retry::Soon,
        _ => Retry::No,
    }
}
