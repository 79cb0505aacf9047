//! Remote sources and modules, against real git repositories and real servers on loopback.

pub mod fixtures;
pub mod server;

mod activation;
mod adopt;
mod archives;
mod cache;
mod credentials;
mod doctor;
mod environment;
mod folders;
mod freshness;
mod gaps;
mod git;
mod http;
mod https;
mod includes;
mod index;
mod left_out;
mod modules;
mod outages;
mod refs;
mod switching;
mod well_known;
