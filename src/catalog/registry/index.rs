//! An index of any kind, and which of its entries a name means.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::content::{IndexContent, PassedOver};
use super::definition::PluginDefinition;
use super::entry::{EntryRank, IndexEntry, ListedRelease};
use super::evidence::is_sample;
use crate::bundle::BundleKind;
use crate::error::{Error, Result, did_you_mean};
use crate::source::{Source, join_inside};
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
    content: IndexContent,
    /// The entry of each slug after copies and namesakes are settled, and whether it is below the
    /// root. A plugin at the root often shares its name with one of its skills.
    by_slug: BTreeMap<(Slug, bool), IndexEntry>,
    /// The positions of the entries that a file lists, by their names and by their slugs.
    listed: HashMap<String, usize>,
}

impl Index {
    pub(super) fn new(
        source: Source,
        mut content: IndexContent,
        are_identical: FileEquality<'_>,
    ) -> Index {
        let mut namesakes: BTreeMap<_, Vec<&IndexEntry>> = BTreeMap::new();
        let mut listed = HashMap::new();
        for (position, entry) in content.entries.iter().enumerate() {
            let key = (entry.slug.clone(), entry.reach != EntryRank::Root);
            namesakes.entry(key).or_default().push(entry);
            if entry.listed_in.is_some() {
                listed.entry(entry.name.clone()).or_insert(position);
            }
        }
        // Slugs come second, so that none takes the place of another entry's exact name.
        for (position, entry) in content.entries.iter().enumerate() {
            if entry.listed_in.is_some() {
                listed.entry(entry.slug.to_string()).or_insert(position);
            }
        }
        let mut by_slug = BTreeMap::new();
        for (key, entries) in namesakes {
            let entry = choose_among_namesakes(entries, are_identical, &mut content.passed_over);
            content.passed_over.count(entry.reach);
            by_slug.insert(key, entry);
        }
        Index {
            source,
            outage: None,
            age: None,
            content,
            by_slug,
            listed,
        }
    }

    /// A marketplace's name.
    pub fn name(&self) -> Option<&str> {
        self.content.name.as_deref()
    }

    /// Whether its entries are the agents of a project.
    pub fn is_project(&self) -> bool {
        let mut entries = self.content.entries.iter();
        entries.any(|entry| entry.pins.is_some())
    }

    /// What [`Index::own_entries`] leaves out.
    pub fn passed_over(&self) -> &PassedOver {
        &self.content.passed_over
    }

    /// One entry for each slug, in their order.
    pub fn entries(&self) -> impl Iterator<Item = &IndexEntry> {
        self.by_slug.values()
    }

    /// The entries that installing everything takes.
    pub fn own_entries(&self) -> impl Iterator<Item = &IndexEntry> {
        self.entries().filter(|entry| entry.reach.is_own())
    }

    /// The entries that picking `*` takes: those below the root, or the root if it is the only bundle
    /// or a listed plugin with servers or hooks.
    pub fn outermost_entries(&self) -> Vec<&IndexEntry> {
        let own = Vec::from_iter(self.own_entries());
        let is_listed_root =
            |it: &&IndexEntry| it.reach == EntryRank::Root && it.listed_in.is_some();
        let below_root = Vec::from_iter(self.entries_below_root());
        // A root that its marketplace lists beside other plugins is just one of them.
        let is_whole = own.len() > 1 || self.content.is_root_indivisible;
        if below_root.is_empty() || (is_whole && own.iter().any(is_listed_root)) {
            return own;
        }
        below_root
    }

    /// The offered bundles other than the root, with the root's skills.
    pub fn entries_below_root(&self) -> impl Iterator<Item = &IndexEntry> {
        let entries = self.entries();
        entries.filter(|it| matches!(it.reach, EntryRank::Own | EntryRank::InRoot))
    }

    /// An error for each submodule that could not be fetched and may hold some of the offer. One that is a part of
    /// a bundle in `taken` is reported with that bundle.
    pub fn missing_parts(&self, taken: &[&IndexEntry]) -> Vec<(&str, Error)> {
        let has_root = self.entries().any(|it| it.reach == EntryRank::Root);
        let is_curated = self.own_entries().any(|it| it.listed_in.is_some());
        let may_hold_offer = |path: &&String| {
            let overlaps = |folder: &str| {
                Path::new(path).starts_with(folder) || Path::new(folder).starts_with(path)
            };
            let mut folders = taken.iter().filter_map(|it| it.path.as_ref());
            if folders.any(|folder| Path::new(path).starts_with(folder)) {
                return false;
            }
            match &self.content.declared_skills[..] {
                _ if !has_root => !is_curated && !is_sample(&format!("{path}/")),
                [] => overlaps("skills"),
                declared => declared.iter().any(|it| overlaps(it)),
            }
        };
        let missing = self.content.unfetched.iter().filter(may_hold_offer);
        Vec::from_iter(missing.map(|path| {
            let source = &self.source;
            let error = Error::unreachable(format!(
                "the submodule {path} of {source} could not be fetched, so its bundles were left out"
            ));
            (path.as_str(), error.with_hint("run this again once it can be reached"))
        }))
    }

    /// What [`Index::outermost_entries`] leaves out.
    pub fn passed_over_by_pick(&self) -> PassedOver {
        let mut passed_over = self.passed_over().clone();
        let taken = self.outermost_entries().into_iter();
        passed_over.nested -= taken.filter(|it| it.reach == EntryRank::InRoot).count();
        passed_over
    }

