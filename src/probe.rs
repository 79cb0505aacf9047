//! Lets tests count work, and fail, crash or pause at any durable operation. A release build has none of it.
//!
//! `AGENT_BUNDLES_TRACE=FILE` appends a line for each event: its name and its paths, separated by tabs.
//! `AGENT_BUNDLES_FAULT=ACTION:WHEN` acts before a durable operation. WHEN is a number, for the Nth operation of
//! the run, or an event's name, for the first of that name. ACTION is `fail` (once), `full` (from then on),
//! `crash`, or `pause` (until `FILE.resume` exists).

#[cfg(debug_assertions)]
pub(crate) use active::{count, durable};
#[cfg(not(debug_assertions))]
pub(crate) use inert::{count, durable};

#[cfg(not(debug_assertions))]
mod inert {
    use std::path::Path;

    pub fn count(_event: &str, _paths: &[&Path]) {}

    pub fn durable(_event: &str, _paths: &[&Path]) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(debug_assertions)]
mod active {
    use std::io::{self, Write};
    use std::path::Path;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    static OPERATIONS: AtomicUsize = AtomicUsize::new(0);
    static FIRED: AtomicBool = AtomicBool::new(false);

    pub fn count(event: &str, paths: &[&Path]) {
        let Some(trace) = std::env::var_os("AGENT_BUNDLES_TRACE") else {
            return;
        };
        let paths: String = paths
            .iter()
            .map(|path| format!("\t{}", path.display()))
            .collect();
        if let Ok(mut file) = std::fs::File::options()
            .create(true)
            .append(true)
            .open(trace)
        {
            let _ = file.write_all(format!("{event}{paths}\n").as_bytes());
        }
    }

    pub fn durable(event: &str, paths: &[&Path]) -> io::Result<()> {
        let number = OPERATIONS.fetch_add(1, SeqCst) + 1;
        let fault = std::env::var("AGENT_BUNDLES_FAULT").unwrap_or_default();
        if let Some((action, when)) = fault.split_once(':') {
            let due = (when == event || when.parse() == Ok(number)) && !FIRED.swap(true, SeqCst);
            if due {
                count("fault", &[Path::new(event)]);
            }
            match action {
                "fail" if due => return Err(io::Error::other("injected fault")),
                "full" if FIRED.load(SeqCst) && event != "remove" => {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                // No destructor runs, as after a kill, and no core file is written.
                "crash" if due => std::process::exit(137),
                "pause" if due => pause(),
                _ => {}
            }
        }
        count(event, paths);
        Ok(())
    }

    fn pause() {
        let resume = format!(
            "{}.resume",
            std::env::var("AGENT_BUNDLES_TRACE").unwrap_or_default()
        );
        for _ in 0..6000 {
            if Path::new(&resume).exists() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}
