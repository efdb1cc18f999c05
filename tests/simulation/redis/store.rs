//! One server's keys and channels, and the commands that a script may call.

use super::{ConnId, Micros, bulk, error, parse_number};
use leasehold::resp::Value;
use std::collections::BTreeMap;

pub(crate) type Bytes = Vec<u8>;
type CommandResult = Result<Value, Value>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Data {
    Text(Bytes),
    Hash(Vec<(Bytes, Bytes)>),
    List(Vec<Bytes>),
    Sorted(Vec<(f64, Bytes)>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub data: Data,
    pub expiry_ms: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Channel {
    pub name: Bytes,
    pub sharded: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub keys: BTreeMap<Bytes, Entry>,
    pub(super) subscribers: Vec<(Channel, ConnId)>,
    pub(super) is_replica: bool,
    /// Replaces HRANDFIELD's randomness.
    pub random_index: usize,
    /// What the current command has written and published.
    pub(super) written: Vec<Bytes>,
    pub(super) published: Vec<(Channel, Bytes)>,
    clock: Micros,
}

/// The collection at a key, or an empty one. `Store::execute` removes it if it stays empty.
macro_rules! get_or_create {
    ($store:expr, $key:expr, $variant:ident) => {{
        if !$store.keys.contains_key($key) {
            $store.keys.insert($key.clone(), Entry { data: Data::$variant(Vec::new()), expiry_ms: None });
        }
        match $store.keys.get_mut($key) {
            Some(Entry { data: Data::$variant(items), .. }) => items,
            _ => return Err(wrong_type()),
        }
    }};
}

const WRITES: [&str; 17] = [
    "set",
    "del",
    "incr",
    "incrby",
    "decrby",
    "pexpire",
    "persist",
    "rename",
    "hset",
    "hsetnx",
    "hdel",
    "rpush",
    "lpop",
    "lrem",
    "zadd",
    "zrem",
    "zremrangebyscore",
];

/// The keys among a command's arguments.
pub(crate) fn get_keys<'a>(command: &str, args: &'a [Bytes]) -> &'a [Bytes] {
    match command {
        "time" | "publish" | "spublish" | "pubsub" => &[],
        "del" | "exists" | "rename" => args,
        "eval" | "evalsha" => &args[2..2 + parse_number::<usize>(&args[1]).expect("a key count")],
        _ => &args[..1],
    }
}

impl Store {
    /// Sets the time for the whole of the next command or script, and deletes expired keys.
    pub(crate) fn set_clock(&mut self, clock: Micros) {
        self.clock = clock;
        let now = self.now_ms();
        self.keys.retain(|_, entry| entry.expiry_ms.is_none_or(|expiry| expiry >= now));
    }

    pub(crate) fn now_ms(&self) -> i64 {
        (self.clock / 1000) as i64
    }

    pub(crate) fn execute(&mut self, command: &str, args: &[Bytes]) -> Value {
        let writes = WRITES.contains(&command);
        if writes && self.is_replica {
            return error("READONLY You can't write against a read only replica.");
        }
        let members_before =
            (command == "zadd").then(|| self.keys.get(&args[0]).map(|entry| entry.data.clone()));
        let result = match command.as_bytes() {
            [b'h', ..] => self.execute_hash(command, &args[0], &args[1..]),
            [b'z', ..] => self.execute_sorted_set(command, &args[0], &args[1..]),
            [b'l', ..] | b"rpush" => self.execute_list(command, &args[0], &args[1..]),
            _ => self.execute_generic(command, args),
        };
        let keys = get_keys(command, args);
        if let Some(key) = keys.first().filter(|&key| self.keys.get(key).is_some_and(Entry::is_empty)) {
            self.keys.remove(key);
        }
        let is_no_op = matches!(result, Err(_) | Ok(Value::Null))
            || (result == Ok(Value::Int(0))
                && !matches!(command, "incr" | "incrby" | "decrby" | "hset" | "zadd"));
        // Redis propagates HSET, SET and PEXPIRE whatever they change, but ZADD only if a score changes.
        let kept_scores = members_before
            .is_some_and(|data| data.as_ref() == self.keys.get(&args[0]).map(|entry| &entry.data));
        if writes && !is_no_op && !kept_scores {
            self.written.extend_from_slice(keys);
        }
        result.unwrap_or_else(|error| error)
    }

