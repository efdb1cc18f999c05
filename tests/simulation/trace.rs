//! Trace output for replaying one seed.

use leasehold::resp::{Decoder, Value};

macro_rules! trace {
    ($world:expr, $($text:tt)*) => {
        if $world.is_traced {
            println!("{:>11.3} {}", $world.now as f64 / 1000.0, format_args!($($text)*));
        }
    };
}
pub(crate) use trace;

pub(crate) fn decode_values(mut bytes: &[u8]) -> impl Iterator<Item = Value> {
    let mut decoder = Decoder::default();
    std::iter::from_fn(move || decoder.decode(&mut bytes).ok()?)
}

pub(crate) fn format_traffic(bytes: &[u8]) -> String {
    decode_values(bytes).map(|item| format_value(&item)).collect::<Vec<_>>().join(" ")
}

pub(crate) fn format_value(item: &Value) -> String {
    match item {
        Value::Null => "nil".into(),
        Value::Int(number) => number.to_string(),
        Value::Bytes(bytes) if bytes.len() > 600 => "<script>".into(),
        Value::Bytes(bytes) if bytes.is_empty() => "''".into(),
        Value::Bytes(bytes) => bytes.escape_ascii().to_string(),
        Value::Error(text) => format!("-{text}"),
        Value::List(items) | Value::Push(items) => {
            format!("[{}]", items.iter().map(format_value).collect::<Vec<_>>().join(" "))
        }
    }
}
