//! Merges a text file by its fields where its format and content allow, and else by its lines.

use std::borrow::Cow;

use super::{Content, FileMerge, Job};
use crate::document::{Document, Format, ParseError, PlannedEntry, Style, Syntax, Text, splice};
use crate::error::{Error, Result};
use crate::merge::fields::{Tally, Walk};
use crate::merge::text::{self, Genre};
use crate::merge::{Class, Reason};
use crate::tree::{Side, Sides};

impl Job<'_> {
    pub(super) fn by_lines(&self, texts: Sides<Option<&Text<'_>>>) -> Result<FileMerge> {
        let bodies = texts.each(|text| &*text.body);
        let saved = |body: &str| Text::encode_merged(texts, body, false);
        if bodies.live == bodies.target && self.contents().live != self.contents().installed {
            return self.keep();
        }
        let is_two_sided = bodies.live != bodies.installed && bodies.target != bodies.installed;
        let merged = match bodies.into_array() {
            [Some(_), Some(_), Some(_)] if is_two_sided => {
                let bodies = bodies.map(Option::unwrap_or_default);
                text::merge(bodies, Genre::of_file(&self.address.file, bodies))
            }
            _ => None,
        };
        let mut outcome = self.one_value(merged.as_deref().map(saved))?;
        // A text that the operator only saved in another form keeps that form.
        if let (Content::Of(Side::Target), Some(target)) = (&outcome.live, bodies.target)
            && self.contents().live != self.contents().installed
        {
            outcome.live = Content::New(saved(target));
        }
        Ok(outcome)
    }

    pub(super) fn by_format(
        &self,
        format: Format,
        texts: Sides<Option<&Text<'_>>>,
    ) -> Result<FileMerge> {
        let bodies = texts.each(|text| &*text.body);
        let nesting = self.options.limits.nesting;
        let parsed = parse_distinct(format, bodies, nesting);
        let twin = |side: Side| {
            [Side::Target, Side::Installed]
                .into_iter()
                .find(|twin| bodies[*twin] == bodies[side])
                .unwrap_or(side)
        };
        let results = Sides::from_fn(|side| parsed[twin(side)].as_ref());
        let fault = |side: Side| results[side].and_then(|result| result.as_ref().err());

        let mut faults = Sides::from_fn(fault).present();
        if faults.any(ParseError::is_other_dialect) {
            return self.by_lines(texts);
        }
        if let Some(error) = fault(Side::Target)
            .filter(|error| error.is_too_deep() && bodies.target != bodies.installed)
        {
            return Err(Error::new(format!("{}, {error}", self.address))
                .with_hint("if you trust it, raise `limits.nesting` in config.yaml"));
        }
        if let Some(error) = fault(Side::Target).or(fault(Side::Installed)) {
            let mut merged = if format == Format::Markdown {
                self.by_format(Format::Prose, texts)?
            } else {
                self.by_lines(texts)?
            };
            let is_broken = |bytes: &[u8]| {
                Text::decode(bytes)
                    .is_none_or(|text| Document::parse(format, &text.body, nesting).is_err())
            };
            if fault(Side::Target).is_none()
                && matches!(&merged.live, Content::New(bytes) if is_broken(bytes))
            {
                return self.conflict(Reason::Unverified, None);
            }
            let is_written = !matches!(merged.live, Content::Of(Side::Live));
            let matters = matches!(merged.live, Content::New(_))
                || (is_written && fault(Side::Live).is_none());
            merged.warning = matters.then(|| {
                format!(
                    "the bundle's {} does not parse ({error}), so it is merged as text",
                    self.address
                )
            });
            return Ok(merged);
        }
        if let Some(error) = fault(Side::Live) {
            return self.unreadable(Reason::LiveUnparsable, error.to_string());
        }
        let documents = results.map(|result| result?.as_ref().ok());
        let is_bare_text = |document: &Document<'_>| {
            document.root.node.style == Style::Markdown
                && document.data().entries().is_empty()
                && document
                    .sections()
                    .iter()
                    .all(|section| section.key().is_empty())
        };
        if documents.present().all(is_bare_text) {
            self.by_lines(texts)
        } else {
            self.by_fields(documents, texts)
        }
    }

    fn by_fields(
        &self,
        documents: Sides<Option<&Document<'_>>>,
        texts: Sides<Option<&Text<'_>>>,
    ) -> Result<FileMerge> {
        let recorded_on = if self.options.only.is_some() && documents.installed.is_some() {
            Side::Installed
        } else {
            Side::Target
        };
        let mut walk = Walk {
            options: self.options,
            rules: &self.rules,
            syntax: documents.live.map_or(Syntax::Yaml, |live| live.syntax),
            recorded_on,
            address: self.address.clone(),
            changes: Vec::new(),
            settled: Vec::new(),
            tally: Tally::default(),
        };
        let pair = walk.field(documents.each(|document| &document.root));
        let unchanged = self.contents().live == self.contents().installed;
        let live = match written(documents, &pair.live) {
            _ if pair.live.is_just(Side::Target) && unchanged => Content::Of(Side::Target),
            _ if pair.live.is_just(Side::Live) && self.options.only.is_some() => {
                Content::Of(Side::Live)
            }
            Some((body, needs_newline)) => {
                let forms = if self.options.only.is_some() {
                    Sides {
                        installed: None,
                        ..texts
                    }
                } else {
                    texts
                };
                let bytes = Text::encode_merged(forms, &body, needs_newline);
                if Some(bytes.as_slice()) == self.bytes(Side::Live)? {
                    Content::Of(Side::Live)
                } else {
                    Content::New(bytes)
                }
            }
            None if self.options.only.is_some() => {
                return Err(crate::merge::edit::unwritable(
                    walk.settled.first().unwrap_or(&self.address),
                ));
            }
            None => return self.conflict(Reason::Unverified, None),
        };
        let installed = match texts[recorded_on] {
            _ if pair.installed.is_just(Side::Live) => Content::Of(recorded_on),
            // If the mixed text cannot be written, the older installed is kept whole, which keeps every conflict open.
            text => text
                .zip(written(walk.recorded_roles(documents), &pair.installed))
                .map_or(Content::Of(Side::Installed), |(text, (body, newline))| {
                    Content::New(text.encode(&body, newline))
                }),
        };
        let Walk {
            mut changes,
            settled,
            tally,
            ..
        } = walk;
        if !matches!(live, Content::Of(Side::Live))
            && self.options.only.is_none()
            && changes
                .iter()
                .all(|change| change.class != Class::CleanApply)
        {
            changes.push(self.change(
                Class::CleanApply,
                if tally.written > 0 {
                    Reason::Derived
                } else {
                    Reason::Layout
                },
            )?);
        }
        Ok(FileMerge {
            live,
            installed,
            changes,
            settled,
            warning: None,
            unchecked: false,
        })
    }
}

