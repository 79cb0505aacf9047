//! The lock's text: YAML, laid out as a heading, a block for each agent, and a last line.
//!
//! Blocks are parsed and written one by one. A change to one agent so costs one block however many
//! there are, and changes no other line.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::check::check_agent;
use super::format::{LOCK_FILE, LockBlock, VERSION};
use super::markers::{self, MergeSide};
use crate::document::{DecodedText, Document, FileFormat};
use crate::error::{Error, Result};
use crate::tree::Slug;
use crate::wording::PROGRAM;

const COMMENT: &str = "# Written by `agent`. Commit it together with the agents' files.\n";
/// Without it, a lock that was cut short between two blocks would pass for one with fewer agents.
const LAST_LINE: &str = "# End of the lock.";
const INDENT: &str = "  ";
const DEEPEST_NESTING: usize = 16;

/// A lock that has been parsed and checked.
#[derive(Clone, Default)]
pub struct LockText {
    blocks: BTreeMap<Slug, Arc<BlockText>>,
    /// git gives a checkout these line ends if it is told to.
    has_crlf: bool,
}

struct BlockText {
    slug: Slug,
    agent: LockBlock,
    /// With LF line ends, and no blank line around it.
    text: String,
}

#[derive(Deserialize)]
struct LockVersion {
    version: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LockHeading {
    #[serde(rename = "version")]
    _version: u64,
    #[serde(rename = "agents")]
    _agents: (),
}

impl LockText {
    /// Parses a lock. Blocks that `earlier` has word for word are not parsed again.
    pub fn parse(bytes: &[u8], earlier: &LockText) -> Result<LockText> {
        let text = decode(bytes)?;
        if let Some(line) = markers::first_marker(&text) {
            return Err(unmerged(&text, line));
        }
        Ok(LockText {
            has_crlf: has_crlf(bytes),
            ..LockText::parse_text(&text, earlier)?
        })
    }

    /// Parses a lock that has conflict markers. It keeps the agents of both sides, and where both have one, that of
    /// the side that `choose` names. Fails if it names none.
    pub fn settle(bytes: &[u8], choose: impl Fn(&Slug) -> Option<MergeSide>) -> Result<LockText> {
        let text = decode(bytes)?;
        let [mut ours, mut merged] = sides(&text)?;
        for slug in disputed(&ours, &merged) {
            match choose(&slug) {
                Some(MergeSide::Ours) => {}
                Some(MergeSide::Theirs) => drop(ours.blocks.remove(&slug)),
                None => return Err(unmerged(&text, markers::first_marker(&text).unwrap_or(1))),
            }
        }
        merged.blocks.extend(ours.blocks);
        merged.has_crlf = has_crlf(bytes);
        merged.check_apart().map_err(damaged)?;
        Ok(merged)
    }

    /// Our and their lock, if the text has conflict markers.
    pub fn sides_of(bytes: &[u8]) -> Result<Option<[LockText; 2]>> {
        let text = decode(bytes)?;
        markers::first_marker(&text)
            .map(|_| sides(&text))
            .transpose()
    }

    fn parse_text(text: &str, earlier: &LockText) -> Result<LockText> {
        let (heading, blocks) = split(text);
        check_version(heading)?;
        if text.trim_end().lines().next_back() != Some(LAST_LINE) {
            let fault = format!("its last line is not `{LAST_LINE}`, so it may be cut short");
            return Err(damaged(fault));
        }
        parse_yaml::<LockHeading>(heading).map_err(damaged)?;

        let known = earlier.blocks.values();
        let known: HashMap<&str, &Arc<BlockText>> =
            known.map(|block| (&*block.text, block)).collect();
        let mut lock = LockText::default();
        for (line, text) in blocks {
            let block = match known.get(text) {
                Some(block) => Arc::clone(block),
                None => Arc::new(BlockText::parse(text, line)?),
            };
            if let Some(twin) = lock.blocks.insert(block.slug.clone(), block) {
                return Err(damaged(format!("it has `{}` twice", twin.slug)));
            }
        }
        lock.check_apart().map_err(damaged)?;
        Ok(lock)
    }

