//! Keeps the records that the primitives' rules read and write, and the token counter.

use crate::{
    Map, Millis,
    primitives::Record,
    protocol::{BackendRequest, Outcome},
};
use std::rc::Rc;

#[derive(Default)]
pub(super) struct Table {
    /// Has no empty record.
    records: Map<Rc<str>, Record>,
    last_token: u64,
}

impl Table {
    pub(super) fn apply(&mut self, now: Millis, request: &BackendRequest) -> Outcome {
        let record = self.records.entry(request.name.clone()).or_default();
        let mut outcome = request.apply_to(record, now);
        if record.is_empty() {
            self.records.remove(&request.name);
        }
        if let Outcome::Granted { token, .. } = &mut outcome {
            self.last_token += 1;
            *token = self.last_token;
        }
        outcome
    }
}
