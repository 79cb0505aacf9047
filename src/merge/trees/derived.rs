//! Keeps derived hashes true, since neither side's hash fits merged or edited content.

use std::collections::BTreeSet;

use sha2::{Digest as _, Sha256};

use super::outcome::{ContentLoader, TreeMerge};
use crate::document::{DataValue, Document, Node, TextPosition};
use crate::error::Result;
use crate::merge::edit;
use crate::merge::model::{Address, Change, Class, MergeOptions, Reason};
use crate::merge::policy::{FileRules, Handling, HashSource, MergePolicy};
use crate::tree::{BundlePath, Listing, Sides};

/// A hash field, and what it should be the hash of.
pub struct DerivedField {
    pub address: Address,
    pub position: TextPosition,
    pub hash: String,
    pub input: HashInput,
}

/// The content that a field is the hash of.
pub enum HashInput {
    /// The `content` beside it.
    Content(String),
    /// The file of the bundle that the `path` beside it names.
    File(String),
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The derived fields of one file.
pub fn fields(path: &str, document: &Document<'_>, policy: &MergePolicy) -> Vec<DerivedField> {
    let mut collector = HashFieldFinder {
        document,
        rules: policy.for_file(path),
        address: Address::of_file(path),
        found: Vec::new(),
    };
    collector.visit(document.data(), "");
    collector.found
}

struct HashFieldFinder<'a> {
    document: &'a Document<'a>,
    rules: FileRules<'a>,
    /// The address of the node that is being visited.
    address: Address,
    found: Vec<DerivedField>,
}

impl HashFieldFinder<'_> {
    /// Collects the derived fields in a node. `folder` is where the files of the agent that holds this node lie: empty,
    /// or `subagents/SLUG/`.
    fn visit(&mut self, node: &Node<'_>, folder: &str) {
        if !self.rules.has_below(&self.address, is_derived) {
            return;
        }
        let steps = self.rules.steps_into(&self.address, node);
        for (step, entry) in steps.into_iter().zip(node.entries()) {
            let own_folder = self.folder_of_item(node, &entry.node);
            self.address.steps.push(step);
            if let Handling::Derived(derivation) = self.rules.handling(&self.address)
                && let Some(hash) = entry.node.as_str()
                && let Some(input) = self.input(node, derivation, folder)
            {
                self.found.push(DerivedField {
                    address: self.address.clone(),
                    position: self.document.position(entry.node.raw),
                    hash: hash.to_owned(),
                    input,
                });
            }
            self.visit(&entry.node, own_folder.as_deref().unwrap_or(folder));
            self.address.steps.pop();
        }
    }

    /// The folder of a list item that has a slug, which is `LIST/SLUG/`.
    fn folder_of_item(&self, list: &Node<'_>, item: &Node<'_>) -> Option<String> {
        if !list.is_list() {
            return None;
        }
        let slug = item.get("slug")?.as_str()?;
        Some(format!("{}/{slug}/", self.address.steps.last()?.name))
    }

    fn input(&self, holder: &Node<'_>, derivation: HashSource, folder: &str) -> Option<HashInput> {
        if derivation == HashSource::Content {
            return Some(HashInput::Content(
                holder.get("content")?.as_str()?.to_owned(),
            ));
        }
        // The address ends in the list, the item and the hash, and the list is named for the folder of its files.
        let list = self.address.steps.iter().rev().nth(2)?;
        let path = holder.get("path")?.as_str()?;
        Some(HashInput::File(format!("{folder}{}/{path}", list.name)))
    }
}

fn is_derived(handling: Handling) -> bool {
    matches!(handling, Handling::Derived(_))
}

