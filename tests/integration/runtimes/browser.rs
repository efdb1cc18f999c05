//! The engine in a browser, against a real server behind a WebSocket bridge.
//! `npm test -- browser` starts both and runs these in headless Chromium.
#![cfg(target_arch = "wasm32")]

#[path = "../../support/mod.rs"]
mod support;

use futures::{
    StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
    future::{Either, join, select},
};
use js_sys::{Date, Function, Math, Promise, Reflect, Uint8Array};
use leasehold::{
    Address, Completion, Config, Credentials, Engine, Id, Kind, LinkId, Millis, Request, Servers,
};
use std::collections::{HashMap, VecDeque};
use support::host::Host;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

const TIMEOUT: Millis = 30_000;

#[wasm_bindgen]
extern "C" {
    type WebSocket;
    #[wasm_bindgen(constructor)]
    fn new(url: &str) -> WebSocket;
    #[wasm_bindgen(method, setter = binaryType)]
    fn set_binary_type(this: &WebSocket, kind: &str);
    #[wasm_bindgen(method, js_name = addEventListener)]
    fn add_event_listener(this: &WebSocket, event: &str, listener: &JsValue);
    #[wasm_bindgen(method)]
    fn send(this: &WebSocket, bytes: &[u8]);
    #[wasm_bindgen(method)]
    fn close(this: &WebSocket);
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(task: &Function, delay: f64);
}

enum SocketEvent {
    Open,
    Data(Vec<u8>),
    Closed,
}

/// A host with WebSockets and the real clock.
struct BrowserHost {
    engine: Engine,
    sockets: HashMap<LinkId, WebSocket>,
    completions: VecDeque<Completion>,
    sender: UnboundedSender<(LinkId, SocketEvent)>,
    receiver: UnboundedReceiver<(LinkId, SocketEvent)>,
}

fn sleep(delay: Millis) -> JsFuture {
    Promise::new(&mut |resolve, _| set_timeout(&resolve, delay as f64)).into()
}

fn create_engine(servers: Vec<Servers>) -> Engine {
    let config =
        Config { servers, ttl: 60_000, timeout: TIMEOUT, connect_timeout: TIMEOUT, ..Config::default() };
    Engine::new(config, Math::random().to_bits())
}

impl Host for BrowserHost {
    fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    fn now(&self) -> Millis {
        Date::now() as Millis
    }

    fn dial(&mut self, link: LinkId, address: Address) {
        let socket = WebSocket::new(&format!("ws://{address}"));
        socket.set_binary_type("arraybuffer");
        let forward_event = |event, convert: fn(JsValue) -> SocketEvent| {
            let sender = self.sender.clone();
            let listener = move |event| drop(sender.unbounded_send((link, convert(event))));
            socket.add_event_listener(event, &Closure::<dyn FnMut(JsValue)>::new(listener).into_js_value());
        };
        forward_event("open", |_| SocketEvent::Open);
        forward_event("close", |_| SocketEvent::Closed);
        forward_event("message", |event| {
            SocketEvent::Data(Uint8Array::new(&Reflect::get(&event, &"data".into()).unwrap()).to_vec())
        });
        self.sockets.insert(link, socket);
    }

    fn send(&mut self, link: LinkId, bytes: Vec<u8>) {
        self.sockets[&link].send(&bytes);
    }

    fn close(&mut self, link: LinkId) {
        self.sockets[&link].close();
    }

    fn handle_completion(&mut self, completion: Completion) {
        self.completions.push_back(completion);
    }
}

impl BrowserHost {
    fn new() -> Self {
        let port = option_env!("LEASEHOLD_BRIDGE_PORT").and_then(|port| port.parse().ok());
        let bridge = Servers::standalone("127.0.0.1", port.expect("run this as `npm test -- browser`"));
        let (sender, receiver) = unbounded();
        Self {
            engine: create_engine(vec![bridge]),
            sockets: HashMap::new(),
            completions: VecDeque::new(),
            sender,
            receiver,
        }
    }

