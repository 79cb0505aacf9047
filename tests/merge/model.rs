//! Generates a document together with what the operator and upstream each do to it.
//!
//! One tree holds every version. Rendering it with neither side's edits gives installed, and with both sides' gives
//! the right answer, which so owes nothing to the code under test.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    Markdown,
}

/// How far the two sides go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edits {
    /// They set, add, remove, reorder and comment different things, so the result is known to the byte.
    Apart,
    /// They also indent, quote and bracket things anew, so only the result's value is known.
    Restyled,
    /// They also change the same things.
    Clashing,
}

/// Whose edits are shown, or allowed.
#[derive(Clone, Copy, PartialEq)]
pub struct Authors {
    pub live: bool,
    pub target: bool,
}

impl Authors {
    pub const NEITHER: Authors = Authors {
        live: false,
        target: false,
    };
    pub const LIVE: Authors = Authors {
        live: true,
        target: false,
    };
    pub const TARGET: Authors = Authors {
        live: false,
        target: true,
    };
    pub const BOTH: Authors = Authors {
        live: true,
        target: true,
    };
}

/// Something as installed has it, and as each side changed it.
pub struct Versions<T> {
    installed: T,
    live: Option<T>,
    target: Option<T>,
}

impl<T> Versions<T> {
    fn fixed(installed: T) -> Self {
        Versions {
            installed,
            live: None,
            target: None,
        }
    }

    pub fn at(&self, shown: Authors) -> &T {
        let (live, target) = (self.live.as_ref(), self.target.as_ref());
        live.filter(|_| shown.live)
            .or(target.filter(|_| shown.target))
            .unwrap_or(&self.installed)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Block,
    /// Brackets, with an entry a line.
    Spread,
    OneLine,
    /// TOML's dotted keys; a block elsewhere.
    Dotted,
}

pub enum Value {
    /// A number, boolean or null, spelled alike in every format.
    Literal(String),
    Text {
        text: String,
        quotes: Versions<u8>,
    },
    /// A string of several lines, with its YAML header.
    Lines {
        lines: Vec<Versions<Option<String>>>,
        header: &'static str,
    },
    Collection(Collection),
}

impl Value {
    /// Whether TOML writes this under `[a header]`.
    fn has_header(&self) -> bool {
        let Value::Collection(collection) = self else {
            return false;
        };
        let holds_maps = collection
            .entries
            .iter()
            .any(|item| matches!(item.value.installed, Value::Collection(_)));
        match collection.shape.installed {
            Shape::Block => collection.is_map || holds_maps,
            Shape::Dotted => !collection.is_map && holds_maps,
            _ => false,
        }
    }
}

pub struct Collection {
    pub is_map: bool,
    pub shape: Versions<Shape>,
    entries: Vec<Entry>,
    /// How many leading entries no side moves.
    pinned: usize,
    /// The seed of a shuffle.
    order: Versions<Option<u64>>,
}

impl Collection {
    pub fn entries(&self, shown: Authors) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self.entries.iter().collect();
        if let Some(seed) = self.order.at(shown) {
            Rng::with_seed(*seed).shuffle(&mut entries[self.pinned..]);
        }
        entries.retain(|entry| *entry.is_present.at(shown));
        entries
    }
}

/// A key with its value, a list item, or a section.
pub struct Entry {
    pub key: String,
    pub value: Versions<Value>,
    pub anchor: Option<String>,
    pub follows_blank_line: bool,
    pub above: Versions<Option<String>>,
    pub beside: Versions<Option<String>>,
    is_present: Versions<bool>,
}

#[derive(Clone, Copy)]
pub struct IndentStyle {
    pub indent: usize,
    pub indents_dashes: bool,
    pub tabs: bool,
    pub trailing_commas: bool,
}

pub struct Model {
    pub format: Format,
    pub indent_style: Versions<IndentStyle>,
    pub documents: Vec<Collection>,
    pub sections: Collection,
}

