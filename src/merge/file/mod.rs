//! The three-way rule for one file: by digest where that settles it, else by fields, by lines, or as one value.

mod attempts;
mod formats;

use std::borrow::Cow;
use std::cell::OnceCell;

use super::policy::{Behaviour, FileRules, Handling};
use super::secrets::Masker;
use super::{Address, Change, Class, Options, Reason, Verdict};
use crate::document::{Data, Format, Text};
use crate::error::Result;
use crate::tree::{FileKind, FileState, Side, Sides};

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
        Sides {
            installed: &self.installed,
            live: &self.live,
            target: &Content::Of(Side::Target),
        }
    }

    fn conflicts(&self) -> Vec<&Address> {
        let mut addresses: Vec<_> = self
            .changes
            .iter()
            .filter(|change| change.is_conflict())
            .map(|change| &change.address)
            .collect();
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
    states.installed = states
        .installed
        .filter(|state| state.size > 0 || Format::of(path) != Some(Format::Json));
    let FileMerge {
        live,
        installed,
        changes,
        warning,
        unchecked,
        ..
    } = Job::new(path, states, options, &|side| Ok(contents[side].into())).run()?;
    let bytes = |content| match content {
        Content::Of(side) => contents[side].to_vec(),
        Content::New(bytes) => bytes,
    };
    Ok(MergedBytes {
        live: bytes(live),
        installed: bytes(installed),
        changes,
        warning,
        unchecked,
    })
}

