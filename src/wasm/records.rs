//! The results of a turn, as an array of numbers that JavaScript reads from the module's memory.
//!
//! The array starts with its length, the next deadline or -1, and the [`LoadFlag`] bits. Each
//! record that follows is a [`RecordType`], an id and two values. A record's *detail* is a value
//! that is not a number, and is in a separate list.

use super::convert::serialize;
use crate::{Action, Address, Completion, Error, Event, Id, Load, Millis};
use js_sys::Array;
use wasm_bindgen::prelude::*;

/// The first number of a record.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum RecordType {
    /// An acquire has succeeded. Value: the token.
    Granted,
    /// An optional acquire has found the name held.
    Refused,
    /// A release has succeeded.
    Released,
    /// An acquire or a release has failed. Detail: the error.
    Failed,
    /// A lease has been lost. Detail: the error.
    Lost,
    /// Open a connection. Values: the profile index and the timeout. Detail: the address.
    Dial,
    /// Write to a connection. Values: the address and the length of the bytes.
    Send,
    /// Close a connection.
    Close,
    /// Detail: an event for `onEvent`.
    Event,
}

/// The bit for each field of `Load`.
#[wasm_bindgen]
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "documented on Load")]
pub enum LoadFlag {
    Busy = 1,
    CleanupPending = 2,
    Backlog = 4,
    InFlight = 8,
}

enum Detail {
    Error(Error),
    Address(Address),
    Event(Event),
}

#[derive(Default)]
pub(super) struct RecordBuffer {
    numbers: Vec<f64>,
    details: Vec<Detail>,
    /// The bytes of the `Send` records, kept until the next turn.
    writes: Vec<Vec<u8>>,
}

impl RecordBuffer {
    /// Discards the previous turn's records, and writes the header.
    pub(super) fn start(&mut self, deadline: Option<Millis>, load: Load) {
        let Load { busy, cleanup_pending, backlog, in_flight } = load;
        let encode_flag = |is_set: bool, flag: LoadFlag| u8::from(is_set) * flag as u8;
        let flags = encode_flag(busy, LoadFlag::Busy)
            | encode_flag(cleanup_pending, LoadFlag::CleanupPending)
            | encode_flag(backlog, LoadFlag::Backlog)
            | encode_flag(in_flight, LoadFlag::InFlight);
        self.writes.clear();
        self.numbers.clear();
        self.numbers.extend_from_slice(&[0.0, deadline.map_or(-1.0, |time| time as f64), flags.into()]);
    }

    pub(super) fn push_action(&mut self, action: Action, connect_timeout: Millis) {
        match action {
            Action::Dial { link, address, profile } => {
                self.details.push(Detail::Address(address));
                self.push(RecordType::Dial, link.into(), profile.into(), connect_timeout as f64);
            }
            Action::Send { link, bytes } => {
                self.push(RecordType::Send, link.into(), bytes.as_ptr() as usize as f64, bytes.len() as f64);
                self.writes.push(bytes);
            }
            Action::Close { link } => self.push(RecordType::Close, link.into(), 0.0, 0.0),
        }
    }

    pub(super) fn push_completion(&mut self, completion: Completion) {
        match completion {
            Completion::Granted { id, token } => self.push(RecordType::Granted, id, token as f64, 0.0),
            Completion::Refused(id) => self.push(RecordType::Refused, id, 0.0, 0.0),
            Completion::Done(id, _) => self.push(RecordType::Released, id, 0.0, 0.0),
            Completion::Failed(id, error) => self.push_detail(RecordType::Failed, id, Detail::Error(error)),
            Completion::Lost(id, error) => self.push_detail(RecordType::Lost, id, Detail::Error(error)),
            // `close` always has a promise.
            Completion::Closed => {}
        }
    }

    pub(super) fn push_event(&mut self, event: Event) {
        self.push_detail(RecordType::Event, 0, Detail::Event(event));
    }

    /// Returns the address of the array, which is valid until the next `start`.
    pub(super) fn finish(&mut self) -> *const f64 {
        self.numbers[0] = self.numbers.len() as f64;
        self.numbers.as_ptr()
    }

    /// Returns the details in the order of their records.
    pub(super) fn take_details(&mut self) -> Array {
        let convert = |detail: &Detail| match detail {
            Detail::Error(error) => serialize(error),
            Detail::Address(address) => serialize(address),
            Detail::Event(event) => serialize(event),
        };
        std::mem::take(&mut self.details).iter().map(convert).collect()
    }

    fn push_detail(&mut self, record_type: RecordType, id: Id, detail: Detail) {
        self.details.push(detail);
        self.push(record_type, id, 0.0, 0.0);
    }

    fn push(&mut self, record_type: RecordType, id: Id, first: f64, second: f64) {
        self.numbers.extend_from_slice(&[f64::from(record_type as u8), id as f64, first, second]);
    }
}
