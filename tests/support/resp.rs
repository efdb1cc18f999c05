//! The server side of RESP: decodes commands and encodes replies.

use leasehold::resp::{Decoder, Value};

/// A command's name and arguments. Invalid UTF-8 is replaced.
pub(crate) type Command = Vec<String>;

pub(crate) fn bulk(bytes: impl AsRef<[u8]>) -> Value {
    Value::Bytes(bytes.as_ref().to_vec())
}

pub(crate) fn bulk_list(items: &[&str]) -> Value {
    Value::List(items.iter().map(bulk).collect())
}

pub(crate) fn integer_list(items: &[i64]) -> Value {
    Value::List(items.iter().copied().map(Value::Int).collect())
}

pub(crate) fn error(message: impl Into<String>) -> Value {
    Value::Error(message.into())
}

pub(crate) fn decode_commands(mut bytes: &[u8]) -> Vec<Command> {
    let mut decoder = Decoder::default();
    let decode_arg = |arg: &Value| match arg {
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        other => panic!("the argument {other:?} is not a bulk string"),
    };
    std::iter::from_fn(|| decoder.decode(&mut bytes).expect("the engine sends valid RESP"))
        .map(|command| command.items().iter().map(decode_arg).collect())
        .collect()
}

/// Appends `value` to `output`, in RESP2 unless `is_resp3`.
pub(crate) fn encode(value: &Value, is_resp3: bool, output: &mut Vec<u8>) {
    match value {
        Value::Null if is_resp3 => output.extend_from_slice(b"_\r\n"),
        Value::Null => encode_header(b'$', -1, output),
        Value::Int(number) => encode_header(b':', *number, output),
        // A simple error cannot contain a line break.
        Value::Error(message) if message.contains(['\r', '\n']) => {
            encode_blob(b'!', message.as_bytes(), output)
        }
        Value::Error(message) => output.extend(format!("-{message}\r\n").bytes()),
        Value::Bytes(bytes) => encode_blob(b'$', bytes, output),
        Value::List(items) | Value::Push(items) => {
            let marker = if is_resp3 && matches!(value, Value::Push(_)) { b'>' } else { b'*' };
            encode_header(marker, items.len() as i64, output);
            items.iter().for_each(|item| encode(item, is_resp3, output));
        }
    }
}

fn encode_header(marker: u8, number: i64, output: &mut Vec<u8>) {
    output.push(marker);
    output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    output.extend_from_slice(b"\r\n");
}

fn encode_blob(marker: u8, bytes: &[u8], output: &mut Vec<u8>) {
    encode_header(marker, bytes.len() as i64, output);
    output.extend_from_slice(bytes);
    output.extend_from_slice(b"\r\n");
}
