//! Masks the secrets in results that are shown as their operations return them.

use crate::operations::doctor::Problem;
use crate::operations::query::collection::CollectionReport;
use crate::operations::query::inspect::Inspection;
use crate::operations::query::validate::Validation;
use crate::operations::registry::RegistryReport;
use crate::redact::{mask_text, mask_urls};
use crate::source::cache::CacheEntry;

/// A result whose addresses and descriptions may hold secrets.
pub trait MaskSecrets {
    fn masked(self) -> Self;
}

fn mask(text: &mut String) {
    *text = mask_urls(text);
}

impl<T: MaskSecrets> MaskSecrets for Vec<T> {
    fn masked(self) -> Self {
        self.into_iter().map(MaskSecrets::masked).collect()
    }
}

impl MaskSecrets for Problem {
    fn masked(mut self) -> Self {
        mask(&mut self.problem);
        mask(&mut self.remedy);
        self
    }
}

impl MaskSecrets for CacheEntry {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        self
    }
}

impl MaskSecrets for Validation {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        self
    }
}

impl MaskSecrets for Inspection {
    fn masked(mut self) -> Self {
        self.description = self.description.map(|text| mask_text(&text).into_owned());
        mask(&mut self.source);
        self.modules.values_mut().flatten().for_each(mask);
        self.includes.iter_mut().for_each(mask);
        self
    }
}

impl MaskSecrets for RegistryReport {
    fn masked(mut self) -> Self {
        for registration in &mut self.registrations {
            mask(&mut registration.location);
        }
        for bundle in &mut self.bundles {
            mask(&mut bundle.slug);
            bundle
                .source
                .iter_mut()
                .chain(&mut bundle.error)
                .for_each(mask);
        }
        self
    }
}

impl MaskSecrets for CollectionReport {
    fn masked(mut self) -> Self {
        mask(&mut self.source);
        for entry in self.entries.iter_mut().chain(&mut self.by_path) {
            entry
                .source
                .iter_mut()
                .chain(&mut entry.error)
                .for_each(mask);
            if let Some(description) = &mut entry.description {
                *description = mask_text(description).into_owned();
            }
        }
        self
    }
}
