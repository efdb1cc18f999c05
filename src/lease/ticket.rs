use super::LeaseOptions;
use crate::protocol::{Holder, Kind};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

const FORMAT: &str = "lh1.";

/// A detached lease. `docs/data-layout.md` gives the format, which every release must read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    /// The key, prefix included.
    pub name: String,
    pub owner: String,
    pub holder: Holder,
    pub token: u64,
    /// Its `max_hold` is the time that remained when the lease was detached.
    pub options: LeaseOptions,
}

impl Ticket {
    pub(crate) fn encode(&self) -> String {
        let Self { name, owner, holder, token, options } = self;
        let LeaseOptions { kind, ttl, renew, max_hold, permits, limit, replica_timeout, .. } = *options;
        let numbers = [
            kind.ticket_code().unwrap_or(u8::MAX).into(),
            *token,
            ttl.into(),
            renew.into(),
            max_hold.map_or(0, |left| left.get().into()),
            permits.into(),
            limit.into(),
            replica_timeout.into(),
            owner.len() as u64,
            name.len() as u64,
        ];
        let numbers: String = numbers.iter().map(|number| format!("{number} ")).collect();
        [FORMAT, &URL_SAFE_NO_PAD.encode(format!("{numbers}{holder} {owner}{name}"))].concat()
    }

    pub(crate) fn decode(ticket: &str) -> Option<Self> {
        let text =
            String::from_utf8(URL_SAFE_NO_PAD.decode(ticket.trim().strip_prefix(FORMAT)?).ok()?).ok()?;
        let mut fields = text.splitn(12, ' ');
        let mut parse_number = |range: std::ops::RangeInclusive<u64>| {
            fields.next()?.parse().ok().filter(|number| range.contains(number))
        };
        let code = parse_number(0..=u8::MAX.into())? as u8;
        let kind = Kind::ALL.into_iter().find(|kind| kind.ticket_code() == Some(code))?;
        let token = parse_number(1..=(1 << 53) - 1)?;
        let options = LeaseOptions {
            kind,
            ttl: parse_number(1..=u32::MAX.into())? as u32,
            renew: parse_number(0..=1)? == 1,
            max_hold: (parse_number(0..=u32::MAX.into())? as u32).try_into().ok(),
            permits: parse_number(1..=crate::MAX_LEASED_PERMITS.into())? as u32,
            limit: parse_number(0..=u32::MAX.into())? as u32,
            adopt: false,
            replica_timeout: parse_number(0..=u32::MAX.into())? as u32,
        };
        let (owner_length, name_length) =
            (parse_number(1..=1 << 20)? as usize, parse_number(1..=1 << 20)? as usize);
        let holder = Holder::parse(fields.next()?)?;
        let (owner, name) = fields.next()?.split_at_checked(owner_length)?;
        (name.len() == name_length).then(|| Self {
            name: name.into(),
            owner: owner.into(),
            holder,
            token,
            options,
        })
    }
}
