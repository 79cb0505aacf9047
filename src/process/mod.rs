//! Child processes, threads and signals.

mod command;
mod signals;
mod threads;

pub use command::{CommandFailure, OutputReader, fatal_error_in, run, run_tethered};
pub use signals::{SignalGuard, check_interrupt, handle_signals};
pub use threads::{
    STACK_SIZE, computing_threads, in_parallel, locked, most_threads, on_deep_stacks,
};
