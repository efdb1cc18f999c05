//! Reads the wait queues and their notices on the servers, for the counters and the waiting checks.

use crate::{
    client::{ClientId, ClientState},
    plan::{Name, NameId, add_hash_tag},
    redis::{
        MS, Micros, SECOND,
        store::{Data, Entry},
    },
    world::World,
};
use leasehold::{Id, Kind};

const QUEUE_KEY_INFIX: &str = ":queue:";
const FAIR_KEY_PREFIX: &str = "leasehold_alive:";
/// How long an entry outlasts its waiter's last request.
pub(crate) const WAITER_TTL: Micros = 3 * SECOND;
/// How long a queue's key outlasts the last request of any waiter.
const QUEUE_TTL: Micros = 2 * WAITER_TTL;
/// Added to the time of a waiter's last request, in the score of its second member.
const SCORE_OFFSET: f64 = (1u64 << 52) as f64;

/// A client, and the serial of one of its holders. The serial is the call's id unless an attempt was undone.
pub(crate) type WaiterId = (ClientId, Id);

#[derive(Clone, Default)]
pub(crate) struct QueueHistory {
    /// The waiters as of the last write, each with the time of its last request.
    entries: Vec<(WaiterId, Micros)>,
    removed: Vec<WaiterId>,
}

fn is_queue_key(key: &[u8]) -> bool {
    str::from_utf8(key).is_ok_and(|key| key.contains(QUEUE_KEY_INFIX) || key.starts_with(FAIR_KEY_PREFIX))
}

impl World {
    /// Call it after every step that may have run a command.
    pub(crate) fn observe_queues(&mut self) {
        for (channel, message) in std::mem::take(&mut self.deployment.messages) {
            self.record_notice(&channel, &message);
        }
        if self.deployment.written_keys.drain(..).any(|key| is_queue_key(&key)) {
            (0..self.plan.names.len()).for_each(|name| self.observe_queue(name));
        }
        self.check_suspended_holders();
    }

    fn find_client(&self, client_id: &[u8]) -> Option<ClientId> {
        self.clients.iter().position(|client| client.holder_prefix.as_bytes() == client_id)
    }

    fn record_notice(&mut self, channel: &[u8], message: &[u8]) -> Option<()> {
        let client = self.find_client(channel.rsplit(|&byte| byte == b':').next()?)?;
        match str::from_utf8(message).ok()?.split(' ').collect::<Vec<_>>()[..] {
            [_, "wake"] => self.oracle.counters.wakeups += 1,
            [serial, "granted", token, ..] => {
                self.oracle.handovers.push(((client, serial.parse().ok()?), token.parse().ok()?));
                self.maybe_repeat_notice(client, channel, message);
            }
            _ => {}
        }
        Some(())
    }

    /// Counts a grant that follows a handover by a release.
    pub(crate) fn count_handover(&mut self, waiter: WaiterId, token: u64) {
        let counters = &mut self.oracle.counters;
        match self.oracle.handovers.iter().rfind(|(other, _)| *other == waiter) {
            Some(&(_, notice_token)) if notice_token == token => counters.handovers += 1,
            Some(_) if self.plan.replica_count > 0 => counters.replicated_handovers += 1,
            _ => {}
        }
    }

    /// The waiters in the queue of `name`, each with the time of its last request.
    pub(crate) fn list_queue(&self, name: NameId) -> Vec<(WaiterId, Micros)> {
        let Name { text, kind, .. } = self.plan.names[name];
        let node =
            &self.deployment.nodes[self.deployment.primaries[self.deployment.get_group(text.as_bytes())]];
        // A fair lock's waiters are in Redisson's list, and this set has their deadlines.
        let (key_suffix, member_prefix, score_offset) = match kind {
            Kind::Fair => (format!("{FAIR_KEY_PREFIX}{}", add_hash_tag(text)), "", (WAITER_TTL / MS) as f64),
            _ => (format!("{QUEUE_KEY_INFIX}{text}"), "@", SCORE_OFFSET),
        };
        let queue = node.store.keys.iter().find(|(key, _)| key.ends_with(key_suffix.as_bytes()));
        let Some((_, Entry { data: Data::Sorted(members), expiry_ms })) = queue else { return Vec::new() };
        let to_simulation_time = |time_ms: i64| (time_ms as u64 * MS).saturating_sub(node.epoch);
        let expiry = expiry_ms.map_or(Micros::MAX, to_simulation_time);
        // The key may come from a server whose clock is 1 ms ahead.
        assert!(
            expiry <= self.now + QUEUE_TTL + MS || kind == Kind::Fair,
            "leak: the queue of {text:?} lasts until {expiry} us"
        );
        let parse_member = |(score, member): &(f64, Vec<u8>)| {
            let holder = str::from_utf8(member).ok()?.strip_prefix(member_prefix)?.split(' ').next()?;
            let (client_id, serial) = holder.split_once(':')?;
            let waiter = (self.find_client(client_id.as_bytes())?, serial.parse().ok()?);
            Some((waiter, to_simulation_time((score - score_offset) as i64)))
        };
        members.iter().filter(|_| expiry >= self.now).filter_map(parse_member).collect()
    }

    fn observe_queue(&mut self, name: NameId) {
        let entries = self.list_queue(name);
        let (history, counters) = (&mut self.oracle.names[name].queue, &mut self.oracle.counters);
        let contains = |entries: &[(WaiterId, Micros)], waiter| entries.iter().any(|entry| entry.0 == waiter);
        for &(waiter, _) in entries.iter().filter(|entry| !contains(&history.entries, entry.0)) {
            counters.joins += 1;
            counters.rejoins += u64::from(history.removed.contains(&waiter));
            self.contention.record_join(waiter, self.now);
        }
        for &(waiter, last_request) in history.entries.iter().filter(|entry| !contains(&entries, entry.0)) {
            let is_terminated = self.clients[waiter.0].state == ClientState::Terminated;
            if is_terminated || last_request + WAITER_TTL <= self.now {
                counters.dead_waiters += 1;
                history.removed.push(waiter);
            } else if !self.deployment.has_subscription(self.clients[waiter.0].holder_prefix.as_bytes()) {
                self.contention.record_missed_notice(waiter);
            }
        }
        history.entries = entries;
    }
}
