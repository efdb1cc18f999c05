use super::Value;

/// The deepest nesting accepted.
pub const MAX_DEPTH: usize = 16;
/// The longest simple string, error or header accepted.
pub const MAX_LINE_BYTES: usize = 64 << 10;
/// The most memory that one reply may take: its strings, and 32 bytes for each element.
pub const MAX_REPLY_BYTES: usize = 64 << 20;
const ELEMENT_BYTES: usize = 32;

/// Why a stream is not RESP within the limits. The decoder is unusable afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

/// Turns bytes into values. It resumes where it stopped, so no byte is read twice.
#[derive(Debug, Default)]
pub struct Decoder {
    line: Vec<u8>,
    string: Option<PartialString>,
    /// The aggregates that are not complete yet, outermost first.
    open_aggregates: Vec<Aggregate>,
    reply_bytes: usize,
}

#[derive(Debug)]
struct PartialString {
    marker: u8,
    bytes: Vec<u8>,
    remaining: usize,
}

#[derive(Debug)]
struct Aggregate {
    marker: u8,
    items: Vec<Value>,
    remaining: usize,
}

type DecodeResult = Result<Option<Value>, Malformed>;

impl Decoder {
    /// Consumes `input` up to the end of the next value; `None` means that all of it was used.
    pub fn decode(&mut self, input: &mut &[u8]) -> DecodeResult {
        while !input.is_empty() {
            let element = match self.string.take() {
                Some(string) => self.read_string(string, input)?,
                None => self.read_line(input)?,
            };
            if let Some(value) = element.and_then(|element| self.attach(element)) {
                self.reply_bytes = 0;
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self, input: &mut &[u8]) -> DecodeResult {
        let marker = self.line.first().or(input.first());
        if !matches!(
            marker,
            Some(
                b':' | b'+'
                    | b'-'
                    | b'$'
                    | b'*'
                    | b'_'
                    | b'#'
                    | b','
                    | b'('
                    | b'!'
                    | b'='
                    | b'%'
                    | b'~'
                    | b'>'
                    | b'|'
            )
        ) {
            return Err(Malformed("an unknown type marker"));
        }
        let newline = input.iter().position(|&byte| byte == b'\n');
        let (chunk, rest) = input.split_at(newline.map_or(input.len(), |index| index + 1));
        *input = rest;
        if self.line.len() + chunk.len() > MAX_LINE_BYTES {
            return Err(Malformed("a line over the size limit"));
        }
        if newline.is_some() && self.line.is_empty() {
            return self.parse_line(chunk);
        }
        self.line.extend_from_slice(chunk);
        if newline.is_none() {
            return Ok(None);
        }
        let line = std::mem::take(&mut self.line);
        self.parse_line(&line)
    }

    fn parse_line(&mut self, line: &[u8]) -> DecodeResult {
        let [marker, body @ .., b'\r', b'\n'] = line else {
            return Err(Malformed("a line not ended by CRLF"));
        };
        Ok(Some(match (*marker, body) {
            (b':', _) => Value::Int(parse_integer(body)?),
            (b'+' | b',' | b'(' | b'-', _) => {
                self.count_bytes(body.len())?;
                create_string_value(*marker, body.to_vec())?
            }
            (b'_', []) | (b'$' | b'*', b"-1") => Value::Null,
            (b'#', b"t") => Value::Int(1),
            (b'#', b"f") => Value::Int(0),
            (b'_' | b'#', _) => return Err(Malformed("a bad null or boolean")),
            (b'$' | b'!' | b'=', _) => {
                let length = parse_length(body)?;
                self.count_bytes(length)?;
                self.string =
                    Some(PartialString { marker: *marker, bytes: Vec::new(), remaining: length + 2 });
                return Ok(None);
            }
            _ => return self.open_aggregate(*marker, parse_length(body)?),
        }))
    }

    fn open_aggregate(&mut self, marker: u8, length: usize) -> DecodeResult {
        let remaining = match marker {
            b'%' => length * 2,
            // An attribute is read together with the value that it annotates.
            b'|' => length * 2 + 1,
            _ => length,
        };
        self.count_bytes(remaining.saturating_mul(ELEMENT_BYTES))?;
        if self.open_aggregates.len() == MAX_DEPTH {
            return Err(Malformed("nesting over the depth limit"));
        }
        let aggregate = Aggregate { marker, items: Vec::with_capacity(remaining.min(128)), remaining };
        if remaining == 0 {
            return Ok(Some(aggregate.finish()));
        }
        self.open_aggregates.push(aggregate);
        Ok(None)
    }

    fn read_string(&mut self, mut string: PartialString, input: &mut &[u8]) -> DecodeResult {
        let (chunk, rest) = input.split_at(string.remaining.min(input.len()));
        *input = rest;
        string.bytes.extend_from_slice(chunk);
        string.remaining -= chunk.len();
        if string.remaining > 0 {
            self.string = Some(string);
            return Ok(None);
        }
        if !string.bytes.ends_with(b"\r\n") {
            return Err(Malformed("a string not ended by CRLF"));
        }
        string.bytes.truncate(string.bytes.len() - 2);
        create_string_value(string.marker, string.bytes).map(Some)
    }

    /// Puts a finished element in its parent, and returns the outermost value once it is complete.
    fn attach(&mut self, mut element: Value) -> Option<Value> {
        while let Some(parent) = self.open_aggregates.last_mut() {
            parent.items.push(element);
            parent.remaining -= 1;
            if parent.remaining > 0 {
                return None;
            }
            element = self.open_aggregates.pop()?.finish();
        }
        Some(element)
    }

    fn count_bytes(&mut self, bytes: usize) -> Result<(), Malformed> {
        self.reply_bytes = self.reply_bytes.saturating_add(bytes);
        if self.reply_bytes > MAX_REPLY_BYTES { Err(TOO_LARGE) } else { Ok(()) }
    }
}

const TOO_LARGE: Malformed = Malformed("a reply over the size limit");

impl Aggregate {
    fn finish(mut self) -> Value {
        match self.marker {
            b'>' => Value::Push(self.items),
            b'|' => self.items.pop().unwrap_or(Value::Null),
            _ => Value::List(self.items),
        }
    }
}

fn create_string_value(marker: u8, bytes: Vec<u8>) -> Result<Value, Malformed> {
    match (marker, bytes.as_slice()) {
        (b'-' | b'!', _) => Ok(Value::Error(String::from_utf8_lossy(&bytes).into_owned())),
        (b'=', [_, _, _, b':', text @ ..]) => Ok(Value::Bytes(text.to_vec())),
        (b'=', _) => Err(Malformed("a verbatim string without its format")),
        _ => Ok(Value::Bytes(bytes)),
    }
}

fn parse_integer(digits: &[u8]) -> Result<i64, Malformed> {
    if let [digit @ b'0'..=b'9'] = digits {
        return Ok(i64::from(digit - b'0'));
    }
    let number = str::from_utf8(digits).ok().and_then(|text| text.parse().ok());
    number.ok_or(Malformed("a bad integer"))
}

fn parse_length(digits: &[u8]) -> Result<usize, Malformed> {
    match parse_integer(digits)? {
        ..0 => Err(Malformed("a negative length")),
        length if length > MAX_REPLY_BYTES as i64 => Err(TOO_LARGE),
        length => Ok(length as usize),
    }
}