    /// The entry that stands for a collection with a manifest in its top folder: the root, or the
    /// plugin that its marketplace offers under the root's name.
    pub fn principal(&self) -> Option<&IndexEntry> {
        let slug = self.content.root_slug.as_ref()?;
        let roots = Vec::from_iter(self.entries().filter(|it| it.reach == EntryRank::Root));
        match roots[..] {
            [only] => Some(only),
            _ => self.own_entries().find(|entry| entry.slug == *slug),
        }
    }

    /// The entries that only their path names, because their slug means another.
    pub fn named_by_path(&self) -> impl Iterator<Item = &IndexEntry> {
        self.content.entries.iter().filter(|entry| {
            let meant = self.meant_by(&entry.slug);
            entry.path.is_some()
                && meant.is_none_or(|it| {
                    it.path != entry.path || it.source().is_err() != entry.source().is_err()
                })
        })
    }

    /// The collection's marketplaces that cannot be read, beside one that can.
    pub fn faults(&self) -> &[(Source, Error)] {
        &self.content.faults
    }

    /// The entry that a name, a former name or a path in the collection means.
    pub fn find(&self, name: &str) -> Option<&IndexEntry> {
        if name.contains('/') || name == "." {
            let path = join_inside("", name)?;
            let entries = self.content.entries.iter();
            let there = entries.filter(|entry| entry.path.as_ref() == Some(&path));
            return there.min_by_key(|entry| entry.reach);
        }
        let meant = self.meant_by(&Slug::new(name).ok()?);
        // Two keys of a file may have one slug, and each is still found as it is spelled.
        match meant {
            Some(entry) if entry.listed_in.is_none() || entry.name == name => meant,
            _ => self.listed(name).ok(),
        }
    }

    fn meant_by(&self, slug: &Slug) -> Option<&IndexEntry> {
        let mut keys = [false, true].into_iter().map(|below| (slug.clone(), below));
        keys.find_map(|key| self.by_slug.get(&key))
    }

    /// The skill of this name, though a plugin may have the name too.
    pub fn find_skill(&self, name: &str) -> Option<&IndexEntry> {
        self.find_of_kind(&Slug::new(name).ok()?, BundleKind::Skill)
    }

    /// The bundle of this slug and kind, whether or not the collection offers it.
    pub fn find_of_kind(&self, slug: &Slug, kind: BundleKind) -> Option<&IndexEntry> {
        let settled = self.by_slug.get(&(slug.clone(), true));
        let settled = settled.filter(|entry| entry.kind == Some(kind));
        let entries = settled.into_iter().chain(self.all_of_kind(slug, kind));
        entries.min_by_key(|entry| entry.precedence())
    }

    /// Every bundle of this slug and kind, with its copies and namesakes.
    pub fn all_of_kind(&self, slug: &Slug, kind: BundleKind) -> impl Iterator<Item = &IndexEntry> {
        let entries = self.content.entries.iter();
        entries.filter(move |entry| entry.slug == *slug && entry.kind == Some(kind))
    }

    /// Whether a marketplace or manifest names this very folder, though it may not be there.
    pub fn declares(&self, folder: &str) -> bool {
        let mut listed = self
            .content
            .entries
            .iter()
            .filter(|it| it.listed_in.is_some());
        self.content.declared_skills.iter().any(|it| it == folder)
            || listed.any(|entry| {
                let skills = entry
                    .definition
                    .iter()
                    .flat_map(PluginDefinition::skill_paths);
                let mut skills = skills.filter_map(|path| join_inside(entry.folder(), &path));
                entry.path.is_some() && (entry.folder() == folder || skills.any(|it| it == folder))
            })
    }

    /// Whether the `renames` of a marketplace lead from this name to `null`.
    pub fn has_withdrawn(&self, name: &str) -> bool {
        let renames = &self.content.renames;
        let chain = std::iter::successors(renames.get(name), |next| renames.get(next.as_ref()?));
        chain.take(renames.len()).any(Option::is_none)
    }

    /// The entry that a file lists under a name, or has renamed from it.
    pub fn listed(&self, name: &str) -> Result<&IndexEntry> {
        let mut current = name;
        // Renames may be chained, or even go round.
        for _ in 0..=self.content.renames.len() {
            if let Some(position) = self.position(current) {
                return Ok(&self.content.entries[position]);
            }
            match self.content.renames.get(current) {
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
        let groups = &self.content.groups;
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
    entries.sort_by_key(|entry| (entry.precedence(), is_off_the_usual_path(entry)));
    let mut chosen = entries[0].clone();
    let mut rival = None;
    for other in &entries[1..] {
        let is_found = chosen.listed_in.is_none() && other.listed_in.is_none();
        // Comparing two folders may start git, so it is left for those that could be copies.
        if other.reach >= EntryRank::Alias {
            passed_over.count(other.reach);
        } else if let (Ok(one), Ok(another)) = (chosen.source(), other.source())
            && is_found
            && (other.reach, other.manifest()) == (chosen.reach, chosen.manifest())
            && are_identical(&one, &another)
        {
            passed_over.copies += 1;
        } else if is_found && other.precedence() == chosen.precedence() {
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

/// Of identical copies, the one in `skills/` is the likeliest to be kept up.
fn is_off_the_usual_path(entry: &IndexEntry) -> bool {
    entry.listed_in.is_none() && !entry.folder().starts_with("skills/")
}
