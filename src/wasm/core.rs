//! The class through which JavaScript calls an engine.

use super::{
    arguments::{Mode, QueryType, decode_duration, decode_duration_u32, decode_kind},
    config::read_config,
    convert::serialize,
    heap::Headroom,
    promises::{CLOSE_ID, PromiseTable},
    records::RecordBuffer,
};
use crate::{Config, Credentials, Engine, Error, Id, Millis, Request};
use js_sys::{Array, Promise};
use wasm_bindgen::prelude::*;

/// An engine, and its results that JavaScript has not read yet.
#[wasm_bindgen]
pub struct Core {
    engine: Engine,
    headroom: Headroom,
    records: RecordBuffer,
    promises: PromiseTable,
}

impl Core {
    fn with_config(config: Config, seed: u64) -> Self {
        Self {
            engine: Engine::new(config, seed),
            headroom: Headroom::default(),
            records: RecordBuffer::default(),
            promises: PromiseTable::default(),
        }
    }
}

/// The methods mirror those of [`Engine`]. An error is thrown as a plain `{ code, message }`.
#[wasm_bindgen]
#[allow(missing_docs, reason = "documented on Engine")]
#[allow(clippy::too_many_arguments, reason = "an options object would cost more than the rest of the call")]
impl Core {
    #[wasm_bindgen(constructor)]
    pub fn new(config: JsValue, seed: u64) -> Core {
        Self::with_config(read_config(config), seed)
    }

    /// Creates an engine with the same configuration.
    #[wasm_bindgen(js_name = createSibling)]
    pub fn create_sibling(&self, seed: u64) -> Core {
        Self::with_config(self.engine.config().clone(), seed)
    }

    /// Returns the id of the call, whose result is a record.
    pub fn acquire(
        &mut self,
        now: f64,
        #[wasm_bindgen(unchecked_param_type = "Kind")] kind: u8,
        name: &str,
        mode: Mode,
        wait: f64,
        ttl: f64,
        renew: bool,
        max_hold: f64,
        owner: Option<String>,
        permits: u32,
        limit: u32,
        replica_timeout: f64,
        adopt: bool,
    ) -> Result<f64, Error> {
        let request = Request {
            kind: decode_kind(kind),
            name,
            wait: decode_duration(wait),
            optional: mode != Mode::Require,
            until_busy: mode == Mode::Probe,
            ttl: decode_duration_u32(ttl),
            renew,
            max_hold: decode_duration_u32(max_hold),
            owner: owner.as_deref(),
            permits,
            limit,
            adopt,
            replica_timeout: decode_duration_u32(replica_timeout),
        };
        self.headroom.reserve();
        Ok(self.engine.acquire(now as Millis, &request)? as f64)
    }

    pub fn cancel(&mut self, now: f64, id: f64) -> bool {
        let is_cancelled = self.engine.cancel(now as Millis, id as Id);
        if is_cancelled {
            self.promises.cancel(id as Id);
        }
        is_cancelled
    }

