//! Finds every fault of a bundle at once, for its author.

use std::path::Path;

use rayon::prelude::*;

use super::declarations::{Declarations, check_module_id};
use super::finding::{Finding, ParsedFile, Severity};
use super::identity::Identity;
use super::kinds::traits::{FileEnding, KindTraits};
use super::kinds::{BundleKind, manifest_names};
use super::observe::case_twins;
use super::recognition::BundleCandidate;
use super::scan::{BundleBounds, Snapshot};
use super::settings::{POLICY_FILE, PolicyFile};
use super::stamps::FolderStamps;
use crate::document::{DecodedText, Document, FileFormat, TextPosition};
use crate::error::Result;
use crate::limits::{Limits, is_too_dense};
use crate::merge::derived::{self, HashInput};
use crate::tree::BundlePath;

/// Judges the source of a module or include.
type SourceCheck<'a> = &'a (dyn Fn(&str) -> Result<()> + Sync);

/// Checks the bundle at `path`. `folder_name` is what its folder is called at its source.
pub fn validate(
    path: &Path,
    folder_name: Option<&str>,
    bounds: BundleBounds<'_>,
    limits: &Limits,
    check_source: SourceCheck<'_>,
) -> Result<(Option<Identity>, Vec<Finding>)> {
    let (snapshot, faults) =
        Snapshot::read_leniently(path, bounds, &mut FolderStamps::default(), limits)?;
    let mut candidate = BundleCandidate::new(path, limits);
    if let Some(name) = folder_name {
        candidate = candidate.in_folder(name);
    }
    let identified = candidate
        .identify()
        .map(|identity| identity.or_else(|| candidate.identify_by_layout()));
    let identity = identified.clone().ok().flatten();
    let checker = BundleChecker {
        snapshot: &snapshot,
        identity: identity.as_ref(),
        folder_name: candidate.folder_name(),
        limits,
        check_source,
    };
    let files = snapshot.listing.files().par_iter();
    let by_file: Vec<Vec<Finding>> = files
        .map(|(file, _)| checker.check_file(file))
        .collect::<Result<_>>()?;
    let mut findings: Vec<Finding> = by_file.into_iter().flatten().collect();
    match identified {
        Ok(None) => findings.push(Finding::of_bundle(
            "no manifest names this bundle, so it can only be installed as a plain directory, with --slug",
        )),
        Err(error) if !findings.iter().any(is_error_in_manifest) => {
            findings.push(Finding::of_bundle(error));
        }
        _ => {}
    }
    for fault in &faults {
        findings.push(Finding::new(Severity::Error, &fault.file, &fault.why));
    }
    for path in snapshot.listing.paths() {
        if let Err(invalid) = BundlePath::new(path) {
            findings.push(Finding::new(Severity::Error, path, invalid.fault));
        }
    }
    for twin in case_twins(snapshot.listing.paths()) {
        let message = "another file's name differs only in case, or in how accents are encoded";
        findings.push(Finding::new(Severity::Warning, twin, message));
    }
    findings.sort_by(|one, other| {
        (&one.file, one.line, one.column).cmp(&(&other.file, other.line, other.column))
    });
    Ok((identity, findings))
}

fn is_manifest_name(file: &str) -> bool {
    manifest_names().any(|name| name == file)
}

fn is_error_in_manifest(finding: &Finding) -> bool {
    finding.severity == Severity::Error && is_manifest_name(&finding.file)
}

struct BundleChecker<'a> {
    snapshot: &'a Snapshot,
    identity: Option<&'a Identity>,
    folder_name: Option<String>,
    limits: &'a Limits,
    check_source: SourceCheck<'a>,
}

