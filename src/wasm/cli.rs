//! The pure functions that `js/cli/` needs, which only the Node build includes. The command sends
//! raw commands, and passes their replies here so that the engine's parsers interpret them.

use super::{Core, convert::serialize};
use crate::{
    backend::{ServerSummary, compute_slot, list_primary_slots},
    primitives::classify,
    protocol::Kind,
    resp::Value,
};
use js_sys::Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
impl Core {
    /// Interprets a reply to INFO.
    #[wasm_bindgen(js_name = summarizeInfo, unchecked_return_type = "ServerSummary")]
    pub fn summarize_info(&self, info: &str) -> JsValue {
        serialize(&ServerSummary::parse(info))
    }

    /// Interprets a reply to CLUSTER SLOTS. Returns `undefined` if it is malformed.
    #[wasm_bindgen(js_name = listPrimarySlots, unchecked_return_type = "PrimarySlots[] | undefined")]
    pub fn list_primary_slots(&self, reply: JsValue) -> JsValue {
        serialize(&list_primary_slots(&restore_reply(reply)))
    }

    /// The cluster hash slot of `key`.
    #[wasm_bindgen(js_name = computeSlot)]
    pub fn compute_slot(&self, key: &str) -> u16 {
        compute_slot(key)
    }

    /// The channel on which releases of the plain lock at `key` are published.
    #[wasm_bindgen(js_name = getReleaseChannel)]
    pub fn get_release_channel(&self, key: &str) -> String {
        Kind::Lock.get_channel(key).concat()
    }

    /// Returns the class of `key`, or an array of commands whose replies must be added to `replies`.
    #[wasm_bindgen(js_name = classifyKey, unchecked_return_type = "KeyClass | [string, string, ...string[]][]")]
    pub fn classify_key(&self, key: &str, replies: JsValue) -> JsValue {
        match classify::classify_key(key, restore_reply(replies).items()) {
            Ok(class) => serialize(&class),
            Err(commands) => serialize(&commands),
        }
    }

    /// Whether a lock's hash can have `field`.
    #[wasm_bindgen(js_name = isLockField)]
    pub fn is_lock_field(&self, field: &str) -> bool {
        classify::is_lock_field(field)
    }

    /// The SCAN passes that find the held synchronizers matching `pattern` under `prefix`.
    #[wasm_bindgen(js_name = createScanFilters, unchecked_return_type = "ScanFilter[]")]
    pub fn create_scan_filters(&self, prefix: &str, pattern: &str) -> JsValue {
        serialize(&classify::create_scan_filters(prefix, pattern))
    }
}

/// Converts a raw command's reply back from JavaScript. The decoder has limited its depth.
fn restore_reply(reply: JsValue) -> Value {
    if let Some(text) = reply.as_string() {
        Value::Bytes(text.into_bytes())
    } else if let Some(number) = reply.as_f64() {
        Value::Int(number as i64)
    } else if let Some(items) = reply.dyn_ref::<Array>() {
        Value::List(items.iter().map(restore_reply).collect())
    } else {
        Value::Null
    }
}
