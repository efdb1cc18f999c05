use super::support::*;

#[test]
fn a_holder_is_sixteen_hex_digits_a_colon_and_a_serial() {
    for (holder, text) in [
        (HOLDER, "231daba4d82ea98a:17"),
        (Holder::default(), "0000000000000000:0"),
        (Holder { client: u64::MAX, serial: u64::MAX }, "ffffffffffffffff:18446744073709551615"),
    ] {
        assert_eq!((holder.to_string().as_str(), Holder::parse(text)), (text, Some(holder)));
    }
}

#[test]
fn a_holder_has_only_one_text_form() {
    for text in [
        "",
        "ab:7",
        "00000000000000AB:7",
        "+0000000000000ab:7",
        "00000000000000ab:07",
        "00000000000000ab:7:write",
    ] {
        assert_eq!(Holder::parse(text), None, "{text}");
    }
}

#[test]
fn a_permit_is_eight_bytes_of_client_six_of_serial_and_two_of_index() {
    let holder = Holder { client: 0x0102_0304_0506_0708, serial: 0x090a_0b0c_0d0e };
    let bytes = Vec::from_iter(1..=17);
    assert_eq!(holder.permit_stem(), bytes[..14]);
    assert_eq!([15, 16, 17].map(|length| Holder::of_permit(&bytes[..length])), [None, Some(holder), None]);
}

#[test]
fn a_placeholder_keeps_the_client_and_the_low_bits_of_the_serial() {
    let placeholder = Holder { serial: (5 << 32) + 17, ..HOLDER }.to_placeholder();
    assert_eq!(placeholder, Holder { serial: 0xffff_0000_0011, ..HOLDER });
}
