//! The library's face for a host program: a home, a plan, and applying it.

use std::path::Path;

use crate::engine::report::{AgentReport, Drift};
use crate::engine::{Engine, Placement, Settings, Store};
use crate::error::Error;
use crate::merge::Change;
use crate::progress::Silent;
use crate::store::Homes;

/// A home of agents: the same settings, registry, ledger and locks that the `agent` program uses.
pub struct Home(Store);

/// How one agent stands to its bundle: before an upgrade, as its plan, or after one, as its result.
#[derive(Debug)]
pub struct Report(AgentReport);

impl Home {
    /// Opens the home below `path`, as `AGENT_BUNDLES_HOME` would name it. It is made on the first write.
    pub fn at(path: impl AsRef<Path>) -> Result<Home, Error> {
        Store::open(Homes::below(path.as_ref())?, false).map(Home)
    }

    /// Opens the home that the `agent` program would use.
    pub fn from_environment() -> Result<Home, Error> {
        Store::open(Homes::from_environment()?, false).map(Home)
    }

    fn engine(&self) -> Result<Engine<'_>, Error> {
        Engine::new(&self.0, Settings { explain_files: true, ..Settings::default() }, &Silent)
    }

    /// The slugs of the installed agents.
    pub fn agents(&self) -> Result<Vec<String>, Error> {
        Ok(self.engine()?.list()?.into_iter().map(|agent| agent.slug).collect())
    }

    /// Installs the bundle at a path or URL, or with a registered slug.
    pub fn install(&self, source: &str) -> Result<Report, Error> {
        let engine = self.engine()?;
        engine.recover_all()?;
        Report::of(engine.install(&[(source.to_owned(), engine.bundle(source))], Placement::default()))
    }

    /// Plans the upgrade of an agent, named by its slug or by a bundle's path or URL. No live file is written.
    pub fn plan(&self, agent: &str) -> Result<Report, Error> {
        let engine = self.engine()?;
        Report::of(engine.diff(&[engine.agent(agent, None)?], false))
    }

    /// Carries out a report from [`Home::plan`], or fails without writing if live or the bundle has changed since.
    ///
    /// Conflicts are no error: they are in the result, and everything else has been applied.
    pub fn apply(&self, plan: &Report) -> Result<Report, Error> {
        let saved = plan
            .0
            .plan
            .as_ref()
            .ok_or_else(|| Error::new("this report is not a plan").with_hint("get one from `Home::plan`"))?;
        let engine = self.engine()?;
        engine.recover_all()?;
        Report::of(engine.apply(std::slice::from_ref(saved)))
    }
}

impl Report {
    fn of(mut reports: Vec<AgentReport>) -> Result<Report, Error> {
        let report = reports.pop().unwrap_or_default();
        match &report.error {
            Some(message) => Err(report.hint.iter().fold(Error::new(message), Error::with_hint)),
            None => Ok(Report(report)),
        }
    }

    /// The agent's slug.
    pub fn slug(&self) -> &str {
        &self.0.slug
    }

    /// The live directory.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// In a plan, the drift that there is; in a result, the drift that is left.
    pub fn drift(&self) -> Drift {
        self.0.drift
    }

    /// Every field, section and file that was not in sync.
    pub fn changes(&self) -> &[Change] {
        &self.0.changes
    }

    /// What a person should know, such as a remote that gave no answer.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }
}
