//! The server side of a connection: command dispatch, WAIT and subscriptions.

use super::{
    ConnId, Deployment, HOST, MS, Micros, NodeId, Output, SECOND, bulk, create_map, encode, error,
    lua::Script,
    parse_number,
    store::{Bytes, Channel, get_keys},
};
use leasehold::resp::{Decoder, Value};
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Session {
    node: NodeId,
    decoder: Decoder,
    pending_commands: VecDeque<Vec<Bytes>>,
    resp3: bool,
    asking: bool,
    /// WAIT covers only what this connection has written, as on Redis 7.2 and later.
    written: u64,
    /// The required replica count and the deadline of a pending WAIT.
    wait: Option<(usize, Micros)>,
}

impl Deployment {
    pub(crate) fn accept(&mut self, conn: ConnId, node: NodeId) {
        self.sessions.resize_with(self.sessions.len().max(conn + 1), || None);
        self.sessions[conn] = Some(Session { node, ..Session::default() });
    }

    pub(crate) fn close_session(&mut self, conn: ConnId) {
        if let Some(session) = self.sessions.get_mut(conn).and_then(Option::take) {
            self.nodes[session.node].store.subscribers.retain(|&(_, other)| other != conn);
            self.blocked.retain(|&other| other != conn);
        }
    }

    /// Whether any node has a subscriber to a channel that ends with `suffix`.
    pub(crate) fn has_subscription(&self, suffix: &[u8]) -> bool {
        self.nodes
            .iter()
            .flat_map(|node| &node.store.subscribers)
            .any(|(channel, _)| channel.name.ends_with(suffix))
    }

    pub(crate) fn is_blocked(&self, conn: ConnId) -> bool {
        self.blocked.contains(&conn)
    }

    pub(crate) fn count_connections(&self) -> usize {
        self.sessions.iter().flatten().count()
    }

    /// Closes all of `node`'s connections if `closes_all`; otherwise only those in WAIT, after an
    /// UNBLOCKED error.
    pub(super) fn disconnect_clients(&mut self, node: NodeId, closes_all: bool) {
        for conn in 0..self.sessions.len() {
            let Some(session) = self.sessions[conn].as_ref().filter(|session| session.node == node) else {
                continue;
            };
            if !closes_all && session.wait.is_some() {
                self.reply(conn, &error("UNBLOCKED force unblock from blocking operation"));
            } else if !closes_all {
                continue;
            }
            self.close_session(conn);
            self.outbox.push((conn, Output::Close));
        }
    }

    pub(crate) fn receive(&mut self, now: Micros, conn: ConnId, mut bytes: &[u8]) {
        self.last_written_keys.clear();
        let Some(Some(session)) = self.sessions.get_mut(conn) else { return };
        while let Some(command) =
            session.decoder.decode(&mut bytes).expect("protocol: the client sent bad RESP")
        {
            let Value::List(args) = command else { panic!("protocol: {command:?} is not a command") };
            let arg = |arg| if let Value::Bytes(arg) = arg { arg } else { panic!("protocol: {arg:?}") };
            session.pending_commands.push_back(args.into_iter().map(arg).collect());
        }
        self.process_commands(now, conn);
    }

    fn session_mut(&mut self, conn: ConnId) -> &mut Session {
        self.sessions[conn].as_mut().expect("an open session")
    }

    fn process_commands(&mut self, now: Micros, conn: ConnId) {
        while self.session_mut(conn).wait.is_none()
            && let Some(mut args) = self.session_mut(conn).pending_commands.pop_front()
        {
            args[0].make_ascii_lowercase();
            let (command, node) =
                (str::from_utf8(&args[0]).expect("a command's name"), self.session_mut(conn).node);
            self.get_store_at(now, node).random_index += 1;
            if let Some(reply) = self.dispatch(now, conn, command, &args[1..]) {
                self.reply(conn, &reply);
            }
            let store = &self.nodes[node].store;
            self.last_written_keys
                .extend(store.written.iter().filter(|&key| store.keys.contains_key(key)).cloned());
            if let Some(offset) = self.replicate(now, node) {
                self.session_mut(conn).written = offset;
            }
            self.deliver_messages(node);
            if let Some(command_log) = &mut self.command_log {
                command_log.push(args);
            }
        }
    }

