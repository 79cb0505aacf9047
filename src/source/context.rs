//! What every kind of fetch needs.

use super::cache::Cache;
use super::credentials::Credentials;
use super::network::Network;
use crate::config::Config;

/// The parts of a run that git and archives share.
#[derive(Clone, Copy)]
pub struct FetchContext<'c> {
    pub cache: &'c Cache<'c>,
    pub credentials: &'c Credentials,
    pub config: &'c Config,
    pub network: &'c Network,
}
