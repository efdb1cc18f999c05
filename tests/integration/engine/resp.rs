//! The RESP codec: known replies, limits, and seeded random streams split at random offsets.

use crate::support::resp::bulk;
use leasehold::resp::{
    CommandSink, Decoder, Encoder, MAX_DEPTH, MAX_LINE_BYTES, MAX_REPLY_BYTES, Malformed, Value,
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

/// The complete values, and the error that ended the stream, if any.
type Decoded = (Vec<Value>, Option<Malformed>);

fn decode_chunks<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    let (mut decoder, mut values) = (Decoder::default(), Vec::new());
    for mut chunk in chunks {
        loop {
            match decoder.decode(&mut chunk) {
                Ok(Some(value)) => values.push(value),
                Ok(None) => break,
                Err(error) => return (values, Some(error)),
            }
        }
        assert!(chunk.is_empty(), "`None` must mean that all of the input was used");
    }
    (values, None)
}

fn decode(bytes: impl AsRef<[u8]>) -> Decoded {
    decode_chunks([bytes.as_ref()])
}

fn decode_with_splits(bytes: &[u8], splits: &[Index]) -> Decoded {
    let mut ends: Vec<usize> = splits.iter().map(|split| split.index(bytes.len() + 1)).collect();
    ends.extend([0, bytes.len()]);
    ends.sort_unstable();
    decode_chunks(ends.windows(2).map(|pair| &bytes[pair[0]..pair[1]]))
}

/// Decodes `stream`, and asserts the same result for every two-way split and for single bytes.
fn decode_with_every_split(stream: &str) -> Decoded {
    let (bytes, whole) = (stream.as_bytes(), decode(stream));
    for index in 0..=bytes.len() {
        assert_eq!(decode_chunks([&bytes[..index], &bytes[index..]]), whole, "{stream:?} split at {index}");
    }
    assert_eq!(decode_chunks(bytes.chunks(1)), whole, "{stream:?} byte by byte");
    whole
}

#[track_caller]
fn assert_over_limit(bytes: impl AsRef<[u8]>) {
    let error = decode(bytes).1.expect("a decoding error");
    assert!(error.0.contains("limit"), "{error:?}");
}

#[test]
fn decodes_every_type_at_any_split() {
    use Value::{Error, Int, List, Null, Push};
    let cases = [
        ("+OK\r\n", bulk("OK")),
        ("+\r\n", bulk("")),
        ("-ERR no\r\n", Error("ERR no".into())),
        ("!7\r\nERR a\nb\r\n", Error("ERR a\nb".into())),
        (":7\r\n", Int(7)),
        (":+70\r\n", Int(70)),
        (":-9223372036854775808\r\n", Int(i64::MIN)),
        ("$0\r\n\r\n", bulk("")),
        ("$4\r\n\r\n\r\n\r\n", bulk("\r\n\r\n")),
        ("=6\r\ntxt:é\r\n", bulk("é")),
        (",-1.5e3\r\n", bulk("-1.5e3")),
        ("(123456789012345678901234567890\r\n", bulk("123456789012345678901234567890")),
        ("$-1\r\n", Null),
        ("*-1\r\n", Null),
        ("_\r\n", Null),
        ("#t\r\n", Int(1)),
        ("#f\r\n", Int(0)),
        ("*0\r\n", List(vec![])),
        ("*2\r\n*1\r\n:1\r\n*0\r\n", List(vec![List(vec![Int(1)]), List(vec![])])),
        ("~1\r\n_\r\n", List(vec![Null])),
        ("%1\r\n+mode\r\n+cluster\r\n", List(vec![bulk("mode"), bulk("cluster")])),
        (">2\r\n+message\r\n:0\r\n", Push(vec![bulk("message"), Int(0)])),
        ("|1\r\n+ttl\r\n:5\r\n:6\r\n", Int(6)),
        ("*2\r\n|1\r\n+ttl\r\n:5\r\n:6\r\n:7\r\n", List(vec![Int(6), Int(7)])),
    ];
    for (stream, value) in &cases {
        assert_eq!(decode_with_every_split(stream), (vec![value.clone()], None), "{stream:?}");
    }
    let (stream, values): (String, Vec<Value>) = cases.into_iter().unzip();
    assert_eq!(decode_with_every_split(&stream), (values, None));
}