    fn dispatch(&mut self, now: Micros, conn: ConnId, command: &str, args: &[Bytes]) -> Option<Value> {
        let Session { node, resp3, .. } = *self.session_mut(conn);
        let asking = std::mem::replace(&mut self.session_mut(conn).asking, command == "asking");
        let server = &self.nodes[node];
        Some(match command {
            "hello" if self.lacks_resp3 => error("ERR unknown command 'HELLO'"),
            "hello" => {
                let mode = if self.slots.is_some() { "cluster" } else { "standalone" };
                let reply =
                    create_map([("server", "redis"), ("mode", server.group.map_or("sentinel", |_| mode))]);
                self.session_mut(conn).resp3 = true;
                reply
            }
            "info" => bulk(self.format_info(now, node)),
            "select" | "asking" => bulk("OK"),
            "subscribe" | "unsubscribe" | "ssubscribe" | "sunsubscribe" => {
                self.subscribe(conn, command, &args[0])
            }
            "sentinel" => self.execute_sentinel(now, node, &args[0]),
            _ if now < server.loading_until => error("LOADING Redis is loading the dataset in memory"),
            "ping" if !resp3 && server.store.subscribers.iter().any(|&(_, other)| other == conn) => {
                Value::List(vec![bulk("pong"), bulk("")])
            }
            "ping" => bulk("PONG"),
            "cluster" if args[0] == b"SLOTS" => self.describe_slots(node),
            "cluster" => self.describe_nodes(now, node),
            "wait" if server.store.is_replica => error("ERR WAIT cannot be used with replica instances."),
            "wait" => {
                let [required_count, timeout] =
                    [0, 1].map(|index| parse_number::<u64>(&args[index]).expect("protocol: WAIT"));
                assert!(timeout > 0, "protocol: WAIT with a timeout of 0 blocks indefinitely");
                // An idle server checks its timers every 100 ms.
                let end = (now + timeout * MS).next_multiple_of(100 * MS);
                self.session_mut(conn).wait = Some((required_count as usize, end));
                self.blocked.push(conn);
                return self.end_wait(now, conn);
            }
            "spublish" if let Some(moved) = self.get_moved_error(node, &args[0]) => moved,
            _ => self.execute_data_command(node, command, args, asking),
        })
    }

    fn execute_data_command(&mut self, node: NodeId, command: &str, args: &[Bytes], asking: bool) -> Value {
        let keys = get_keys(command, args);
        let slot_state = match self.check_slot(node, keys, asking) {
            Ok(slot_state) => slot_state,
            Err(redirection) => return redirection,
        };
        let server = &mut self.nodes[node];
        // A release on a stale primary has no effect on the new one, even if it deletes nothing here.
        let is_stale_primary = !server.store.is_replica && !self.primaries.contains(&node);
        if is_stale_primary && (command == "hdel" || args.iter().any(|arg| arg == b"release")) {
            self.rolled_back_keys.extend_from_slice(keys);
        }
        let script = match command {
            "eval" => Script::compile(&args[0]),
            "evalsha" => match server.scripts.iter().find(|script| script.sha.as_bytes() == args[0]) {
                Some(script) => script.clone(),
                None => return error("NOSCRIPT No matching script. Please use EVAL."),
            },
            _ => return server.store.execute(command, args),
        };
        if !server.scripts.iter().any(|known| known.sha == script.sha) {
            server.scripts.push(script.clone());
        }
        script.run(&mut server.store, keys, &args[2 + keys.len()..], slot_state)
    }

    fn format_info(&self, now: Micros, node: NodeId) -> String {
        let server = &self.nodes[node];
        let clock = server.epoch + now;
        let uptime = server
            .started_at
            .map_or(86_400, |started_at| clock / SECOND - (server.epoch + started_at) / SECOND);
        let mut text = format!(
            "run_id:{node}x{}\r\nuptime_in_seconds:{uptime}\r\ncluster_enabled:{}\r\nrole:{}\r\nmaster_repl_offset:{}\r\n",
            server.boot_count,
            u8::from(self.slots.is_some()),
            if server.store.is_replica { "slave" } else { "master" },
            server.offset,
        );
        let [current_id, previous_id] = server.replication_ids;
        text += &format!("server_time_usec:{clock}\r\n");
        text += &format!("master_replid:{current_id}\r\nmaster_replid2:{previous_id}\r\n");
        for (index, replica) in self.get_replicas(node).enumerate() {
            let (port, offset) = (replica + 1, self.nodes[replica].offset);
            let lag = now / SECOND - self.get_replicated_time(now, replica) / SECOND;
            text += &format!("slave{index}:ip={HOST},port={port},state=online,offset={offset},lag={lag}\r\n");
        }
        text
    }

