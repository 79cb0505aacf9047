//! Computes derived hashes again after a merge, since neither side's hash fits merged content.

use std::collections::HashSet;

use sha2::{Digest as _, Sha256};

use super::address::Step;
use super::policy::{Derivation, FileRules, Handling};
use super::{Address, Change, Class, Contents, Listing, Options, Reason, TreeMerge, edit};
use crate::document::{Data, Node};
use crate::error::Result;
use crate::sides::Sides;

/// A hash field, and what it should be the hash of.
struct Derived {
    address: Address,
    derivation: Derivation,
    /// The content itself, or the path of the file.
    input: String,
    hash: String,
}

fn derives(wanted: Derivation) -> impl Fn(Handling) -> bool {
    move |handling| handling == Handling::Derived(wanted)
}

/// Makes true the hashes in files that the plan touches, and the hashes of files that it writes.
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
    let touched: HashSet<String> = plan.writes.keys().chain(plan.recorded.keys()).cloned().collect();
    // Only the manifest, which is at the root, holds the hashes of other files.
    let mut paths: Vec<&str> =
        live.paths().filter(|path| !path.contains('/')).chain(touched.iter().map(String::as_str)).collect();
    paths.sort_unstable();
    paths.dedup();
    for path in paths {
        let rules = options.policy.for_file(path);
        let mut address = Address::of_file(path);
        let is_pristine = |plan: &TreeMerge, path: &str| {
            plan.writes.get(path).map_or(live.get(path), |write| write.after).map(|state| state.digest)
                == target.get(path).map(|state| state.digest)
        };
        let is_merged = touched.contains(path) && !is_pristine(plan, path);
        if !(rules.has_below(&address, derives(Derivation::File))
            || is_merged && rules.has_below(&address, derives(Derivation::Content)))
        {
            continue;
        }
        let Some(mut bytes) = plan.result(path, live.get(path), contents)? else { continue };
        let mut fields = Vec::new();
        // A file that does not parse has been reported by its own merge.
        let _ = edit::with_document(path, &bytes, options.limits.nesting, |_, document| {
            collect(document.data(), &mut address, &rules, &mut fields);
            Ok(())
        });
        let mut is_changed = false;
        for field in fields {
            let input = match field.derivation {
                Derivation::Content => is_merged.then(|| field.input.into_bytes()),
                Derivation::File => {
                    let folder = field.address.steps.iter().rev().nth(2).map_or("", |step| &step.name);
                    let file = [format!("{folder}/{}", field.input), field.input]
                        .into_iter()
                        .find(|file| target.get(file).or(live.get(file)).is_some());
                    let is_due = |file: &String| {
                        is_merged || (!is_pristine(plan, file) && (touched.contains(path) || touched.contains(file)))
                    };
                    file.filter(is_due).map(|file| plan.result(&file, live.get(&file), contents)).transpose()?.flatten()
                }
            };
            let hash =
                input.map(|input| Sha256::digest(input).iter().map(|byte| format!("{byte:02x}")).collect::<String>());
            if let Some(hash) = hash.filter(|hash| *hash != field.hash) {
                bytes = edit::set(&field.address, &bytes, &Data::String(hash), options)?;
                is_changed = true;
            }
        }
        if is_changed {
            plan.write(path, live.get(path), bytes);
            let is_applied = |change: &Change| change.address.file == path && change.class == Class::CleanApply;
            if !plan.writes.contains_key(path) {
                plan.changes.retain(|change| !is_applied(change));
            } else if !plan.changes.iter().any(is_applied) {
                plan.changes.push(Change::new(
                    Address::of_file(path),
                    Class::CleanApply,
                    Reason::Derived,
                    Sides::default(),
                ));
            }
        }
    }
    Ok(())
}

fn collect(node: &Node<'_>, address: &mut Address, rules: &FileRules<'_>, found: &mut Vec<Derived>) {
    for (index, entry) in node.entries().iter().enumerate() {
        let name = if node.is_map() { Some(&*entry.key) } else { super::align::identity(&entry.node, None) };
        address.steps.push(Step::named(name.map_or_else(|| index.to_string(), str::to_owned)));
        if let Handling::Derived(derivation) = rules.handling(address) {
            let input =
                node.get(if derivation == Derivation::Content { "content" } else { "path" }).and_then(Node::as_str);
            if let Some((input, hash)) = input.zip(entry.node.as_str()) {
                found.push(Derived {
                    address: address.clone(),
                    derivation,
                    input: input.to_owned(),
                    hash: hash.to_owned(),
                });
            }
        } else if rules.has_below(address, |handling| matches!(handling, Handling::Derived(_))) {
            collect(&entry.node, address, rules, found);
        }
        address.steps.pop();
    }
}
