//! Skills and plugins: their forms, the collections that they come in, and other installers' copies.

mod collections;
mod forms;
mod habits;
mod installers;
mod marketplaces;
mod offers;
mod one_file;
mod references;
mod restore;
mod retired;
mod scene;
mod tool_plugins;
