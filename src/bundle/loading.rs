//! Whether a bundle's runtime would load its manifest.

use std::path::Path;

use super::files::read_if_file;
use super::finding::{ParsedFile, Severity};
use super::identity::Identity;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::edit::with_document;
use crate::tree::Listing;

impl Identity {
    /// Fails if the runtime would refuse the manifest in `folder`.
    pub fn check_loads(&self, folder: &Path, limits: &Limits) -> Result<()> {
        let path = self.manifest_path().unwrap_or_default();
        let bytes = read_if_file(&folder.join(path), limits.parsed_bytes)?.unwrap_or_default();
        let Some(fault) = self.refusal(&bytes, &Listing::EMPTY, limits) else {
            return Ok(());
        };
        let error = Error::invalid(format!("its runtime would not load it: {fault}"));
        Err(error
            .leaving("nothing was changed")
            .with_hint("have the bundle corrected, or leave out --for"))
    }

    /// The first reason why the runtime would refuse these bytes as the manifest of a bundle of the files `listing`.
    pub fn refusal(&self, bytes: &[u8], listing: &Listing, limits: &Limits) -> Option<String> {
        let path = self.manifest_path()?;
        let findings = with_document(path, bytes, limits.nesting, |_, document| {
            Ok((self.kind.traits().refusals)(&ParsedFile {
                path,
                bytes,
                document,
                is_manifest: true,
                listing,
                bundle_folder: None,
            }))
        });
        let mut findings = match findings {
            Ok(findings) => findings.into_iter(),
            Err(unparsed) => return Some(unparsed.to_string()),
        };
        let first = findings.find(|finding| finding.severity == Severity::Error)?;
        Some(match first.line {
            Some(line) => format!("{path}, line {line}: {}", first.message),
            None => format!("{path}: {}", first.message),
        })
    }
}
