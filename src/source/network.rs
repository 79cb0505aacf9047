//! The rules for every call to a remote: whether it is made, how many at once, and how often.

use std::time::Duration;

use tracing::debug;

use super::address::Source;
use super::sharing::Semaphore;
use crate::document::hash_of;
use crate::error::{Error, Result};
use crate::process;
use crate::store::now;

/// How many remotes are asked at once, by all agents together. Each call holds processes and files.
pub const WIDTH: usize = 32;
/// By default sshd starts to drop logins when ten are under way.
const CALLS_PER_HOST: usize = 8;
/// The wait before each further attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// A server that asks for more patience than this is having an outage.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// When a remote is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FreshnessPolicy {
    /// Now. If it gives no answer, the last good copy stands in.
    #[default]
    Always,
    /// Now, and nothing stands in.
    Required,
    /// When its last answer is older than this; none for the configured age, with jitter.
    IfOlder(Option<Duration>),
    /// Never. An answer older than this is not trusted.
    Never(Option<Duration>),
}

/// Whether the same call may go better in a moment.
#[derive(Clone, Copy)]
pub enum Retry {
    No,
    Soon,
    /// The server has said when.
    After(Duration),
}

pub struct Network {
    pub policy: FreshnessPolicy,
    max_age: Duration,
    overall: Semaphore<WIDTH>,
    by_host: Semaphore<CALLS_PER_HOST>,
}

impl Network {
    pub fn new(policy: FreshnessPolicy, max_age: Duration) -> Network {
        Network {
            policy,
            max_age,
            overall: Semaphore::default(),
            by_host: Semaphore::default(),
        }
    }

    /// The age in seconds of an answer from time `at`, if it may stand in for asking.
    pub fn trusted_age(&self, key: &str, at: i64) -> Option<u64> {
        let limit = match self.policy {
            FreshnessPolicy::Always | FreshnessPolicy::Required => return None,
            FreshnessPolicy::IfOlder(Some(exact)) | FreshnessPolicy::Never(Some(exact)) => exact,
            FreshnessPolicy::IfOlder(None) | FreshnessPolicy::Never(None) => {
                // Machines that were deployed together should not all ask together.
                let jitter = (hash_of((key, at)) % 201) as f64 / 1000.0;
                self.max_age.mul_f64(0.9 + jitter)
            }
        };
        let age = u64::try_from(now() - at).ok()?;
        let is_trusted = Duration::from_secs(age) < limit;
        debug!(age, is_trusted, "the cache has an earlier answer of {key}");
        is_trusted.then_some(age)
    }

    /// Fails if remotes may not be asked.
    pub fn check_online(&self, source: &Source) -> Result<()> {
        if let FreshnessPolicy::Never(_) = self.policy {
            let location = source.location();
            let message = format!("{location} was not asked, because of --offline");
            return Err(Error::unreachable(message).with_hint("run it without --offline"));
        }
        Ok(())
    }

    /// Makes a call to `source` when its turn comes, and up to twice more while `retry` says so.
    pub fn call<T, E>(
        &self,
        source: &Source,
        mut attempt: impl FnMut() -> Result<T, E>,
        retry: impl Fn(&E) -> Retry,
    ) -> Result<T, E> {
        let _host = source.host().map(|host| self.by_host.acquire(&host));
        let _overall = self.overall.acquire("all");
        let mut outcome = attempt();
        for usual in PAUSES {
            let pause = match outcome.as_ref().map_err(&retry) {
                Ok(_) | Err(Retry::No) => break,
                Err(Retry::Soon) => usual,
                Err(Retry::After(wanted)) => wanted.max(usual),
            };
            if pause > LONGEST_PAUSE || process::check_interrupt().is_err() {
                break;
            }
            debug!("trying {} again in {pause:?}", source.key());
            std::thread::sleep(pause);
            outcome = attempt();
        }
        outcome
    }
}

/// Whether an HTTP status says that the request is wrong, and not that the server is busy.
pub fn is_refusal(status: u16) -> bool {
    (400..500).contains(&status) && !is_busy(status)
}

/// Whether an HTTP status is one that often passes at once.
pub fn is_busy(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..=504)
}