impl BundleChecker<'_> {
    fn check_file(&self, file: &str) -> Result<Vec<Finding>> {
        let Some(format) = FileFormat::of(file) else {
            return Ok(Vec::new());
        };
        let Some(bytes) = self.load_if_parsed(file)? else {
            return Ok(Vec::new());
        };
        // The readers of the other formats differ in what they accept.
        let is_strict = matches!(
            format,
            FileFormat::Json | FileFormat::Yaml | FileFormat::Toml
        );
        let severity = if is_strict || is_manifest_name(file) {
            Severity::Error
        } else {
            Severity::Warning
        };
        let Some(text) = DecodedText::decode(&bytes) else {
            let message = "it is not UTF-8 text, or UTF-16 with a BOM";
            return Ok(vec![Finding::new(severity, file, message)]);
        };
        let document = match Document::parse(format, &text.body, self.limits.nesting) {
            Ok(document) => document,
            Err(error) if error.is_other_dialect() => return Ok(Vec::new()),
            Err(error) => {
                let mut message = error.message().to_owned();
                if format == FileFormat::Markdown && text.body.starts_with("---") {
                    message.insert_str(0, "the front matter is not YAML: ");
                }
                let finding = Finding::new(severity, file, message);
                return Ok(vec![finding.at(error.position)]);
            }
        };
        let mut findings = check_repeated_keys(file, &document);
        if file == POLICY_FILE {
            findings.extend(check_policy(&bytes));
        }
        if let Some(identity) = self.identity {
            let parsed = ParsedFile {
                path: file,
                bytes: &bytes,
                document: &document,
                is_manifest: identity.manifest_path() == Some(file),
                listing: &self.snapshot.listing,
                bundle_folder: self.folder_name.as_deref(),
            };
            findings.extend(self.check_fields(identity.kind, &parsed)?);
        }
        Ok(findings)
    }

    /// A file's bytes, unless it is a link or is past the limits for parsing.
    fn load_if_parsed(&self, file: &str) -> Result<Option<Vec<u8>>> {
        let state = self.snapshot.listing.get(file);
        if state.is_none_or(|state| state.is_link() || state.size > self.limits.parsed_bytes) {
            return Ok(None);
        }
        let bytes = self.snapshot.load(file)?;
        Ok(bytes.filter(|bytes| !is_too_dense(bytes, self.limits.parsed_bytes)))
    }

    fn check_fields(&self, kind: BundleKind, file: &ParsedFile<'_>) -> Result<Vec<Finding>> {
        let traits = kind.traits();
        let mut findings = (traits.check)(file);
        if file.is_manifest {
            findings.extend(check_listed_files(traits, file));
        }
        if file.is_manifest
            || traits.modules.is_agent_file(file.path)
            || is_includable(traits, file)
        {
            findings.extend(self.check_declarations(kind, file));
        }
        findings.extend(self.check_derived(kind, file)?);
        Ok(findings)
    }

    fn check_declarations(&self, kind: BundleKind, file: &ParsedFile<'_>) -> Vec<Finding> {
        let declared = Declarations::of(file.document, kind);
        let mut checks = Vec::new();
        for module in &declared.modules {
            if let Some(source) = &module.source {
                let checked = check_module_id(&module.id).and((self.check_source)(source));
                checks.push((checked, module.line));
            }
        }
        for include in &declared.includes {
            checks.push(((self.check_source)(&include.source), include.line));
        }
        let faults = checks.into_iter().filter_map(|(checked, line)| {
            let finding = Finding::new(Severity::Error, file.path, checked.err()?);
            Some(finding.at(TextPosition { line, column: 1 }))
        });
        faults.collect()
    }

    fn check_derived(&self, kind: BundleKind, file: &ParsedFile<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for field in derived::fields(file.path, file.document, &kind.policy()) {
            let (content, name) = match &field.input {
                HashInput::File(path) => (self.snapshot.load(path)?, path.as_str()),
                HashInput::Content(text) => (Some(text.clone().into_bytes()), "its content"),
            };
            let message = match content {
                None => format!("{name} is listed but is not in the bundle"),
                Some(content) if derived::sha256(&content) == field.hash => continue,
                Some(_) => format!("{} is not the SHA-256 of {name}", field.address),
            };
            findings.push(Finding::new(Severity::Error, file.path, message).at(field.position));
        }
        Ok(findings)
    }
}

/// Whether a file is a bundle by itself, which another may include.
fn is_includable(traits: &KindTraits, file: &ParsedFile<'_>) -> bool {
    let top_key = traits.naming.top_key();
    traits.may_be_one_file && top_key.is_some_and(|key| file.document.data().get(key).is_some())
}

fn check_repeated_keys(file: &str, document: &Document<'_>) -> Vec<Finding> {
    let repeated = document.data().repeated_keys().into_iter();
    let findings = repeated.map(|entry| {
        let message = format!("the key `{}` is repeated", entry.key());
        Finding::new(Severity::Warning, file, message).at(document.position(entry.whole))
    });
    findings.collect()
}

fn check_policy(bytes: &[u8]) -> Option<Finding> {
    let message = PolicyFile::rules(bytes).err()?.to_string();
    let message = message
        .trim_start_matches(POLICY_FILE)
        .trim_start_matches([':', ',', ' ']);
    Some(Finding::new(Severity::Error, POLICY_FILE, message))
}

fn check_listed_files(traits: &KindTraits, manifest: &ParsedFile<'_>) -> Vec<Finding> {
    let data = manifest.document.data();
    let mut findings = Vec::new();
    let lists = traits
        .listed
        .iter()
        .filter(|list| list.ending != FileEnding::Unknown);
    for (path, item) in lists.flat_map(|list| list.files(data)) {
        if manifest.listing.get(&path).is_none() {
            let message = format!("{path} is listed but is not in the bundle");
            findings.push(manifest.error(item, message));
        }
    }
    findings
}
