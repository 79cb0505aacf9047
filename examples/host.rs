//! A host that plans each upgrade, and applies only those that would leave no conflict and are not held.
//!
//! `cargo run --example host -- HOME [BUNDLE...]` first installs each BUNDLE into HOME.

use agent_bundles::{Class, Drift, Error, Home};

fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let Some(path) = arguments.next() else {
        eprintln!("usage: host HOME [BUNDLE...]");
        std::process::exit(2);
    };
    let home = Home::at(path)?;
    for bundle in arguments {
        println!("{}: installed", home.install(&bundle)?.slug());
    }
    for slug in home.agents()? {
        let plan = home.plan(&slug)?;
        println!("{slug}: {}", plan.drift().name());
        for warning in plan.warnings() {
            eprintln!("warning: {warning}");
        }
        for change in plan
            .changes()
            .iter()
            .filter(|change| change.class() != Class::PreserveLocal)
        {
            println!("  {} {}", change.class().name(), change.address());
        }
        if plan.drift() == Drift::Behind && !plan.is_held() {
            // This fails, and writes nothing, if live or the bundle has changed since the plan.
            println!(
                "{slug}: upgraded, now {}",
                home.apply(&plan)?.drift().name()
            );
        }
    }
    Ok(())
}
