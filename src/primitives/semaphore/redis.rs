use super::{
    constants::{
        BULK_KEY_PREFIX, LEASE_TOO_LARGE, MAX_SMALL_LEASE, MAX_SMALL_TOTAL, TAKEN_KEY_SUFFIX, TOTAL_MISMATCH,
    },
    errors::{create_mismatch_error, create_too_large_error},
};
use crate::{
    primitives::shared::{
        RedisRules,
        arguments::{write_boolean, write_optional},
        constants::{MARKER_KEY_PREFIX, RESERVATION_KEY_PREFIX},
        keys::{add_hash_tag, get_own_key},
        queue::write_queue_arguments,
        reply::{ScriptResult, parse_common_result, parse_plain_holder, parse_shared_grant},
        scripts::SEMAPHORE_SCRIPT,
    },
    protocol::{BackendRequest, Holder, Kind, Operation, Outcome, StorageHint},
    resp::{CommandSink, Value::Int},
};
use std::num::NonZeroU8;

pub(super) const MEMBER_PER_PERMIT: StorageHint = StorageHint(NonZeroU8::MIN);
pub(super) const BULK: StorageHint = StorageHint(NonZeroU8::MAX);

pub(super) const RULES: RedisRules = RedisRules {
    get_script: |_| Some(&SEMAPHORE_SCRIPT),
    write_keys,
    uses_queue: |operation| !matches!(operation, Operation::Renew { .. } | Operation::Resume { .. }),
    write_arguments,
    parse_result,
    parse_compact_reply: None,
    is_expensive: Some(may_touch_many_members),
    has_auxiliary_keys: true,
    has_ambiguous_keys: true,
    key_prefixes: &[BULK_KEY_PREFIX, MARKER_KEY_PREFIX, RESERVATION_KEY_PREFIX],
};

fn may_touch_many_members(request: &BackendRequest) -> bool {
    match request.operation {
        // A batch of renewals is eight times as large.
        Operation::Renew { .. } => request.permits > MAX_SMALL_LEASE / 8,
        Operation::Acquire(_) | Operation::Resume { .. } | Operation::Release { .. } => {
            request.permits > MAX_SMALL_LEASE
        }
        _ => true,
    }
}

fn write_keys(request: &BackendRequest, out: &mut dyn CommandSink) {
    let [_, open, name, close] = add_hash_tag("", &request.name);
    let taken = [open, name, close, TAKEN_KEY_SUFFIX];
    let may_be_bulk = request.permits > MAX_SMALL_LEASE && request.limit > MAX_SMALL_TOTAL;
    let needs_bulk = if matches!(request.operation, Operation::Renew { .. } | Operation::Resume { .. }) {
        // As few keys as possible: during a slot migration, a server refuses keys that are on two nodes.
        if request.storage_hint != Some(BULK) {
            out.joined(&taken);
        }
        request.storage_hint.map_or(may_be_bulk, |hint| hint == BULK)
    } else {
        out.text(name);
        out.joined(&taken);
        out.joined(&get_own_key(RESERVATION_KEY_PREFIX, name));
        out.joined(&get_own_key(MARKER_KEY_PREFIX, name));
        may_be_bulk || !matches!(request.operation, Operation::Release { .. })
    };
    if needs_bulk {
        out.joined(&get_own_key(BULK_KEY_PREFIX, name));
    }
}

fn write_arguments(request: &BackendRequest, out: &mut dyn CommandSink) {
    let write_lease = |out: &mut dyn CommandSink| {
        out.bytes(&request.holder.permit_stem());
        out.int(request.permits.into());
    };
    let limit = request.limit.into();
    match request.operation {
        Operation::Acquire(arguments) => {
            write_lease(out);
            out.int(limit);
            write_boolean(out, arguments.accept_changed_limit);
            write_optional(out, arguments.waited.map(u32::from));
            write_queue_arguments(request, out, request.permits, false);
        }
        Operation::Renew { .. } => {
            write_lease(out);
            write_boolean(out, request.storage_hint == Some(BULK));
        }
        Operation::Resume { from } => {
            write_lease(out);
            out.bytes(&from.permit_stem());
        }
        Operation::Release { uses_queue, .. } => {
            write_lease(out);
            out.int(limit);
            write_boolean(out, uses_queue);
            write_queue_arguments(request, out, request.permits, false);
        }
        Operation::ForceRelease { placeholder_ttl } | Operation::Delete { placeholder_ttl } => {
            out.int(placeholder_ttl.into());
            out.int(limit);
        }
        Operation::Set(new_total) => {
            out.int(new_total);
            out.int(limit);
        }
        Operation::Inspect => out.int(limit),
        _ => {}
    }
}

fn parse_result(request: &BackendRequest, result: &ScriptResult<'_>) -> Option<Outcome> {
    match (&request.operation, result.value, result.value.items()) {
        (Operation::Acquire(_), &Int(is_bulk), _) => {
            parse_shared_grant(result, Some(if is_bulk == 1 { BULK } else { MEMBER_PER_PERMIT }))
        }
        (Operation::Acquire(_), _, &[Int(TOTAL_MISMATCH), Int(total)]) => {
            Some(Outcome::Failed(create_mismatch_error(request, total)))
        }
        (Operation::Acquire(_), _, [Int(LEASE_TOO_LARGE)]) => {
            Some(Outcome::Failed(create_too_large_error(request)))
        }
        _ => parse_common_result(request, result.value, parse_holder),
    }
}

fn parse_holder(permit_id: &[u8]) -> (String, Option<Kind>) {
    Holder::of_permit(permit_id)
        .map_or_else(|| parse_plain_holder(permit_id), |holder| (holder.to_string(), None))
}
