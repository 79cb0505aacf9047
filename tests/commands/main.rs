//! The built program, run as a user would run it, in private homes. One binary, so that it links once.

mod deploy;
mod faults;
mod sources;
mod support;

mod install;
