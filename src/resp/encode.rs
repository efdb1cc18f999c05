/// Receives commands one argument at a time, and serializes them for a transport.
pub trait CommandSink {
    /// Starts a command. Exactly `argument_count` arguments must follow, its name included.
    fn begin(&mut self, argument_count: usize);

    /// Writes a binary argument.
    fn bytes(&mut self, bytes: &[u8]);

    /// Writes the concatenation of `parts` as one argument.
    fn joined(&mut self, parts: &[&str]);

    /// Writes a text argument.
    fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    /// Writes a decimal argument.
    fn int(&mut self, number: i64) {
        self.text(itoa::Buffer::new().format(number));
    }

    /// Writes a whole command.
    fn command(&mut self, args: &[&str]) {
        self.begin(args.len());
        for arg in args {
            self.text(arg);
        }
    }
}

/// Serializes commands as RESP, into the buffer of one connection.
#[derive(Debug, Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    /// The size of the last write, which the next is likely to match.
    last_length: usize,
}

impl CommandSink for Encoder {
    fn begin(&mut self, argument_count: usize) {
        self.write_header(b'*', argument_count);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.write_header(b'$', bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(b"\r\n");
    }

    fn joined(&mut self, parts: &[&str]) {
        self.write_header(b'$', parts.iter().map(|part| part.len()).sum());
        for part in parts {
            self.bytes.extend_from_slice(part.as_bytes());
        }
        self.bytes.extend_from_slice(b"\r\n");
    }
}

impl Encoder {
    /// Takes the bytes written so far, if there are any.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        (!self.bytes.is_empty()).then(|| {
            self.last_length = self.bytes.len();
            std::mem::take(&mut self.bytes)
        })
    }

    fn write_header(&mut self, marker: u8, length: usize) {
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(self.last_length.clamp(8 << 10, 128 << 10));
        }
        // Fixed-size copies for the usual lengths: a variable one is a slow call in wasm.
        let digit = |number: usize| b'0' + (number % 10) as u8;
        match length {
            0..10 => self.bytes.extend_from_slice(&[marker, digit(length), b'\r', b'\n']),
            10..100 => {
                self.bytes.extend_from_slice(&[marker, digit(length / 10), digit(length), b'\r', b'\n']);
            }
            _ => {
                self.bytes.push(marker);
                self.bytes.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
                self.bytes.extend_from_slice(b"\r\n");
            }
        }
    }
}
