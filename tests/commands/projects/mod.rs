//! Projects: clones of real git repositories, each on a machine of its own.

pub mod team;
mod traces;

mod bases;
mod branches;
mod everyday;
mod fleet;
mod frozen;
mod hostile;
mod links;
mod moving;
mod one_file;
mod recipes;
mod scale;
