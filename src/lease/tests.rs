use super::{LeaseOptions, LeaseValidity, Ticket};
use crate::{
    Millis,
    protocol::{Holder, Kind},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use std::num::{NonZeroU32, NonZeroU64};

const OPTIONS: LeaseOptions = LeaseOptions {
    kind: Kind::Lock,
    ttl: 10_000,
    renew: true,
    max_hold: None,
    permits: 1,
    limit: 0,
    adopt: false,
    replica_timeout: 1000,
};

#[test]
fn a_lease_ends_one_percent_and_up_to_52_ms_before_its_key_can() {
    for (ttl, margin) in [(0, 0), (1, 1), (9, 2), (100, 13), (500, 57), (10_000, 152), (3_600_000, 36_052)] {
        let validity = LeaseValidity::new(7000, ttl, None);
        assert_eq!((validity.expiry, validity.end()), (7000 + ttl, 7000 + ttl - margin), "ttl {ttl}");
    }
}

#[test]
fn a_confirmation_extends_a_lease_and_a_late_one_never_shortens_it() {
    let mut validity = LeaseValidity::new(0, 10_000, None);
    for (sent, ttl) in [(3000, 10_000), (2000, 10_000), (3000, 100)] {
        validity.confirm(sent, ttl);
        assert_eq!(
            (validity.sent, validity.expiry, validity.end()),
            (3000, 13_000, 12_848),
            "{ttl} at {sent}"
        );
    }
}

#[test]
fn max_hold_ends_a_lease_however_it_is_renewed() {
    let options = LeaseOptions { max_hold: NonZeroU32::new(12_000), ..OPTIONS };
    let mut validity = LeaseValidity::new(500, 10_000, options.get_cutoff(500));
    assert_eq!((validity.end(), validity.is_cut_off()), (10_348, false));
    validity.confirm(4000, 10_000);
    assert_eq!((validity.end(), validity.is_cut_off()), (12_500, true));
    assert_eq!(OPTIONS.get_cutoff(500), None);
}

#[test]
fn a_lease_is_renewed_only_if_it_asks_to_be_and_would_last_longer_for_it() {
    let end = LeaseValidity::new(0, 10_000, None).end();
    for (renew, cutoff, is_renewed) in
        [(true, 0, true), (true, end + 1, true), (true, end, false), (false, 0, false), (false, end, false)]
    {
        let renewal = LeaseValidity::new(0, 10_000, NonZeroU64::new(cutoff))
            .get_renewal_time(&LeaseOptions { renew, ..OPTIONS }, 0);
        assert_eq!(renewal.is_some(), is_renewed, "renew {renew}, cutoff {cutoff}");
    }
}

fn renewal(kind: Kind, ttl: u32, sent: Millis) -> Millis {
    LeaseValidity::new(sent, ttl.into(), None)
        .get_renewal_time(&LeaseOptions { kind, ttl, ..OPTIONS }, sent)
        .unwrap()
}

#[test]
fn a_renewal_is_due_a_little_before_a_third_of_the_ttl_and_a_readers_within_10_s() {
    for (kind, ttl, delays) in [
        (Kind::Lock, 1, 1..=1),
        (Kind::Lock, 30, 10..=10),
        (Kind::Lock, 2400, 700..=800),
        (Kind::Read, 2400, 700..=800),
        (Kind::Write, 240_000, 70_000..=80_000),
        (Kind::Read, 240_000, 8750..=10_000),
    ] {
        for sent in (0..20_000).step_by(97) {
            let delay = renewal(kind, ttl, sent) - sent;
            assert!(delays.contains(&delay), "{kind:?} for {ttl}, sent at {sent}: {delay}");
        }
    }
}

#[test]
fn leases_taken_all_through_one_period_are_renewed_in_eight_batches() {
    let mut times = Vec::from_iter((0..800).map(|sent| renewal(Kind::Lock, 2400, sent)));
    times.dedup();
    assert_eq!(times.len(), 8);
}

/// The example in `docs/data-layout.md`.
const EXAMPLE: &str = "0 1800000000000000 10000 1 0 1 0 1000 5 6 00000000000000ab:7 alicereport";

fn example() -> Ticket {
    let holder = Holder { client: 0xab, serial: 7 };
    Ticket {
        name: "report".into(),
        owner: "alice".into(),
        holder,
        token: 1_800_000_000_000_000,
        options: OPTIONS,
    }
}

fn wrap(text: impl AsRef<[u8]>) -> String {
    format!("lh1.{}", URL_SAFE_NO_PAD.encode(text))
}

#[test]
fn a_ticket_is_written_and_read_in_the_documented_format() {
    let max_hold = NonZeroU32::new(4);
    let options =
        LeaseOptions { kind: Kind::Semaphore, renew: false, max_hold, permits: 2, limit: 3, ..OPTIONS };
    let permits = Ticket { name: " é 1\n".into(), owner: "a ü".into(), token: 9, options, ..example() };
    for (ticket, text) in
        [(example(), EXAMPLE), (permits, "5 9 10000 0 4 2 3 1000 4 6 00000000000000ab:7 a ü é 1\n")]
    {
        assert_eq!(ticket.encode(), wrap(text));
        assert_eq!(Ticket::decode(&format!(" {}\n", wrap(text))), Some(ticket));
    }
}

#[test]
fn a_ticket_is_refused_if_a_number_is_out_of_range() {
    const U32: i64 = u32::MAX as i64;
    let ranges = [
        ("kind", 0, 5),
        ("token", 1, 9_007_199_254_740_991),
        ("ttl", 1, U32),
        ("renew", 0, 1),
        ("maxHold", 0, U32),
        ("permits", 1, 10_000),
        ("total", 0, U32),
        ("replicaTimeout", 0, U32),
        ("ownerBytes", 5, 5),
        ("nameBytes", 6, 6),
    ];
    for (index, (field, least, most)) in ranges.into_iter().enumerate() {
        for number in [least - 1, least, most, most + 1] {
            let mut fields = Vec::from_iter(EXAMPLE.split(' ').map(String::from));
            fields[index] = number.to_string();
            let ticket = wrap(fields.join(" "));
            let expected = (least..=most).contains(&number).then_some(ticket.clone());
            assert_eq!(Ticket::decode(&ticket).map(|read| read.encode()), expected, "{field} {number}");
        }
    }
}

#[test]
fn a_damaged_ticket_is_refused() {
    let whole = example().encode();
    let cut_short = (0..whole.len()).map(|length| whole[..length].to_owned());
    let altered = [
        whole.replace("lh1.", "lh2."),
        wrap(EXAMPLE.replace("00ab:", "ab:")),
        wrap(EXAMPLE.replace("alicer", "alicé")),
        wrap([&EXAMPLE.as_bytes()[..EXAMPLE.len() - 1], &[0xff]].concat()),
        Ticket { owner: String::new(), ..example() }.encode(),
        Ticket { name: String::new(), ..example() }.encode(),
    ];
    for ticket in cut_short.chain(altered) {
        assert_eq!(Ticket::decode(&ticket), None, "{ticket}");
    }
}