/// The text of a planned document, and whether it needs its final newline.
fn written<'d>(
    documents: Sides<Option<&Document<'d>>>,
    root: &PlannedEntry<'_>,
) -> Option<(Cow<'d, str>, bool)> {
    match [Side::Live, Side::Target]
        .into_iter()
        .find(|side| root.is_just(*side))
    {
        Some(side) => Some((documents[side]?.text.into(), false)),
        None => splice(documents, root)
            .map(|spliced| (spliced.body.into(), spliced.needs_final_newline)),
    }
}

/// Parses each text that no earlier one of target, installed and live equals; large ones side by side.
fn parse_distinct(
    format: Format,
    bodies: Sides<Option<&str>>,
    nesting: usize,
) -> Sides<Option<Result<Document<'_>, ParseError>>> {
    let distinct = Sides {
        target: bodies.target,
        installed: bodies
            .installed
            .filter(|_| bodies.installed != bodies.target),
        live: bodies
            .live
            .filter(|_| bodies.live != bodies.target && bodies.live != bodies.installed),
    };
    let parse = |side: Side| distinct[side].map(|body| Document::parse(format, body, nesting));
    if distinct.present().map(str::len).sum::<usize>() < 1 << 16 {
        return Sides::from_fn(parse);
    }
    let (installed, (live, target)) = rayon::join(
        || parse(Side::Installed),
        || rayon::join(|| parse(Side::Live), || parse(Side::Target)),
    );
    Sides {
        installed,
        live,
        target,
    }
}
