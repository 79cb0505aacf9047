//! Whether an agent's runtimes have what its live directory has. No command is run to tell.

use super::links::{self, LinkState};
use super::mirror::Mirror;
use super::table::{Reach, Runtime};
use crate::error::Result;
use crate::merge::Address;
use crate::store::{Record, Store};
use crate::wording::listed;

/// How an agent's runtimes differ from its live directory.
#[derive(Clone, Debug, Default)]
pub struct RuntimeState {
    /// What an upgrade would put right, in words.
    pub lacking: Vec<String>,
    /// What only a person can put right, in words. Until then nobody knows what really runs.
    pub foreign: Vec<String>,
    /// The changes that have not arrived in the runtime that holds the agent.
    pub undelivered: Vec<Address>,
}

impl RuntimeState {
    /// Looks at each runtime of an agent. One that cannot be looked at is among the foreign findings.
    pub fn of(store: &Store, record: &Record) -> RuntimeState {
        let mut state = RuntimeState::default();
        state.add_links(store, record);
        for name in &record.runtimes {
            let added =
                Runtime::named(store, name).and_then(|runtime| state.add(store, record, &runtime));
            if let Err(error) = added {
                state.foreign.push(error.to_string());
            }
        }
        state
    }

    pub fn is_behind(&self) -> bool {
        !self.lacking.is_empty()
    }

    fn add_links(&mut self, store: &Store, record: &Record) {
        for link in &record.runtime_links {
            let shown = link.display();
            match links::state(link, &record.live(&store.homes)) {
                LinkState::Right => {}
                LinkState::Lost => self.lacking.push(format!("its link {shown} is gone")),
                LinkState::Taken => {
                    self.foreign.push(format!("{shown} is no longer a link to it, so something else runs there; move that away and upgrade"));
                }
            }
        }
    }

    fn add(&mut self, store: &Store, record: &Record, runtime: &Runtime<'_>) -> Result<()> {
        match &runtime.reach {
            Reach::Folder(_) => {}
            Reach::HandOff(hand_off) => {
                let findings = hand_off.check(record)?;
                self.lacking.extend(findings.lacking);
                self.foreign.extend(findings.foreign);
            }
            Reach::PullAndPush(connection) => {
                let mirror = Mirror::read(store, record, connection)?;
                if !mirror.is_delivered() {
                    self.undelivered = mirror
                        .pending()?
                        .into_iter()
                        .map(|change| change.address)
                        .collect();
                    self.lacking.push(format!(
                        "not delivered to {} yet: {}",
                        runtime.name,
                        listed(&self.undelivered)
                    ));
                }
            }
        }
        Ok(())
    }
}
