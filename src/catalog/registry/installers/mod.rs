//! Reads what other installers have recorded of their copies. It writes none of their files.

mod apm;
mod claude;
mod content_hash;
mod copy;
mod gh;
mod places;
mod plugins;
mod skills;

use std::collections::HashSet;
use std::path::Path;

pub use claude::plugin_folders;
pub use content_hash::content_hash;
pub use copy::{Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream};
pub use places::SearchFolders;
pub use plugins::loaded_by_codex;

use crate::limits::Limits;
use crate::store::Homes;
use crate::tree::Digest;

/// Every copy that an installer has recorded in `places`, once. A record that is faulty is there as its fault.
pub fn find(places: &SearchFolders, limits: &Limits) -> Vec<InstallerItem> {
    // `gh skill` also writes the lock of `npx skills`, and its own record says more.
    let mut all = gh::read(places, limits);
    let mut locked = skills::read(places);
    locked.retain(|it| {
        let is_stamped =
            |stamped: &InstallerItem| it.name.rsplit('/').next() == Some(&stamped.name);
        !it.is_nothing_to_adopt() || !all.iter().any(is_stamped)
    });
    all.extend(locked);
    all.extend(claude::read(places));
    all.extend(
        places
            .user
            .iter()
            .flat_map(|user| plugins::read(&user.home)),
    );
    all.extend(apm::read(places));
    for recorded in &mut all {
        if let Ok(copy) = &recorded.copy
            && let Err(refusal) = places.check_links(&copy.folder)
        {
            recorded.copy = Err(refusal);
        }
    }
    let mut folders = HashSet::new();
    all.retain(|recorded| match &recorded.copy {
        Ok(copy) => folders.insert(Homes::resolved(&copy.folder)),
        Err(_) => true,
    });
    all
}

/// Sums up what installers have recorded of one folder, so that it changes when one of them replaces the folder.
///
/// It is empty if none has a record that can be read. APM is left out, since it overwrites no edit.
pub fn mark(folder: &Path) -> String {
    let mut entries = skills::entries_for(folder);
    let plugin = plugin_folders(folder).ok().flatten();
    entries.extend(plugin.and_then(|it| it.entry().map(ToString::to_string)));
    entries.extend(plugins::mark(folder));
    let stamped = gh::read_skill(folder, &Limits::default()).and_then(|it| it.copy.ok()?.base);
    if let Some(RecordedBase::Tree(id)) = stamped {
        entries.push(id);
    }
    match entries.is_empty() {
        true => String::new(),
        false => Digest::of(entries.concat()).to_string(),
    }
}

/// The installer that made `folder`, going by its stamp or by the records in `places`.
pub fn maker_of(folder: &Path, places: &SearchFolders, limits: &Limits) -> Option<Installer> {
    let real = Homes::resolved(folder);
    let is_it = |copy: &InstallerCopy| Homes::resolved(&copy.folder) == real;
    let recorded = gh::read_skill(folder, limits).or_else(|| {
        let mut all = find(places, limits).into_iter();
        all.find(|item| item.copy.as_ref().is_ok_and(is_it))
    });
    Some(recorded?.installer)
}
