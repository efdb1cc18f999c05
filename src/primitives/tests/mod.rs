//! Tests of the shared code, and comparisons between kinds. A primitive's own tests are in its directory.

mod encode;
mod holder;
mod kind;
mod names;
mod queue;
mod reply;
mod request;
pub(super) mod support;
