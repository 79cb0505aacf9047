//! Reads a model's answer, and tries it on a copy of the file.

use std::collections::HashSet;

use super::prompt;
use crate::catalog::Session;
use crate::document::{DataValue, DecodedText, FileFormat, Node, Syntax};
use crate::error::{Error, Result};
use crate::merge::{
    Address, Change, Class, ContentLoader, Hazard, Reason, Thresholds, UserVerdict,
};
use crate::operations::edit::resolve::file_after;
use crate::plan::conflicts::OpenConflicts;
use crate::redact::{MASK, mask_text};
use crate::risk::{self, ReleasePair};
use crate::tree::{BundlePath, FileKind, FileState, Listing, Side, Sides};

/// The value that a resolver has printed, if it is fit to be suggested.
pub fn checked(
    session: &Session<'_>,
    open: &OpenConflicts,
    change: &Change,
    printed: &str,
) -> Result<DataValue> {
    let value = read(change, printed)?;
    let file = |verdict| -> Result<String> {
        let bytes = file_after(
            session,
            open,
            &[(change.address.clone(), verdict)].into(),
            &change.address.file,
        )?;
        let text = bytes.as_deref().and_then(DecodedText::decode);
        Ok(text
            .ok_or(Error::new("it does not fit the passages"))?
            .body
            .into_owned())
    };
    let (live, taken) = (
        file(UserVerdict::KeepLocal)?,
        file(UserVerdict::TakeTarget)?,
    );
    let result = file(UserVerdict::Value(value.clone()))?;

    let answer = content(&value);
    let sides = change
        .values()
        .map(|it| it.map(content).unwrap_or_default());
    let known = [&sides.installed, &live, &taken]
        .map(String::as_str)
        .join("\n");
    let is_new = |text: &str| !known.contains(text);
    let is_marker = |line: &str| {
        ["<<<<<<<", "|||||||", ">>>>>>>"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let mut links = answer.split(|it: char| it.is_whitespace() || "()<>\"'`".contains(it));
    // A field is spelled afresh when it is written, so only its own value is compared.
    let lost = match change.address.steps.is_empty() {
        true => lost_or_doubled(&live, &taken, &result),
        false => lost_or_doubled(&sides.live, &sides.target, &answer),
    };
    let fault = if answer.lines().any(|line| is_marker(line) && is_new(line)) {
        "it has conflict markers".to_owned()
    } else if answer
        .lines()
        .any(|line| line.contains(MASK) && is_new(line) && !sides.live.contains(MASK))
    {
        "it has a masked secret".to_owned()
    } else if prompt::is_plain(change) && is_unrelated(&answer, &sides) {
        "it has too little to do with the two sides".to_owned()
    } else if let Some(fault) = lost {
        fault
    } else if let Some(link) =
        links.find(|word| word.contains("://") && is_new(word.trim_end_matches(['.', ','])))
    {
        format!(
            "it brings a link that neither side has: {}",
            mask_text(link)
        )
    } else if let Some(hazard) = new_hazard(open, &change.address, &live, &taken, &result)? {
        format!("it brings a risk that neither side has: {}", hazard.words())
    } else {
        return Ok(value);
    };
    Err(Error::new(fault))
}

/// The value between the tags that the prompt asks for, or else all that was printed.
fn read(change: &Change, printed: &str) -> Result<DataValue> {
    let between = |tag: &str| {
        let (_, rest) = printed.split_once(&format!("<{tag}>"))?;
        Some(
            rest.rsplit_once(&format!("</{tag}>"))
                .ok_or(Error::new("it was cut short")),
        )
    };
    let text = match (
        between("merged").transpose()?,
        between("unsure").transpose()?,
    ) {
        (Some((text, _)), _) => text,
        (None, Some((why, _))) => {
            return Err(Error::new(format!("it leaves this to you: {}", why.trim())));
        }
        (None, None) if printed.trim().is_empty() => return Err(Error::new("it is empty")),
        (None, None) => printed,
    };
    let text = text
        .trim_start_matches(['\r', '\n'])
        .trim_end()
        .replace("\r\n", "\n");
    if !prompt::is_plain(change) {
        let value = DataValue::from_argument(&text);
        let kind = std::mem::discriminant(&value);
        let fits = change
            .values()
            .present()
            .any(|side| std::mem::discriminant(side) == kind);
        return fits
            .then_some(value)
            .ok_or(Error::new("it is not JSON of the type that the sides have"));
    }
    if text.is_empty() && change.passages.is_none() {
        return Err(Error::new("it is empty"));
    }
    let ends_line = !text.is_empty()
        && prompt::texts(change)
            .present()
            .any(|side| side.ends_with('\n'));
    Ok(DataValue::String(if ends_line {
        text + "\n"
    } else {
        text
    }))
}

/// The scalars of a value, each from a new line.
fn content(value: &DataValue) -> String {
    Vec::from_iter(
        value
            .to_node(Syntax::Json)
            .descendants()
            .filter_map(Node::text),
    )
    .join("\n")
}

/// Whether few of an answer's words are the sides', as in an apology or an error message.
fn is_unrelated(answer: &str, sides: &Sides<String>) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        words
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let (own, known) = (words(answer), words(&sides.clone().into_array().join("\n")));
    (own.intersection(&known).count() as f64) < Thresholds::SAME_TEXT * own.len() as f64
}

/// Names a line that both sides have and `result` lacks, however it is wrapped, or has more often than both together.
fn lost_or_doubled(live: &str, target: &str, result: &str) -> Option<String> {
    let unwrapped = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let texts = [live, target, result].map(unwrapped);
    let theirs: HashSet<&str> = target.lines().map(str::trim).collect();
    for line in live
        .lines()
        .map(str::trim)
        .filter(|it| theirs.contains(it) && it.contains(char::is_alphanumeric))
    {
        let [ours, theirs, count] = texts
            .each_ref()
            .map(|text| text.matches(&unwrapped(line)).count());
        let is_doubled =
            count > 1 && ours.max(theirs) == 1 && line.len() > Thresholds::DISTINCTIVE_LINE_BYTES;
        if count == 0 || is_doubled {
            // The line itself may hold a secret.
            let number = live.lines().take_while(|it| it.trim() != line).count() + 1;
            let verb = if is_doubled { "doubles" } else { "drops" };
            return Some(format!("it {verb} line {number}, which both sides have"));
        }
    }
    None
}

/// A hazard of `result` that comes from neither the live file nor the one that takes the target.
fn new_hazard(
    open: &OpenConflicts,
    address: &Address,
    live: &str,
    taken: &str,
    result: &str,
) -> Result<Option<Hazard>> {
    let between = |old: &str, new: &str| -> Result<Vec<Hazard>> {
        let path = BundlePath::existing(address.file.as_str())?;
        let [installed, target] = [old, new].map(|it| {
            Listing::from_iter([(path.clone(), FileState::of(it.as_bytes(), FileKind::Plain))])
        });
        let whole = Address::of_file(&address.file);
        let mut changes = [Change::new(
            whole,
            Class::CleanApply,
            Reason::Changed,
            Sides::default(),
        )];
        let releases = ReleasePair {
            installed: &installed,
            target: &target,
            contents: &TwoTexts { old, new },
            limits: open.comparison.options.limits,
            allowlist_only: false,
        };
        risk::mark(&mut changes, releases)?;
        Ok(std::mem::take(&mut changes[0].hazards))
    };
    // In a Markdown body each command counts by itself. Any merge of a script or a setting is new to both sides.
    if address.steps.is_empty() && FileFormat::of(&address.file) == Some(FileFormat::Markdown) {
        return Ok(between(&format!("{live}\n{taken}"), result)?
            .first()
            .copied());
    }
    let known = [between(live, taken)?, between(taken, live)?].concat();
    Ok(between(live, result)?
        .into_iter()
        .find(|hazard| !known.contains(hazard)))
}

/// One file before and after a change.
struct TwoTexts<'t> {
    old: &'t str,
    new: &'t str,
}

impl ContentLoader for TwoTexts<'_> {
    fn load(&self, side: Side, _: &str, _: &FileState) -> Result<Vec<u8>> {
        Ok(match side {
            Side::Target => self.new.into(),
            _ => self.old.into(),
        })
    }
}
