//! An index of any kind, and which of its entries a name means.

use std::collections::{BTreeMap, HashMap};

use super::catalogue::{IndexContent, PassedOver};
use super::entry::{EntryRank, IndexEntry, ListedRelease};
use crate::bundle::BundleKind;
use crate::error::{Error, Result, did_you_mean};
use crate::source::Source;
use crate::tree::Slug;

/// Whether two bundles have the same files.
pub type FileEquality<'a> = &'a dyn Fn(&Source, &Source) -> bool;

/// The entries of a collection, a marketplace or an index of releases.
pub struct Index {
    pub source: Source,
    /// Why this is the last good copy and not the remote's answer.
    pub outage: Option<Error>,
    /// How many seconds ago the remote sent it, if it was not asked in this run.
    pub age: Option<u64>,
    catalogue: IndexContent,
    /// What each slug means, after copies and namesakes are settled.
    by_slug: BTreeMap<Slug, IndexEntry>,
    /// The positions of the entries that a file lists, by their names and by their slugs.
    listed: HashMap<String, usize>,
}

impl Index {
    pub(super) fn new(
        source: Source,
        mut catalogue: IndexContent,
        are_identical: FileEquality<'_>,
    ) -> Index {
        let mut namesakes: BTreeMap<&Slug, Vec<&IndexEntry>> = BTreeMap::new();
        let mut listed = HashMap::new();
        for (position, entry) in catalogue.entries.iter().enumerate() {
            namesakes.entry(&entry.slug).or_default().push(entry);
            if entry.listed_in.is_some() {
                listed.entry(entry.name.clone()).or_insert(position);
            }
        }
        // Slugs come second, so that none takes the place of another entry's exact name.
        for (position, entry) in catalogue.entries.iter().enumerate() {
            if entry.listed_in.is_some() {
                listed.entry(entry.slug.to_string()).or_insert(position);
            }
        }
        let mut by_slug = BTreeMap::new();
        for (slug, entries) in namesakes {
            let entry = choose_among_namesakes(entries, are_identical, &mut catalogue.passed_over);
            count_if_skipped(&entry, &mut catalogue.passed_over);
            by_slug.insert(slug.clone(), entry);
        }
        Index {
            source,
            outage: None,
            age: None,
            catalogue,
            by_slug,
            listed,
        }
    }

    /// A marketplace's name.
    pub fn name(&self) -> Option<&str> {
        self.catalogue.name.as_deref()
    }

    /// Whether its entries are the agents of a project.
    pub fn is_project(&self) -> bool {
        let mut entries = self.catalogue.entries.iter();
        entries.any(|entry| entry.pins.is_some())
    }

    /// What [`Index::own_entries`] leaves out.
    pub fn passed_over(&self) -> &PassedOver {
        &self.catalogue.passed_over
    }

    /// One entry for each slug, in their order.
    pub fn entries(&self) -> impl Iterator<Item = &IndexEntry> {
        self.by_slug.values()
    }

    /// The entries that installing everything takes.
    pub fn own_entries(&self) -> impl Iterator<Item = &IndexEntry> {
        self.entries().filter(|entry| entry.reach.is_own())
    }

    /// The entries that picking `*` takes: those below the root, or the root if it is the only bundle.
    pub fn outermost_entries(&self) -> Vec<&IndexEntry> {
        let is_below_root =
            |entry: &&IndexEntry| matches!(entry.reach, EntryRank::Own | EntryRank::InRoot);
        let below_root: Vec<&IndexEntry> = self.entries().filter(is_below_root).collect();
        if below_root.is_empty() {
            return self.own_entries().collect();
        }
        below_root
    }

    /// The entry that a name, a former name or a path in the collection means.
    pub fn find(&self, name: &str) -> Option<&IndexEntry> {
        if name.contains('/') {
            let path = name.trim_start_matches("./").trim_end_matches('/');
            let mut entries = self.catalogue.entries.iter();
            return entries.find(|entry| entry.path.as_deref() == Some(path));
        }
        let by_slug = self.by_slug.get(&Slug::new(name).ok()?);
        // Two keys of a file may have one slug, and each is still found as it is spelled.
        if by_slug.is_some_and(|entry| entry.listed_in.is_none()) {
            return by_slug;
        }
        self.listed(name).ok()
    }

