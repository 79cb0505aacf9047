//! One entry in the list of an agent's or a bundle's risks.

use schemars::JsonSchema;
use serde::Serialize;

use crate::merge::{Change, Hazard, Risk};

/// One hazard at one address.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Concern {
    /// A change's address, a file, `module ID`, `include SOURCE`, or the bundle's new source.
    pub address: String,
    pub risk: Risk,
    pub hazard: Hazard,
    /// The address without its field or section.
    #[serde(skip)]
    pub place: String,
}

impl Concern {
    /// A hazard of a whole file, module or source.
    pub fn new(place: String, hazard: Hazard) -> Concern {
        Concern {
            address: place.clone(),
            risk: hazard.risk(),
            hazard,
            place,
        }
    }

    /// A concern for each of a change's hazards.
    pub fn of(change: &Change) -> impl Iterator<Item = Concern> {
        change.hazards.iter().map(|hazard| Concern {
            address: change.address.to_string(),
            ..Concern::new(change.address.file.to_string(), *hazard)
        })
    }
}
