//! The library's merge of one file, for a host that keeps live state somewhere else than in a directory.

use std::str::FromStr;

use crate::bundle::{PolicyFile, read_settings};
use crate::error::Error;
use crate::merge::{self, Address, Change, Class, MergeOptions, Reason, Redactor, SecretDisplay};
use crate::process::on_deep_stacks;
use crate::tree::Sides;

/// The result of [`merge_file`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The bytes that live should now hold. A field in conflict keeps its live value, so this loads if live did.
    pub live: Vec<u8>,
    /// The bytes to keep as installed for the next merge: the target, except that a field in conflict keeps its older
    /// value.
    pub installed: Vec<u8>,
    /// Every field that was not in sync. If live does not parse, this is the file itself, with the reason
    /// [`Reason::LiveUnparsable`].
    pub changes: Vec<Change>,
    /// Notes for a person, such as that the file was merged as text.
    pub warnings: Vec<String>,
}

/// Rules that say how chosen fields are merged, parsed from YAML or JSON with a `policy` map as in `config.yaml`.
///
/// ```
/// use agent_bundles::{Policy, Sides};
///
/// let policy: Policy = "policy: {'*.yaml:model': preserve-local}".parse()?;
/// let merged = policy.merge_file("agent.yaml", Sides {
///     installed: b"model: small\n",
///     live: b"model: ours\n",
///     target: b"model: large\n",
/// })?;
/// assert_eq!(merged.changes[0].reason(), agent_bundles::Reason::Protected);
/// # Ok::<(), agent_bundles::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Policy(merge::MergePolicy);

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Policy, Error> {
        let written: PolicyFile = read_settings("the policy", text.as_bytes())?;
        Ok(Policy(
            merge::MergePolicy::default().then("the host", &written.policy),
        ))
    }
}

impl Policy {
    /// Merges three versions of one file by these rules. `name` is its path in the bundle.
    pub fn merge_file(&self, name: &str, contents: Sides<&[u8]>) -> Result<Merged, Error> {
        let options = MergeOptions {
            policy: self.0.clone(),
            explain_files: true,
            ..MergeOptions::default()
        };
        let mut redactor = Redactor::new(&options.policy, options.limits, SecretDisplay::Masked);
        on_deep_stacks(1, || {
            let mut merged = merge::merge_bytes(name, contents, &options)?;
            if merged.unchecked {
                merged
                    .changes
                    .push(unparsable(name, merged.warning.clone()));
            }
            let warnings = merged.warning.iter();
            Ok(Merged {
                live: merged.live,
                installed: merged.installed,
                changes: redactor.changes(&merged.changes),
                warnings: warnings.map(|it| redactor.message(it).into()).collect(),
            })
        })
    }
}

/// Lists a file that could not be compared. A host that finds no changes takes the file to be in sync.
fn unparsable(name: &str, detail: Option<String>) -> Change {
    let address = Address::of_file(name);
    let mut change = Change::new(
        address,
        Class::PreserveLocal,
        Reason::LiveUnparsable,
        Sides::default(),
    );
    change.detail = detail;
    change
}

/// Merges three versions of one file, with no disk, home or policy. `name` gives the format, by its extension.
pub fn merge_file(name: &str, contents: Sides<&[u8]>) -> Result<Merged, Error> {
    Policy::default().merge_file(name, contents)
}
