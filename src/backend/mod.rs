//! The implementations of [`Backend`].

mod quorum;
mod redis;
mod store;

#[cfg(feature = "cli")]
pub(crate) use redis::{ServerSummary, compute_slot, list_primary_slots};

use crate::{Config, protocol::Backend};

/// The backend for `config.servers`.
pub(crate) fn create_backend(config: &Config) -> Box<dyn Backend> {
    let create_deployment =
        |servers| -> Box<dyn Backend> { Box::new(redis::Deployment::new(servers, config.pool_size)) };
    match config.servers.as_slice() {
        [] => Box::new(store::Memory::default()),
        [servers] => create_deployment(servers),
        members => Box::new(quorum::Quorum::new(members.iter().map(create_deployment).collect())),
    }
}