#[test]
fn rejects_malformed_input_at_any_split() {
    let malformed = [
        "H",
        "\x15\x03\x03",
        "\r\n",
        "+OK\n",
        ":\r\n",
        ":1.5\r\n",
        ":9223372036854775808\r\n",
        "$-2\r\n",
        "%-1\r\n",
        "$?\r\n",
        "$1\r\nab\r\n",
        "=2\r\nab\r\n",
        "#x\r\n",
        "_0\r\n",
        "*2\r\n:1\r\nx",
    ];
    for stream in malformed {
        let (values, error) = decode_with_every_split(&format!("+before\r\n{stream}"));
        assert_eq!(values, [bulk("before")], "{stream:?}");
        assert!(error.is_some(), "{stream:?}");
    }
}

#[test]
fn stops_at_the_end_of_a_value() {
    let mut input = &b":1\r\n:2\r\n"[..];
    assert_eq!(Decoder::default().decode(&mut input), Ok(Some(Value::Int(1))));
    assert_eq!(input, b":2\r\n");
}

#[test]
fn limits_nesting() {
    let nested = |depth| "*1\r\n".repeat(depth) + ":1\r\n";
    let deepest = (0..MAX_DEPTH).fold(Value::Int(1), |inner, _| Value::List(vec![inner]));
    assert_eq!(decode(nested(MAX_DEPTH)), (vec![deepest], None));
    assert_over_limit(nested(MAX_DEPTH + 1));
    assert_over_limit("|0\r\n".repeat(100_000));
}

#[test]
fn limits_a_line_before_it_ends() {
    let max_line = "x".repeat(MAX_LINE_BYTES - "+\r\n".len());
    assert_eq!(decode(format!("+{max_line}\r\n")), (vec![bulk(&max_line)], None));
    assert_over_limit(format!("+{max_line}x\r\n"));
    let endless = std::iter::repeat(&b"+"[..]);
    assert!(decode_chunks(endless.take(MAX_LINE_BYTES + 1)).1.is_some());
}

#[test]
fn limits_a_reply_by_its_headers_alone() {
    assert_eq!(decode(format!("${MAX_REPLY_BYTES}\r\n")), (vec![], None));
    assert_over_limit(format!("${}\r\n", MAX_REPLY_BYTES + 1));
    assert_over_limit(format!("*1\r\n${MAX_REPLY_BYTES}\r\n"));
    assert_over_limit(format!("*{}\r\n", MAX_REPLY_BYTES / 64).repeat(3));
    for marker in ['$', '!', '=', '*', '~', '>', '%', '|'] {
        assert_over_limit(format!("{marker}{}\r\n", i64::MAX));
    }
}

#[test]
fn limits_each_reply_and_not_their_sum() {
    let chunk = "x".repeat(MAX_REPLY_BYTES / 16);
    let string = format!("${}\r\n{chunk}\r\n", chunk.len());
    let strings = || std::iter::repeat_n(string.as_bytes(), 17);
    let (values, error) = decode_chunks(strings());
    assert_eq!((values.len(), error), (17, None));
    assert!(decode_chunks([&b"*17\r\n"[..]].into_iter().chain(strings())).1.is_some());
}

/// A decoder that restarts on each byte takes quadratic time, which is hours here.
#[test]
fn reads_a_long_reply_one_byte_at_a_time() {
    let (count, long) = (100_000, "x".repeat(500_000));
    let stream = format!("*{}\r\n{}${}\r\n{long}\r\n", count + 1, ":1\r\n".repeat(count), long.len());
    let mut items = vec![Value::Int(1); count];
    items.push(bulk(&long));
    assert!(decode_chunks(stream.as_bytes().chunks(1)) == (vec![Value::List(items)], None));
}

#[test]
fn writes_every_kind_of_argument() {
    let mut encoder = Encoder::default();
    assert_eq!(encoder.take(), None);
    encoder.command(&["GET", "é"]);
    encoder.begin(4);
    encoder.text("");
    encoder.int(-12);
    encoder.joined(&["a:", "{", "b", "}"]);
    encoder.text("0");
    let expected = "*2\r\n$3\r\nGET\r\n$2\r\né\r\n*4\r\n$0\r\n\r\n$3\r\n-12\r\n$5\r\na:{b}\r\n$1\r\n0\r\n";
    assert_eq!(encoder.take(), Some(expected.into()));
    assert_eq!(encoder.take(), None);
}

#[test]
fn writes_every_length() {
    for length in 0..=1_001 {
        let (mut encoder, arg) = (Encoder::default(), "x".repeat(length));
        encoder.text(&arg);
        assert_eq!(encoder.take(), Some(format!("${length}\r\n{arg}\r\n").into()));
    }
}

