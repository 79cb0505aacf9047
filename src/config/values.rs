//! The kinds of value that several settings share.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// A length of time.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenSpan")]
#[schemars(with = "WrittenSpan")]
pub struct TimeSpan(pub Duration);

/// Seconds, or text such as `90s`, `10m` or `7d`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a time such as `90s`, `10m` or `7d`")]
enum WrittenSpan {
    Seconds(u32),
    Text(#[schemars(regex(pattern = r"^\s*[0-9]"))] String),
}

impl TryFrom<WrittenSpan> for TimeSpan {
    type Error = String;

    fn try_from(written: WrittenSpan) -> Result<TimeSpan, String> {
        match written {
            WrittenSpan::Seconds(count) => Ok(seconds(count)),
            WrittenSpan::Text(text) => parse_duration(&text).map(TimeSpan),
        }
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<u32>()
        .map(|count| seconds(count).0)
        .or_else(|_| humantime::parse_duration(text));
    parsed
        .map(|span| span.min(seconds(u32::MAX).0))
        .map_err(|_| format!("`{text}` is not a time such as `90s`, `10m` or `7d`"))
}

pub(super) fn seconds(count: u32) -> TimeSpan {
    TimeSpan(Duration::from_secs(count.into()))
}

/// Variables for a command, beside those that it inherits. Null removes one.
pub type EnvVariables = BTreeMap<String, Option<String>>;