    /// Runs the engine until it completes a call, or for `duration`.
    async fn run_for(&mut self, duration: Millis) -> Option<Completion> {
        let deadline = self.now() + duration;
        loop {
            self.run_turn();
            let completion = self.completions.pop_front();
            if completion.is_some() || self.now() >= deadline {
                return completion;
            }
            let wake_time = self.get_next_turn_time().map_or(deadline, |time| time.min(deadline));
            let timer = sleep(wake_time.saturating_sub(self.now()));
            if let Either::Left((Some((link, event)), _)) = select(self.receiver.next(), timer).await {
                match event {
                    SocketEvent::Open => self.engine.handle_open(self.now(), link, Credentials::default()),
                    SocketEvent::Data(bytes) => self.engine.handle_data(self.now(), link, &bytes),
                    SocketEvent::Closed => self.engine.handle_closed(self.now(), link, None),
                }
            }
        }
    }

    /// The lease and its token, or `None` if another client holds it.
    async fn acquire(&mut self, request: Request<'_>) -> Option<(Id, u64)> {
        self.engine.acquire(self.now(), &request).unwrap();
        match self.run_for(TIMEOUT).await {
            Some(Completion::Granted { id, token }) => Some((id, token)),
            Some(Completion::Refused(_)) => None,
            other => panic!("{other:?}"),
        }
    }

    async fn is_refused(&mut self, name: &str) -> bool {
        self.acquire(Request { optional: true, ..create_lock_request(name) }).await.is_none()
    }

    async fn release(&mut self, lease: Id) {
        self.engine.release(self.now(), lease);
        let completion = self.run_for(TIMEOUT).await;
        assert!(matches!(completion, Some(Completion::Done(id, _)) if id == lease), "{completion:?}");
    }
}

fn create_lock_request(name: &str) -> Request<'_> {
    Request::new(Kind::Lock, name)
}

#[wasm_bindgen_test]
fn grants_a_lock_once_with_no_server() {
    let mut engine = create_engine(Vec::new());
    let request = Request { optional: true, ..create_lock_request("local") };
    let [first, second] = [(); 2].map(|()| engine.acquire(0, &request).unwrap());
    (0..4).for_each(|_| engine.turn(0));
    let completions: Vec<_> = std::iter::from_fn(|| engine.poll_completion()).collect();
    assert!(completions.contains(&Completion::Granted { id: first, token: 1 }), "{completions:?}");
    assert!(completions.contains(&Completion::Refused(second)), "{completions:?}");
}

#[wasm_bindgen_test]
async fn acquires_and_releases_a_lock() {
    let (mut holder, mut other_client) = (BrowserHost::new(), BrowserHost::new());
    let (lease, _) = holder.acquire(create_lock_request("taken")).await.unwrap();
    assert!(other_client.is_refused("taken").await);
    holder.release(lease).await;
    assert!(!other_client.is_refused("taken").await);
}

#[wasm_bindgen_test]
async fn a_release_wakes_a_contender_with_a_higher_token() {
    let (mut holder, mut other_client) = (BrowserHost::new(), BrowserHost::new());
    let (lease, token) = holder.acquire(create_lock_request("contended")).await.unwrap();
    other_client.engine.acquire(other_client.now(), &create_lock_request("contended")).unwrap();
    while other_client.engine.stats().gauges.subscriptions == 0 {
        assert_eq!(other_client.run_for(100).await, None);
    }
    let ((), granted) = join(holder.release(lease), other_client.run_for(TIMEOUT)).await;
    assert!(matches!(granted, Some(Completion::Granted { token: next, .. }) if next > token), "{granted:?}");
}

#[wasm_bindgen_test]
async fn renews_a_lock_beyond_its_ttl() {
    let (mut holder, mut other_client) = (BrowserHost::new(), BrowserHost::new());
    assert!(!other_client.is_refused("warm-up").await);
    let (lease, _) =
        holder.acquire(Request { ttl: Some(6_000), ..create_lock_request("renewed") }).await.unwrap();
    assert_eq!(holder.run_for(7_000).await, None);
    assert!(holder.engine.stats().counters.renewals >= 1);
    assert!(other_client.is_refused("renewed").await);
    holder.release(lease).await;
}
