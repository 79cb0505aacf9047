//! Which of the bundles in a directory its author publishes. Each kind of evidence beats the next:
//!
//! 1. A marketplace that lists plugins of the directory.
//! 2. The `skills` of the plugin at the root, else its folder `skills/`.
//! 3. The search, less test data, templates, translations and what is marked as internal.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::builds::tool_folder;
use super::entry::{EntryRank, IndexEntry};
use super::manifests::ManifestOffer;
use crate::bundle::BundleKind;

/// What lies below one of these folders is test data or a template.
const SAMPLE_FOLDERS: [&str; 10] = [
    "test",
    "tests",
    "testdata",
    "test-data",
    "fixture",
    "fixtures",
    "test-fixtures",
    "template",
    "templates",
    "evals",
];
/// A bundle in a folder of one of these names is a template itself.
const TEMPLATE_NAMES: [&str; 3] = ["template", "skill-template", "template-skill"];
/// What a skill keeps in one of these folders is a part of it, even if it is a skill too.
const SKILL_PART_FOLDERS: [&str; 4] = ["assets", "example", "examples", "references"];
/// Where the text is kept from which each tool's build is made.
const BUILD_INPUT_FOLDERS: [&str; 2] = ["source", "src"];
const TRANSLATION_FOLDERS: [&str; 5] = ["docs", "i18n", "l10n", "locales", "translations"];
/// The languages that are translated into. A test for any two letters would take `go` and `ui` too.
const LANGUAGES: [&str; 22] = [
    "ar", "bn", "cs", "de", "es", "fa", "fr", "he", "hi", "id", "it", "ja", "ko", "nl", "pl", "pt",
    "ru", "th", "tr", "uk", "vi", "zh",
];

/// What a directory's marketplaces and manifests say. Each path starts at the directory.
#[derive(Default)]
pub struct AuthorEvidence {
    /// The folders of the plugins that a marketplace lists.
    pub listed: HashSet<String>,
    /// The folders whose marketplaces list a plugin of their own.
    curated: HashSet<String>,
    /// The `skills` of the plugin at the root.
    pub declared_skills: Vec<String>,
    /// Whether the plugin at the root names servers or hooks.
    pub has_root_programs: bool,
    internal: HashSet<String>,
}

impl AuthorEvidence {
    /// Notes an entry of the marketplace in `folder`.
    pub fn note_listed(&mut self, folder: &str, entry: &IndexEntry) {
        // An entry that only regroups skills leaves them to be offered one by one.
        let (Some(path), Some(definition)) = (&entry.path, &entry.definition) else {
            return;
        };
        if definition.selection().is_none() {
            self.listed.insert(path.clone());
            self.curated.insert(folder.to_owned());
            if path.is_empty() {
                self.declared_skills.extend(definition.skill_paths());
                self.has_root_programs |= definition.has_programs();
            }
        }
    }

    pub fn note_manifest(&mut self, path: &str, offer: ManifestOffer) {
        if path.is_empty() {
            self.declared_skills.extend(offer.skills);
            self.has_root_programs |= offer.has_programs;
        } else if offer.is_internal {
            self.internal.insert(path.to_owned());
        }
    }

    /// Whether a marketplace speaks for this bundle's folder, and does not list it.
    fn leaves_out(&self, entry: &IndexEntry) -> bool {
        let mut folders = Path::new(entry.folder())
            .ancestors()
            .filter_map(Path::to_str);
        matches!(entry.kind, Some(BundleKind::Plugin | BundleKind::Skill))
            && !self.listed.contains(entry.folder())
            && folders.any(|folder| self.curated.contains(folder))
    }
}

/// Ranks the bundles that a search has `found`, beside the `listed` entries of the marketplaces.
pub fn rank(found: &mut [IndexEntry], listed: &[IndexEntry], evidence: &AuthorEvidence) {
    rank_by_place(found, evidence);
    let skill_folders = rank_skills_of_root(found, evidence);
    let unpublished = unpublished(found, &skill_folders);
    // Somebody who names a directory of nothing but templates wants those.
    let is_offered = |entry: &IndexEntry| entry.reach <= EntryRank::Elsewhere;
    let mut with_reasons = found.iter().zip(&unpublished);
    let offers_others = listed.iter().any(is_offered)
        || with_reasons.any(|(entry, reason)| reason.is_none() && is_offered(entry));
    for (entry, reason) in found.iter_mut().zip(unpublished) {
        if evidence.internal.contains(entry.folder()) {
            entry.reach = EntryRank::Internal;
        } else if let Some(reason) = reason.filter(|_| offers_others) {
            entry.reach = reason;
        }
    }
}

