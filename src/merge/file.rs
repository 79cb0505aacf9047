//! The three-way rule for one file: by digest where that settles it, else by fields, by lines, or as one value.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::fields::{Tally, Walk};
use super::folding::Folded;
use super::policy::{Behaviour, FileRules, Handling};
use super::secrets::Masker;
use super::{Address, Change, Class, FileKind, FileState, Options, Reason, Verdict};
use crate::document::{Data, Document, Format, ParseError, Strand, Style, Text, lines, splice};
use crate::error::{Error, Result};
use crate::sides::{Side, Sides};

/// How often a merge with conflicts is repeated in search of a text that stays as it is.
const REHEARSALS: usize = 3;

/// What a file holds after a merge.
pub enum Content {
    /// That side's content, or its absence.
    Of(Side),
    New(Vec<u8>),
}

pub struct FileMerge {
    pub live: Content,
    pub installed: Content,
    pub changes: Vec<Change>,
    pub settled: Vec<Address>,
    pub warning: Option<String>,
    /// Live could not be compared, for the reason in the warning.
    pub unchecked: bool,
}

impl FileMerge {
    fn contents(&self) -> Sides<&Content> {
        Sides { installed: &self.installed, live: &self.live, target: &Content::Of(Side::Target) }
    }

    fn conflicts(&self) -> Vec<&Address> {
        let mut addresses: Vec<_> =
            self.changes.iter().filter(|change| change.is_conflict()).map(|change| &change.address).collect();
        addresses.sort();
        addresses
    }

    fn silent(live: Content, installed: Side) -> FileMerge {
        FileMerge {
            live,
            installed: Content::Of(installed),
            changes: vec![],
            settled: vec![],
            warning: None,
            unchecked: false,
        }
    }
}

pub struct MergedBytes {
    pub live: Vec<u8>,
    pub installed: Vec<u8>,
    pub changes: Vec<Change>,
    pub warning: Option<String>,
    pub unchecked: bool,
}

/// Merges three contents that are already in memory.
pub fn merge_bytes(path: &str, contents: Sides<&[u8]>, options: &Options) -> Result<MergedBytes> {
    let mut states = contents.map(|bytes| Some(FileState::of(bytes, FileKind::Plain)));
    // git gives an empty ancestor for a file that both sides added, and no JSON document is empty.
    states.installed = states.installed.filter(|state| state.size > 0 || Format::of(path) != Some(Format::Json));
    let FileMerge { live, installed, changes, warning, unchecked, .. } =
        Job::new(path, states, options, &|side| Ok(contents[side].into())).run()?;
    let bytes = |content| match content {
        Content::Of(side) => contents[side].to_vec(),
        Content::New(bytes) => bytes,
    };
    Ok(MergedBytes { live: bytes(live), installed: bytes(installed), changes, warning, unchecked })
}

pub struct Job<'j> {
    address: Address,
    states: Sides<Option<FileState>>,
    options: &'j Options,
    rules: FileRules<'j>,
    load: &'j dyn Fn(Side) -> Result<Cow<'j, [u8]>>,
    loaded: Sides<OnceCell<Cow<'j, [u8]>>>,
}

impl<'j> Job<'j> {
    pub fn new(
        path: &str,
        states: Sides<Option<FileState>>,
        options: &'j Options,
        load: &'j dyn Fn(Side) -> Result<Cow<'j, [u8]>>,
    ) -> Self {
        Job {
            address: Address::of_file(path),
            states,
            options,
            rules: options.policy.for_file(path),
            load,
            loaded: Sides::default(),
        }
    }

    fn contents(&self) -> Sides<Option<(super::Digest, bool)>> {
        self.states.each(FileState::content)
    }

