//! The cluster slot of a request.

use crate::{
    Code, Error,
    backend::redis::slots::{compute_slot, find_hash_tag},
    error::{Quoted, Remedy},
    protocol::{BackendRequest, Operation},
};

/// The slot of all of the request's keys, or an error if they would be in different slots.
pub(crate) fn compute_request_slot(request: &BackendRequest, prefix: &str) -> Result<u16, Error> {
    if let Operation::Command(command) = &request.operation {
        return Ok(command.slot);
    }
    let name = &*request.name;
    let invalid_text = if prefix.contains('{') && find_hash_tag(prefix).is_none() {
        prefix
    } else if request.has_auxiliary_keys() && name.contains(['{', '}']) && find_hash_tag(name).is_none() {
        name
    } else {
        return Ok(compute_slot(name));
    };
    let problem = format!(
        "the braces in {} are unmatched or empty, which would spread its keys over several cluster slots",
        Quoted(invalid_text)
    );
    let remedies = [Remedy::new("remove them"), Remedy::new("make them a hash tag such as {tag}")];
    Err(Error::new(Code::InvalidArgument, problem).with_remedies(&remedies))
}