/// Ranks each bundle by the nearest one that holds it, and by whether a marketplace leaves it out.
fn rank_by_place(found: &mut [IndexEntry], evidence: &AuthorEvidence) {
    let mut holders = evidence.listed.clone();
    for entry in found.iter() {
        // The manifest beside a marketplace that does not list it stands for no bundle.
        if !evidence.curated.contains(entry.folder()) || !evidence.leaves_out(entry) {
            holders.insert(entry.folder().to_owned());
        }
    }
    let is_root_skill =
        |it: &IndexEntry| it.folder().is_empty() && it.kind == Some(BundleKind::Skill);
    let has_root_skill = found.iter().any(is_root_skill);
    for entry in found {
        let path = Path::new(entry.folder());
        let is_part = has_root_skill && SKILL_PART_FOLDERS.iter().any(|it| path.starts_with(it));
        // What a bundle keeps in `bundles/` stands by itself.
        let holder = path.ancestors().skip(1).find(|above| {
            holders.contains(&*above.to_string_lossy()) && !path.starts_with(above.join("bundles"))
        });
        entry.reach = match holder {
            Some(folder) if folder == "" && !is_part => EntryRank::InRoot,
            Some(_) => EntryRank::Nested,
            None if evidence.leaves_out(entry) => EntryRank::Unlisted,
            None if path == "" => EntryRank::Root,
            None => EntryRank::Own,
        };
    }
}

/// Of what is inside a plugin at the root, keeps its skills. Returns the folders that it has them in.
fn rank_skills_of_root(found: &mut [IndexEntry], evidence: &AuthorEvidence) -> Vec<String> {
    let is_root_plugin =
        |it: &IndexEntry| it.reach == EntryRank::Root && it.kind == Some(BundleKind::Plugin);
    if !evidence.listed.contains("") && !found.iter().any(is_root_plugin) {
        return Vec::new();
    }
    let mut inside = Vec::from_iter(found.iter_mut().filter(|it| it.reach == EntryRank::InRoot));
    for folders in [evidence.declared_skills.clone(), vec!["skills".to_owned()]] {
        let is_in = |entry: &IndexEntry| below_any(entry.folder(), &folders).is_some();
        if inside.iter().any(|entry| is_in(entry)) {
            for entry in inside.iter_mut().filter(|entry| !is_in(entry)) {
                entry.reach = EntryRank::Unlisted;
            }
            return folders;
        }
    }
    Vec::new()
}

/// The rest of `path`, from the nearest of `folders` that it lies in.
fn below_any<'p>(path: &'p str, folders: &[String]) -> Option<&'p str> {
    let rests = folders.iter().map(|it| Path::new(path).strip_prefix(it));
    let rests = rests.filter_map(|rest| rest.ok()?.to_str());
    rests.min_by_key(|rest| rest.len())
}

/// For each bundle, what its path shows it to be, if that is nothing to install. The path of one
/// of the `skill_folders` shows nothing, since the author has named it.
fn unpublished(found: &[IndexEntry], skill_folders: &[String]) -> Vec<Option<EntryRank>> {
    let name_of = |entry: &IndexEntry| Path::new(entry.folder()).file_name().map(ToOwned::to_owned);
    let mut originals = HashSet::new();
    let mut builds: HashMap<&str, usize> = HashMap::new();
    for entry in found {
        if language_step(entry.folder()).is_none() {
            originals.insert(name_of(entry));
        }
        if tool_folder(entry).is_some() {
            *builds.entry(&entry.slug).or_default() += 1;
        }
    }
    let reason = |entry: &IndexEntry| {
        let path = below_any(entry.folder(), skill_folders).unwrap_or(entry.folder());
        let steps = Vec::from_iter(path.split('/'));
        let is_build_input = BUILD_INPUT_FOLDERS.contains(&steps[0])
            && tool_folder(entry).is_none()
            && builds.get(entry.slug.as_str()) > Some(&1);
        if is_sample(path) || is_build_input {
            return Some(EntryRank::Sample);
        }
        let language = language_step(path)?;
        let is_among_translations = steps[..language]
            .last()
            .is_some_and(|above| TRANSLATION_FOLDERS.contains(above));
        (is_among_translations || originals.contains(&name_of(entry)))
            .then_some(EntryRank::Translation)
    };
    found.iter().map(reason).collect()
}

/// Whether the folder at `path` is test data or a template.
pub fn is_sample(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut steps = path.rsplit('/').map(|step| step.trim_matches(['_', '.']));
    steps.next().is_some_and(|it| TEMPLATE_NAMES.contains(&it))
        || steps.any(|step| SAMPLE_FOLDERS.contains(&step))
}

/// The position of the folder above a bundle that is named for a language, as `ja` or `zh-CN` is.
fn language_step(path: &str) -> Option<usize> {
    let (above, _) = path.rsplit_once('/')?;
    above.split('/').position(|step| {
        let (language, region) = step.split_once(['-', '_']).unwrap_or((step, "XX"));
        LANGUAGES.contains(&language) && (region.len() == 2 || region.starts_with("Han"))
    })
}
