//! Computes derived hashes again after a merge, since neither side's hash fits merged content.

use std::collections::BTreeSet;

use sha2::{Digest as _, Sha256};

use super::align::step_to;
use super::policy::{Derivation, FileRules, Handling};
use super::{Address, Change, Class, Contents, Options, Policy, Reason, TreeMerge, edit};
use crate::document::{Data, Document, Node, Position};
use crate::error::Result;
use crate::tree::{Listing, Sides};

/// A hash field, and what it should be the hash of.
pub struct Derived {
    pub address: Address,
    pub position: Position,
    pub hash: String,
    derivation: Derivation,
    /// The content itself, or the path of the file.
    input: String,
}

impl Derived {
    pub fn content(&self) -> Option<&[u8]> {
        (self.derivation == Derivation::Content).then_some(self.input.as_bytes())
    }

    /// The hashed file: below the folder that its list is named for, or else below the root.
    pub fn file(&self, listing: &Listing) -> Option<String> {
        let list = self
            .address
            .steps
            .iter()
            .rev()
            .nth(2)
            .filter(|_| self.derivation == Derivation::File)?;
        [format!("{}/{}", list.name, self.input), self.input.clone()]
            .into_iter()
            .find(|path| listing.get(path).is_some())
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The derived fields of one file.
pub fn fields(path: &str, document: &Document<'_>, policy: &Policy) -> Vec<Derived> {
    let mut found = Vec::new();
    collect(
        document,
        document.data(),
        &mut Address::of_file(path),
        &policy.for_file(path),
        &mut found,
    );
    found
}

fn collect(
    document: &Document<'_>,
    node: &Node<'_>,
    address: &mut Address,
    rules: &FileRules<'_>,
    found: &mut Vec<Derived>,
) {
    if !rules.has_below(address, |handling| matches!(handling, Handling::Derived(_))) {
        return;
    }
    for (index, entry) in node.entries().iter().enumerate() {
        address.steps.push(step_to(node, index, entry));
        if let Handling::Derived(derivation) = rules.handling(address) {
            let input = node
                .get(if derivation == Derivation::Content {
                    "content"
                } else {
                    "path"
                })
                .and_then(Node::as_str);
            if let Some((input, hash)) = input
                .map(str::to_owned)
                .zip(entry.node.as_str().map(str::to_owned))
            {
                found.push(Derived {
                    address: address.clone(),
                    position: document.position(entry.node.raw),
                    hash,
                    derivation,
                    input,
                });
            }
        }
        collect(document, &entry.node, address, rules, found);
        address.steps.pop();
    }
}

/// Makes true the hashes in files that the plan touches, and the hashes of files that it touches. What is wholly
/// the target's is left as it was shipped.
pub fn refresh(
    plan: &mut TreeMerge,
    live: &Listing,
    target: &Listing,
    contents: &dyn Contents,
    options: &Options,
) -> Result<()> {
    if (plan.writes.is_empty() && plan.recorded.is_empty()) || !options.policy.derives_anything() {
        return Ok(());
    }
    let touched: BTreeSet<String> = plan
        .writes
        .keys()
        .chain(plan.recorded.keys())
        .map(ToString::to_string)
        .collect();
    let is_pristine = |plan: &TreeMerge, path: &str| {
        let result = plan
            .writes
            .get(path)
            .map_or(live.get(path), |write| write.after);
        result.map(|state| state.digest) == target.get(path).map(|state| state.digest)
    };
    let all_are_pristine = touched.iter().all(|path| is_pristine(plan, path));
    // Only the manifest, which is at the root, holds the hashes of other files.
    let holders: BTreeSet<&str> = live
        .paths()
        .filter(|path| !path.contains('/'))
        .chain(touched.iter().map(String::as_str))
        .collect();
    for path in holders {
        let (rules, address) = (options.policy.for_file(path), Address::of_file(path));
        let derives =
            |wanted| rules.has_below(&address, |handling| handling == Handling::Derived(wanted));
        let is_merged = touched.contains(path) && !is_pristine(plan, path);
        let is_own = !is_pristine(plan, path);
        let has_hashes = (derives(Derivation::File) && (is_own || !all_are_pristine))
            || (is_merged && derives(Derivation::Content));
        let Some(mut bytes) = has_hashes
            .then(|| plan.result(path, live.get(path), contents))
            .transpose()?
            .flatten()
        else {
            continue;
        };
        // A file that does not parse has been reported by its own merge.
        let found = edit::with_document(path, &bytes, options.limits.nesting, |_, document| {
            Ok(fields(path, document, &options.policy))
        });
        let mut is_changed = false;
        for field in found.unwrap_or_default() {
            let is_due = |file: &String| {
                (is_own || !is_pristine(plan, file))
                    && (touched.contains(path) || touched.contains(file))
            };
            let input = match field
                .file(target)
                .or_else(|| field.file(live))
                .filter(is_due)
            {
                Some(file) => plan.result(&file, live.get(&file), contents)?,
                None => field.content().filter(|_| is_merged).map(<[u8]>::to_vec),
            };
            if let Some(hash) = input
                .map(|input| sha256(&input))
                .filter(|hash| *hash != field.hash)
            {
                bytes = edit::set(&field.address, &bytes, &Data::String(hash), options)?;
                is_changed = true;
            }
        }
        if is_changed {
            plan.write(path, live.get(path), bytes);
            let is_applied =
                |change: &Change| change.address.file == path && change.class == Class::CleanApply;
            if !plan.writes.contains_key(path) {
                plan.changes.retain(|change| !is_applied(change));
            } else if !plan.changes.iter().any(is_applied) {
                plan.changes.push(Change::new(
                    address,
                    Class::CleanApply,
                    Reason::Derived,
                    Sides::default(),
                ));
            }
        }
    }
    Ok(())
}
