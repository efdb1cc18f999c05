//! Conversions of the engine's results to JavaScript values.

use crate::{Error, Output, resp::Value};
use js_sys::{Array, Uint8Array};
use serde::Serialize;
use wasm_bindgen::prelude::*;

pub(super) fn serialize(value: &impl Serialize) -> JsValue {
    serde_wasm_bindgen::to_value(value).unwrap_or_else(JsValue::from)
}

/// A plain object. The driver treats a thrown JavaScript `Error` as a trap.
impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        serialize(&error)
    }
}

pub(super) fn convert_output(output: &Output) -> JsValue {
    match output {
        Output::Empty => JsValue::UNDEFINED,
        Output::Boolean(value) => JsValue::from_bool(*value),
        Output::Integer(value) => JsValue::from_f64(*value as f64),
        Output::Report(report) => serialize(report),
        Output::Reply(reply) => convert_reply(reply),
    }
}

fn convert_reply(reply: &Value) -> JsValue {
    match reply {
        Value::Null => JsValue::NULL,
        Value::Int(value) => JsValue::from_f64(*value as f64),
        Value::Bytes(bytes) => Uint8Array::from(&bytes[..]).into(),
        Value::Error(message) => JsValue::from_str(message),
        Value::List(items) | Value::Push(items) => items.iter().map(convert_reply).collect::<Array>().into(),
    }
}
