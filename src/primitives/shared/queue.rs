//! The arguments and the notices of `queue.lua`.

use super::{
    constants::{
        NOTICE_GRANTED, NOTICE_NEXT, NOTICE_WAKE, QUEUE_BYPASS, QUEUE_JOIN, QUEUE_JOIN_OR_YIELD,
        QUEUE_REFRESH, QUEUE_RESOLVE,
    },
    reply::parse_grant,
};
use crate::{
    protocol::{BackendRequest, Notice, Operation, Outcome, QueueMode},
    resp::CommandSink,
};

/// Whether `operation` needs the queue's key, for a kind whose other operations do not read the queue.
pub(crate) fn uses_queue(operation: &Operation) -> bool {
    match operation {
        Operation::Acquire(arguments) => arguments.queue_mode != QueueMode::Bypass,
        Operation::Release { uses_queue, .. } => *uses_queue,
        _ => matches!(operation, Operation::Inspect),
    }
}

/// Writes `waiter` and, for an acquire, `queue_mode` and `rank`. `cost` is how much of the name's capacity
/// the request needs. With `accepts_handover`, a release may grant it the lock.
pub(crate) fn write_queue_arguments(
    request: &BackendRequest,
    out: &mut dyn CommandSink,
    cost: u32,
    accepts_handover: bool,
) {
    let (mut cost_digits, mut ttl_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let handover_ttl = ttl_digits.format(if accepts_handover { request.ttl } else { 0 });
    let holder = request.holder.text();
    let holder = str::from_utf8(holder.as_bytes()).unwrap_or_default();
    out.joined(&[holder, " ", cost_digits.format(cost), " ", handover_ttl]);
    let Operation::Acquire(arguments) = request.operation else { return };
    let (mode, rank) = match arguments.queue_mode {
        QueueMode::Bypass => (QUEUE_BYPASS, 0),
        QueueMode::Check | QueueMode::Resolve => (QUEUE_RESOLVE, 0),
        QueueMode::Join { rank, may_yield: false } => (QUEUE_JOIN, rank),
        QueueMode::Join { rank, may_yield: true } => (QUEUE_JOIN_OR_YIELD, rank),
        QueueMode::Refresh { rank } => (QUEUE_REFRESH, rank),
    };
    out.text(mode);
    out.int(rank as i64);
}

/// The waiter's serial and the notice in a message, or `None` if it is another kind of message.
pub(crate) fn parse_notice(message: &str) -> Option<(u64, Notice)> {
    let mut fields = message.split(' ');
    let (serial, kind) = (fields.next()?.parse().ok()?, fields.next()?);
    let mut parse_number = || fields.next()?.parse::<u64>().ok();
    let notice = match kind {
        NOTICE_WAKE => Notice::Wake,
        NOTICE_NEXT => Notice::Next,
        NOTICE_GRANTED => match parse_grant(parse_number()? as i64, parse_number()? as i64, None)? {
            Outcome::Granted { token, reserved_tokens, .. } => {
                Notice::Granted { token, reserved_tokens, timestamp: parse_number()? }
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((serial, notice))
}
