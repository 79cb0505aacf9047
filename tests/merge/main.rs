//! The merge of one file, through the library's public entry. The fixtures are a test binary of their own.

mod drafts;
mod forms;
mod lists;
mod model;
mod policy;
mod properties;
mod render;
mod text;
mod twice;