    fn execute_generic(&mut self, command: &str, args: &[Bytes]) -> CommandResult {
        let now = self.now_ms();
        Ok(match (command, args) {
            ("time", []) => Value::List(
                [self.clock / 1_000_000, self.clock % 1_000_000].map(|part| bulk(part.to_string())).into(),
            ),
            ("get", [key]) => self.get_string(key)?.map_or(Value::Null, bulk),
            ("set", [key, text, options @ ..]) => {
                let expiry_ms = match options {
                    [] => None,
                    [_keepttl] => self.keys.get(key).and_then(|entry| entry.expiry_ms),
                    [_px, ttl, ..] => match parse_integer(ttl)? {
                        ..=0 => return Err(error("ERR invalid expire time in 'set' command")),
                        ttl => Some(now + ttl),
                    },
                };
                self.keys.insert(key.clone(), Entry { data: Data::Text(text.clone()), expiry_ms });
                bulk("OK")
            }
            ("incr", [key]) => self.increment(key, 1)?,
            ("incrby", [key, amount]) => self.increment(key, parse_integer(amount)?)?,
            ("decrby", [key, amount]) => self.increment(key, -parse_integer(amount)?)?,
            ("del", keys) => to_integer_reply(keys.iter().filter_map(|key| self.keys.remove(key)).count()),
            ("exists", keys) => {
                to_integer_reply(keys.iter().filter(|&key| self.keys.contains_key(key)).count())
            }
            ("pttl", [key]) => Value::Int(
                self.keys.get(key).map_or(-2, |entry| entry.expiry_ms.map_or(-1, |expiry| expiry - now)),
            ),
            ("pexpire", [key, ttl]) => match (parse_integer(ttl)?, self.keys.get_mut(key)) {
                (_, None) => to_integer_reply(0),
                (..=0, _) => to_integer_reply(self.keys.remove(key).iter().count()),
                (ttl, Some(entry)) => {
                    entry.expiry_ms = Some(now + ttl);
                    to_integer_reply(1)
                }
            },
            ("persist", [key]) => to_integer_reply(
                self.keys.get_mut(key).and_then(|entry| entry.expiry_ms.take()).iter().count(),
            ),
            ("rename", [from, to]) => {
                let entry = self.keys.remove(from).ok_or_else(|| error("ERR no such key"))?;
                self.keys.insert(to.clone(), entry);
                bulk("OK")
            }
            ("publish" | "spublish", [name, message]) => {
                let channel = Channel { name: name.clone(), sharded: command == "spublish" };
                let receiver_count = self.subscribed_connections(&channel).count();
                self.published.push((channel, message.clone()));
                to_integer_reply(receiver_count)
            }
            ("pubsub", [subcommand, names @ ..]) => {
                let describe = |name: &Bytes| {
                    let channel = Channel { name: name.clone(), sharded: subcommand == b"shardnumsub" };
                    [bulk(name), to_integer_reply(self.subscribed_connections(&channel).count())]
                };
                Value::List(names.iter().flat_map(describe).collect())
            }
            _ => panic_unsupported(command),
        })
    }

