//! Small mutations of a value, a ticket or a byte stream.

use super::input::FuzzInput;
use crate::support::resp::bulk;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use leasehold::resp::Value;

const NUMBERS: [i64; 17] = [
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    -1,
    255,
    16_384,
    65_536,
    i32::MAX as i64,
    u32::MAX as i64,
    (1 << 53) - 257,
    1 << 53,
    i64::MAX,
    i64::MIN,
];

const STRINGS: [&str; 16] = [
    "",
    "?",
    "é鍵",
    "18446744073709551615",
    "master",
    "slave",
    "sentinel",
    "cluster",
    "online",
    "s_down",
    "fail",
    "allkeys-lru",
    "message",
    "sunsubscribe",
    "pong",
    "b",
];

const ERRORS: [&str; 20] = [
    "ERR",
    "ERR unknown command",
    "ERR Error running script: -OOM",
    "ASK 1 b:1",
    "MOVED 15495 :2",
    "MOVED 65535 c:1",
    "BUSY",
    "CLUSTERDOWN",
    "CROSSSLOT",
    "LOADING",
    "NOAUTH",
    "NOPERM",
    "NOPROTO",
    "NOREPLICAS",
    "NOSCRIPT",
    "OOM",
    "READONLY",
    "TRYAGAIN",
    "UNBLOCKED",
    "WRONGTYPE",
];

pub(super) fn corrupt_value(target: &mut Value, input: &mut FuzzInput<'_>) {
    match (input.read_index(8), &mut *target) {
        (0..=5, Value::List(items) | Value::Push(items)) if !items.is_empty() => {
            let index = input.read_index(items.len());
            match input.read_index(8) {
                0 => drop(items.remove(index)),
                1 => items.insert(index, items[index].clone()),
                _ => corrupt_value(&mut items[index], input),
            }
        }
        (0..=5, Value::Bytes(bytes)) => corrupt_tokens(bytes, input),
        (0..=5, Value::Int(number)) => *number = input.choose(&NUMBERS),
        (6, _) => {
            let mut error = input.choose(&ERRORS).as_bytes().to_vec();
            if input.read_one_in(4) {
                corrupt_tokens(&mut error, input);
            }
            *target = Value::Error(String::from_utf8_lossy(&error).into());
        }
        (_, other) => {
            *other = match input.read_index(6) {
                0 => Value::Null,
                1 => Value::Int(input.choose(&NUMBERS)),
                2 => bulk(input.choose(&STRINGS)),
                3 => Value::List(Vec::new()),
                4 => Value::List(vec![other.clone()]),
                _ => Value::Push(other.items().to_vec()),
            }
        }
    }
}

/// Replaces up to three of the tokens between separators.
fn corrupt_tokens(bytes: &mut Vec<u8>, input: &mut FuzzInput<'_>) {
    let is_separator = |byte: &u8| b" :,=\r\n".contains(byte);
    for _ in 0..=input.read_index(3) {
        let offset = input.read_index(bytes.len() + 1);
        let start = bytes[..offset].iter().rposition(is_separator).map_or(0, |index| index + 1);
        let end = bytes[offset..].iter().position(is_separator).map_or(bytes.len(), |index| offset + index);
        let token = match input.read_index(4) {
            0 | 1 => input.choose(&NUMBERS).to_string().into_bytes(),
            2 => input.choose(&STRINGS).into(),
            _ => input.read_bytes().into(),
        };
        bytes.splice(start..end, token);
    }
}

pub(super) fn corrupt_stream(bytes: &mut Vec<u8>, input: &mut FuzzInput<'_>) {
    let index = input.read_index(bytes.len());
    match input.read_index(6) {
        0 => bytes.truncate(index),
        1 => bytes.extend_from_within(..),
        2 => corrupt_tokens(bytes, input),
        3 => drop(bytes.splice(index..index, input.read_bytes().iter().copied())),
        4 => bytes[index] = input.choose(b"+-:$*_#,(!=%~>|\r\n09"),
        _ => {
            let header =
                format!("{}{}\r\n", input.choose(&['*', '%', '~', '>', '|', '$']), input.choose(&NUMBERS));
            bytes.splice(..0, header.repeat(input.choose(&[1, 2, 17])).into_bytes());
        }
    }
}

pub(super) fn corrupt_ticket(ticket: &str, input: &mut FuzzInput<'_>) -> String {
    let (format, payload) = ticket.split_once('.').expect("a ticket starts with its format");
    if input.read_one_in(4) {
        let mut bytes = ticket.as_bytes().to_vec();
        corrupt_stream(&mut bytes, input);
        return String::from_utf8_lossy(&bytes).into();
    }
    let mut fields = URL_SAFE_NO_PAD.decode(payload).expect("a ticket's payload is base64url");
    corrupt_tokens(&mut fields, input);
    format!("{format}.{}", URL_SAFE_NO_PAD.encode(fields))
}
