//! The location of a field, to which a move or a rename gives another address on each side.

use super::address::{Address, AddressStep};
use crate::tree::Sides;

/// A field's address once merged, and on each side.
#[derive(Clone)]
pub struct FieldLocation {
    pub merged: Address,
    pub sides: Sides<Address>,
}

/// The way from a collection to one of its entries, once merged and on each side.
pub enum LocationStep {
    /// The entry only frames the file's content, and adds nothing to an address.
    Wrapper,
    Steps {
        merged: AddressStep,
        sides: Sides<Option<AddressStep>>,
    },
    Section {
        merged: String,
        sides: Sides<Option<String>>,
    },
}

impl FieldLocation {
    pub fn of_file(paths: Sides<&str>) -> FieldLocation {
        FieldLocation {
            merged: Address::of_file(paths.target),
            sides: paths.map(Address::of_file),
        }
    }

    /// The place of an entry. A side that lacks the entry calls it what the merge does.
    pub fn entered(&self, entry: LocationStep) -> FieldLocation {
        match entry {
            LocationStep::Wrapper => self.clone(),
            LocationStep::Steps { merged, sides } => FieldLocation {
                sides: Sides::from_fn(|side| {
                    let step = sides[side].as_ref().unwrap_or(&merged);
                    self.sides[side].child(step.clone())
                }),
                merged: self.merged.child(merged),
            },
            LocationStep::Section { merged, sides } => FieldLocation {
                sides: Sides::from_fn(|side| Address {
                    section: Some(sides[side].as_ref().unwrap_or(&merged).clone()),
                    ..self.sides[side].clone()
                }),
                merged: Address {
                    section: Some(merged),
                    ..self.merged.clone()
                },
            },
        }
    }

    /// The address on each side, unless they all say the same as the merged one.
    pub fn where_it_differs(&self) -> Option<Box<Sides<Address>>> {
        let sides = self.sides.as_ref().into_array();
        let differs = sides.iter().any(|side| !is_same_place(side, &self.merged));
        differs.then(|| Box::new(self.sides.clone()))
    }
}

/// Whether two addresses name one field. Equal ones may still differ in the name of an item that is not printed.
fn is_same_place(one: &Address, other: &Address) -> bool {
    let mut steps = one.steps.iter().zip(&other.steps);
    one == other && steps.all(|(one, other)| one.item == other.item)
}
