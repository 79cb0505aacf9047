//! Generates Markdown files and scripts, and the ways in which people rework them.

use fastrand::Rng;

/// Lines that real texts have several times.
const REFRAINS: [&str; 2] = ["Then try again.", "- Ask before you go any further."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rework {
    Add,
    Reword,
    Delete,
    Move,
    Repeat,
    AddSection,
    RemoveSection,
    MoveSection,
    Split,
    Join,
    Rename,
}

impl Rework {
    pub const ALL: [Rework; 11] = [
        Rework::Add,
        Rework::Reword,
        Rework::Delete,
        Rework::Move,
        Rework::Repeat,
        Rework::AddSection,
        Rework::RemoveSection,
        Rework::MoveSection,
        Rework::Split,
        Rework::Join,
        Rework::Rename,
    ];
}

#[derive(Clone)]
struct Section {
    heading: String,
    lines: Vec<String>,
}

/// A text of sections. As a script, its headings are comments.
#[derive(Clone)]
pub struct Draft {
    opening: Vec<String>,
    sections: Vec<Section>,
}

impl Draft {
    pub fn text(&self) -> String {
        let mut blocks = vec![self.opening.join("\n")];
        for section in &self.sections {
            blocks.extend([section.heading.clone(), section.lines.join("\n")]);
        }
        blocks.retain(|block| !block.is_empty());
        blocks
            .iter()
            .map(|block| format!("{block}\n"))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn lines_of(&mut self, part: usize) -> &mut Vec<String> {
        match self.sections.get_mut(part) {
            Some(section) => &mut section.lines,
            None => &mut self.opening,
        }
    }

    fn has(&self, wanted: &str) -> bool {
        self.text().lines().any(|line| line == wanted)
    }
}

/// Writes lines whose words no other line has, so that each can be traced through a merge.
pub struct Author {
    pub rng: Rng,
    words: usize,
}

impl Author {
    pub fn new(seed: u64) -> Author {
        Author {
            rng: Rng::with_seed(seed),
            words: 0,
        }
    }

    pub fn draft(&mut self) -> Draft {
        let opening = if self.rng.bool() {
            vec![self.line()]
        } else {
            Vec::new()
        };
        let sections = (0..self.rng.usize(2..5)).map(|_| self.section()).collect();
        let mut draft = Draft { opening, sections };
        for _ in 0..self.rng.usize(0..4) {
            self.rework(&mut draft, Rework::Repeat);
        }
        draft
    }

    /// A copy of `draft` with one to three of `kinds` of rework.
    pub fn revise(&mut self, draft: &Draft, kinds: &[Rework]) -> Draft {
        let mut revised = draft.clone();
        for _ in 0..self.rng.usize(1..4) {
            let kind = kinds[self.rng.usize(..kinds.len())];
            self.rework(&mut revised, kind);
        }
        revised
    }

    /// Puts some of the lines and sections that only `other` has into `draft`, wherever they fall.
    pub fn adopt(&mut self, draft: &mut Draft, other: &Draft, installed: &Draft) {
        for section in &other.sections {
            let is_new = |line: &String| !installed.has(line) && !draft.has(line);
            if is_new(&section.heading) && section.lines.iter().all(is_new) {
                let at = self.rng.usize(..=draft.sections.len());
                draft.sections.insert(at, section.clone());
            } else if let Some(line) = section.lines.iter().find(|line| is_new(line)) {
                self.put(draft, line.clone());
            }
        }
    }

    /// A few sentences.
    pub fn paragraph(&mut self) -> Vec<String> {
        (0..self.rng.usize(2..6)).map(|_| self.sentence()).collect()
    }

    /// The sentences as lines of some width.
    pub fn wrap(&mut self, sentences: &[String]) -> String {
        let text = sentences.join(" ");
        let words: Vec<&str> = text.split(' ').collect();
        let lines = words.chunks(self.rng.usize(2..20));
        lines.map(|line| line.join(" ") + "\n").collect()
    }

    fn rework(&mut self, draft: &mut Draft, kind: Rework) {
        match kind {
            Rework::Add => {
                let line = self.line();
                self.put(draft, line);
            }
            Rework::Repeat => {
                let line = REFRAINS[self.rng.usize(..REFRAINS.len())];
                self.put(draft, line.to_owned());
            }
            Rework::AddSection => {
                let at = self.rng.usize(..=draft.sections.len());
                draft.sections.insert(at, self.section());
            }
            Rework::Reword | Rework::Delete | Rework::Move => self.rework_line(draft, kind),
            _ if draft.sections.is_empty() => {}
            _ => self.rework_section(draft, kind),
        }
    }

    fn rework_line(&mut self, draft: &mut Draft, kind: Rework) {
        let lines = draft.lines_of(self.rng.usize(..=draft.sections.len()));
        if lines.is_empty() {
            return;
        }
        let at = self.rng.usize(..lines.len());
        if kind == Rework::Reword {
            lines[at] = format!("{} {}.", lines[at].trim_end_matches('.'), self.word());
            return;
        }
        let line = lines.remove(at);
        if kind == Rework::Move {
            self.put(draft, line);
        }
    }

    fn rework_section(&mut self, draft: &mut Draft, kind: Rework) {
        let at = self.rng.usize(..draft.sections.len());
        if kind == Rework::Rename {
            draft.sections[at].heading = self.heading();
            return;
        }
        if kind == Rework::Split {
            let lines = &mut draft.sections[at].lines;
            let lines = lines.split_off(self.rng.usize(..=lines.len()));
            let heading = self.heading();
            draft.sections.insert(at + 1, Section { heading, lines });
            return;
        }
        let section = draft.sections.remove(at);
        if kind == Rework::MoveSection {
            let to = self.rng.usize(..=draft.sections.len());
            draft.sections.insert(to, section);
        } else if kind == Rework::Join {
            let above = at.checked_sub(1).unwrap_or(draft.sections.len());
            draft.lines_of(above).extend(section.lines);
        }
    }

    fn put(&mut self, draft: &mut Draft, line: String) {
        let lines = draft.lines_of(self.rng.usize(..=draft.sections.len()));
        lines.insert(self.rng.usize(..=lines.len()), line);
    }

    fn section(&mut self) -> Section {
        Section {
            heading: self.heading(),
            lines: (0..self.rng.usize(1..5)).map(|_| self.line()).collect(),
        }
    }

    fn heading(&mut self) -> String {
        let marks = if self.rng.usize(..4) == 0 {
            "###"
        } else {
            "##"
        };
        format!("{marks} {}", self.word())
    }

    fn line(&mut self) -> String {
        let marker = if self.rng.bool() { "- " } else { "" };
        marker.to_owned() + &self.sentence()
    }

    fn sentence(&mut self) -> String {
        let words: Vec<String> = (0..self.rng.usize(2..6)).map(|_| self.word()).collect();
        words.join(" ") + "."
    }

    fn word(&mut self) -> String {
        self.words += 1;
        format!("Word{}", self.words)
    }
}
