//! Finds what would keep a runtime from loading an agent that it loads now.

use std::cell::LazyCell;

use super::comparison::Comparison;
use crate::bundle::{ADDED_MANIFESTS, BundleKind, Identity, PluginManifest, SKILL_MANIFEST};
use crate::catalog::Session;
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::merge::TreeMerge;
use crate::runtime::tools::Tool;
use crate::runtime::{self, FilesToPlace, Runtime};
use crate::tree::{FileState, Listing};

/// Why the agent would not load once `merge` is written. An agent that does not load now has nothing to lose.
pub fn new_fault(
    session: &Session<'_>,
    comparison: &Comparison,
    merge: &TreeMerge,
) -> Result<Option<String>> {
    let identity = &comparison.target.identity;
    if let Some(name) = &identity.file {
        return new_fault_in_file(session, comparison, merge, name);
    }
    if identity.kind == BundleKind::Plugin
        && let Some(fault) = new_fault_in_plugin(session, comparison, merge)?
    {
        return Ok(Some(fault));
    }
    if !identity
        .manifest_path()
        .is_some_and(|path| merge.writes.contains_key(path))
    {
        return Ok(None);
    }
    let runtimes = runtimes_of(session, comparison);
    if let Some(fault) = runtimes
        .iter()
        .find_map(|(name, it)| Some(format!("{name}: {}", unaccepted(&**it, comparison)?)))
    {
        return Ok(Some(fault));
    }
    let limits = &session.store.config.limits;
    let refusal = |identity: &Identity, merge: &TreeMerge, files: &Listing| {
        let path = identity.manifest_path().unwrap_or_default();
        if files
            .get(path)
            .is_none_or(|it| it.is_link() || it.size > limits.parsed_bytes)
        {
            return Ok(None);
        }
        let bytes = comparison.result(&session.store.ledger, merge, path);
        bytes.map(|bytes| {
            let bytes = bytes?;
            if identity.kind != BundleKind::Skill {
                return identity.refusal(&bytes, files, limits);
            }
            // Tools differ in what they ask of front matter.
            let mut tools = runtimes.iter();
            tools.find_map(|(name, it)| {
                Some(format!(
                    "{name} skips a skill that {}",
                    it.skips_skill(&bytes)?
                ))
            })
        })
    };
    let live = &comparison.live.files;

    let Some(fault) = refusal(identity, merge, &comparison.live_after(merge))? else {
        return Ok(None);
    };
    let loads_now = refusal(comparison.record.identity(), &TreeMerge::default(), live)?.is_none();
    Ok(loads_now.then_some(fault))
}

fn runtimes_of<'a>(
    session: &Session<'a>,
    comparison: &'a Comparison,
) -> Vec<(&'a RuntimeName, Box<dyn Runtime + 'a>)> {
    let names = comparison.record.placement.runtimes.iter();
    Vec::from_iter(names.filter_map(|name| Some((name, runtime::named(session.store, name).ok()?))))
}

/// Looks at the manifests and the skills of a plugin that `merge` changes, as each of its tools does.
fn new_fault_in_plugin(
    session: &Session<'_>,
    comparison: &Comparison,
    merge: &TreeMerge,
) -> Result<Option<String>> {
    let (ledger, limits) = (&session.store.ledger, &session.store.config.limits);
    let runtimes = LazyCell::new(|| runtimes_of(session, comparison));
    for (path, write) in &merge.writes {
        let is_skill = matches!(
            Vec::from_iter(path.split('/'))[..],
            ["skills", _, SKILL_MANIFEST]
        );
        let is_read = |state: Option<FileState>| {
            state.is_some_and(|it| !it.is_link() && it.size <= limits.parsed_bytes)
        };
        let is_judged = is_skill || ADDED_MANIFESTS.contains(&path.as_str());
        if !is_judged || !is_read(write.before) || !is_read(write.after) {
            continue;
        }
        let now = comparison.result(ledger, &TreeMerge::default(), path)?;
        let after = comparison.result(ledger, merge, path)?;
        for (name, runtime) in runtimes.iter() {
            let fault_in = |bytes: &Option<Vec<u8>>| match is_skill {
                true => Some(format!(
                    "it skips {path}, which {}",
                    runtime.skips_skill(bytes.as_ref()?)?
                )),
                false => {
                    let manifest = PluginManifest::parse(path, bytes.as_ref()?, limits).ok()?;
                    runtime.refuses_plugin(path, &manifest)
                }
            };
            if let (None, Some(fault)) = (fault_in(&now), fault_in(&after)) {
                return Ok(Some(format!("{name}: {fault}")));
            }
        }
    }
    Ok(None)
}

fn new_fault_in_file(
    session: &Session<'_>,
    comparison: &Comparison,
    merge: &TreeMerge,
    name: &str,
) -> Result<Option<String>> {
    if !merge.writes.contains_key(name) {
        return Ok(None);
    }
    let (record, ledger) = (&comparison.record, &session.store.ledger);
    let now = comparison.result(ledger, &TreeMerge::default(), name)?;
    let (Some(now), Some(after)) = (now, comparison.result(ledger, merge, name)?) else {
        return Ok(None);
    };
    let mut tools = record
        .placement
        .runtimes
        .iter()
        .filter_map(|it| Tool::named(it.as_str()));
    Ok(tools.find_map(|tool| {
        let fault_in = |bytes| tool.fault_in_file(record.identity().kind, name, bytes);
        let fault = fault_in(&after).filter(|_| fault_in(&now).is_none())?;
        Some(format!("{}: {fault}", tool.name))
    }))
}

/// A release may be of another kind or form than a runtime takes from its folder.
fn unaccepted(runtime: &dyn Runtime, comparison: &Comparison) -> Option<Error> {
    let (record, target) = (&comparison.record, &comparison.target);
    let now = FilesToPlace {
        slug: &record.slug,
        identity: record.identity(),
        files: &comparison.root,
    };
    let coming = FilesToPlace {
        identity: &target.identity,
        files: target.root.as_deref()?,
        ..now
    };
    runtime.folders().first()?;
    let refusal = runtime.accepts(coming).err()?;
    runtime.accepts(now).is_ok().then_some(refusal)
}