    /// The skill of this name, though a plugin may have the name too.
    pub fn find_skill(&self, name: &str) -> Option<&IndexEntry> {
        let slug = Slug::new(name).ok()?;
        let mut entries = self
            .by_slug
            .get(&slug)
            .into_iter()
            .chain(&self.catalogue.entries);
        entries.find(|entry| entry.slug == slug && entry.kind == Some(BundleKind::Skill))
    }

    /// The entry that a file lists under a name, or has renamed from it.
    pub fn listed(&self, name: &str) -> Result<&IndexEntry> {
        let mut current = name;
        // Renames may be chained, or even go round.
        for _ in 0..=self.catalogue.renames.len() {
            if let Some(position) = self.position(current) {
                return Ok(&self.catalogue.entries[position]);
            }
            match self.catalogue.renames.get(current) {
                Some(Some(next)) => current = next,
                Some(None) => {
                    return Err(Error::not_found(format!(
                        "{} has withdrawn `{name}`",
                        self.source
                    )));
                }
                None => break,
            }
        }
        Err(self.lacks(name))
    }

    fn position(&self, name: &str) -> Option<usize> {
        let exact = self.listed.get(name);
        exact
            .or_else(|| self.listed.get(Slug::new(name).ok()?.as_str()))
            .copied()
    }

    /// The error for a name that means no entry.
    pub fn lacks(&self, name: &str) -> Error {
        let error = Error::not_found(format!("{} has no `{name}`", self.source));
        match did_you_mean(name, self.entries().map(|entry| entry.name.as_str())) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }

    /// The members of a group, each `key` or `key@version`.
    pub fn group(&self, name: &str) -> Option<&[String]> {
        let groups = &self.catalogue.groups;
        let members = groups.get(name).or_else(|| {
            let slug = Slug::new(name).ok()?;
            let has_slug = |key: &&String| Slug::new(key).is_ok_and(|key| key == slug);
            groups.get(groups.keys().find(has_slug)?)
        });
        members.map(Vec::as_slice)
    }
}

/// Of entries with one slug, the one that it means; if that is not clear, an entry that says so.
fn choose_among_namesakes(
    mut entries: Vec<&IndexEntry>,
    are_identical: FileEquality<'_>,
    passed_over: &mut PassedOver,
) -> IndexEntry {
    entries.sort_by_key(|entry| (rank(entry), is_off_the_usual_path(entry)));
    let mut chosen = entries[0].clone();
    let mut rival = None;
    for other in &entries[1..] {
        let is_found = chosen.listed_in.is_none() && other.listed_in.is_none();
        if let (Ok(one), Ok(another)) = (chosen.source(), other.source())
            && is_found
            && are_identical(&one, &another)
        {
            passed_over.copies += 1;
        } else if is_found && rank(other) == rank(&chosen) {
            rival = rival.or(Some(other));
        } else {
            passed_over.namesakes += 1;
        }
    }
    if let Some(rival) = rival {
        let [one, other] = [&chosen, *rival].map(|entry| entry.path.clone().unwrap_or_default());
        let message = format!(
            "two bundles claim the slug `{}`: {one} and {other}",
            chosen.slug
        );
        let fault =
            Error::invalid(message).with_hint(format!("pick one by its path, as in --pick {one}"));
        chosen.releases = vec![ListedRelease::failed(fault)];
    }
    chosen
}

/// Lower is better.
fn rank(entry: &IndexEntry) -> (EntryRank, bool) {
    let path = entry.path.as_deref().unwrap_or_default();
    let is_hidden = path.split('/').any(|step| step.starts_with('.'));
    (entry.reach, is_hidden)
}

/// Of identical copies, the one in `skills/` is the likeliest to be kept up.
fn is_off_the_usual_path(entry: &IndexEntry) -> bool {
    let path = entry.path.as_deref().unwrap_or_default();
    entry.listed_in.is_none() && !path.starts_with("skills/")
}

fn count_if_skipped(entry: &IndexEntry, passed_over: &mut PassedOver) {
    match entry.reach {
        EntryRank::Root | EntryRank::Own => {}
        EntryRank::Elsewhere => passed_over.elsewhere += 1,
        EntryRank::InRoot | EntryRank::Nested => passed_over.nested += 1,
        EntryRank::Unlisted => passed_over.unlisted += 1,
        EntryRank::Unlocked => passed_over.unlocked += 1,
        EntryRank::Regrouped => passed_over.regrouped += 1,
    }
}
