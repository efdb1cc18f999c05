//! Turns requests into commands, and their replies into outcomes. It knows no transport: commands
//! go to a [`CommandSink`], and replies come back in the same order.

use super::{
    request_table::{PendingRequest, RequestTable},
    slots::SlotTags,
};
use crate::{
    Code, Error, Millis,
    error::{Quoted, Remedy},
    primitives::{
        CallOptions, create_token_key, encode_batch, encode_plain_release, encode_release_notification,
        parse_batch,
    },
    protocol::{BackendRequest, Operation, Origin, Outcome, Output, RECEIPT_TTL, RequestId},
    resp::{CommandSink, Malformed, Value},
};
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Small enough that the client works on one batch while the server runs the next.
pub(super) const MAX_BATCH_SIZE: usize = 64;
const MAX_RENEWAL_BATCH_SIZE: usize = 500;
/// How long after an indeterminate write its receipt is certain to exist.
const MAX_RESEND_DELAY: Millis = RECEIPT_TTL as Millis / 2;
pub(super) const WRONG_REPLY_TYPE: Malformed = Malformed("a reply of the wrong type");

/// The properties of the server that commands are written for.
pub(super) struct BatchTarget<'a> {
    pub prefix: &'a str,
    /// `Some` on a cluster node, where each slot has a token counter of its own.
    pub slot_tags: Option<&'a mut SlotTags>,
    /// Whether a release is also published on its shard channel.
    pub has_shard_channels: bool,
}

/// What a reply shows, apart from the outcomes that it carries.
pub(super) enum BatchReply {
    /// The server has run a request's command.
    Accepted,
    /// The server has answered the command of `ids` with the error `text`.
    Rejected { ids: Vec<RequestId>, text: String },
    /// A release has succeeded, but its `PUBLISH` or `SPUBLISH` was answered with the error `text`.
    PublishFailed { is_sharded: bool, text: String },
    /// It says nothing about the server.
    Neutral,
}

/// The commands of one ordered stream that have yet to be answered.
#[derive(Debug, Default)]
pub(super) struct Batcher {
    commands: VecDeque<PendingCommand>,
    /// The bits of the scripts whose source has been sent, or that the server has run.
    loaded_scripts: u32,
    /// The bits of the scripts that the server has rejected a call of.
    missing_scripts: u32,
    in_flight_acquire_count: usize,
}

#[derive(Debug)]
enum PendingCommand {
    Asking,
    Script {
        ids: Vec<RequestId>,
        script_bit: u32,
        acquire_count: usize,
    },
    /// A plain command that is all of a request.
    Plain(RequestId),
    /// The `HDEL` of a release, which the next `publish_count` commands announce.
    Remove {
        id: RequestId,
        publish_count: u8,
    },
    Publish(Publish),
}

#[derive(Clone, Copy, Debug)]
struct Publish {
    /// `None` once the release has completed or failed without this reply.
    id: Option<RequestId>,
    is_sharded: bool,
    is_last: bool,
    /// The subscribers that the previous command of this release reached.
    listener_count: i64,
}

impl Batcher {
    pub(super) fn count_in_flight_acquires(&self) -> usize {
        self.in_flight_acquire_count
    }

    /// Appends the requests that await a reply to `ids`, oldest first.
    pub(super) fn list_requests(&self, ids: &mut Vec<RequestId>) {
        for command in &self.commands {
            match command {
                PendingCommand::Script { ids: batch, .. } => ids.extend(batch),
                PendingCommand::Plain(id) | PendingCommand::Remove { id, .. } => ids.push(*id),
                PendingCommand::Publish(Publish { id: Some(id), .. }) if ids.last() != Some(id) => {
                    ids.push(*id)
                }
                _ => {}
            }
        }
    }

