//! Support code for the Rust tests. Each test crate includes it with `#[path]`.
#![allow(dead_code, reason = "each test crate uses a subset")]

pub(crate) mod host;
pub(crate) mod mock_host;
pub(crate) mod mock_server;
pub(crate) mod resp;