    pub fn release(&mut self, now: f64, lease: f64) {
        self.engine.release(now as Millis, lease as Id);
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn extend(&mut self, now: f64, lease: f64, ttl: f64) -> Result<Promise, Error> {
        let id = self.engine.extend(now as Millis, lease as Id, decode_duration_u32(ttl))?;
        Ok(self.promises.insert(id))
    }

    #[wasm_bindgen(js_name = getRemaining)]
    pub fn get_remaining(&self, now: f64, lease: f64) -> f64 {
        self.engine.remaining(now as Millis, lease as Id) as f64
    }

    #[wasm_bindgen(js_name = getDefaultOwner)]
    pub fn get_default_owner(&self, lease: f64) -> String {
        self.engine.default_owner(lease as Id)
    }

    #[wasm_bindgen(js_name = assignOwner)]
    pub fn assign_owner(&mut self, lease: f64, owner: &str) {
        self.engine.assign_owner(lease as Id, owner);
    }

    pub fn detach(&mut self, now: f64, lease: f64) -> Result<String, Error> {
        self.engine.detach(now as Millis, lease as Id)
    }

    #[wasm_bindgen(js_name = checkDetachable)]
    pub fn check_detachable(&self, lease: f64) -> Result<(), Error> {
        self.engine.check_detachable(lease as Id)
    }

    #[wasm_bindgen(js_name = checkTicket)]
    pub fn check_ticket(&self, ticket: &str) -> Result<(), Error> {
        self.engine.check_ticket(ticket)
    }

    #[wasm_bindgen(
        unchecked_return_type = "[lease: { id: number, name: string, owner: string }, token: Promise<number>]"
    )]
    pub fn resume(&mut self, now: f64, ticket: &str) -> Result<Array, Error> {
        let resumed = self.engine.resume(now as Millis, ticket)?;
        Ok(Array::of2(&serialize(&resumed), &self.promises.insert(resumed.id)))
    }

    /// Resolves to the query's `Output`. `amount` is the argument of `Set` and `Add`.
    pub fn query(
        &mut self,
        now: f64,
        #[wasm_bindgen(unchecked_param_type = "Kind")] kind: u8,
        name: &str,
        query_type: QueryType,
        amount: f64,
        limit: u32,
        adopt: bool,
    ) -> Result<Promise, Error> {
        let request = Request { limit, adopt, ..Request::new(decode_kind(kind), name) };
        let query = query_type.to_query(amount as i64, limit);
        let id = self.engine.query_with(now as Millis, &request, query)?;
        Ok(self.promises.insert(id))
    }

    /// Resolves to the reply, in which each string is a `Uint8Array`. NULs separate the `args`.
    pub fn command(&mut self, now: f64, slot: u16, args: &str) -> Result<Promise, Error> {
        let args: Vec<_> = args.as_bytes().split(|&byte| byte == 0).collect();
        let id = self.engine.command(now as Millis, slot, &args)?;
        Ok(self.promises.insert(id))
    }

    /// Resolves once the engine has closed. Call it only once.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn close(&mut self, now: f64) -> Promise {
        self.engine.close(now as Millis);
        self.promises.insert(CLOSE_ID)
    }

    #[wasm_bindgen(js_name = closeIdleConnections)]
    pub fn close_idle_connections(&mut self) {
        self.engine.close_idle_connections();
    }

    #[wasm_bindgen(js_name = postponeCalls)]
    pub fn postpone_calls(&mut self, duration: f64) {
        self.engine.postpone_calls(duration.ceil() as Millis);
    }

    pub fn reseed(&mut self, seed: u64) {
        self.engine.reseed(seed);
    }

    #[wasm_bindgen(js_name = getDefaultWait)]
    pub fn get_default_wait(&self) -> f64 {
        self.engine.config().wait as f64
    }

    #[wasm_bindgen(js_name = getStats, unchecked_return_type = "Stats")]
    pub fn get_stats(&self) -> JsValue {
        serialize(&self.engine.stats())
    }

    #[wasm_bindgen(js_name = handleOpen)]
    pub fn handle_open(
        &mut self,
        now: f64,
        connection: u32,
        username: Option<String>,
        password: Option<String>,
    ) {
        let credentials = Credentials { username: username.as_deref(), password: password.as_deref() };
        self.engine.handle_open(now as Millis, connection, credentials);
    }

    #[wasm_bindgen(js_name = handleData)]
    pub fn handle_data(&mut self, now: f64, connection: u32, bytes: &[u8]) {
        self.engine.handle_data(now as Millis, connection, bytes);
    }

    #[wasm_bindgen(js_name = handleClosed)]
    pub fn handle_closed(&mut self, now: f64, connection: u32, cause: Option<String>) {
        self.engine.handle_closed(now as Millis, connection, cause.as_deref());
    }

    /// Returns the address of the records, which is valid until the next turn.
    pub fn turn(&mut self, now: f64) -> *const f64 {
        self.headroom.reserve();
        self.engine.turn(now as Millis);
        self.records.start(self.engine.poll_timeout(), self.engine.load());
        while let Some(action) = self.engine.poll_action() {
            self.records.push_action(action, self.engine.config().connect_timeout);
        }
        while let Some(completion) = self.engine.poll_completion() {
            if !self.promises.complete(&completion) {
                self.records.push_completion(completion);
            }
        }
        while let Some(event) = self.engine.poll_event() {
            self.records.push_event(event);
        }
        self.records.finish()
    }

    /// Returns the details of the last turn's records, in the same order.
    #[wasm_bindgen(js_name = takeDetails)]
    pub fn take_details(&mut self) -> Array {
        self.records.take_details()
    }
}