    pub(crate) fn subscribed_connections<'a>(
        &'a self,
        channel: &'a Channel,
    ) -> impl Iterator<Item = ConnId> + 'a {
        self.subscribers.iter().filter(move |(other, _)| other == channel).map(|&(_, conn)| conn)
    }

    pub(crate) fn get_string(&self, key: &[u8]) -> Result<Option<&Bytes>, Value> {
        match self.keys.get(key) {
            None => Ok(None),
            Some(Entry { data: Data::Text(text), .. }) => Ok(Some(text)),
            Some(_) => Err(wrong_type()),
        }
    }

    fn increment(&mut self, key: &Bytes, amount: i64) -> CommandResult {
        let sum = self.get_string(key)?.map_or(Ok(0), parse_integer)? + amount;
        let expiry_ms = self.keys.get(key).and_then(|entry| entry.expiry_ms);
        self.keys.insert(key.clone(), Entry { data: Data::Text(sum.to_string().into()), expiry_ms });
        Ok(Value::Int(sum))
    }

    fn execute_hash(&mut self, command: &str, key: &Bytes, args: &[Bytes]) -> CommandResult {
        let random_index = self.random_index;
        let fields = get_or_create!(self, key, Hash);
        let initial_count = fields.len();
        let index = args.first().and_then(|target| fields.iter().position(|(field, _)| field == target));
        let flatten_fields = |fields: &[(Bytes, Bytes)]| {
            Value::List(fields.iter().flat_map(|(field, text)| [bulk(field), bulk(text)]).collect())
        };
        Ok(match (command, args) {
            ("hexists", [_]) => to_integer_reply(index.iter().count()),
            ("hget", [_]) => index.map_or(Value::Null, |index| bulk(&fields[index].1)),
            ("hgetall", []) => flatten_fields(fields),
            ("hrandfield", []) => {
                fields.get(random_index % initial_count.max(1)).map_or(Value::Null, |(field, _)| bulk(field))
            }
            ("hrandfield", [max_count, with_values @ ..]) => {
                let max_count = parse_integer(max_count)? as usize;
                let mut chosen: Vec<_> = fields.iter().collect();
                if initial_count > max_count {
                    fastrand::Rng::with_seed(random_index as u64).shuffle(&mut chosen);
                }
                let args = chosen.into_iter().take(max_count).flat_map(|(field, text)| [field, text]);
                Value::List(args.step_by(2 - with_values.len()).map(bulk).collect())
            }
            ("hsetnx", _) if index.is_some() => to_integer_reply(0),
            ("hset" | "hsetnx", pairs) => {
                for pair in pairs.chunks(2) {
                    match fields.iter_mut().find(|(field, _)| *field == pair[0]) {
                        Some((_, text)) => text.clone_from(&pair[1]),
                        None => fields.push((pair[0].clone(), pair[1].clone())),
                    }
                }
                to_integer_reply(fields.len() - initial_count)
            }
            ("hdel", targets) => {
                fields.retain(|(field, _)| !targets.contains(field));
                to_integer_reply(initial_count - fields.len())
            }
            _ => panic_unsupported(command),
        })
    }

    fn execute_list(&mut self, command: &str, key: &Bytes, args: &[Bytes]) -> CommandResult {
        let items = get_or_create!(self, key, List);
        Ok(match (command, args) {
            ("llen", []) => to_integer_reply(items.len()),
            ("lindex", [index]) => {
                let index = parse_integer(index)?;
                let index = if index < 0 { index + items.len() as i64 } else { index };
                items.get(index as usize).map_or(Value::Null, bulk)
            }
            ("rpush", [item]) => {
                items.push(item.clone());
                to_integer_reply(items.len())
            }
            ("lpop", []) if items.is_empty() => Value::Null,
            ("lpop", []) => bulk(items.remove(0)),
            ("lrem", [max_count, item]) if max_count == b"1" => {
                let index = items.iter().position(|other| other == item);
                to_integer_reply(index.map(|index| items.remove(index)).iter().count())
            }
            _ => panic_unsupported(command),
        })
    }

    fn execute_sorted_set(&mut self, command: &str, key: &Bytes, args: &[Bytes]) -> CommandResult {
        let members = get_or_create!(self, key, Sorted);
        let initial_count = members.len();
        let to_member_and_score = |(score, member): &(f64, Bytes)| [bulk(member), bulk(score.to_string())];
        Ok(match (command, args) {
            ("zcard", []) => to_integer_reply(initial_count),
            ("zscore", [target]) => {
                let found = members.iter().find(|(_, member)| member == target);
                found.map_or(Value::Null, |(score, _)| bulk(score.to_string()))
            }
            ("zadd", pairs) => {
                for pair in pairs.chunks(2) {
                    let entry = (parse_float(&pair[0])?, pair[1].clone());
                    members.retain(|(_, member)| *member != entry.1);
                    members.insert(members.partition_point(|other| *other < entry), entry);
                }
                to_integer_reply(members.len() - initial_count)
            }
            ("zrem", targets) => {
                members.retain(|(_, member)| !targets.contains(member));
                to_integer_reply(initial_count - members.len())
            }
            ("zrange", [first, last, _withscores]) => {
                let get_rank = |index: i64| if index < 0 { index + initial_count as i64 } else { index };
                let ranks = get_rank(parse_integer(first)?)..=get_rank(parse_integer(last)?);
                let selected = (0..).zip(members.iter()).filter(|(rank, _)| ranks.contains(rank));
                Value::List(selected.flat_map(|(_, entry)| to_member_and_score(entry)).collect())
            }
            (_, [low, high, options @ ..]) => {
                let range = parse_float(low)?..=parse_float(high)?;
                let in_range = members.iter().filter(|(score, _)| range.contains(score));
                match command {
                    "zcount" => to_integer_reply(in_range.count()),
                    "zrangebyscore" => {
                        let max_count = match options {
                            [.., _limit, offset, max_count] if offset == b"0" => {
                                parse_integer(max_count)? as usize
                            }
                            _ => usize::MAX,
                        };
                        let with_scores = options.first().is_some_and(|option| option == b"withscores");
                        let items = in_range.take(max_count).flat_map(to_member_and_score);
                        Value::List(items.step_by(if with_scores { 1 } else { 2 }).collect())
                    }
                    "zremrangebyscore" => {
                        members.retain(|(score, _)| !range.contains(score));
                        to_integer_reply(initial_count - members.len())
                    }
                    _ => panic_unsupported(command),
                }
            }
            _ => panic_unsupported(command),
        })
    }
}

impl Entry {
    fn is_empty(&self) -> bool {
        match &self.data {
            Data::Text(_) => false,
            Data::Hash(fields) => fields.is_empty(),
            Data::List(items) => items.is_empty(),
            Data::Sorted(members) => members.is_empty(),
        }
    }
}

fn panic_unsupported(command: &str) -> ! {
    panic!("model: this form of {command} is not modelled; add it to redis/store.rs and model_check.rs")
}

fn to_integer_reply(count: usize) -> Value {
    Value::Int(count as i64)
}

fn parse_integer(text: &Bytes) -> Result<i64, Value> {
    parse_number(text).ok_or_else(|| error("ERR value is not an integer or out of range"))
}

fn parse_float(text: &Bytes) -> Result<f64, Value> {
    parse_number(text).ok_or_else(|| error("ERR value is not a valid float"))
}

fn wrong_type() -> Value {
    error("WRONGTYPE Operation against a key holding the wrong kind of value")
}
