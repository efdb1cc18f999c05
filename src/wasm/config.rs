//! The configuration, read from the object that `js/api/settings.ts` has validated.
//!
//! It is read field by field. Deriving `Deserialize`, whose error messages need float formatting,
//! adds 15 kB to the gzipped Worker bundle, which is 8% of its size.

use crate::{Address, Config, Endpoint, Millis, Replicas, RestartGuard, Servers};
use js_sys::{Array, Reflect};
use wasm_bindgen::prelude::*;

struct Fields(JsValue);

impl Fields {
    fn get(&self, key: &str) -> JsValue {
        Reflect::get(&self.0, &key.into()).unwrap_or(JsValue::UNDEFINED)
    }

    fn get_duration(&self, key: &str, default: Millis) -> Millis {
        self.get(key).as_f64().map_or(default, |number| number as Millis)
    }

    fn get_u32(&self, key: &str, default: u32) -> u32 {
        self.get_duration(key, default.into()) as u32
    }

    fn get_bool(&self, key: &str, default: bool) -> bool {
        self.get(key).as_bool().unwrap_or(default)
    }

    fn get_string(&self, key: &str) -> Option<String> {
        self.get(key).as_string()
    }

    fn get_list<T>(&self, key: &str, read: fn(&Self) -> T) -> Vec<T> {
        let items: Array = self.get(key).unchecked_into();
        (0..items.length()).map(|index| read(&Self(items.get(index)))).collect()
    }
}

pub(super) fn read_config(object: JsValue) -> Config {
    let (fields, default) = (Fields(object), Config::default());
    Config {
        servers: fields.get_list("servers", read_servers),
        prefix: fields.get_string("prefix").unwrap_or(default.prefix),
        ttl: fields.get_u32("ttl", default.ttl),
        wait: fields.get_duration("wait", default.wait),
        timeout: fields.get_duration("timeout", default.timeout),
        connect_timeout: fields.get_duration("connectTimeout", default.connect_timeout),
        idle_timeout: fields.get_duration("idleTimeout", default.idle_timeout),
        pool_size: fields.get_u32("poolSize", default.pool_size),
        frozen_clock: fields.get_bool("frozenClock", default.frozen_clock),
        replicas: match (fields.get_string("replicas").as_deref(), fields.get("replicas").as_f64()) {
            (Some("all"), _) => Replicas::All,
            (Some("any"), _) => Replicas::Any,
            (_, Some(count)) => Replicas::Count(count as u32),
            _ => default.replicas,
        },
        replica_timeout: fields.get_u32("replicaTimeout", default.replica_timeout),
        wait_for_disk: fields.get_bool("waitForDisk", default.wait_for_disk),
        restart_guard: match fields.get("restartGuard").as_bool() {
            Some(true) => RestartGuard::Strict,
            Some(false) => RestartGuard::Off,
            None => default.restart_guard,
        },
        eviction_guard: fields.get_bool("evictionGuard", default.eviction_guard),
        events: fields.get_bool("events", default.events),
        ..default
    }
}

fn read_servers(fields: &Fields) -> Servers {
    Servers {
        endpoints: fields.get_list("endpoints", read_endpoint),
        sentinel_name: fields.get_string("sentinelName"),
        cluster: fields.get_bool("cluster", false),
        profile: fields.get_u32("profile", 0),
        database: fields.get_u32("database", 0),
    }
}

fn read_endpoint(fields: &Fields) -> Endpoint {
    let address = Fields(fields.get("address"));
    Endpoint {
        address: Address {
            host: address.get_string("host").unwrap_or_default(),
            port: address.get_u32("port", 0) as u16,
        },
        profile: fields.get_u32("profile", 0),
    }
}