    /// Writes `ids` in order, with one script call for each run of compatible requests.
    /// Returns the number of commands written.
    pub(super) fn write_requests(
        &mut self,
        now: Millis,
        ids: &[RequestId],
        requests: &mut RequestTable,
        target: &mut BatchTarget<'_>,
        sink: &mut dyn CommandSink,
    ) -> usize {
        let previous_count = self.commands.len();
        let mut batch = Vec::new();
        for &id in ids {
            if !begin_write(now, id, requests) {
                continue;
            }
            let pending = &requests[id];
            if !can_join(&batch, pending, requests) {
                self.write_script_call(std::mem::take(&mut batch), requests, target, sink);
            }
            match pending.request().get_script() {
                Some(_) => batch.push(id),
                None => self.write_plain_commands(id, pending, target, sink),
            }
        }
        self.write_script_call(batch, requests, target, sink);
        self.commands.len() - previous_count
    }

    fn write_asking(&mut self, pending: &PendingRequest, sink: &mut dyn CommandSink) {
        if pending.is_asking() {
            sink.command(&["ASKING"]);
            self.commands.push_back(PendingCommand::Asking);
        }
    }

    fn write_script_call(
        &mut self,
        ids: Vec<RequestId>,
        requests: &RequestTable,
        target: &mut BatchTarget<'_>,
        sink: &mut dyn CommandSink,
    ) {
        let Some(first) = ids.first().map(|&id| &requests[id]) else { return };
        let Some(script) = first.request().get_script() else { return };
        self.write_asking(first, sink);
        let mut digits = itoa::Buffer::new();
        let slot_tags = target.slot_tags.as_mut().filter(|_| first.request().uses_token_key());
        let slot_tag = slot_tags.map(|tags| digits.format(tags.find_tag(first.slot())));
        // Only for an acquire: other requests run in the order of their calls, which `NOSCRIPT` can change.
        let is_presumed_cached =
            first.request().may_grant() && script.is_long() && self.missing_scripts & script.bit == 0;
        let options = CallOptions {
            token_key: &create_token_key(target.prefix, slot_tag),
            is_sharded: target.has_shard_channels,
            is_cached: (self.loaded_scripts & script.bit != 0 || is_presumed_cached)
                && first.request().may_be_overtaken(),
        };
        let batch: SmallVec<[&BackendRequest; MAX_BATCH_SIZE]> =
            ids.iter().map(|&id| requests[id].request()).collect();
        encode_batch(sink, script, &batch, &options);
        if !is_presumed_cached {
            self.loaded_scripts |= script.bit;
        }
        let acquire_count = if first.is_acquire() { ids.len() } else { 0 };
        self.in_flight_acquire_count += acquire_count;
        self.commands.push_back(PendingCommand::Script { ids, script_bit: script.bit, acquire_count });
    }

    fn write_plain_commands(
        &mut self,
        id: RequestId,
        pending: &PendingRequest,
        target: &BatchTarget<'_>,
        sink: &mut dyn CommandSink,
    ) {
        self.write_asking(pending, sink);
        let request = pending.request();
        match &request.operation {
            Operation::Release { quiet, .. } => {
                let publish_count = if *quiet { 0 } else { 1 + u8::from(target.has_shard_channels) };
                return self.write_release(id, request, publish_count, sink);
            }
            Operation::Command(command) => {
                sink.begin(command.args.len());
                command.args.iter().for_each(|arg| sink.bytes(arg));
            }
            Operation::DeleteReceipt => {
                sink.begin(2);
                sink.text("DEL");
                request.write_keys(sink);
            }
            _ => sink.command(&["PING"]),
        }
        self.commands.push_back(PendingCommand::Plain(id));
    }

    fn write_release(
        &mut self,
        id: RequestId,
        request: &BackendRequest,
        publish_count: u8,
        sink: &mut dyn CommandSink,
    ) {
        encode_plain_release(sink, request);
        self.commands.push_back(PendingCommand::Remove { id, publish_count });
        for number in 1..=publish_count {
            let is_sharded = number == 2;
            encode_release_notification(sink, &request.name, is_sharded);
            let publish =
                Publish { id: Some(id), is_sharded, is_last: number == publish_count, listener_count: 0 };
            self.commands.push_back(PendingCommand::Publish(publish));
        }
    }

