//! What the gates remember of an agent from one run to the next. It is part of its record, a released format.

use serde::{Deserialize, Serialize};

use crate::tree::Digest;

/// Names what an upgrade brings: the bundle's files, and the commits of its modules and includes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReleaseId {
    pub files: Digest,
    pub modules: Digest,
}

/// How an agent stands with the gates. By default, no gate has anything against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gates {
    /// The release that was last held for its risks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<ReleaseId>,
    /// The release that was rolled back, and is not to be tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<ReleaseId>,
    /// The last upgrade has neither passed the health command nor been rolled back.
    pub health_due: bool,
}

impl Gates {
    /// Whether there is nothing to store.
    pub fn is_clear(&self) -> bool {
        *self == Gates::default()
    }
}
