//! The library's face for a host program: a home, a plan, and applying it.

use std::path::Path;

use crate::engine::report::{AgentReport, Drift};
use crate::engine::{Engine, Placement, Settings, Store};
use crate::error::Error;
use crate::merge::Change;
use crate::process::STACK_SIZE;
use crate::progress::Silent;
use crate::store::Homes;

/// A home of agents: the same settings, registry, ledger and locks that the `agent` program uses.
pub struct Home(Store);

/// How one agent stands to its bundle: before an upgrade, as its plan, or after one, as its result.
#[derive(Debug)]
pub struct Report(AgentReport);

impl Home {
    /// Opens the home below `path`, as `AGENT_BUNDLES_HOME` would name it. It is made on the first write.
    ///
    /// `config.yaml` is read now, and not again.
    pub fn at(path: impl AsRef<Path>) -> Result<Home, Error> {
        Store::open(Homes::below(path.as_ref())?, false).map(Home)
    }

    /// Opens the home that the `agent` program would use.
    pub fn from_environment() -> Result<Home, Error> {
        Store::open(Homes::from_environment()?, false).map(Home)
    }

    fn engine(&self) -> Result<Engine<'_>, Error> {
        Engine::new(
            &self.0,
            Settings {
                explain_files: true,
                ..Settings::default()
            },
            &Silent,
        )
    }

    /// The slugs of the installed agents.
    pub fn agents(&self) -> Result<Vec<String>, Error> {
        Ok(self
            .engine()?
            .list()?
            .into_iter()
            .map(|agent| agent.slug)
            .collect())
    }

    /// Installs the bundle at a path or URL, or with a registered slug.
    pub fn install(&self, source: &str) -> Result<Report, Error> {
        self.report(|engine| {
            engine.recover_all()?;
            Ok(engine.install(
                &[(source.to_owned(), engine.bundle(source))],
                Placement::default(),
            ))
        })
    }

    /// Plans the upgrade of an agent, named by its slug or by a bundle's path or URL. No live file is written.
    pub fn plan(&self, agent: &str) -> Result<Report, Error> {
        self.report(|engine| Ok(engine.diff(&[engine.agent(agent, None)?], false)))
    }

    /// Carries out a report from [`Home::plan`], or fails without writing if live or the bundle has changed since.
    ///
    /// Conflicts are no error: they are in the result, and everything else has been applied. It is an error if the
    /// operator's reload command fails; the files are in place then, and applying the next plan runs it again.
    pub fn apply(&self, plan: &Report) -> Result<Report, Error> {
        let saved = plan.0.plan.as_ref().ok_or_else(|| {
            Error::new("this report is not a plan").with_hint("get one from `Home::plan`")
        })?;
        self.report(|engine| {
            engine.recover_all()?;
            Ok(engine.apply(std::slice::from_ref(saved)))
        })
    }

    /// Runs an operation on one agent.
    fn report(
        &self,
        operation: impl FnOnce(&Engine<'_>) -> Result<Vec<AgentReport>, Error> + Send,
    ) -> Result<Report, Error> {
        on_deep_stacks(
            std::thread::available_parallelism()
                .map_or(1, usize::from)
                .min(16),
            || {
                let engine = self.engine()?;
                let mut report = operation(&engine)?.pop().unwrap_or_default();
                if let Some(message) = &report.error {
                    return Err(report
                        .hint
                        .iter()
                        .fold(Error::new(message), Error::with_hint));
                }
                let (warnings, faults) = engine.notices();
                warnings
                    .into_iter()
                    .chain(faults.iter().map(Error::to_string))
                    .for_each(|warning| report.warn(warning));
                Ok(Report(report))
            },
        )
    }
}

/// Runs `work` on threads of our own. Parsing and merging recurse, and a host's stacks may be too small for that.
pub(crate) fn on_deep_stacks<T: Send>(
    threads: usize,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_SIZE)
        .build();
    pool.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?
        .install(work)
}

impl Report {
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
