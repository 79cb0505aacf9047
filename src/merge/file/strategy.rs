//! Chooses how a file is merged, from its name and from what each side holds.

use tracing::debug;

use super::inputs::FileMerger;
use super::whole::FileDraft;
use super::{FileMerge, MergedContent};
use crate::document::{DecodedText, Document, FileFormat, NodeStyle, ParseError};
use crate::error::{Error, Result};
use crate::limits;
use crate::merge::decide::UserVerdict;
use crate::merge::model::{Class, Reason, TargetKind};
use crate::merge::policy::Handling;
use crate::merge::text::conflict_markers;
use crate::tree::{Side, Sides};

/// Below this many bytes, parsing side by side costs more than it saves.
const WORTH_THREADS: usize = 1 << 16;
const NOT_TEXT: &str = "it is not UTF-8 text, or UTF-16 with a BOM";

pub(super) type TextSides<'t> = Sides<Option<&'t DecodedText<'t>>>;

impl FileMerger<'_> {
    /// Merges the file once, taking each side's layout as it is.
    pub(super) fn merge_as_written(&self) -> Result<FileMerge> {
        let contents = self.contents();
        if contents.live == contents.target {
            return self.already_merged();
        }
        if let Some(reason) = self.doubted_edit()?.or(self.whole_file_verdict()) {
            return self.conflict(reason, None);
        }
        let merged = self.by_content()?;
        let is_conservative = self.options.conservative
            || self.options.held.get(self.address()) == Some(&Reason::Conservative);
        let is_edited = merged
            .changes
            .iter()
            .any(|change| change.class != Class::CleanApply || change.reason == Reason::Merged);
        if is_conservative && is_edited && self.is_changed(Side::Target) {
            return self.conflict(Reason::Conservative, None);
        }
        Ok(merged)
    }

    /// The reason of an open conflict that asks whether live's change is an edit at all, if the question still stands.
    fn doubted_edit(&self) -> Result<Option<Reason>> {
        let reason = self.options.held.get(self.address()).copied();
        let holds = match reason {
            Some(Reason::OlderRelease) => self.rules.handling(self.address()) == Handling::ThreeWay,
            Some(Reason::Markers) => self
                .text(Side::Live)?
                .is_some_and(|it| !conflict_markers(&it.body).is_empty()),
            _ => false,
        };
        let is_back = self.is_changed(Side::Live) || self.states.target.is_none();
        Ok(reason.filter(|_| holds && is_back))
    }

    /// The reason to treat the file as one conflict, if a person's verdict is about all of it.
    /// A merge by fields would find no conflict at the file's own address for that verdict to settle.
    fn whole_file_verdict(&self) -> Option<Reason> {
        if *self.mode.verdict_at(self.address())? == UserVerdict::Reset {
            return Some(Reason::BothChanged);
        }
        let reason = *self.options.held.get(self.address())?;
        matches!(
            reason,
            Reason::Unverified | Reason::Obstructed | Reason::Conservative | Reason::StillNamed
        )
        .then_some(reason)
    }

    fn by_content(&self) -> Result<FileMerge> {
        let address = self.address();
        let is_one_sided = self.states.live.is_none() || self.states.target.is_none();
        if self.rules.is_all_silent(address) || is_one_sided {
            return self.one_value();
        }
        let texts = Sides::from_fn(|side| self.text(side)).transpose()?;
        let texts = texts.as_ref().map(Option::as_ref);
        let format = FileFormat::of(self.path());
        if let Some(fault) = self.unusable_target(format, texts)? {
            return self.hold_back_target(fault);
        }
        let is_binary = Sides::from_fn(|side| self.states[side].is_some() && texts[side].is_none());
        if self.has_oversized_side()? {
            return self.too_large();
        }
        if self.rules.is_atomic(address) || is_binary.installed || is_binary.target {
            return self.one_value();
        }
        match format {
            Some(_) if is_binary.live && self.file_bytes(Side::Live)?.is_some() => {
                self.unreadable(Reason::LiveUnparsable, NOT_TEXT.to_owned())
            }
            _ if is_binary.live => self.one_value(),
            Some(format) => self.by_format(format, texts),
            None => self.by_lines(texts),
        }
    }

    /// Takes a file that is past the limits as one value, and says why if that is a conflict.
    pub(super) fn too_large(&self) -> Result<FileMerge> {
        debug!(file = self.path(), "too large to take apart");
        let mut draft = FileDraft::from(self.decide_whole()?);
        if draft.decision.is_overlap() {
            draft.detail = Some(limits::too_large_to_merge().to_owned());
        }
        self.render(draft)
    }

    fn has_oversized_side(&self) -> Result<bool> {
        for side in [Side::Installed, Side::Live, Side::Target] {
            if self.states[side].is_some() && self.bytes(side)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the bundle brings a new version of the file, which may not be fit to replace live's.
    fn is_new_release(&self) -> bool {
        self.options.target_kind == TargetKind::Release && self.is_changed(Side::Target)
    }

    /// Finds the faults of a release's file that its merge would not notice: it is empty, as a copy that was cut
    /// short often is, it is not text, or it is `atomic` and does not parse.
    fn unusable_target(
        &self,
        format: Option<FileFormat>,
        texts: TextSides<'_>,
    ) -> Result<Option<String>> {
        if !self.is_new_release() || texts.live.is_none_or(is_blank) {
            return Ok(None);
        }
        // Python packages are marked by files that are often empty.
        let was_filled = texts.installed.is_some_and(|text| !is_blank(text));
        if was_filled && texts.target.is_some_and(is_blank) && !self.path().ends_with("__init__.py")
        {
            return Ok(Some("it is empty".to_owned()));
        }
        let (Some(format), Some(live)) = (format, texts.live) else {
            return Ok(None);
        };
        let fault = match texts.target {
            None if self.file_bytes(Side::Target)?.is_some() => NOT_TEXT.to_owned(),
            // Any other file is parsed by its merge.
            Some(target) if self.rules.is_atomic(self.address()) => {
                match self.parse(format, &target.body) {
                    Ok(_) => return Ok(None),
                    Err(error) => error.to_string(),
                }
            }
            _ => return Ok(None),
        };
        if self.parse(format, &live.body).is_err() {
            return Ok(None);
        }
        Ok(Some(fault))
    }

    fn hold_back_target(&self, fault: String) -> Result<FileMerge> {
        let detail = format!("the bundle's copy: {fault}");
        self.conflict(Reason::TargetBroken, Some(detail))
    }

    pub(super) fn parse<'t>(
        &self,
        format: FileFormat,
        body: &'t str,
    ) -> Result<Document<'t>, ParseError> {
        Document::parse(format, body, self.options.limits.nesting)
    }

    fn by_format(&self, format: FileFormat, texts: TextSides<'_>) -> Result<FileMerge> {
        let bodies = texts.each(|text| &*text.body);
        let parsed = parse_distinct(format, bodies, self.options.limits.nesting);
        let results = Sides::from_fn(|side| parsed[first_equal_side(bodies, side)].as_ref());
        let faults = results.map(|result| result?.as_ref().err());
        if faults.present().any(ParseError::is_other_dialect) {
            return self.by_lines(texts);
        }
        if let Some(error) = faults.target
            && error.is_too_deep()
            && bodies.target != bodies.installed
        {
            return Err(
                Error::invalid(format!("{}, {error}", self.address())).with_hint(error.hint())
            );
        }
        if let Some(error) = faults.target.or(faults.installed) {
            return self.despite_broken_bundle(format, texts, faults, error);
        }
        if let Some(error) = faults.live {
            return self.unreadable(Reason::LiveUnparsable, error.to_string());
        }
        let documents = results.map(|result| result?.as_ref().ok());
        if self.is_new_release() && loses_every_field(format, documents) {
            return self.hold_back_target("it has no fields".to_owned());
        }
        if documents.present().all(is_bare_text) {
            self.by_lines(texts)
        } else {
            self.by_fields(documents, texts)
        }
    }

    /// Merges as text a file whose installed or target does not parse, so long as a live file that parsed still does.
    fn despite_broken_bundle(
        &self,
        format: FileFormat,
        texts: TextSides<'_>,
        faults: Sides<Option<&ParseError>>,
        error: &ParseError,
    ) -> Result<FileMerge> {
        debug!(
            file = self.path(),
            line = error.position.line,
            "the bundle's copy does not parse"
        );
        let endangers_live = faults.target.is_some()
            && faults.live.is_none()
            && self.is_new_release()
            && !texts.live.is_some_and(is_blank);
        // If the operator has fixed what the bundle still gets wrong, the fix may survive a merge.
        if endangers_live && faults.installed.is_none() {
            return self.hold_back_target(error.to_string());
        }
        let mut merged = if format == FileFormat::Markdown {
            self.by_format(FileFormat::Prose, texts)?
        } else {
            self.by_lines(texts)?
        };
        let is_broken = match &merged.live {
            _ if !merged.settled.is_empty() => false,
            MergedContent::Of(side) => faults[*side].is_some() && *side != Side::Live,
            MergedContent::New(bytes) => DecodedText::decode(bytes)
                .is_none_or(|text| self.parse(format, &text.body).is_err()),
        };
        if is_broken && endangers_live {
            return self.hold_back_target(error.to_string());
        }
        if is_broken && faults.target.is_none() {
            return self.conflict(Reason::Unverified, None);
        }
        let is_worth_a_warning = match merged.live {
            MergedContent::New(_) => true,
            MergedContent::Of(side) => side != Side::Live && faults.live.is_none(),
        };
        if is_worth_a_warning {
            let address = self.address();
            merged.warning = Some(format!(
                "the bundle's {address} does not parse ({error}), so it is merged as text"
            ));
        }
        Ok(merged)
    }
}

