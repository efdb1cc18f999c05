//! The acquires that a store refuses.

use super::constants::MAX_SHARED_LEASE;
use crate::{
    Code, Error,
    error::{Quoted, Remedy},
    protocol::BackendRequest,
};

pub(super) fn create_mismatch_error(request: &BackendRequest, stored_total: i64) -> Error {
    let message =
        format!("the semaphore {} has {stored_total} permits, not {}", Quoted(&request.name), request.limit);
    Error::new(Code::InvalidArgument, message).with_remedies(&[
        Remedy::new("pass that number"),
        Remedy::for_api("setPermits", "change it with setPermits()"),
    ])
}

pub(super) fn create_too_large_error(request: &BackendRequest) -> Error {
    let message = format!(
        "the semaphore {} is in the layout of Redisson and leasehold 0.1.0, where a lease can be for at most {MAX_SHARED_LEASE} permits, not {}",
        Quoted(&request.name),
        request.permits
    );
    Error::new(Code::InvalidArgument, message).with_remedies(&[
        Remedy::new("take fewer permits"),
        Remedy::for_api("delete", "delete() it once neither uses it and open it without `adopt`"),
    ])
}