    /// Reads the reply to the oldest pending command, and appends its results to `outcomes`.
    /// After an error, that command's requests are still in `list_requests`.
    pub(super) fn handle_reply(
        &mut self,
        reply: Value,
        requests: &RequestTable,
        outcomes: &mut Vec<(RequestId, Outcome)>,
    ) -> Result<BatchReply, Malformed> {
        let command = self.commands.pop_front().ok_or(WRONG_REPLY_TYPE)?;
        let result = self.parse_reply(&command, reply, requests, outcomes);
        match command {
            _ if result.is_err() => {
                outcomes.clear();
                self.commands.push_front(command);
            }
            PendingCommand::Script { acquire_count, .. } => self.in_flight_acquire_count -= acquire_count,
            _ => {}
        }
        result
    }

    fn parse_reply(
        &mut self,
        command: &PendingCommand,
        reply: Value,
        requests: &RequestTable,
        outcomes: &mut Vec<(RequestId, Outcome)>,
    ) -> Result<BatchReply, Malformed> {
        match (command, reply) {
            (&PendingCommand::Remove { id, publish_count }, Value::Int(removed_count)) => {
                if removed_count == 0 {
                    self.detach_publishes(id);
                    outcomes.push((id, Outcome::NotHeld));
                } else if publish_count == 0 {
                    outcomes.push((id, Outcome::Released { listeners: 0 }));
                }
            }
            (&PendingCommand::Remove { id, .. }, Value::Error(text)) if text.starts_with("WRONGTYPE") => {
                self.detach_publishes(id);
                outcomes.push((id, Outcome::NotHeld));
                return Ok(BatchReply::Neutral);
            }
            (&PendingCommand::Publish(publish), reply) => {
                return self.parse_publish_reply(publish, reply, outcomes);
            }
            (PendingCommand::Script { ids, script_bit, .. }, Value::Error(text)) => {
                // A script that was rejected before it ran has not been cached.
                self.loaded_scripts &= !script_bit;
                self.missing_scripts |= script_bit;
                return Ok(BatchReply::Rejected { ids: ids.clone(), text });
            }
            (&(PendingCommand::Remove { id, .. } | PendingCommand::Plain(id)), Value::Error(text)) => {
                self.detach_publishes(id);
                return Ok(BatchReply::Rejected { ids: vec![id], text });
            }
            (PendingCommand::Script { ids, script_bit, .. }, reply) => {
                self.loaded_scripts |= script_bit;
                for (index, &id) in ids.iter().enumerate() {
                    let Some(pending) = requests.get(id) else { continue };
                    let outcome = parse_batch(&reply, ids.len(), index, pending.request());
                    outcomes.push((id, outcome.ok_or(Malformed("an unexpected reply to a script"))?));
                }
            }
            (&PendingCommand::Plain(id), reply) => {
                let output = match (requests.get(id).map(|pending| &pending.request().operation), reply) {
                    (Some(Operation::Command(_)), reply) => Output::Reply(Box::new(reply)),
                    (_, Value::Int(_) | Value::Bytes(_)) => Output::Empty,
                    _ => return Err(WRONG_REPLY_TYPE),
                };
                outcomes.push((id, Outcome::Output(output)));
            }
            (PendingCommand::Asking, Value::Bytes(_) | Value::Error(_) | Value::List(_)) => {
                return Ok(BatchReply::Neutral);
            }
            _ => return Err(WRONG_REPLY_TYPE),
        }
        Ok(BatchReply::Accepted)
    }

