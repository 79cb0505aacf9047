//! Bundles that were exported as one file, which stands for a directory.

use std::path::Path;

use super::files::read_if_file;
use super::kinds::BundleKind;
use super::kinds::traits::ExportedFiles;
use crate::document::DecodedText;
use crate::error::Result;
use crate::limits::Limits;

/// The files that `path` holds, if it is such an export.
pub fn read_export(path: &Path, limits: &Limits) -> Result<Option<ExportedFiles>> {
    let Some(bytes) = read_if_file(path, limits.parsed_bytes)? else {
        return Ok(None);
    };
    let Some(text) = DecodedText::decode(&bytes) else {
        return Ok(None);
    };
    for kind in BundleKind::ALL {
        let converted = (kind.traits().convert_export)(&text.body);
        if let Some(files) = converted.map_err(|error| error.about(path.display()))? {
            return Ok(Some(files));
        }
    }
    Ok(None)
}
