//! Writes a planned value as text, from the bytes that the documents already have, and checks the
//! result.
//!
//! Entries that stay are copied. Comments and spacing go through the three-way rule like values.
//! Only what moves between documents is re-indented, and only what no document spells is written
//! afresh.

// In the order that imports may go: each module uses only those after it.
mod stream;

mod block;
mod sections;
mod statements;
mod tables;

mod brackets;
mod inline;
mod spell;

mod splicer;

mod anchors;
mod banners;
mod block_lines;
mod block_scalar;
mod dotted;
mod indent_style;
mod parts;

mod comments;
mod indent;

use tracing::debug;

use super::format::Syntax;
use super::lines;
use super::parse::Document;
use super::parse::yaml::ParseDepth;
use super::planned::PlannedEntry;
use super::text::FinalNewline;
use crate::tree::Sides;
use anchors::AliasedAnchors;
use banners::BannerComments;
pub use block_scalar::BlockScalar;
use indent_style::IndentStyle;
use splicer::{SpellingMode, Splicer};

/// Text that was parsed again and found to be the planned value.
pub struct SplicedText {
    pub body: String,
    /// Required if the text ends in a block scalar that it did not end in before.
    pub final_newline: FinalNewline,
}

/// Writes `root`. Nothing is returned unless the text parses to exactly the planned value.
pub fn splice(
    documents: Sides<Option<&Document<'_>>>,
    root: &PlannedEntry<'_>,
) -> Option<SplicedText> {
    let live = documents.live?;
    let aliased = AliasedAnchors::of(root, documents);
    let planned_hash = root.hash()?;
    let check = |body| verified(body, planned_hash, documents, &aliased);
    let mut splicer = Splicer {
        format: live.format,
        syntax: syntax_of_result(documents).unwrap_or(live.syntax),
        styles: documents.each(IndentStyle::of),
        banners: &BannerComments::of(root),
        aliased: &aliased,
        spelling: SpellingMode::Faithful,
    };
    if let Some(spliced) = check(splicer.file(root)) {
        return Some(spliced);
    }
    // The sides' own text did not read back as planned. A merge by lines keeps more layout than spelling afresh.
    debug!("the spliced text does not read back as planned; trying lines, then safe spelling");
    let texts = documents.map(|document| document.map_or("", |document| document.text));
    if let Some(by_lines) = lines::merge(texts)
        && let Some(spliced) = check(by_lines)
    {
        return Some(spliced);
    }
    splicer.spelling = SpellingMode::Safest;
    check(splicer.file(root))
}

/// Chooses the syntax to write. The sides can differ in the syntax of their front matter, and a side without any is
/// ignored.
fn syntax_of_result(documents: Sides<Option<&Document<'_>>>) -> Option<Syntax> {
    let with_fields = documents.filter(|document| {
        let first = document.root.node.entries().first();
        first.is_some_and(|first| !first.whole.is_empty())
    });
    with_fields.each(|document| document.syntax).layout()
}

/// The text, less any anchor that it would define twice, if it parses to the planned value.
fn verified(
    body: String,
    planned_hash: u64,
    documents: Sides<Option<&Document<'_>>>,
    aliased: &AliasedAnchors<'_>,
) -> Option<SplicedText> {
    let live = documents.live?;
    let parsed = Document::read(live.format, &body, live.nesting, ParseDepth::Outline).ok()?;
    if parsed.root.node.hash != planned_hash {
        return None;
    }
    let doubled = anchors::newly_doubled(&parsed, documents);
    if !doubled.is_empty() {
        let body = anchors::without(&body, doubled, aliased)?;
        return verified(body, planned_hash, documents, aliased);
    }
    let ending = final_block_scalar(&parsed);
    let final_newline = if ending.is_some() && ending != final_block_scalar(live) {
        FinalNewline::Required
    } else {
        FinalNewline::AsBefore
    };
    drop(parsed);
    Some(SplicedText {
        body,
        final_newline,
    })
}

fn final_block_scalar(document: &Document<'_>) -> Option<u64> {
    Some(document.root.final_block_scalar()?.node.hash)
}