    fn end_wait(&mut self, now: Micros, conn: ConnId) -> Option<Value> {
        let Session { node, written, wait, .. } = *self.session_mut(conn);
        let (required_count, end) = wait?;
        let acknowledged =
            self.get_replicas(node).filter(|&replica| self.nodes[replica].offset >= written).count();
        if now < self.nodes[node].paused_until || (acknowledged < required_count && now < end) {
            return None;
        }
        self.session_mut(conn).wait = None;
        self.blocked.retain(|&other| other != conn);
        Some(Value::Int(acknowledged as i64))
    }

    /// When [`Self::handle_timeout`] is next due.
    pub(crate) fn get_next_deadline(&self) -> Option<Micros> {
        let waits = self.blocked.iter().filter_map(|&conn| {
            let session = self.sessions[conn].as_ref()?;
            Some(session.wait?.1.max(self.nodes[session.node].paused_until))
        });
        waits.chain(self.get_next_arrival_time()).min()
    }

    pub(crate) fn handle_timeout(&mut self, now: Micros) {
        self.apply_backlogs(now);
        for conn in self.blocked.clone() {
            if let Some(reply) = self.end_wait(now, conn) {
                self.reply(conn, &reply);
                self.process_commands(now, conn);
            }
        }
    }

    fn subscribe(&mut self, conn: ConnId, command: &str, name: &Bytes) -> Value {
        let node = self.session_mut(conn).node;
        let channel =
            Channel { name: name.clone(), sharded: matches!(command, "ssubscribe" | "sunsubscribe") };
        if let Some(moved) = self.get_moved_error(node, name).filter(|_| channel.sharded) {
            return moved;
        }
        let (subscribers, sharded) = (&mut self.nodes[node].store.subscribers, channel.sharded);
        let entry = (channel, conn);
        subscribers.retain(|other| *other != entry);
        if !command.contains("unsub") {
            subscribers.push(entry);
        }
        let count =
            subscribers.iter().filter(|(channel, other)| *other == conn && channel.sharded == sharded);
        Value::Push(vec![bulk(command), bulk(name), Value::Int(count.count() as i64)])
    }

    /// Publishes `message` on the primary of `key`.
    pub(crate) fn publish(&mut self, key: &[u8], channel: Bytes, message: Bytes) {
        let node = self.primaries[self.get_group(key)];
        self.nodes[node].store.published.push((Channel { name: channel, sharded: false }, message));
        self.deliver_messages(node);
    }

    pub(super) fn deliver_messages(&mut self, from: NodeId) {
        for (channel, message) in std::mem::take(&mut self.nodes[from].store.published) {
            let nodes =
                if self.slots.is_some() && !channel.sharded { 0..self.nodes.len() } else { from..from + 1 };
            let subscribed_connections: Vec<_> =
                nodes.flat_map(|node| self.nodes[node].store.subscribed_connections(&channel)).collect();
            let kind = if channel.sharded { "smessage" } else { "message" };
            for &conn in &subscribed_connections {
                self.reply(conn, &Value::Push(vec![bulk(kind), bulk(&channel.name), bulk(&message)]));
            }
            if !subscribed_connections.is_empty() {
                self.messages.push((channel.name, message));
            }
        }
    }

    pub(super) fn reply(&mut self, conn: ConnId, value: &Value) {
        let resp3 = self.session_mut(conn).resp3;
        match self.outbox.last_mut() {
            Some((last, Output::Data(bytes))) if *last == conn => {
                encode(value, resp3, bytes);
            }
            _ => {
                let mut bytes = Vec::with_capacity(256);
                encode(value, resp3, &mut bytes);
                self.outbox.push((conn, Output::Data(bytes)));
            }
        }
    }
}