/// What the entries of a collection are.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Fields,
    Scalars,
    NamedItems,
    NamelessItems,
    Sections,
}

/// The operator's comments begin with this, and a number.
pub const OPERATORS_MARK: &str = "ours";

const ODD_TEXTS: [&str; 9] = [
    "a: b",
    "x # y",
    "it's",
    "say \"so\"",
    "[a], {b}",
    "caf\u{e9} \u{1f600}",
    "c:\\dir",
    "- dash",
    "https://h/p?q=1",
];

struct Generator {
    rng: Rng,
    format: Format,
    edits: Edits,
    serial: usize,
}

impl Model {
    pub fn generate(seed: u64, format: Format, edits: Edits) -> Model {
        let mut new = Generator {
            rng: Rng::with_seed(seed),
            format,
            edits,
            serial: 0,
        };
        let indent_style = new.versions(new.restylers(Authors::BOTH), 3, |new, _| IndentStyle {
            indent: new.rng.usize(2..=4),
            indents_dashes: new.rng.bool(),
            tabs: new.one_in(5),
            trailing_commas: new.one_in(4),
        });
        let count = if format == Format::Yaml && new.one_in(6) {
            2
        } else {
            1
        };
        let documents = (0..count)
            .map(|_| new.headed_map(&["kind"], Authors::BOTH, 3))
            .collect();
        Model {
            format,
            indent_style,
            documents,
            sections: new.collection(Holding::Sections, Authors::BOTH, 0),
        }
    }
}

