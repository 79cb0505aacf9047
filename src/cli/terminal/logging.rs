//! `-v` and `-vv`: shows this crate's `tracing` events on standard error, masked and escaped like all output.

use std::fmt::Debug;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{MessageKind, say};
use crate::cli::escape::safe;
use crate::redact::{mask_text, mask_urls};

/// Starts to show the events of every thread. `verbosity` is how often `-v` was given.
pub fn init(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry()
        .with(own_events)
        .with(LogLines);
    // This fails only if a host has set a subscriber, which then gets the events.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Writes each event as one line: its message, then its fields as `name=value`.
struct LogLines;

impl<S: Subscriber> Layer<S> for LogLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut parts = Vec::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let value = mask_urls(&format!("{value:?}"));
            match field.name() {
                "message" => parts.insert(0, value),
                name => parts.push(format!("{name}={value}")),
            }
        });
        let kind = match *event.metadata().level() {
            Level::TRACE => MessageKind::Trace,
            _ => MessageKind::Debug,
        };
        // A log point may hold a command line or a setting, so `TOKEN=value` is masked as well as URLs.
        say(kind, &safe(mask_text(&parts.join(" "))));
    }
}
