//! Writes a rule's arguments in the formats that `prelude.lua` describes.

use crate::{
    protocol::{BackendRequest, Holder, Operation},
    resp::CommandSink,
};

pub(crate) fn write_holder(out: &mut dyn CommandSink, holder: Holder) {
    out.bytes(holder.text().as_bytes());
}

pub(crate) fn write_boolean(out: &mut dyn CommandSink, value: bool) {
    out.bytes(if value { b"1" } else { b"0" });
}

pub(crate) fn write_optional(out: &mut dyn CommandSink, value: Option<u32>) {
    match value {
        Some(value) => out.int(value.into()),
        None => out.bytes(b""),
    }
}

/// The arguments that all locks stored as a hash start with.
pub(crate) fn write_lock_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    match request.operation {
        Operation::Acquire(_) | Operation::Renew { .. } | Operation::Release { .. } => {
            write_holder(out, request.holder);
        }
        Operation::Resume { from } => {
            write_holder(out, request.holder);
            write_holder(out, from);
        }
        Operation::RaiseToken { token } => {
            write_holder(out, request.holder);
            out.int(token as i64);
        }
        Operation::ForceRelease { placeholder_ttl } => out.int(placeholder_ttl.into()),
        _ => {}
    }
}