impl Generator {
    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    /// No two words of a model are the same, so nothing matches by chance.
    fn word(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}x", self.serial)
    }

    fn restylers(&self, allowed: Authors) -> Authors {
        if self.edits == Edits::Apart {
            Authors::NEITHER
        } else {
            allowed
        }
    }

    /// Who changes something: each side once in `chances`, but both only where clashes are wanted.
    fn authors(&mut self, allowed: Authors, chances: u32) -> Authors {
        let drawn = Authors {
            live: allowed.live && self.one_in(chances),
            target: allowed.target && self.one_in(chances),
        };
        if drawn == Authors::BOTH && self.edits != Edits::Clashing {
            Authors::LIVE
        } else {
            drawn
        }
    }

    /// Who may still edit inside something that `authors` add, remove or replace.
    fn inside(&self, authors: Authors, allowed: Authors) -> Authors {
        if authors == Authors::NEITHER || self.edits == Edits::Clashing {
            allowed
        } else {
            Authors::NEITHER
        }
    }

    fn changed_by<T>(
        &mut self,
        authors: Authors,
        mut make: impl FnMut(&mut Self, Authors) -> T,
    ) -> Versions<T> {
        Versions {
            installed: make(self, Authors::NEITHER),
            live: authors.live.then(|| make(self, Authors::LIVE)),
            target: authors.target.then(|| make(self, Authors::TARGET)),
        }
    }

    fn versions<T>(
        &mut self,
        allowed: Authors,
        chances: u32,
        make: impl FnMut(&mut Self, Authors) -> T,
    ) -> Versions<T> {
        let authors = self.authors(allowed, chances);
        self.changed_by(authors, make)
    }

    fn comment(&mut self, allowed: Authors) -> Versions<Option<String>> {
        self.versions(allowed, 7, |new, author| match author {
            Authors::NEITHER => new.one_in(5).then(|| new.word("shipped")),
            _ => (!new.one_in(4)).then(|| {
                new.word(if author.live {
                    OPERATORS_MARK
                } else {
                    "theirs"
                })
            }),
        })
    }

    fn text(&mut self, allowed: Authors) -> Value {
        let stem = if self.one_in(3) {
            ODD_TEXTS[self.rng.usize(..ODD_TEXTS.len())]
        } else {
            "text"
        };
        Value::Text {
            text: self.word(stem),
            quotes: self.versions(self.restylers(allowed), 6, |new, _| new.rng.u8(..3)),
        }
    }

    /// Lines that no side touches stand between the others, so that it is clear which line is which.
    fn lines(&mut self, allowed: Authors) -> Value {
        let (mut lines, header) = (Vec::new(), ["|", "|", "|-", ">", ">-"][self.rng.usize(..5)]);
        for _ in 0..self.rng.usize(1..3) {
            // A folded paragraph is one line of the value, so each gets one edit at most.
            let between = header.starts_with('>').then(String::new);
            lines.extend(
                [Some(self.word("line")), between, Some(self.word("line"))].map(Versions::fixed),
            );
            if self.one_in(4) {
                let odd = [
                    "".to_owned(),
                    self.word("  indented"),
                    self.word("#hash"),
                    self.word("key: "),
                ];
                lines.push(Versions::fixed(self.rng.choice(odd)));
                lines.push(Versions::fixed(Some(self.word("line"))));
            }
            lines.push(self.versions(allowed, 3, |new, _| {
                (!new.one_in(3)).then(|| new.word("line"))
            }));
        }
        Value::Lines { lines, header }
    }

    fn scalar(&mut self, allowed: Authors) -> Value {
        match self.rng.u32(..10) {
            0 if self.format != Format::Toml => Value::Literal("null".to_owned()),
            1 => Value::Literal(self.rng.bool().to_string()),
            2 | 3 => Value::Literal(self.word("").replace('x', "0")),
            4 | 5 => self.lines(allowed),
            _ => self.text(allowed),
        }
    }

    fn value(&mut self, allowed: Authors, depth: usize) -> Value {
        let kinds = [
            Holding::Fields,
            Holding::Fields,
            Holding::Scalars,
            Holding::NamedItems,
            Holding::NamelessItems,
        ];
        match kinds.get(self.rng.usize(..10)).filter(|_| depth > 0) {
            Some(holding) => Value::Collection(self.collection(*holding, allowed, depth - 1)),
            None => self.scalar(allowed),
        }
    }

    /// A map that begins with fields which say what it is.
    fn headed_map(&mut self, keys: &[&str], allowed: Authors, depth: usize) -> Collection {
        let mut map = self.collection(Holding::Fields, allowed, depth);
        map.entries
            .truncate(if keys.len() > 1 { 2 } else { usize::MAX });
        for key in keys {
            let (value, above) = (Versions::fixed(self.text(allowed)), Versions::fixed(None));
            let entry = self.entry(Holding::Scalars, Versions::fixed(true), allowed, 0);
            map.entries.insert(
                0,
                Entry {
                    key: (*key).to_owned(),
                    value,
                    above,
                    follows_blank_line: false,
                    ..entry
                },
            );
        }
        // A comment above the first key could as well be about the whole map, so where it ends up is open.
        map.pinned = usize::from(self.edits == Edits::Apart);
        map
    }

    fn entry(
        &mut self,
        holding: Holding,
        is_present: Versions<bool>,
        allowed: Authors,
        depth: usize,
    ) -> Entry {
        let item = |map| Versions::fixed(Value::Collection(map));
        let value = match holding {
            Holding::Scalars => Versions::fixed(self.text(allowed)),
            Holding::Sections => Versions::fixed(self.lines(allowed)),
            Holding::NamedItems => item(self.headed_map(&["name"], allowed, depth)),
            Holding::NamelessItems => item(self.headed_map(&["on", "run", "at"], allowed, depth)),
            Holding::Fields => {
                let authors = self.authors(allowed, 6);
                let inside = self.inside(authors, allowed);
                self.changed_by(authors, |new, author| match new.edits {
                    Edits::Apart if authors != Authors::NEITHER => new.scalar(inside),
                    _ => new.value(
                        if author == Authors::NEITHER {
                            inside
                        } else {
                            Authors::NEITHER
                        },
                        depth,
                    ),
                })
            }
        };
        let stem = if self.one_in(8) {
            ["gr\u{fc}\u{df}e", "a.b", "two words"][self.rng.usize(..3)]
        } else {
            "key"
        };
        Entry {
            key: self.word(stem),
            value,
            anchor: self.one_in(15).then(|| self.word("anchor")),
            follows_blank_line: self.one_in(6),
            above: self.comment(allowed),
            beside: self.comment(allowed),
            is_present,
        }
    }

    fn collection(&mut self, holding: Holding, allowed: Authors, depth: usize) -> Collection {
        let movers = self.authors(allowed, 8);
        // Where one side's new entry belongs in the other side's new order is a matter of taste.
        let adders = if movers == Authors::NEITHER || self.edits == Edits::Clashing {
            allowed
        } else {
            movers
        };
        let is_exact_toml = self.format == Format::Toml && self.edits == Edits::Apart;
        let mut entries = Vec::new();
        for _ in 0..self.rng.usize(0..4) {
            let removers = self.authors(allowed, 5);
            let is_present = self.changed_by(removers, |_, author| author == Authors::NEITHER);
            entries.push(self.entry(holding, is_present, self.inside(removers, allowed), depth));
        }
        for author in [Authors::TARGET, Authors::LIVE] {
            if (author.live && adders.live || author.target && adders.target) && self.one_in(3) {
                let authors = if self.edits == Edits::Clashing && self.one_in(4) {
                    adders
                } else {
                    author
                };
                let is_present = self.changed_by(authors, |_, author| author != Authors::NEITHER);
                let depth = if is_exact_toml && author.live {
                    0
                } else {
                    depth
                };
                let entry = self.entry(holding, is_present, self.inside(authors, allowed), depth);
                entries.insert(self.rng.usize(..=entries.len()), entry);
            }
        }
        if is_exact_toml && holding != Holding::Scalars {
            // An array of tables or a dotted table that empties becomes a statement, and has no one right place.
            let staying = self.entry(holding, Versions::fixed(true), allowed, 0);
            entries.insert(0, staying);
        }
        // TOML writes a table's statements before its sub-tables, so those are two lists. Live adds only statements.
        let is_sub_table = |entry: &Entry| {
            is_exact_toml && holding == Holding::Fields && entry.value.installed.has_header()
        };
        entries.sort_by_key(is_sub_table);
        // Between two entries that stay, what goes comes first, then live's additions, then the target's.
        let stays =
            |entry: &Entry| entry.is_present.live.is_none() && entry.is_present.target.is_none();
        for run in entries.split_mut(stays) {
            // In a list or body, what the target adds where it also removes is a replacement, and takes the old item's place.
            let is_replaced =
                |entry: &Entry| entry.is_present.installed && entry.is_present.live.is_none();
            let has_replacement = holding != Holding::Fields && run.iter().any(is_replaced);
            run.sort_by_key(|entry| {
                let is_new = !entry.is_present.installed;
                (
                    is_sub_table(entry),
                    is_new,
                    entry.is_present.live.is_none() != (is_new && has_replacement),
                )
            });
        }
        let shapes = [
            Shape::Block,
            Shape::Block,
            Shape::Block,
            Shape::Block,
            Shape::Spread,
            Shape::OneLine,
            Shape::Dotted,
        ];
        // A dotted table with sub-tables is spread over the file, and a new one has no one right place.
        let choices = shapes.len() - usize::from(entries.iter().any(is_sub_table));
        Collection {
            is_map: holding == Holding::Fields,
            shape: self.versions(self.restylers(allowed), 6, |new, _| {
                shapes[new.rng.usize(..choices)]
            }),
            entries,
            pinned: 0,
            order: self.changed_by(movers, |new, author| {
                (author != Authors::NEITHER).then(|| new.rng.u64(..))
            }),
        }
    }
}