    /// A side's bytes, unless it lacks the file or the file is too large to hold. Equal sides are loaded once.
    fn bytes(&self, side: Side) -> Result<Option<&[u8]>> {
        let contents = self.contents();
        if self.states[side].is_none_or(|state| state.size > self.options.limits.parsed_bytes) {
            return Ok(None);
        }
        let side =
            [Side::Target, Side::Live].into_iter().find(|twin| contents[*twin] == contents[side]).unwrap_or(side);
        if self.loaded[side].get().is_none() {
            let _ = self.loaded[side].set((self.load)(side)?);
        }
        Ok(self.loaded[side].get().map(|bytes| &**bytes))
    }

    fn text(&self, side: Side) -> Result<Option<Text<'_>>> {
        Ok(self.bytes(side)?.filter(|_| self.states[side].is_some_and(|state| !state.is_link())).and_then(Text::decode))
    }

    /// Whether a side says what installed says, in whatever form it was saved.
    fn is_unedited(&self, side: Side) -> Result<bool> {
        if self.contents()[side] == self.contents().installed || self.states[side].zip(self.states.installed).is_none()
        {
            return Ok(self.contents()[side] == self.contents().installed);
        }
        Ok(self.text(Side::Installed)?.zip(self.text(side)?).is_some_and(|(old, new)| old.body == new.body))
    }

    fn shown(&self, side: Side) -> Result<Option<Data>> {
        let Some(state) = self.states[side] else { return Ok(None) };
        let masker = Masker { rules: &self.rules, show_secrets: self.options.show_secrets };
        let summary = |what| format!("({what}, {} bytes, {})", state.size, &state.digest.short()[..8]);
        Ok(Some(Data::String(match state.kind {
            _ if !self.options.explain_files => summary("file"),
            FileKind::Link => format!("(link to {})", String::from_utf8_lossy(self.bytes(side)?.unwrap_or_default())),
            _ => match self.text(side)? {
                Some(text) => masker.file(&self.address.file, &text.body, self.options.limits.nesting),
                None => summary("binary"),
            },
        })))
    }

    fn change(&self, class: Class, reason: Reason) -> Result<Change> {
        let values = Sides::from_fn(|side| self.shown(side)).transpose()?;
        let (rule, live_mark) = (self.rules.explain(&self.address), self.states.live.map(|state| state.digest));
        Ok(Change { rule, live_mark, ..Change::new(self.address.clone(), class, reason, values) })
    }

    /// What the rule gives without a person: `live` is written and the target recorded.
    fn settle(&self, live: Content) -> FileMerge {
        match self.options.only {
            Some(_) => FileMerge::silent(Content::Of(Side::Live), Side::Installed),
            None => FileMerge::silent(live, Side::Target),
        }
    }

    fn keep(&self) -> Result<FileMerge> {
        Ok(self.settle(Content::Of(Side::Live)))
    }

    fn listed(&self, class: Class, reason: Reason, live: Content) -> Result<FileMerge> {
        Ok(FileMerge { changes: vec![self.change(class, reason)?], ..self.settle(live) })
    }

    fn apply(&self, reason: Reason) -> Result<FileMerge> {
        self.listed(Class::CleanApply, reason, Content::Of(Side::Target))
    }

    fn preserve(&self, reason: Reason) -> Result<FileMerge> {
        self.listed(Class::PreserveLocal, reason, Content::Of(Side::Live))
    }

    pub fn conflict(&self, reason: Reason, detail: Option<String>) -> Result<FileMerge> {
        let live = match self.options.verdict(&self.address) {
            Some(Verdict::KeepLocal) => Content::Of(Side::Live),
            Some(Verdict::TakeTarget | Verdict::Reset) => Content::Of(Side::Target),
            Some(Verdict::Value(value)) => {
                Content::New(super::edit::whole_file(&self.address.file, value, self.options)?)
            }
            None => {
                let changes = vec![Change { detail, ..self.change(Class::Conflict, reason)? }];
                return Ok(FileMerge { changes, ..FileMerge::silent(Content::Of(Side::Live), Side::Installed) });
            }
        };
        Ok(FileMerge { settled: vec![self.address.clone()], ..FileMerge::silent(live, Side::Target) })
    }

    /// Live cannot be read or parsed: a conflict if the target changed the file, else unknown.
    pub fn unreadable(&self, reason: Reason, detail: String) -> Result<FileMerge> {
        match self.rules.handling(&self.address) {
            _ if self.options.verdict(&self.address).is_some() => self.conflict(reason, None),
            handling if handling.is_silent() => self.keep(),
            Handling::TakeTarget if reason == Reason::LiveUnparsable => self.apply(Reason::Enforced),
            _ if self.contents().installed != self.contents().target => self.conflict(reason, Some(detail)),
            _ => {
                let warning = Some(format!("{} cannot be checked: {detail}", self.address));
                Ok(FileMerge { warning, unchecked: true, ..self.keep()? })
            }
        }
    }

    /// Merges the file so that the next upgrade writes nothing and finds the same conflicts.
    ///
    /// A conflict leaves installed a mix of two releases, in which comments may sit differently and entries that are
    /// matched by place or likeness may pair up differently. So the next merge is tried now.
    pub fn run(&self) -> Result<FileMerge> {
        if let Some(merged) = self.merge_folded()? {
            return Ok(merged);
        }
        let mut merged = self.merge()?;
        for round in 1..=REHEARSALS {
            let Some(next) = self.rehearse(&merged)? else { return Ok(merged) };
            let writes_value = |change: &Change| change.class == Class::CleanApply && change.reason != Reason::Layout;
            if next.conflicts() != merged.conflicts() || next.changes.iter().any(writes_value) {
                break;
            }
            let before = self.states_after(&merged);
            for (content, next) in [(&mut merged.live, next.live), (&mut merged.installed, next.installed)] {
                if matches!(next, Content::New(_) | Content::Of(Side::Target)) {
                    *content = next;
                }
            }
            let after = self.states_after(&merged);
            // Comments may keep shifting in installed, which is harmless once it is clear that live does not follow.
            if after == before || (round == REHEARSALS && after.live == before.live) {
                return Ok(merged);
            }
            if after.live != before.live && merged.changes.iter().all(|change| change.class != Class::CleanApply) {
                merged.changes.push(self.change(Class::CleanApply, Reason::Layout)?);
            }
        }
        self.conflict(Reason::Unverified, None)
    }

    /// The three files as the next merge will find them, but for their executable bits.
    fn states_after(&self, merged: &FileMerge) -> Sides<Option<FileState>> {
        merged.contents().map(|content| match content {
            Content::Of(side) => self.states[*side].map(|state| FileState { kind: FileKind::Plain, ..state }),
            Content::New(bytes) => Some(FileState::of(bytes, FileKind::Plain)),
        })
    }

    /// The merge that would follow `merged`, unless that is certain to change nothing.
    fn rehearse(&self, merged: &FileMerge) -> Result<Option<FileMerge>> {
        if self.options.only.is_some() || !merged.changes.iter().any(Change::is_conflict) {
            return Ok(None);
        }
        let states = self.states_after(merged);
        if states.each(|state| state.digest) == self.states.each(|state| state.digest) {
            return Ok(None);
        }
        let load = |side: Side| match merged.contents()[side] {
            Content::Of(side) => Ok(self.bytes(*side)?.unwrap_or_default().into()),
            Content::New(bytes) => Ok(bytes.as_slice().into()),
        };
        Job::new(&self.address.file, states, self.options, &load).merge().map(Some)
    }

    /// The merge of a large YAML file by its differing parts alone, where that proves to be the whole merge.
    fn merge_folded(&self) -> Result<Option<FileMerge>> {
        let is_yaml =
            Format::of(&self.address.file) == Some(Format::Yaml) && self.states.present().all(|state| !state.is_link());
        let is_compared =
            self.contents().live != self.contents().target && !self.rules.handling(&self.address).is_silent();
        // A masked value could hide a stand-in.
        if !is_yaml
            || !is_compared
            || self.states.present().count() < 3
            || self.options.only.is_some()
            || self.rules.has_secrets()
        {
            return Ok(None);
        }
        let whole = Sides::from_fn(|side| self.bytes(side)).transpose()?.map(Option::unwrap_or_default);
        let Some(folded) = Folded::of(whole) else { return Ok(None) };
        let Ok(small) = merge_bytes(&self.address.file, folded.texts.as_ref().map(Vec::as_slice), self.options) else {
            return Ok(None);
        };
        let is_clear = small.warning.is_none()
            && small.changes.iter().all(|change| !change.address.is_file() && Folded::is_clear_of(change));
        let Some((live, installed)) =
            folded.unfold(&small.live).filter(|_| is_clear).zip(folded.unfold(&small.installed))
        else {
            return Ok(None);
        };
        if !folded.holds(&small.live, &live, self.options.limits.nesting) {
            return Ok(None);
        }
        let content = |bytes: Vec<u8>, likely: [Side; 2]| {
            likely.into_iter().find(|side| whole[*side] == bytes).map_or(Content::New(bytes), Content::Of)
        };
        let (live, installed) =
            (content(live, [Side::Live, Side::Target]), content(installed, [Side::Target, Side::Installed]));
        Ok(Some(FileMerge {
            live,
            installed,
            changes: small.changes,
            ..FileMerge::silent(Content::Of(Side::Live), Side::Target)
        }))
    }

    fn merge(&self) -> Result<FileMerge> {
        let Sides { installed, live, target } = self.contents();
        let held = self.options.held.get(&self.address).copied();
        let is_held_whole =
            held.is_some_and(|reason| matches!(reason, Reason::Unverified | Reason::Obstructed | Reason::Conservative));
        match self.options.verdict(&self.address) {
            Some(verdict) if is_held_whole || *verdict == Verdict::Reset => {
                return self.conflict(Reason::BothChanged, None);
            }
            _ if live == target => return self.keep(),
            _ => {}
        }
        let is_uniform = !self.rules.has_below(&self.address, |_| true);
        let is_whole = (is_uniform && self.rules.handling(&self.address).is_silent())
            || self.rules.matching(&self.address) == Some(&Behaviour::Atomic)
            || live.zip(target).is_none();
        if is_whole {
            return self.one_value(None);
        }
        let texts = Sides::from_fn(|side| self.text(side)).transpose()?;
        let has_binary = |side: Side| self.states[side].is_some() && texts[side].is_none();
        let is_small_file =
            self.states.live.is_some_and(|state| !state.is_link() && state.size <= self.options.limits.parsed_bytes);
        let merged = match Format::of(&self.address.file) {
            _ if has_binary(Side::Installed) || has_binary(Side::Target) => self.one_value(None)?,
            Some(_) if has_binary(Side::Live) && is_small_file => {
                self.unreadable(Reason::LiveUnparsable, "it is not UTF-8 text, or UTF-16 with a BOM".to_owned())?
            }
            _ if has_binary(Side::Live) => self.one_value(None)?,
            Some(format) => self.by_format(format, texts.as_ref().map(Option::as_ref))?,
            None => self.by_lines(texts.as_ref().map(Option::as_ref))?,
        };
        let has = |wanted: fn(&Change) -> bool| merged.changes.iter().any(wanted);
        let is_edited = has(|change| change.class != Class::CleanApply || change.reason == Reason::Merged);
        let is_conservative = self.options.conservative || held == Some(Reason::Conservative);
        if is_conservative && is_edited && installed != target && self.options.only.is_none() {
            return self.conflict(Reason::Conservative, None);
        }
        Ok(merged)
    }

    /// The rule for a file that is not taken apart; `merged` is a line merge to use if both sides changed it.
    fn one_value(&self, merged: Option<Vec<u8>>) -> Result<FileMerge> {
        let Sides { installed, live, target } = self.contents();
        let is_new = installed.is_none() && live.is_none();
        let one_sided = |after: bool| Reason::one_sided(installed.is_some(), after);
        match self.rules.handling(&self.address) {
            Handling::Seed { .. } if is_new => self.apply(Reason::Added),
            Handling::Seed { .. } if target.is_none() && self.is_unedited(Side::Live)? => self.apply(Reason::Removed),
            Handling::Seed { .. } | Handling::Ignore | Handling::Derived(_) => self.keep(),
            _ if is_new && self.options.lacks_base(&self.address) => self.conflict(Reason::NoBase, None),
            _ if live == installed => self.apply(one_sided(target.is_some())),
            Handling::TakeTarget => self.apply(Reason::Enforced),
            _ if target == installed && self.is_unedited(Side::Live)? => self.keep(),
            _ if self.is_unedited(Side::Target)? => self.preserve(one_sided(live.is_some())),
            _ if self.is_unedited(Side::Live)? => self.apply(one_sided(target.is_some())),
            Handling::PreserveLocal => self.preserve(Reason::Protected),
            Handling::ThreeWay => match merged {
                Some(bytes) if Some(bytes.as_slice()) == self.bytes(Side::Live)? => self.preserve(Reason::Changed),
                Some(bytes) => self.listed(Class::CleanApply, Reason::Merged, Content::New(bytes)),
                None => self.conflict(Reason::two_sided(self.states.map(|state| state.is_some())), None),
            },
        }
    }

    fn by_lines(&self, texts: Sides<Option<&Text<'_>>>) -> Result<FileMerge> {
        let bodies = texts.each(|text| &*text.body);
        let saved = |body: &str| Text::encode_merged(texts, body, false);
        if bodies.live == bodies.target && self.contents().live != self.contents().installed {
            return self.keep();
        }
        let is_two_sided = bodies.live != bodies.installed && bodies.target != bodies.installed;
        let merged = bodies.map(|body| body.filter(|_| is_two_sided).ok_or(())).transpose().ok().and_then(lines::merge);
        let mut outcome = self.one_value(merged.as_deref().map(saved))?;
        // A text that the operator only saved in another form keeps that form.
        if let (Content::Of(Side::Target), Some(target)) = (&outcome.live, bodies.target)
            && self.contents().live != self.contents().installed
        {
            outcome.live = Content::New(saved(target));
        }
        Ok(outcome)
    }

    fn by_format(&self, format: Format, texts: Sides<Option<&Text<'_>>>) -> Result<FileMerge> {
        let bodies = texts.each(|text| &*text.body);
        let nesting = self.options.limits.nesting;
        let parsed = parse_distinct(format, bodies, nesting);
        let twin = |side: Side| {
            [Side::Target, Side::Installed].into_iter().find(|twin| bodies[*twin] == bodies[side]).unwrap_or(side)
        };
        let results = Sides::from_fn(|side| parsed[twin(side)].as_ref());
        let fault = |side: Side| results[side].and_then(|result| result.as_ref().err());

        if let Some(error) =
            fault(Side::Target).filter(|error| error.is_too_deep() && bodies.target != bodies.installed)
        {
            return Err(Error::new(format!("{}, {error}", self.address))
                .with_hint("if you trust it, raise `limits.nesting` in config.yaml"));
        }
        if let Some(error) = fault(Side::Target).or(fault(Side::Installed)) {
            let mut merged =
                if format == Format::Markdown { self.by_format(Format::Prose, texts)? } else { self.by_lines(texts)? };
            let is_broken = |bytes: &[u8]| {
                Text::decode(bytes).is_none_or(|text| Document::parse(format, &text.body, nesting).is_err())
            };
            if fault(Side::Target).is_none() && matches!(&merged.live, Content::New(bytes) if is_broken(bytes)) {
                return self.conflict(Reason::Unverified, None);
            }
            let is_written = !matches!(merged.live, Content::Of(Side::Live));
            let matters = matches!(merged.live, Content::New(_)) || (is_written && fault(Side::Live).is_none());
            merged.warning = matters
                .then(|| format!("the bundle's {} does not parse ({error}), so it is merged as text", self.address));
            return Ok(merged);
        }
        if let Some(error) = fault(Side::Live) {
            return self.unreadable(Reason::LiveUnparsable, error.to_string());
        }
        let documents = results.map(|result| result?.as_ref().ok());
        let is_bare_text = |document: &Document<'_>| {
            document.root.node.style == Style::Markdown
                && document.data().entries().is_empty()
                && document.sections().iter().all(|section| section.key.is_empty())
        };
        if documents.present().all(is_bare_text) {
            self.by_lines(texts)
        } else {
            self.by_fields(format, documents, texts)
        }
    }

    fn by_fields(
        &self,
        format: Format,
        documents: Sides<Option<&Document<'_>>>,
        texts: Sides<Option<&Text<'_>>>,
    ) -> Result<FileMerge> {
        let recorded_on =
            if self.options.only.is_some() && documents.installed.is_some() { Side::Installed } else { Side::Target };
        let mut walk = Walk {
            options: self.options,
            rules: &self.rules,
            format,
            recorded_on,
            address: self.address.clone(),
            changes: Vec::new(),
            settled: Vec::new(),
            tally: Tally::default(),
        };
        let woven = walk.field(documents.each(|document| &document.root));
        let unchanged = self.contents().live == self.contents().installed;
        let live = match written(documents, &woven.live) {
            _ if woven.live.is_just(Side::Target) && unchanged => Content::Of(Side::Target),
            _ if woven.live.is_just(Side::Live) && self.options.only.is_some() => Content::Of(Side::Live),
            Some((body, needs_newline)) => {
                let forms = if self.options.only.is_some() { Sides { installed: None, ..texts } } else { texts };
                let bytes = Text::encode_merged(forms, &body, needs_newline);
                if Some(bytes.as_slice()) == self.bytes(Side::Live)? {
                    Content::Of(Side::Live)
                } else {
                    Content::New(bytes)
                }
            }
            None if self.options.only.is_some() => {
                return Err(super::edit::unwritable(walk.settled.first().unwrap_or(&self.address)));
            }
            None => return self.conflict(Reason::Unverified, None),
        };
        let installed = match texts[recorded_on] {
            _ if woven.installed.is_just(Side::Live) => Content::Of(recorded_on),
            // If the mixed text cannot be written, the older installed is kept whole, which keeps every conflict open.
            text => text
                .zip(written(walk.recorded_roles(documents), &woven.installed))
                .map_or(Content::Of(Side::Installed), |(text, (body, newline))| {
                    Content::New(text.encode(&body, newline))
                }),
        };
        let Walk { mut changes, settled, tally, .. } = walk;
        if !matches!(live, Content::Of(Side::Live))
            && self.options.only.is_none()
            && changes.iter().all(|change| change.class != Class::CleanApply)
        {
            changes.push(
                self.change(Class::CleanApply, if tally.written > 0 { Reason::Derived } else { Reason::Layout })?,
            );
        }
        Ok(FileMerge { live, installed, changes, settled, warning: None, unchecked: false })
    }
}

/// The text of a planned document, and whether it needs its final newline.
fn written<'d>(documents: Sides<Option<&Document<'d>>>, root: &Strand<'_>) -> Option<(Cow<'d, str>, bool)> {
    match [Side::Live, Side::Target].into_iter().find(|side| root.is_just(*side)) {
        Some(side) => Some((documents[side]?.text.into(), false)),
        None => splice(documents, root).map(|spliced| (spliced.body.into(), spliced.needs_final_newline)),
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
        installed: bodies.installed.filter(|_| bodies.installed != bodies.target),
        live: bodies.live.filter(|_| bodies.live != bodies.target && bodies.live != bodies.installed),
    };
    let parse = |side: Side| distinct[side].map(|body| Document::parse(format, body, nesting));
    if distinct.present().map(str::len).sum::<usize>() < 1 << 16 {
        return Sides::from_fn(parse);
    }
    let (installed, (live, target)) =
        rayon::join(|| parse(Side::Installed), || rayon::join(|| parse(Side::Live), || parse(Side::Target)));
    Sides { installed, live, target }
}