pub struct Job<'j> {
    address: Address,
    states: Sides<Option<FileState>>,
    options: &'j Options,
    rules: FileRules<'j>,
    load: &'j dyn Fn(Side) -> Result<Cow<'j, [u8]>>,
    loaded: Sides<OnceCell<Option<Cow<'j, [u8]>>>>,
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

    /// A secret stays one when its file is renamed.
    pub fn renamed_from(mut self, path: &str) -> Self {
        if path != self.address.file {
            self.rules.add_secrets(self.options.policy.for_file(path));
        }
        self
    }

    fn contents(&self) -> Sides<Option<(crate::tree::Digest, bool)>> {
        self.states.each(FileState::content)
    }

    /// A side's bytes, unless it lacks the file or the file is too large to hold. Equal sides are loaded once.
    fn bytes(&self, side: Side) -> Result<Option<&[u8]>> {
        let contents = self.contents();
        if self.states[side].is_none_or(|state| state.size > self.options.limits.parsed_bytes) {
            return Ok(None);
        }
        let side = [Side::Target, Side::Live]
            .into_iter()
            .find(|twin| contents[*twin] == contents[side])
            .unwrap_or(side);
        if self.loaded[side].get().is_none() {
            let is_held = |bytes: &Cow<'_, [u8]>| {
                !crate::limits::is_too_dense(bytes, self.options.limits.parsed_bytes)
            };
            let _ = self.loaded[side].set(Some((self.load)(side)?).filter(is_held));
        }
        Ok(self.loaded[side].get().and_then(Option::as_deref))
    }

    fn text(&self, side: Side) -> Result<Option<Text<'_>>> {
        Ok(self
            .bytes(side)?
            .filter(|_| self.states[side].is_some_and(|state| !state.is_link()))
            .and_then(Text::decode))
    }

    /// Whether a side says what installed says, in whatever form it was saved.
    fn is_unedited(&self, side: Side) -> Result<bool> {
        if self.contents()[side] == self.contents().installed
            || self.states[side].zip(self.states.installed).is_none()
        {
            return Ok(self.contents()[side] == self.contents().installed);
        }
        Ok(self
            .text(Side::Installed)?
            .zip(self.text(side)?)
            .is_some_and(|(old, new)| old.body == new.body))
    }

    fn shown(&self, side: Side) -> Result<Option<Data>> {
        let Some(state) = self.states[side] else {
            return Ok(None);
        };
        let masker = Masker {
            rules: &self.rules,
            show_secrets: self.options.show_secrets,
        };
        let summary = |what| {
            format!(
                "({what}, {} bytes, {})",
                state.size,
                &state.digest.short()[..8]
            )
        };
        Ok(Some(Data::String(match state.kind {
            _ if !self.options.explain_files => summary("file"),
            FileKind::Link => format!(
                "(link to {})",
                String::from_utf8_lossy(self.bytes(side)?.unwrap_or_default())
            ),
            _ => match self.text(side)? {
                Some(text) => {
                    masker.file(&self.address.file, &text.body, self.options.limits.nesting)
                }
                None => summary("binary"),
            },
        })))
    }

    fn change(&self, class: Class, reason: Reason) -> Result<Change> {
        let values = Sides::from_fn(|side| self.shown(side)).transpose()?;
        let (rule, live_mark) = (
            self.rules.explain(&self.address),
            self.states.live.map(|state| state.digest),
        );
        Ok(Change {
            rule,
            live_mark,
            ..Change::new(self.address.clone(), class, reason, values)
        })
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
        Ok(FileMerge {
            changes: vec![self.change(class, reason)?],
            ..self.settle(live)
        })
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
            Some(Verdict::TakeTarget | Verdict::Reset) => self.target_with_runtime_fields()?,
            Some(Verdict::Value(value)) => Content::New(super::edit::whole_file(
                &self.address.file,
                value,
                self.options,
            )?),
            None => {
                let changes = vec![Change {
                    detail,
                    ..self.change(Class::Conflict, reason)?
                }];
                return Ok(FileMerge {
                    changes,
                    ..FileMerge::silent(Content::Of(Side::Live), Side::Installed)
                });
            }
        };
        Ok(FileMerge {
            settled: vec![self.address.clone()],
            ..FileMerge::silent(live, Side::Target)
        })
    }

    /// The target, but for the fields that are the runtime's or ignored, which a verdict on the whole file spares.
    fn target_with_runtime_fields(&self) -> Result<Content> {
        let has_any = self.rules.has_below(&self.address, |handling| {
            matches!(handling, Handling::Seed { .. } | Handling::Ignore)
        });
        let both = if has_any {
            self.bytes(Side::Live)?.zip(self.bytes(Side::Target)?)
        } else {
            None
        };
        let Some((live, target)) = both else {
            return Ok(Content::Of(Side::Target));
        };
        let options = Options {
            policy: self.options.policy.clone(),
            limits: self.options.limits,
            ..Options::default()
        };
        let merged = merge_bytes(
            &self.address.file,
            Sides {
                installed: live,
                live,
                target,
            },
            &options,
        )?
        .live;
        Ok(if merged == target {
            Content::Of(Side::Target)
        } else {
            Content::New(merged)
        })
    }

    /// Whether the target's copy has a field that the operator enforces.
    fn target_is_enforced(&self) -> Result<bool> {
        if !self
            .rules
            .has_below(&self.address, |handling| handling == Handling::TakeTarget)
        {
            return Ok(false);
        }
        let (bytes, nesting) = (
            self.bytes(Side::Target)?.unwrap_or_default(),
            self.options.limits.nesting,
        );
        let found =
            super::edit::with_document(&self.address.file, bytes, nesting, |_, document| {
                Ok(self
                    .rules
                    .enforces_inside(&mut self.address.clone(), document.data()))
            });
        Ok(found.unwrap_or(false))
    }

    /// Live cannot be read or parsed: a conflict if the target changed the file, else unknown.
    pub fn unreadable(&self, reason: Reason, detail: String) -> Result<FileMerge> {
        match self.rules.handling(&self.address) {
            _ if self.options.verdict(&self.address).is_some() => self.conflict(reason, None),
            handling if handling.is_silent() => self.keep(),
            Handling::TakeTarget if reason == Reason::LiveUnparsable => {
                self.apply(Reason::Enforced)
            }
            _ if self.contents().installed != self.contents().target => {
                self.conflict(reason, Some(detail))
            }
            _ => {
                let warning = Some(format!("{} cannot be checked: {detail}", self.address));
                Ok(FileMerge {
                    warning,
                    unchecked: true,
                    ..self.keep()?
                })
            }
        }
    }

    fn merge(&self) -> Result<FileMerge> {
        let Sides {
            installed,
            live,
            target,
        } = self.contents();
        let held = self.options.held.get(&self.address).copied();
        let is_held_whole = held.is_some_and(|reason| {
            matches!(
                reason,
                Reason::Unverified | Reason::Obstructed | Reason::Conservative
            )
        });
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
        let is_small_file = self.states.live.is_some_and(|state| !state.is_link())
            && self.bytes(Side::Live)?.is_some();
        let merged = match Format::of(&self.address.file) {
            _ if has_binary(Side::Installed) || has_binary(Side::Target) => self.one_value(None)?,
            Some(_) if has_binary(Side::Live) && is_small_file => self.unreadable(
                Reason::LiveUnparsable,
                "it is not UTF-8 text, or UTF-16 with a BOM".to_owned(),
            )?,
            _ if has_binary(Side::Live) => self.one_value(None)?,
            Some(format) => self.by_format(format, texts.as_ref().map(Option::as_ref))?,
            None => self.by_lines(texts.as_ref().map(Option::as_ref))?,
        };
        let has = |wanted: fn(&Change) -> bool| merged.changes.iter().any(wanted);
        let is_edited =
            has(|change| change.class != Class::CleanApply || change.reason == Reason::Merged);
        let is_conservative = self.options.conservative || held == Some(Reason::Conservative);
        if is_conservative && is_edited && installed != target && self.options.only.is_none() {
            return self.conflict(Reason::Conservative, None);
        }
        Ok(merged)
    }

    /// The rule for a file that is not taken apart; `merged` is a line merge to use if both sides changed it.
    fn one_value(&self, merged: Option<Vec<u8>>) -> Result<FileMerge> {
        let Sides {
            installed,
            live,
            target,
        } = self.contents();
        let is_new = installed.is_none() && live.is_none();
        let one_sided = |after: bool| Reason::one_sided(installed.is_some(), after);
        match self.rules.handling(&self.address) {
            Handling::Seed { .. } if is_new => self.apply(Reason::Added),
            Handling::Seed { .. } if target.is_none() && self.is_unedited(Side::Live)? => {
                self.apply(Reason::Removed)
            }
            Handling::Seed { .. } | Handling::Ignore | Handling::Derived(_) => self.keep(),
            _ if is_new && self.options.lacks_base(&self.address) => {
                self.conflict(Reason::NoBase, None)
            }
            _ if live == installed => self.apply(one_sided(target.is_some())),
            Handling::TakeTarget => self.apply(Reason::Enforced),
            _ if live.is_none() && self.target_is_enforced()? => self.apply(Reason::Enforced),
            _ if target == installed && self.is_unedited(Side::Live)? => self.keep(),
            _ if self.is_unedited(Side::Target)? => self.preserve(one_sided(live.is_some())),
            _ if self.is_unedited(Side::Live)? => self.apply(one_sided(target.is_some())),
            Handling::PreserveLocal => self.preserve(Reason::Protected),
            Handling::ThreeWay => match merged {
                Some(bytes) if Some(bytes.as_slice()) == self.bytes(Side::Live)? => {
                    self.preserve(Reason::Changed)
                }
                Some(bytes) => self.listed(Class::CleanApply, Reason::Merged, Content::New(bytes)),
                None => self.conflict(
                    Reason::two_sided(self.states.map(|state| state.is_some())),
                    None,
                ),
            },
        }
    }
}
