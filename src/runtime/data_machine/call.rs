//! Starts `wp` for a site: one at a time, and once for the requests of all agents that this run is working on.
//!
//! Each start of WordPress takes most of a second and alters tables, so two at once can deadlock.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use super::Site;
use crate::error::{Error, Result};
use crate::runtime::command::CommandRunner;

const HELPER: &[&str] = &[
    include_str!("helper/Overtaken.php"),
    include_str!("helper/Transaction.php"),
    include_str!("helper/WebUser.php"),
    include_str!("helper/Push.php"),
    include_str!("helper/Folder.php"),
    include_str!("helper/Agent.php"),
    include_str!("helper/Records.php"),
    include_str!("helper/Manifest.php"),
    include_str!("helper/Memory.php"),
    include_str!("helper/Prompts.php"),
    include_str!("helper/Artifacts.php"),
    include_str!("helper/Steps.php"),
    include_str!("helper/PromptFiles.php"),
    include_str!("helper/Renames.php"),
    include_str!("helper/Removed.php"),
    include_str!("helper/Schedule.php"),
    include_str!("helper/Pipelines.php"),
    include_str!("helper/Flows.php"),
    include_str!("helper/Installed.php"),
    include_str!("helper/Lifecycle.php"),
    include_str!("helper/Helper.php"),
];
/// What starts each of the helper's answers, among whatever WordPress and its plugins print.
const ANSWER_MARK: &str = "agent-bundles-answer:";
const MOST_OUTPUT_BYTES: u64 = 1 << 30;

impl Site<'_> {
    /// Returns the helper's answer to one request.
    pub(super) fn call(&self, request: Value, runner: &CommandRunner<'_>) -> Result<Value> {
        runner.batches.ask(self.name.as_str(), request, |requests| {
            let mut answers = Vec::new();
            // The helper answers in order. If PHP dies, the first request without an answer gets the blame.
            while let Some(rest @ [_, ..]) = requests.get(answers.len()..) {
                let (given, failure) = self.run_helper(rest, runner);
                // With no answer at all it may be the site that is down, and that is not tried once for each agent.
                let failed = match given.len() {
                    0 => rest.len(),
                    count => usize::from(count < rest.len()),
                };
                answers.extend(given.into_iter().map(Ok));
                answers.extend(vec![Err(failure); failed]);
            }
            answers
        })
    }

    /// Returns the answers that came, and the error for a request that got none.
    fn run_helper(&self, requests: &[Value], runner: &CommandRunner<'_>) -> (Vec<Value>, Error) {
        let mut words = self.settings.wp.clone();
        if words.is_empty() {
            words.push("wp".to_owned());
        }
        let _alone = match self.store.ledger.lock_site(&words, runner.progress) {
            Ok(lock) => lock,
            Err(error) => return (Vec::new(), error),
        };
        words.extend(["eval-file", "-"].map(str::to_owned));
        let (what, program) = (format!("the call to {}", self.name), program(requests));
        let (output, ran) = runner
            .command(&what, &words, self.settings.timeout())
            .env(&self.settings.env)
            .input(program.as_bytes())
            .tethered()
            .output_anyway(MOST_OUTPUT_BYTES);
        let output = String::from_utf8_lossy(&output);
        let answers = output
            .lines()
            .filter_map(|line| line.strip_prefix(ANSWER_MARK))
            .map_while(|encoded| serde_json::from_slice(&BASE64.decode(encoded.trim()).ok()?).ok());
        let failure = ran.err().unwrap_or_else(|| self.no_answer());
        (answers.collect(), failure)
    }

    pub(super) fn no_answer(&self) -> Error {
        let name = self.name;
        Error::invalid(format!("the call to {name} ended without an answer from our helper"))
            .with_hint("check that `wp` in config.yaml is WP-CLI and gets its standard input (`docker exec` needs -i)")
    }
}

/// The helper's files as one, with a call at the end. Base64 keeps the requests from ever being read as code.
fn program(requests: &[Value]) -> String {
    let requests = BASE64.encode(Value::from(requests).to_string());
    format!("{}\nHelper::answer('{requests}');\n", HELPER.join("?>"))
}
