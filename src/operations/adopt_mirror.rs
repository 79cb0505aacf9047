//! Adopting an agent that a runtime holds: its mirror is made from a pull. Nothing is pushed.

use tempfile::TempDir;

use super::new_agent::NewAgent;
use crate::bundle::{self, Snapshot};
use crate::error::{Error, Result};
use crate::merge::TreeMerge;
use crate::plan::{Comparison, Context, Plan};
use crate::runtime::mirror::{Connection, Mirror, Moment, Pull};
use crate::store::{Record, SyncPoint};

/// A mirror that is yet to be written.
pub(super) struct NewMirror {
    /// Its files, for the adoption to compare.
    pub copy: TempDir,
    writes: TreeMerge,
    sync: SyncPoint,
}

/// Pulls the agent that is to be adopted.
pub(super) fn pull(
    context: &Context<'_>,
    connection: &Connection<'_>,
    record: &Record,
) -> Result<Pull> {
    let name = &connection.name;
    if let Some(into) = &record.into
        && bundle::has_entries(&record.live(&context.store.homes))
    {
        let error = Error::new(format!(
            "{name} holds the live agent, and {} is not empty; nothing was changed",
            into.display()
        ));
        return Err(error.with_hint(format!("leave out --into to adopt what {name} has")));
    }
    let pull = super::mirroring::pull(context, connection, record)?;
    if pull.is_empty() {
        let error = Error::not_found(format!("{name} has no agent `{}`", record.slug));
        return Err(error.with_hint(format!(
            "--slug NAME names it; `agent install --for {name}` makes a new one"
        )));
    }
    Ok(pull)
}

impl NewMirror {
    /// The release's files with the runtime's values in them, so that layout and whatever an export
    /// leaves out are the bundle's. The caller holds the ledger's content in use until the commit.
    pub(super) fn of(
        context: &Context<'_>,
        connection: &Connection<'_>,
        agent: &NewAgent,
        base: Option<&Snapshot>,
        pull: &Pull,
    ) -> Result<NewMirror> {
        let mut mirror = Mirror::read(context.store, &agent.record, connection)?;
        let (root, release) = match base {
            Some(base) => (Some(&base.root), &base.listing),
            None => (agent.target.root.as_ref(), &agent.target.listing),
        };
        if let Some(root) = root {
            mirror.trees.add(root, release);
        }
        // An earlier uninstall may have left files here. They are replaced, and the history keeps them.
        let leftovers = std::mem::replace(&mut mirror.files, release.clone());
        let mut mirror = mirror.starting_from(release);
        mirror.accept(pull)?;
        let reconciled = mirror.reconcile(pull.listing(), Moment::AnyOther)?;
        mirror.trees.store(&[&reconciled.files, pull.listing()])?;
        Ok(NewMirror {
            copy: mirror.trees.copy(&reconciled.files)?,
            writes: mirror.trees.writes(&leftovers, &reconciled.files)?,
            sync: reconciled.sync_point(pull.listing()),
        })
    }

    /// The adoption of the copy, as a plan that writes the mirror too.
    pub(super) fn add_to(self, context: &Context<'_>, plan: Plan) -> Plan {
        let mut merge = plan.merge;
        merge.writes = self.writes.writes;
        merge.new_blobs.extend(self.writes.new_blobs);
        Plan {
            merge,
            after: plan.after.map(|after| Record {
                sync: Some(self.sync),
                ..after
            }),
            comparison: Comparison {
                root: plan.comparison.record.live(&context.store.homes),
                ..plan.comparison
            },
            ..plan
        }
    }
}