#[test]
fn accessors_return_fields_and_items() {
    let map = decode("%3\r\n+a\r\n+b\r\n+b\r\n$2\r\n42\r\n+c\r\n:7\r\n").0.remove(0);
    assert_eq!(map.text_field("a"), Some("b"));
    assert_eq!(map.field("b").and_then(Value::int), Some(42));
    assert_eq!(map.field("c").and_then(Value::int), Some(7));
    assert_eq!((map.field("42"), map.text_field("c"), map.int()), (None, None, None));
    assert_eq!(Value::Bytes(vec![0xff]).text(), None);
    assert_eq!(Value::Null.items(), []);
}

fn encode_blob(marker: char, bytes: &[u8]) -> Vec<u8> {
    [format!("{marker}{}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

/// One of a value's encodings, and the value.
fn generate_reply() -> impl Strategy<Value = (Vec<u8>, Value)> {
    let leaf = prop_oneof![
        select(&["_\r\n", "$-1\r\n", "*-1\r\n"][..]).prop_map(|null| (null.into(), Value::Null)),
        any::<i64>().prop_map(|number| (format!(":{number}\r\n").into(), Value::Int(number))),
        "[ -~]{0,12}".prop_map(|line| (format!("+{line}\r\n").into(), bulk(&line))),
        "[ -~]{0,12}".prop_map(|line| (encode_blob('!', line.as_bytes()), Value::Error(line))),
        vec(any::<u8>(), 0..40).prop_map(|bytes| (encode_blob('$', &bytes), Value::Bytes(bytes))),
    ];
    leaf.prop_recursive(5, 40, 5, |inner| {
        (select(&['*', '~', '>', '%'][..]), vec(inner, 0..5)).prop_map(|(marker, mut items)| {
            let width = if marker == '%' { 2 } else { 1 };
            let length = items.len() / width;
            items.truncate(length * width);
            let (bodies, values): (Vec<Vec<u8>>, Vec<Value>) = items.into_iter().unzip();
            let bytes = [format!("{marker}{length}\r\n").into(), bodies.concat()].concat();
            (bytes, if marker == '>' { Value::Push(values) } else { Value::List(values) })
        })
    })
}

/// RESP fragments in random order, which reach more decoder states than random bytes.
fn generate_malformed_resp() -> impl Strategy<Value = Vec<u8>> {
    "([-+:$*_#,(!=%~>|](-1|[0-3]|[0-9]{0,20}|[tf]|txt:)(\r\n|\r\n|\r\n|\n|\r)){0,12}"
        .prop_map(String::into_bytes)
}

fn generate_splits() -> impl Strategy<Value = Vec<Index>> {
    vec(any::<Index>(), 0..12)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_replies_decode_at_any_splits(replies in vec(generate_reply(), 0..4), splits in generate_splits()) {
        let (streams, values): (Vec<Vec<u8>>, Vec<Value>) = replies.into_iter().unzip();
        prop_assert_eq!(decode_with_splits(&streams.concat(), &splits), (values, None));
    }

    #[test]
    fn incomplete_reply_yields_no_value((bytes, _) in generate_reply(), end in any::<Index>()) {
        prop_assert_eq!(decode(&bytes[..end.index(bytes.len())]), (vec![], None));
    }

    #[test]
    fn any_command_round_trips(args in vec(vec(any::<u8>(), 0..20), 0..12), splits in generate_splits()) {
        let mut encoder = Encoder::default();
        encoder.begin(args.len());
        args.iter().for_each(|arg| encoder.bytes(arg));
        let command = Value::List(args.into_iter().map(Value::Bytes).collect());
        prop_assert_eq!(decode_with_splits(&encoder.take().unwrap(), &splits), (vec![command], None));
    }

    #[test]
    fn result_of_malformed_input_is_independent_of_splits(
        bytes in prop_oneof![1 => vec(any::<u8>(), 0..40), 4 => generate_malformed_resp()],
        splits in generate_splits(),
    ) {
        prop_assert_eq!(decode_with_splits(&bytes, &splits), decode(&bytes));
    }

    #[test]
    fn result_of_corrupt_reply_is_independent_of_splits(
        (mut bytes, _) in generate_reply(),
        (index, byte) in any::<(Index, u8)>(),
        splits in generate_splits(),
    ) {
        *index.get_mut(&mut bytes) = byte;
        prop_assert_eq!(decode_with_splits(&bytes, &splits), decode(&bytes));
    }
}
