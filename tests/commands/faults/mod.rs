//! That nothing is lost: crashes, full disks, parallel runs, a damaged ledger and hostile bundles.
//!
//! The modules that inject faults need the probe, which only a debug build has.

mod access;
mod archives;
mod damage;
mod escapes;
mod limits;
pub mod machine;
mod model;
#[cfg(target_os = "linux")]
mod open_files;
mod parallel;
mod permissions;
mod state;
mod terminal;

#[cfg(debug_assertions)]
mod crashes;
#[cfg(debug_assertions)]
mod flushes;
#[cfg(debug_assertions)]
mod interruptions;
#[cfg(debug_assertions)]
mod last_moment;
#[cfg(debug_assertions)]
mod later_edits;
#[cfg(debug_assertions)]
mod placement;
#[cfg(debug_assertions)]
pub mod probe;
#[cfg(debug_assertions)]
pub mod scenes;
#[cfg(debug_assertions)]
mod unhealthy;
#[cfg(debug_assertions)]
mod writers;

#[cfg(not(debug_assertions))]
#[test]
fn a_release_build_cannot_be_told_to_fail() {
    let world = crate::support::World::new();
    world.ship(serde_json::json!({}));
    let mut install = world.command("install bundles/t");
    install
        .env("AGENT_BUNDLES_FAULT", "crash:1")
        .env("AGENT_BUNDLES_TRACE", world.path("trace"));
    crate::support::Run::of(&mut install).exits(0);
    assert!(!world.path("trace").exists());
}