    fn parse_publish_reply(
        &mut self,
        Publish { id, is_sharded, is_last, listener_count }: Publish,
        reply: Value,
        outcomes: &mut Vec<(RequestId, Outcome)>,
    ) -> Result<BatchReply, Malformed> {
        let (listener_count, result) = match reply {
            Value::Int(count) => (listener_count.saturating_add(count), BatchReply::Neutral),
            Value::Error(text) => (listener_count, BatchReply::PublishFailed { is_sharded, text }),
            _ => return Err(Malformed("an unexpected reply to PUBLISH")),
        };
        match (self.commands.front_mut(), id) {
            (Some(PendingCommand::Publish(next)), _) if !is_last => next.listener_count = listener_count,
            (_, Some(id)) => {
                let listeners = listener_count.clamp(0, u32::MAX.into()) as u32;
                outcomes.push((id, Outcome::Released { listeners }));
            }
            _ => {}
        }
        Ok(result)
    }

    /// Keeps the replies to the publishes of `release` from completing it.
    fn detach_publishes(&mut self, release: RequestId) {
        for command in self.commands.iter_mut().take(2) {
            match command {
                PendingCommand::Publish(Publish { id, .. }) if *id == Some(release) => *id = None,
                _ => break,
            }
        }
    }
}

/// Marks a request as written. Returns false if it has completed, or cannot be resent safely.
fn begin_write(now: Millis, id: RequestId, requests: &mut RequestTable) -> bool {
    let Some(pending) = requests.get_mut(id) else { return false };
    let elapsed = pending.indeterminate_since().map_or(0, |since| now.saturating_sub(since));
    if elapsed > MAX_RESEND_DELAY && pending.request().has_receipt() {
        let message = format!(
            "the update of {} has been unacknowledged for {elapsed} ms (limit {MAX_RESEND_DELAY}), so its result is unknown",
            Quoted(&pending.request().name)
        );
        let error = Error::new(Code::Unavailable, message).with_remedies(&[Remedy::new("read the count")]);
        requests.complete(id, Outcome::Failed(error));
        return false;
    }
    pending.mark_written(now);
    true
}

/// Whether the script call for `batch` can serve `next` too.
fn can_join(batch: &[RequestId], next: &PendingRequest, requests: &RequestTable) -> bool {
    let Some(first) = batch.first().map(|&id| &requests[id]) else { return true };
    let max_size = if first.is_renewal() { MAX_RENEWAL_BATCH_SIZE } else { MAX_BATCH_SIZE };
    // The engine has one acquire in flight per name, but a quorum does not wait for a slow member.
    let repeats_name = || {
        matches!(next.origin(), Origin::Quorum(_))
            && next.request().may_grant()
            && batch.iter().any(|&id| requests[id].request().name == next.request().name)
    };
    batch.len() < max_size
        && first.slot() == next.slot()
        && first.request().batches_with(next.request())
        && first.is_batchable()
        && next.is_batchable()
        && !repeats_name()
}

/// Makes renewals that can share a script call adjacent.
pub(super) fn group_renewals(ids: &mut [RequestId], requests: &RequestTable) {
    sort_by_key(ids, requests, |pending| {
        let request = pending.request();
        u64::from(pending.slot()) << 40 | (request.kind as u64) << 32 | u64::from(request.ttl)
    });
}

/// Makes requests for the same cluster slot adjacent.
pub(super) fn group_by_slot(ids: &mut [RequestId], requests: &RequestTable) {
    sort_by_key(ids, requests, |pending| pending.slot().into());
}

/// A stable sort that looks up each request's key once.
fn sort_by_key(ids: &mut [RequestId], requests: &RequestTable, compute_key: fn(&PendingRequest) -> u64) {
    let get_key = |id: &RequestId| requests.get(*id).map_or(0, compute_key);
    if ids.len() > 2 && !ids.iter().map(get_key).is_sorted() {
        // `sort_by_cached_key` does the same, but instantiates the sort for several index types.
        let mut entries: Vec<_> =
            ids.iter().enumerate().map(|(index, id)| (get_key(id), index, *id)).collect();
        entries.sort_unstable_by_key(|&(key, index, _)| (key, index));
        ids.iter_mut().zip(entries).for_each(|(id, (.., sorted_id))| *id = sorted_id);
    }
}
