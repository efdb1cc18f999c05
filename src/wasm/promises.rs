//! Calls off the hot path. Each is a Rust future, which JavaScript awaits as a promise.

use super::convert::convert_output;
use crate::{Completion, Error, Id, IdMap};
use futures::channel::oneshot;
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

/// The key of `close`, to which the engine assigns no id.
pub(super) const CLOSE_ID: Id = Id::MAX;

/// The calls whose futures are pending.
#[derive(Default)]
pub(super) struct PromiseTable {
    senders: IdMap<oneshot::Sender<Result<JsValue, Error>>>,
}

impl PromiseTable {
    pub(super) fn is_empty(&self) -> bool {
        self.senders.is_empty()
    }

    /// Returns a promise for the result of call `id`.
    pub(super) fn insert(&mut self, id: Id) -> Promise {
        let (sender, receiver) = oneshot::channel();
        self.senders.insert(id, sender);
        future_to_promise(async move { Ok(receiver.await.unwrap_or_else(|_| Err(Error::closed()))?) })
    }

    /// Rejects the promise of call `id`, if it has one, with `CLOSED`.
    pub(super) fn cancel(&mut self, id: Id) {
        self.senders.remove(&id);
    }

    /// Wakes the future that awaits `completion`. Returns false if there is none.
    pub(super) fn complete(&mut self, completion: &Completion) -> bool {
        if self.is_empty() {
            return false;
        }
        let id = match *completion {
            Completion::Granted { id, .. }
            | Completion::Refused(id)
            | Completion::Done(id, _)
            | Completion::Failed(id, _)
            | Completion::Lost(id, _) => id,
            Completion::Closed => CLOSE_ID,
        };
        let Some(sender) = self.senders.remove(&id) else { return false };
        let result = match completion {
            Completion::Granted { token, .. } => Ok(JsValue::from_f64(*token as f64)),
            Completion::Refused(_) => Ok(JsValue::NULL),
            Completion::Done(_, output) => Ok(convert_output(output)),
            Completion::Failed(_, error) | Completion::Lost(_, error) => Err(error.clone()),
            Completion::Closed => Ok(JsValue::UNDEFINED),
        };
        sender.send(result).is_ok()
    }
}
