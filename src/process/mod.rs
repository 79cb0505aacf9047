//! Child processes, threads and signals.

mod command;
mod signals;
mod threads;

pub use command::{Failure, Reader, run};
pub use signals::{Unfinished, check_interrupt, handle_signals};
pub use threads::{STACK_SIZE, in_parallel, locked, most_threads, on_deep_stacks};
