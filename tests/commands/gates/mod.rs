//! What can stop or undo an upgrade: risks, the check, and health.

mod check;
mod health;
mod holding;
mod risks;
mod tokens;

use serde_json::{Value, json};

use crate::support::World;

/// Agent `t`, installed with the model `good` before any gate was set.
fn installed() -> World {
    let w = World::new();
    w.ship(json!({"default_model": "good", "turns": 1}));
    w.ok("install bundles/t");
    w
}

fn ship_model(w: &World, model: &str) {
    w.ship(json!({"default_model": model, "turns": 1}));
}

fn configure(w: &World, settings: Value) {
    w.write("home/config.yaml", settings.to_string());
}

/// A command setting that runs a shell script, with a placeholder's value as `$0`.
fn script(text: &str, placeholder: &str) -> Value {
    json!({"command": ["sh", "-c", text, placeholder]})
}