    /// No agent's directory may hold another's.
    fn check_apart(&self) -> Result<(), String> {
        let mut paths: Vec<(&Path, &Slug)> = self
            .agents()
            .map(|(slug, agent)| (Path::new(&agent.path), slug))
            .collect();
        paths.sort_unstable();
        for pair in paths.windows(2) {
            if let [(outer, one), (inner, other)] = pair
                && inner.starts_with(outer)
            {
                return Err(format!("the directories of `{one}` and `{other}` overlap"));
            }
        }
        Ok(())
    }

    /// Every agent, by slug.
    pub fn agents(&self) -> impl Iterator<Item = (&Slug, &LockBlock)> {
        self.blocks.iter().map(|(slug, block)| (slug, &block.agent))
    }

    /// One agent's block.
    pub fn agent(&self, slug: &str) -> Option<&LockBlock> {
        self.blocks.get(slug).map(|block| &block.agent)
    }

    /// Adds, replaces or removes one agent's block.
    pub(super) fn set(&mut self, slug: &Slug, agent: Option<&LockBlock>) -> Result<()> {
        match agent {
            Some(agent) => {
                let block = Arc::new(BlockText::write(slug, agent)?);
                self.blocks.insert(slug.clone(), block)
            }
            None => self.blocks.remove(slug),
        };
        Ok(())
    }

    /// The bytes that all blocks take together.
    pub(super) fn size(&self) -> usize {
        self.blocks.values().map(|block| block.text.len() + 2).sum()
    }

    /// The bytes by which `agent` would make the lock grow. Fails unless its block reads back the same.
    pub(super) fn growth(&self, slug: &Slug, agent: &LockBlock) -> Result<usize> {
        let text = BlockText::write(slug, agent)?.text;
        let is_whole = split(&text).1.len() == 1;
        if !is_whole || !BlockText::parse(&text, 1).is_ok_and(|block| block.agent == *agent) {
            let message =
                format!("{LOCK_FILE} cannot hold `{slug}`: its block would not read back");
            return Err(Error::invalid(message).with_hint("--global keeps the agent in the home"));
        }
        let old = self.blocks.get(slug).map_or(0, |block| block.text.len());
        Ok(text.len().saturating_sub(old))
    }

    /// The file's content.
    pub fn render(&self) -> Vec<u8> {
        let mut text = format!("{COMMENT}version: {VERSION}\nagents:\n\n");
        for block in self.blocks.values() {
            text.push_str(&block.text);
            text.push_str("\n\n");
        }
        text.push_str(LAST_LINE);
        text.push('\n');
        if self.has_crlf {
            text = text.replace('\n', "\r\n");
        }
        text.into_bytes()
    }
}

impl BlockText {
    fn parse(text: &str, line: usize) -> Result<BlockText> {
        let place = format!("in the block at line {line}");
        let mut agents: BTreeMap<Slug, LockBlock> =
            parse_yaml(text).map_err(|fault| damaged(format!("{place}, {fault}")))?;
        let (Some((slug, agent)), None) = (agents.pop_first(), agents.pop_first()) else {
            return Err(damaged(format!("{place}, there is not just one agent")));
        };
        check_agent(&slug, &agent).map_err(|fault| {
            Error::invalid(format!("{LOCK_FILE} is refused: {place}, {fault}")).with_hint(format!(
                "`{PROGRAM}` writes no such thing; `git log -p agent-bundles.lock` shows who did"
            ))
        })?;
        Ok(BlockText {
            slug,
            agent,
            text: text.to_owned(),
        })
    }

