//! Times `agent` beside git and `cp` on a generated catalogue, as ratios of medians.
//!
//!     cargo bench --bench catalogue            the six comparisons, on 62,000 files
//!     cargo bench --bench catalogue -- scale   how time and memory grow when each kind of input grows tenfold
//!     cargo bench --bench catalogue -- adopt   the processor time of `adopt --all`, for 300 skills of one repository
//!     cargo bench --bench catalogue -- notice  the time of `status --format notice`, for 100 skills
//!
//! Peak memory comes from GNU `time`, which must be on PATH.

mod adoption;
mod growth;
mod inputs;
mod notice;
mod peers;
mod timing;

fn main() {
    if std::env::args().any(|argument| argument == "scale") {
        growth::scale()
    } else if std::env::args().any(|argument| argument == "adopt") {
        adoption::measure()
    } else if std::env::args().any(|argument| argument == "notice") {
        notice::measure()
    } else {
        peers::compare()
    }
}
