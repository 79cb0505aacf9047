//! Lets serde read a parsed document, as leniently as people write settings: a number may be quoted,
//! and a section may be empty.

use std::cell::Cell;
use std::slice;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::fault::Fault;
use crate::bundle::aliases::Aliases;
use crate::document::{Document, Node, NodeEntry, NodeKind};

/// More than a file of the largest size can spell out, so only aliases of aliases reach it.
const MOST_VALUES: usize = 1 << 20;
/// An alias may refer to the value that it is in.
const MOST_DEPTH: usize = 64;

/// A document that is being read.
pub struct Reader<'d> {
    document: &'d Document<'d>,
    aliases: Aliases<'d>,
    values_read: Cell<usize>,
}

impl<'d> Reader<'d> {
    pub fn new(document: &'d Document<'d>) -> Self {
        Reader {
            document,
            aliases: Aliases::of(document.data()),
            values_read: Cell::new(0),
        }
    }

    pub fn root(&self) -> Value<'_, 'd> {
        Value {
            reader: self,
            node: self.document.data(),
            depth: 0,
        }
    }
}

/// One value of the document.
#[derive(Clone, Copy)]
pub struct Value<'r, 'd> {
    reader: &'r Reader<'d>,
    node: &'d Node<'d>,
    depth: usize,
}

impl<'r, 'd> Value<'r, 'd> {
    /// Reads the value of one of this collection's entries.
    fn read<'de, S: DeserializeSeed<'de>>(
        self,
        entry: &'d NodeEntry<'d>,
        seed: S,
    ) -> Result<S::Value, Fault> {
        let count = &self.reader.values_read;
        count.set(count.get() + 1);
        if count.get() > MOST_VALUES || self.depth == MOST_DEPTH {
            return Err(Fault::custom("its aliases repeat too much"));
        }
        let child = Value {
            node: self.reader.aliases.resolve(&entry.node),
            depth: self.depth + 1,
            ..self
        };
        seed.deserialize(child)
            .map_err(|fault| self.locate(fault, entry))
    }

    fn locate(self, mut fault: Fault, entry: &NodeEntry<'_>) -> Fault {
        if fault.position.is_none() && !entry.whole.is_empty() {
            fault.position = Some(self.reader.document.position(entry.whole));
        }
        fault
    }

    fn entries(self) -> Entries<'r, 'd> {
        Entries {
            parent: self,
            ahead: self.node.entries().iter(),
            current: None,
        }
    }

    /// A scalar as it was written, so that `1.10` stays `1.10`.
    fn text(self) -> Option<&'d str> {
        match self.node.kind() {
            NodeKind::Number | NodeKind::Bool => Some(self.node.raw),
            _ => self.node.text(),
        }
    }

    fn mismatch(self, expected: &str) -> Fault {
        let found = match self.text() {
            Some(text) => format!("`{}`", &text[..text.floor_char_boundary(60)]),
            None if self.node.is_map() => "a section".to_owned(),
            None if self.node.is_list() => "a list".to_owned(),
            None => "nothing".to_owned(),
        };
        Fault::custom(format!("expected {expected}, but found {found}"))
    }

    fn whole_number<T: TryFrom<u64>>(self) -> Result<T, Fault> {
        let number = self.node.text().and_then(parse_whole_number);
        let number = number.ok_or_else(|| self.mismatch("a whole number, 0 or more"))?;
        T::try_from(number).map_err(|_| self.mismatch("a smaller number"))
    }

    fn truth(self) -> Result<bool, Fault> {
        match self.text().map(str::to_ascii_lowercase).as_deref() {
            Some("true") => Ok(true),
            Some("false") => Ok(false),
            _ => Err(self.mismatch("true or false")),
        }
    }
}

/// In any base that YAML has.
fn parse_whole_number(text: &str) -> Option<u64> {
    for (prefix, base) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, base).ok();
        }
    }
    text.trim().parse().ok()
}

impl<'de> Deserializer<'de> for Value<'_, '_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let text = self.text().unwrap_or_default();
        match self.node.kind() {
            NodeKind::Null => visitor.visit_unit(),
            NodeKind::Bool => visitor.visit_bool(self.truth()?),
            NodeKind::Map => visitor.visit_map(self.entries()),
            NodeKind::List => visitor.visit_seq(self.entries()),
            NodeKind::Number => match (self.whole_number(), text.parse()) {
                (Ok(whole), _) => visitor.visit_u64(whole),
                (Err(_), Ok(other)) => visitor.visit_f64(other),
                (Err(_), Err(_)) => visitor.visit_str(text),
            },
            _ => visitor.visit_str(text),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_bool(self.truth()?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_u32(self.whole_number()?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_u64(self.whole_number()?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_str(self.text().ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if !self.node.is_list() && !self.node.is_null() {
            return Err(self.mismatch("a list such as `[one, two]`"));
        }
        visitor.visit_seq(self.entries())
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if !self.node.is_map() && !self.node.is_null() {
            return Err(self.mismatch("a section of `key: value` lines"));
        }
        let mut entries = self.entries();
        let map = visitor.visit_map(&mut entries);
        map.map_err(|fault| match entries.current {
            Some(entry) => self.locate(fault, entry),
            None => fault,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.text() {
            Some(word) => visitor.visit_enum(StrDeserializer::new(word)),
            None => Err(self.mismatch(&format!("one of {}", choices.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

/// The entries of a map, or the items of a list.
struct Entries<'r, 'd> {
    parent: Value<'r, 'd>,
    ahead: slice::Iter<'d, NodeEntry<'d>>,
    /// The entry whose key was read last.
    current: Option<&'d NodeEntry<'d>>,
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.current = self.ahead.next();
        let Some(entry) = self.current else {
            return Ok(None);
        };
        seed.deserialize(StrDeserializer::new(entry.key()))
            .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let entry = self.current.expect("serde reads a key before its value");
        self.parent.read(entry, seed)
    }
}

impl<'de> SeqAccess<'de> for Entries<'_, '_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let item = self.ahead.next();
        item.map(|item| self.parent.read(item, seed)).transpose()
    }
}
