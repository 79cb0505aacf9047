//! Finds every fault of a bundle at once, for its author.

use std::path::Path;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::identity::listed_files;
use super::{
    Declarations, Identity, Kind, POLICY_FILE, PolicyFile, Snapshot, Stamps, check_module_id,
    identify, is_agent_file,
};
use crate::document::{Document, Format, Position, Text};
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::derived;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    /// It installs, but merges less well or may surprise its host.
    Warning,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    /// Relative to the bundle; empty for the bundle as a whole.
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub message: String,
}

impl Finding {
    fn new(
        severity: Severity,
        file: &str,
        at: Option<Position>,
        message: impl ToString,
    ) -> Finding {
        let (line, column) = at.map(|at| (at.line, at.column)).unzip();
        Finding {
            severity,
            file: file.to_owned(),
            line,
            column,
            message: message.to_string(),
        }
    }
}

/// `check_source` judges the source of a module or include.
pub fn validate(
    path: &Path,
    limits: &Limits,
    check_source: &(dyn Fn(&str) -> Result<()> + Sync),
) -> Result<(Option<Identity>, Vec<Finding>)> {
    let (snapshot, faults) = Snapshot::read_leniently(path, &mut Stamps::default(), limits)?;
    let identified = identify(path, limits, false);
    let identity = identified.clone().ok().flatten();
    let checker = Checker {
        snapshot: &snapshot,
        identity: identity.as_ref(),
        limits,
        check_source,
    };
    let by_file: Vec<Vec<Finding>> = snapshot
        .listing
        .files()
        .par_iter()
        .map(|(file, _)| checker.file(file))
        .collect::<Result<_>>()?;
    let mut findings: Vec<Finding> = by_file.into_iter().flatten().collect();
    let is_explained = findings.iter().any(|finding| {
        finding.severity == Severity::Error
            && super::manifest_names().any(|name| name == finding.file)
    });
    match identified {
        Ok(None) => {
            let message = "no manifest names this bundle, so it can only be installed as a plain directory, with --slug";
            findings.push(Finding::new(Severity::Error, "", None, message));
        }
        Err(error) if !is_explained => {
            findings.push(Finding::new(Severity::Error, "", None, error))
        }
        _ => {}
    }
    findings.extend(
        faults
            .iter()
            .map(|(file, fault)| Finding::new(Severity::Error, file, None, fault)),
    );
    for twin in super::case_twins(snapshot.listing.paths()) {
        findings.push(Finding::new(
            Severity::Warning,
            twin,
            None,
            "another file's name differs only in case",
        ));
    }
    findings.sort_by(|one, other| {
        (&one.file, one.line, one.column).cmp(&(&other.file, other.line, other.column))
    });
    Ok((identity, findings))
}

struct Checker<'a> {
    snapshot: &'a Snapshot,
    identity: Option<&'a Identity>,
    limits: &'a Limits,
    check_source: &'a (dyn Fn(&str) -> Result<()> + Sync),
}

impl Checker<'_> {
    fn file(&self, file: &str) -> Result<Vec<Finding>> {
        let is_parsed = self
            .snapshot
            .listing
            .get(file)
            .is_some_and(|state| !state.is_link() && state.size <= self.limits.parsed_bytes);
        let Some(format) = Format::of(file).filter(|_| is_parsed) else {
            return Ok(Vec::new());
        };
        let bytes = self.snapshot.load(file)?.unwrap_or_default();
        if crate::limits::is_too_dense(&bytes, self.limits.parsed_bytes) {
            return Ok(Vec::new());
        }
        let severity = if format == Format::Markdown && file != "bundle.md" {
            Severity::Warning
        } else {
            Severity::Error
        };
        let Some(text) = Text::decode(&bytes) else {
            return Ok(vec![Finding::new(
                severity,
                file,
                None,
                "it is not UTF-8 text, or UTF-16 with a BOM",
            )]);
        };
        let document = match Document::parse(format, &text.body, self.limits.nesting) {
            Ok(document) => document,
            Err(error) => {
                let subject = if format == Format::Markdown {
                    "the front matter is not YAML: "
                } else {
                    ""
                };
                return Ok(vec![Finding::new(
                    severity,
                    file,
                    Some(error.position),
                    format!("{subject}{}", error.message()),
                )]);
            }
        };
        let mut findings = Vec::new();
        let mut add = |severity, at, message: String| {
            findings.push(Finding::new(severity, file, at, message))
        };
        for entry in document.data().repeated_keys() {
            add(
                Severity::Warning,
                Some(document.position(entry.whole)),
                format!("the key `{}` is repeated", entry.key()),
            );
        }
        if let Some(error) = (file == POLICY_FILE)
            .then(|| PolicyFile::rules(&bytes).err())
            .flatten()
        {
            add(
                Severity::Error,
                None,
                error
                    .to_string()
                    .trim_start_matches(POLICY_FILE)
                    .trim_start_matches([':', ' '])
                    .to_owned(),
            );
        }
        if let Some(identity) = self.identity {
            self.fields(identity, file, &document, &mut add)?;
        }
        Ok(findings)
    }

    fn fields(
        &self,
        identity: &Identity,
        file: &str,
        document: &Document<'_>,
        add: &mut dyn FnMut(Severity, Option<Position>, String),
    ) -> Result<()> {
        let (kind, listing) = (identity.kind, &self.snapshot.listing);
        let is_manifest = identity.manifest_path() == Some(file);
        if is_manifest {
            for keys in kind
                .traits()
                .required
                .iter()
                .filter(|keys| document.data().at(keys).is_none())
            {
                add(
                    Severity::Error,
                    Some(Position { line: 1, column: 1 }),
                    format!("`{keys}` is missing"),
                );
            }
            for (path, item) in
                listed_files(kind, document.data()).filter(|(path, _)| listing.get(path).is_none())
            {
                add(
                    Severity::Error,
                    Some(document.position(item.raw)),
                    format!("{path} is listed but is not in the bundle"),
                );
            }
        }
        if is_manifest
            || (kind == Kind::Amplifier
                && (is_agent_file(file) || document.data().get("bundle").is_some()))
        {
            let declared = Declarations::of(document, kind);
            let modules = declared.modules.iter().filter_map(|module| {
                Some((
                    check_module_id(&module.id).and((self.check_source)(module.source.as_ref()?)),
                    module.line,
                ))
            });
            for (checked, line) in modules.chain(
                declared
                    .includes
                    .iter()
                    .map(|(source, line)| ((self.check_source)(source), *line)),
            ) {
                if let Err(error) = checked {
                    add(
                        Severity::Error,
                        Some(Position { line, column: 1 }),
                        error.to_string(),
                    );
                }
            }
        }
        for field in derived::fields(file, document, &kind.policy()) {
            let input = match field.file(listing) {
                Some(path) => self.snapshot.load(&path)?,
                None => field.content().map(<[u8]>::to_vec),
            };
            if input.is_none_or(|input| derived::sha256(&input) != field.hash) {
                add(
                    Severity::Error,
                    Some(field.position),
                    format!("{} is not the SHA-256 of its content", field.address),
                );
            }
        }
        Ok(())
    }
}