fn is_blank(text: &DecodedText<'_>) -> bool {
    text.body.trim_start().is_empty()
}

/// Whether the target has only comments or a bare word where the others have fields, as a file that was cut short near
/// its start does. `{}` says that there are none on purpose.
fn loses_every_field(format: FileFormat, documents: Sides<Option<&Document<'_>>>) -> bool {
    let Some(data) = documents.each(Document::data).all_present() else {
        return false;
    };
    format != FileFormat::Markdown
        && !data.installed.entries().is_empty()
        && !data.live.entries().is_empty()
        && data.target.entries().is_empty()
        && data.target.style != NodeStyle::Flow
}

/// Whether a Markdown file has neither front matter nor headings.
fn is_bare_text(document: &Document<'_>) -> bool {
    document.root.node.style == NodeStyle::Markdown
        && document.data().entries().is_empty()
        && document.sections().iter().all(|it| it.key().is_empty())
}

/// The first of target, installed and live that has this side's text.
fn first_equal_side(bodies: Sides<Option<&str>>, side: Side) -> Side {
    [Side::Target, Side::Installed]
        .into_iter()
        .find(|other| bodies[*other] == bodies[side])
        .unwrap_or(side)
}

/// Parses each text that is its own [`first_equal_side`]; large ones side by side.
fn parse_distinct(
    format: FileFormat,
    bodies: Sides<Option<&str>>,
    nesting: usize,
) -> Sides<Option<Result<Document<'_>, ParseError>>> {
    let distinct =
        Sides::from_fn(|side| bodies[side].filter(|_| first_equal_side(bodies, side) == side));
    let parse = |body| Document::parse(format, body, nesting);
    if distinct.present().map(str::len).sum::<usize>() < WORTH_THREADS {
        distinct.each(parse)
    } else {
        distinct.map_in_parallel(|body| body.map(parse))
    }
}