    fn write(slug: &Slug, agent: &LockBlock) -> Result<BlockText> {
        let yaml = serde_yaml::to_string(&BTreeMap::from([(slug, agent)])).map_err(|cause| {
            Error::new(format!("cannot write `{slug}` in {LOCK_FILE}: {cause}"))
        })?;
        let lines: Vec<String> = yaml.lines().map(|line| format!("{INDENT}{line}")).collect();
        Ok(BlockText {
            slug: slug.clone(),
            agent: agent.clone(),
            text: lines.join("\n"),
        })
    }
}

fn decode(bytes: &[u8]) -> Result<String> {
    let text = DecodedText::decode(bytes).ok_or_else(|| damaged("it is not text"))?;
    Ok(text.body.replace("\r\n", "\n"))
}

fn has_crlf(bytes: &[u8]) -> bool {
    bytes.ends_with(b"\r\n")
}

/// The heading, and each block with the number of its first line. A block starts at a line that is
/// indented just once.
fn split(text: &str) -> (&str, Vec<(usize, &str)>) {
    let mut starts = Vec::new();
    let mut offset = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let key = line.strip_prefix(INDENT);
        if key.is_some_and(|key| !key.starts_with([' ', '#', '\n', ':'])) {
            starts.push((index + 1, offset));
        }
        offset += line.len();
    }
    let mut rest = text.trim_end().trim_end_matches(LAST_LINE);
    let mut blocks = Vec::with_capacity(starts.len());
    for (line, start) in starts.into_iter().rev() {
        if let Some((before, block)) = rest.split_at_checked(start) {
            blocks.push((line, block.trim_end()));
            rest = before;
        }
    }
    blocks.reverse();
    (rest, blocks)
}

/// A newer format may differ in all else, so its number is read first.
fn check_version(heading: &str) -> Result<()> {
    let line = heading.lines().find(|line| line.starts_with("version:"));
    let line = line.ok_or_else(|| damaged("it has no `version`"))?;
    match parse_yaml::<LockVersion>(line).map_err(damaged)?.version {
        1..=VERSION => Ok(()),
        0 => Err(damaged("there is no format 0")),
        newer => {
            let message = format!("{LOCK_FILE} has format {newer}, from a newer `{PROGRAM}`");
            let hint = format!("this one reads up to format {VERSION}; upgrade the program");
            Err(Error::invalid(message).with_hint(hint))
        }
    }
}

fn parse_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    // Our own parser goes first: it bounds nesting, and refuses a key that stands twice.
    Document::parse(FileFormat::Yaml, text, DEEPEST_NESTING).map_err(|fault| fault.to_string())?;
    serde_yaml::from_str(text).map_err(|fault| fault.to_string())
}

fn sides(text: &str) -> Result<[LockText; 2]> {
    let ours = markers::side_of(text, MergeSide::Ours);
    let ours = LockText::parse_text(&ours, &LockText::default())?;
    let theirs = LockText::parse_text(&markers::side_of(text, MergeSide::Theirs), &ours)?;
    Ok([ours, theirs])
}

/// The agents that both sides have, and not alike.
fn disputed(ours: &LockText, theirs: &LockText) -> Vec<Slug> {
    let differs = |slug, agent| theirs.agent(slug).is_some_and(|other| other != agent);
    let agents = ours.agents().filter(|(slug, agent)| differs(slug, *agent));
    agents.map(|(slug, _)| slug.clone()).collect()
}

fn unmerged(text: &str, line: usize) -> Error {
    let message = format!("{LOCK_FILE} has git's conflict markers, from line {line}");
    let Ok([ours, theirs]) = sides(text) else {
        let hint = "take one side's lock, as with `git checkout --ours agent-bundles.lock`, and that side's agent files";
        return Error::invalid(message).with_hint(hint);
    };
    let disputed = disputed(&ours, &theirs);
    if disputed.is_empty() {
        let hint = format!(
            "`{PROGRAM} sync --keep ours` keeps every agent that either side has;\n\
                    if one side has uninstalled an agent, uninstall it again afterwards"
        );
        return Error::invalid(message).with_hint(hint);
    }
    let slugs: Vec<String> = disputed.iter().map(|slug| format!("`{slug}`")).collect();
    let message = format!("{message}: both sides changed {}", slugs.join(", "));
    Error::invalid(message).with_hint(
        format!("settle the agents' own files in git first. `{PROGRAM} sync` then takes the side whose release they have;\n\
         where they do not tell, name it with `--keep ours` or `--keep theirs`"),
    )
}

fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{LOCK_FILE} is damaged: {fault}")).with_hint(
        "no agent was touched; `git restore agent-bundles.lock` brings back the last one",
    )
}