/// Plans the writes that make every hash true, whether a merge or the operator has changed what it is the hash of.
/// Hashes in and of unedited files stay as they were shipped.
pub fn refresh(
    plan: &mut TreeMerge,
    live: &Listing,
    target: &Listing,
    contents: &dyn ContentLoader,
    options: &MergeOptions,
) -> Result<()> {
    if !options.policy.derives_anything() {
        return Ok(());
    }
    let edited = edited_files(plan, live, target);
    if edited.is_empty() {
        return Ok(());
    }
    // Only the manifest, which is at the root, holds the hashes of other files.
    let at_root = target.paths().filter(|path| !path.contains('/'));
    let holders: BTreeSet<&str> = at_root.chain(edited.iter().map(String::as_str)).collect();
    let refresher = HashRefresher {
        live,
        contents,
        options,
        edited: &edited,
    };
    for path in holders {
        let rules = options.policy.for_file(path);
        if rules.has_below(&Address::of_file(path), is_derived) {
            refresher.refresh_file(plan, path)?;
        }
    }
    Ok(())
}

/// The files that the plan leaves different from the target's.
fn edited_files(plan: &TreeMerge, live: &Listing, target: &Listing) -> BTreeSet<String> {
    let paths = live.paths().chain(target.paths());
    let edited = paths.filter(|path| {
        let result = match plan.writes.get(*path) {
            Some(write) => write.after,
            None => live.get(path),
        };
        result.map(|state| state.digest) != target.get(path).map(|state| state.digest)
    });
    edited.map(str::to_owned).collect()
}

struct HashRefresher<'a> {
    live: &'a Listing,
    contents: &'a dyn ContentLoader,
    options: &'a MergeOptions,
    edited: &'a BTreeSet<String>,
}

impl HashRefresher<'_> {
    fn result(&self, plan: &TreeMerge, path: &str) -> Result<Option<Vec<u8>>> {
        plan.result(path, self.live.get(path), self.contents)
    }

    fn refresh_file(&self, plan: &mut TreeMerge, path: &str) -> Result<()> {
        let Some(mut bytes) = self.result(plan, path)? else {
            return Ok(());
        };
        let nesting = self.options.limits.nesting;
        let found = edit::with_document(path, &bytes, nesting, |_, document| {
            Ok(fields(path, document, &self.options.policy))
        });
        let mut corrected = Vec::new();
        // A file that does not parse has been reported by its own merge.
        for field in found.unwrap_or_default() {
            if let Some(hash) = self.true_hash(plan, &field)?
                && hash != field.hash
            {
                let hash = DataValue::String(hash);
                bytes = edit::set(&field.address, &bytes, &hash, self.options)?;
                let values = Sides {
                    installed: None,
                    live: Some(DataValue::String(field.hash)),
                    target: Some(hash),
                };
                let change = Change::new(field.address, Class::CleanApply, Reason::Derived, values);
                corrected.push(change);
            }
        }
        if !corrected.is_empty() {
            plan.write(BundlePath::existing(path)?, self.live.get(path), bytes);
            report(plan, path, corrected);
        }
        Ok(())
    }

    /// The hash that a field should have. Returns `None` if nothing that it depends on is edited, or its file is gone.
    fn true_hash(&self, plan: &mut TreeMerge, field: &DerivedField) -> Result<Option<String>> {
        let is_holder_edited = self.edited.contains(&field.address.file);
        match &field.input {
            HashInput::Content(text) if is_holder_edited => Ok(Some(sha256(text.as_bytes()))),
            HashInput::File(path) if is_holder_edited || self.edited.contains(path) => {
                let bytes = self.result(plan, path)?;
                if bytes.is_none() && self.edited.contains(path) {
                    plan.warnings.push(format!(
                        "{path} is gone, but {} still lists its hash, so the agent may not load",
                        field.address.file
                    ));
                }
                Ok(bytes.map(|bytes| sha256(&bytes)))
            }
            HashInput::Content(_) | HashInput::File(_) => Ok(None),
        }
    }
}

/// Lists the recomputed hashes, unless another change explains why their file is written. If they cancel the write,
/// the file's applied changes are dropped.
fn report(plan: &mut TreeMerge, path: &str, corrected: Vec<Change>) {
    if !plan.writes.contains_key(path) {
        plan.changes.retain(|change| !is_applied_to(change, path));
    } else if !plan
        .changes
        .iter()
        .any(|change| is_applied_to(change, path))
    {
        plan.changes.extend(corrected);
    }
}

fn is_applied_to(change: &Change, path: &str) -> bool {
    change.address.file == path && change.class == Class::CleanApply
}
