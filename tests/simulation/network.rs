//! TCP between clients and servers. Streams preserve order, but can split, stall, reset or drop data.

use crate::{
    client::ClientId,
    plan::{Topology, draw_duration},
    redis::{ConnId, Micros, NodeId, Output},
    trace::trace,
    world::{Event, World},
};
use leasehold::{Address, Credentials, LinkId};
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Server,
    Client,
}

pub(crate) enum Segment {
    Open,
    Data(Vec<u8>),
    Close,
}

#[derive(Default)]
struct Stream {
    segments: VecDeque<Segment>,
    last_arrival: Micros,
    /// If set, data is dropped; a close is still delivered.
    drops_data: bool,
}

pub(crate) struct Conn {
    client: ClientId,
    link: LinkId,
    node: NodeId,
    /// Indexed by the receiving `Side`.
    streams: [Stream; 2],
    /// When its last fault ends. A reset or blackholed stream is faulty until the client closes it.
    fault_end: Micros,
}

impl Conn {
    pub(crate) fn is_empty(&self) -> bool {
        self.streams.iter().all(|stream| stream.segments.is_empty())
    }
}

impl World {
    pub(crate) fn dial(&mut self, client: ClientId, link: LinkId, address: &Address) {
        let follows_primary = self.plan.topology == Topology::Replicated;
        let node = if follows_primary { self.deployment.primaries[0] } else { usize::from(address.port) - 1 };
        let conn = self.conns.len();
        trace!(self, "client {client} dials node {node} as conn {conn}");
        self.conns.push(Conn { client, link, node, streams: Default::default(), fault_end: 0 });
        self.clients[client].links.insert(link, conn);
        self.transmit(conn, Side::Server, Segment::Open);
    }

    pub(crate) fn send_replies(&mut self) {
        for (conn, output) in std::mem::take(&mut self.deployment.outbox) {
            match output {
                Output::Data(bytes) => self.write(conn, Side::Client, bytes),
                Output::Close => self.transmit(conn, Side::Client, Segment::Close),
            }
        }
    }

    pub(crate) fn write(&mut self, conn: ConnId, to: Side, mut bytes: Vec<u8>) {
        trace!(self, "  conn {conn} to {to:?}: {}", crate::trace::format_traffic(&bytes));
        if self.is_fault_phase() {
            let network_fault_rates = &self.plan.network_fault_rates;
            let [split, reset, blackhole] =
                [network_fault_rates.split, network_fault_rates.reset, network_fault_rates.blackhole]
                    .map(|probability| self.draw_bool(probability));
            if split {
                let rest = bytes.split_off(self.random.usize(..bytes.len()));
                let bytes = std::mem::replace(&mut bytes, rest);
                self.transmit(conn, to, Segment::Data(bytes));
            }
            if reset || blackhole {
                trace!(self, "FAULT conn {conn} to {to:?} is {}", if reset { "reset" } else { "blackholed" });
                self.conns[conn].streams[to as usize].drops_data = true;
                self.conns[conn].fault_end = Micros::MAX;
            }
            if reset {
                [Side::Server, Side::Client]
                    .into_iter()
                    .for_each(|side| self.transmit(conn, side, Segment::Close));
            }
        }
        self.transmit(conn, to, Segment::Data(bytes));
    }

    pub(crate) fn transmit(&mut self, conn: ConnId, to: Side, segment: Segment) {
        let Conn { client, node, ref streams, .. } = self.conns[conn];
        if streams[to as usize].drops_data && !matches!(segment, Segment::Close) {
            return;
        }
        let latency = self.clients[client].latency;
        let mut delay = self.random.u64(latency / 4..=latency);
        if self.is_fault_phase() && self.draw_bool(self.plan.network_fault_rates.stall) {
            delay += self.draw_outage();
            self.conns[conn].fault_end = self.conns[conn].fault_end.max(self.now + delay);
            trace!(self, "FAULT conn {conn} to {to:?} stalls for {delay} us");
        }
        let stream = &mut self.conns[conn].streams[to as usize];
        let time =
            stream.last_arrival.max(self.now.max(self.clients[client].partitioned_until[node]) + delay);
        stream.last_arrival = time;
        stream.segments.push_back(segment);
        self.schedule(time, Event::Arrive(conn, to));
    }

    /// Records that the client has closed `conn`, which ends its faults.
    pub(crate) fn end_stream_faults(&mut self, conn: ConnId) {
        self.conns[conn].fault_end = self.conns[conn].fault_end.min(self.now);
    }

    /// Until when a stream between `client` and `node` has been faulty; 0 if none has.
    pub(crate) fn get_stream_fault_end(&self, client: ClientId, node: NodeId) -> Micros {
        let conns = self.conns.iter().filter(|conn| (conn.client, conn.node) == (client, node));
        conns.map(|conn| conn.fault_end.min(self.now)).max().unwrap_or(0)
    }

    /// Draws the duration of a fault that begins now, and extends `faults_end` to cover it.
    pub(crate) fn draw_outage(&mut self) -> Micros {
        let duration = draw_duration(&mut self.random, 2 * self.plan.ttl());
        self.faults_end = self.faults_end.max(self.now + duration);
        duration
    }

    pub(crate) fn handle_arrival(&mut self, conn: ConnId, side: Side) {
        let Conn { client, node, .. } = self.conns[conn];
        let resume_time = match side {
            Side::Server => self.deployment.nodes[node].paused_until,
            Side::Client => self.clients[client].paused_until,
        };
        if self.now < resume_time {
            self.schedule(resume_time, Event::Arrive(conn, side));
            return;
        }
        let segment = self.conns[conn].streams[side as usize]
            .segments
            .pop_front()
            .expect("one segment per arrival event");
        match side {
            Side::Server => self.deliver_to_server(conn, segment),
            Side::Client => self.deliver_to_client(conn, segment),
        }
    }

    fn deliver_to_server(&mut self, conn: ConnId, segment: Segment) {
        let Conn { client, link, node, .. } = self.conns[conn];
        match segment {
            Segment::Open if self.deployment.nodes[node].down_since.is_some() => {
                self.transmit(conn, Side::Client, Segment::Close)
            }
            Segment::Open => {
                self.deployment.accept(conn, node);
                self.transmit(conn, Side::Client, Segment::Open);
            }
            Segment::Data(bytes) => {
                trace!(self, "node {node} reads {} bytes from conn {conn}", bytes.len());
                self.deployment.receive(self.now, conn, &bytes);
                let client = &mut self.clients[client];
                if !client.links.contains_key(&link) {
                    client.late_written_keys.append(&mut self.deployment.last_written_keys);
                }
            }
            Segment::Close => self.deployment.close_session(conn),
        }
    }

    fn deliver_to_client(&mut self, conn: ConnId, segment: Segment) {
        let Conn { client: id, link, .. } = self.conns[conn];
        if !self.clients[id].links.contains_key(&link) {
            return;
        }
        let now = self.clients[id].read_clock(self.now);
        match segment {
            Segment::Open => self.clients[id].engine.handle_open(now, link, Credentials::default()),
            Segment::Data(bytes) => {
                trace!(self, "client {id} reads {} bytes from conn {conn}", bytes.len());
                self.clients[id].engine.handle_data(now, link, &bytes);
            }
            Segment::Close => {
                trace!(self, "client {id} finds conn {conn} closed");
                self.clients[id].links.remove(&link);
                self.end_stream_faults(conn);
                self.clients[id].engine.handle_closed(now, link, Some("ECONNRESET"));
            }
        }
        self.schedule_turn(id);
    }
}
