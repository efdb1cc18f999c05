//! Finds a request's result in a script's reply. `shared/header.lua` describes the reply.

use super::{registry::get_primitive, shared::reply::ScriptResult};
use crate::{
    protocol::{BackendRequest, Outcome},
    resp::Value,
};

/// The outcome of `request`, which is at `index` in a batch of `size`. `None` if `reply` is malformed.
pub(crate) fn parse_batch(
    reply: &Value,
    size: usize,
    index: usize,
    request: &BackendRequest,
) -> Option<Outcome> {
    let rules = &get_primitive(request.kind).redis;
    match reply.items() {
        &[Value::Int(token), Value::Int(reserved_tokens), ref results @ ..] if results.len() == size => {
            (rules.parse_result)(
                request,
                &ScriptResult { token, reserved_tokens, index, value: results.get(index)? },
            )
        }
        _ => rules.parse_compact_reply?(request, reply),
    }
}
