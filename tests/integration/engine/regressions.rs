//! Scripted tests of the bugs that the simulation has found. A seed cannot serve as a regression test,
//! because any change to the engine changes its run.

use crate::support::{
    host::Host,
    mock_host::{MockHost, create_target},
    mock_server::{MockServer, Mode, OBSERVER, Port, ScriptBehavior},
};
use leasehold::{Completion, Config, Id, Kind, Millis, Query, Request, Servers};

const TTL: u32 = 9_000;
const OLD_PRIMARY: Port = 1;
const NEW_PRIMARY: Port = 2;
const DISCOVERY_NODE: Port = 3;
/// Its slot is 15495.
const NAME: &str = "a";

/// The servers after a failover that `DISCOVERY_NODE` has seen and `OLD_PRIMARY` has not.
fn create_servers_after_failover(mode: Mode) -> [(Port, MockServer); 4] {
    let defaults = MockServer {
        mode: if let Mode::Cluster = mode { mode } else { Mode::Standalone },
        ..MockServer::default()
    };
    [
        (
            OLD_PRIMARY,
            MockServer {
                replication_ids: ["first", "0"],
                view: vec![OLD_PRIMARY, NEW_PRIMARY],
                scripts: ScriptBehavior::NotHeld,
                ..defaults
            },
        ),
        (
            NEW_PRIMARY,
            MockServer { replication_ids: ["second", "first"], view: vec![NEW_PRIMARY], ..defaults },
        ),
        (DISCOVERY_NODE, MockServer { mode, view: vec![NEW_PRIMARY], ..defaults }),
        (OBSERVER, MockServer { is_unresponsive: true, ..defaults }),
    ]
}

fn create_host(targets: Vec<Servers>, servers: impl IntoIterator<Item = (Port, MockServer)>) -> MockHost {
    MockHost::new(Config { servers: targets, ttl: TTL, ..Config::default() }, servers)
}

fn acquire_and_wait(host: &mut MockHost, kind: Kind, name: &str) -> Id {
    let id = host.acquire(Request::new(kind, name));
    host.run_for(200);
    assert!(host.find_token(id).is_some(), "no grant: {:?}", host.completions);
    id
}

fn create_sentinel_host() -> MockHost {
    let target = Servers { sentinel_name: Some("main".into()), ..create_target(&[DISCOVERY_NODE]) };
    create_host(vec![target], create_servers_after_failover(Mode::Sentinel))
}

/// Acquires a lease on `NEW_PRIMARY`, then makes `DISCOVERY_NODE` report `OLD_PRIMARY`.
fn redirect_to_old_primary(host: &mut MockHost) -> Id {
    let lease = acquire_and_wait(host, Kind::Lock, NAME);
    assert_eq!(host.find_token(lease), Some(NEW_PRIMARY.into()));
    host.server_mut(DISCOVERY_NODE).view = vec![OLD_PRIMARY];
    host.server_mut(NEW_PRIMARY).is_unresponsive = true;
    host.reset_connections(NEW_PRIMARY);
    host.run_for(2_000);
    assert!(host.engine.stats().counters.failovers > 0, "the client stayed on the new primary");
    lease
}

fn assert_lease_survives_stale_discovery(mut host: MockHost) {
    let lease = redirect_to_old_primary(&mut host);
    host.server_mut(DISCOVERY_NODE).view = vec![NEW_PRIMARY];
    host.server_mut(NEW_PRIMARY).is_unresponsive = false;
    host.run_for(TTL.into());
    assert!(host.is_held(lease), "{:?}", host.completions);
}

#[test]
fn lease_survives_stale_sentinel() {
    assert_lease_survives_stale_discovery(create_sentinel_host());
}

#[test]
fn lease_survives_stale_slot_map() {
    let target = Servers { cluster: true, ..create_target(&[DISCOVERY_NODE]) };
    assert_lease_survives_stale_discovery(create_host(
        vec![target],
        create_servers_after_failover(Mode::Cluster),
    ));
}

#[test]
fn lease_survives_stale_slot_map_on_open_connection() {
    let target = Servers { cluster: true, ..create_target(&[OLD_PRIMARY, DISCOVERY_NODE]) };
    let mut host = create_host(vec![target], create_servers_after_failover(Mode::Cluster));
    host.server_mut(OLD_PRIMARY).is_unresponsive = true;
    let lease = host.acquire(Request::new(Kind::Lock, NAME));
    host.run_for(400);
    assert_eq!(host.find_token(lease), Some(NEW_PRIMARY.into()));
    // The first discovery node replies late.
    host.server_mut(OLD_PRIMARY).is_unresponsive = false;
    host.run_for(2_000);
    assert!(host.engine.stats().counters.failovers > 0, "the client stayed on the new primary");
    assert!(host.is_held(lease), "{:?}", host.completions);
}

#[test]
fn old_primary_is_accepted_after_second_promotion() {
    let mut host = create_sentinel_host();
    host.server_mut(OLD_PRIMARY).replication_ids = ["third", "second"];
    let lease = redirect_to_old_primary(&mut host);
    assert!(!host.is_held(lease));
}

#[test]
fn old_primary_is_accepted_if_sentinels_keep_reporting_it() {
    let mut host = create_sentinel_host();
    redirect_to_old_primary(&mut host);
    host.run_for(30_000);
    let call = host.acquire(Request::new(Kind::Lock, "b"));
    host.run_for(3_000);
    assert_eq!(host.find_token(call), Some(OLD_PRIMARY.into()));
}

#[test]
fn conflicting_discovery_replies_do_not_extend_rejection_of_old_primary() {
    let mut host = create_sentinel_host();
    redirect_to_old_primary(&mut host);
    let call = host.acquire(Request::new(Kind::Lock, "b"));
    for _ in 0..5 {
        for reported_primary in [NEW_PRIMARY, OLD_PRIMARY] {
            host.server_mut(DISCOVERY_NODE).view = vec![reported_primary];
            host.reset_connections(NEW_PRIMARY);
            host.run_for(2_500);
        }
    }
    assert_eq!(host.find_token(call), None, "the old primary was rejected for less than 30 s");
    host.run_for(8_000);
    assert_eq!(host.find_token(call), Some(OLD_PRIMARY.into()));
}

fn assert_only_new_primary_grants(mut host: MockHost) {
    let call = host.acquire(Request::new(Kind::Lock, NAME));
    host.run_for(1_000);
    assert_ne!(
        host.find_token(call),
        Some(OLD_PRIMARY.into()),
        "a stale primary's unreplicated grant was accepted"
    );
    for port in [OLD_PRIMARY, DISCOVERY_NODE] {
        let server = host.server_mut(port);
        (server.view, server.scripts, server.is_unresponsive) =
            (vec![NEW_PRIMARY], ScriptBehavior::Redirect(NEW_PRIMARY), false);
    }
    host.run_for(5_000);
    assert_eq!(host.find_token(call), Some(NEW_PRIMARY.into()));
}

#[test]
fn stale_cluster_primary_as_only_url_grants_nothing() {
    assert_only_new_primary_grants(create_host(
        vec![create_target(&[OLD_PRIMARY])],
        create_servers_after_failover(Mode::Cluster),
    ));
}

#[test]
fn redirection_to_stale_cluster_primary_grants_nothing() {
    let mut host =
        create_host(vec![create_target(&[DISCOVERY_NODE])], create_servers_after_failover(Mode::Cluster));
    let discovery_node = host.server_mut(DISCOVERY_NODE);
    (discovery_node.view, discovery_node.scripts) = (vec![], ScriptBehavior::Redirect(OLD_PRIMARY));
    assert_only_new_primary_grants(host);
}

#[test]
fn late_grant_of_replaced_server_is_not_checked_against_new_replica_count() {
    let mut host = create_host(
        vec![create_target(&[1])],
        [(1, MockServer { run_id: "old", replica_count: 1, ..MockServer::default() })],
    );
    acquire_and_wait(&mut host, Kind::Lock, "first");
    let call = host.acquire(Request::new(Kind::Lock, NAME));
    host.run_turn();
    // The replica is promoted without this grant, and takes over the address.
    host.server_mut(1).replica_count = 0;
    let late_replies = host.take_replies(1);
    host.server_mut(1).run_id = "new";
    host.engine.query(host.now, Kind::Lock, NAME, Query::Ready).unwrap();
    host.run_turn();
    host.run_turn();
    let handshake_replies = host.take_replies(2);
    host.engine.handle_data(host.now, 2, &handshake_replies);
    host.engine.handle_data(host.now, 1, &late_replies);
    host.run_turn();
    assert_eq!(host.find_token(call), None, "the old server's grant was accepted");
    host.run_for(200);
    assert!(host.find_token(call).is_some(), "the new server received no acquire");
}

#[test]
fn quorum_member_without_lease_does_not_trigger_restart_guard() {
    let create_member = |run_id, scripts| MockServer { run_id, scripts, ..MockServer::default() };
    let members = [
        (1, create_member("a", ScriptBehavior::Succeed)),
        (2, create_member("b", ScriptBehavior::Succeed)),
        (3, create_member("c", ScriptBehavior::NotHeld)),
    ];
    let mut host = create_host(vec![create_target(&[1]), create_target(&[2]), create_target(&[3])], members);
    acquire_and_wait(&mut host, Kind::Lock, NAME);
    host.reset_connections(1);
    host.run_for(200);
    host.server_mut(1).is_unresponsive = true;
    acquire_and_wait(&mut host, Kind::Lock, "b");
}

fn create_even_quorum_host() -> MockHost {
    let members = [(1, "a"), (2, "b"), (3, "c"), (4, "d")];
    create_host(
        members.map(|(port, _)| create_target(&[port])).into(),
        members.map(|(port, run_id)| (port, MockServer { run_id, ..MockServer::default() })),
    )
}

#[test]
fn refused_attempts_are_not_queued_for_unreachable_half_of_quorum() {
    let mut host = create_even_quorum_host();
    for (busy, down) in [(1, 3), (2, 4)] {
        host.server_mut(busy).scripts = ScriptBehavior::Busy;
        host.server_mut(down).is_unresponsive = true;
    }
    let timeout = host.engine.config().timeout;
    // The first attempt marks members 3 and 4 as unreachable.
    let [_, holder] = [0; 2].map(|_| {
        let attempt = Request { wait: Some(0), optional: true, ..Request::new(Kind::Lock, NAME) };
        let call = host.acquire(attempt);
        host.run_for(timeout + 1_000);
        assert!(matches!(host.completions.last(), Some(&Completion::Refused(id)) if id == call));
        host.engine.default_owner(call)
    });
    assert!(host.written.iter().any(|args| args[0] == "HDEL" && args[2] == holder));
    host.written.clear();
    host.server_mut(4).is_unresponsive = false;
    host.reset_connections(4);
    host.run_for(1_000);
    assert!(!host.written.iter().any(|args| args.contains(&holder)));
}

#[test]
fn release_is_retried_while_half_of_even_quorum_may_block_name() {
    let mut host = create_even_quorum_host();
    let lease = acquire_and_wait(&mut host, Kind::Lock, NAME);
    for (not_held, unresponsive) in [(1, 3), (2, 4)] {
        host.server_mut(not_held).scripts = ScriptBehavior::NotHeld;
        host.server_mut(unresponsive).is_unresponsive = true;
    }
    host.engine.release(host.now, lease);
    host.run_for(200);
    assert!(matches!(host.completions.last(), Some(Completion::Lost(..))), "{:?}", host.completions);
    host.run_for(7_000);
    host.written.clear();
    host.server_mut(4).is_unresponsive = false;
    host.reset_connections(4);
    host.run_for(1_000);
    assert!(host.written.iter().any(|args| args[0] == "HDEL"));
}

#[test]
fn detached_lease_is_not_reacquired_on_slow_member() {
    let mut host = create_even_quorum_host();
    host.server_mut(4).is_unresponsive = true;
    let lease = acquire_and_wait(&mut host, Kind::Lock, NAME);
    let holder = host.engine.default_owner(lease);
    host.engine.detach(host.now, lease).unwrap();
    host.written.clear();
    host.server_mut(4).is_unresponsive = false;
    host.reset_connections(4);
    host.run_for(1_000);
    assert!(!host.written.iter().any(|args| args.contains(&holder)));
}

#[test]
fn resent_quorum_rollback_publishes_nothing() {
    let mut host = create_even_quorum_host();
    for port in 1..=3 {
        host.server_mut(port).scripts = ScriptBehavior::Busy;
    }
    host.acquire(Request::new(Kind::Lock, NAME));
    let was_written = |host: &MockHost, name| host.written.iter().any(|args| args[0] == name);
    while !was_written(&host, "HDEL") {
        host.run_for(1);
    }
    (1..=4).for_each(|port| host.reset_connections(port));
    host.run_for(1_000);
    assert!(!was_written(&host, "PUBLISH"));
}

#[test]
fn query_pipelined_after_rejected_hello_is_resent_immediately() {
    let mut host = create_sentinel_host();
    host.server_mut(DISCOVERY_NODE).lacks_resp3 = true;
    acquire_and_wait(&mut host, Kind::Lock, NAME);
}

#[test]
fn call_cancelled_before_discovery_leaks_no_request() {
    let mut host = create_sentinel_host();
    host.server_mut(DISCOVERY_NODE).is_unresponsive = true;
    let call = host.acquire(Request::new(Kind::Lock, NAME));
    host.run_for(10);
    host.engine.cancel(host.now, call);
    host.run_for(10);
    assert_eq!(host.engine.stats().gauges.unwritten, 0);
}

#[test]
fn expired_lease_is_released_while_unacknowledged_renewal_may_extend_it() {
    let mut host = create_host(vec![create_target(&[1])], [(1, MockServer::default())]);
    let lease = acquire_and_wait(&mut host, Kind::Lock, NAME);
    host.server_mut(1).is_unresponsive = true;
    host.run_for(Millis::from(TTL) + 7_000);
    assert!(!host.is_held(lease));
    host.server_mut(1).is_unresponsive = false;
    host.written.clear();
    host.run_for(4_000);
    assert!(host.written.iter().any(|args| args[0] == "HDEL"));
}

/// Stubs the `redis` table of a replica that has the write lock and rejects every write.
const REPLICA_STUB: &str = "redis = {}
function redis.pcall(command, _, field)
  if command == 'hget' then return 'write' end
  if command == 'hexists' or command == 'exists' then return 1 end
  if command == 'lindex' or command == 'zscore' then return false end
  if command == 'hdel' then return {err = 'READONLY'} end
  return 0
end
function redis.call(...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' then error(reply.err) end
  return reply
end";

#[test]
fn release_rejected_by_demoted_primary_is_an_error() {
    for kind in [Kind::Write, Kind::Fair] {
        let mut host = create_host(vec![create_target(&[1])], [(1, MockServer::default())]);
        let lease = acquire_and_wait(&mut host, kind, NAME);
        host.engine.release(host.now, lease);
        // A new connection uses EVAL, which includes the script's source.
        host.reset_connections(1);
        host.run_for(200);
        let release = host.written.iter().rfind(|args| args[0] == "EVAL").unwrap();
        let (keys, arguments) = release[3..].split_at(release[2].parse().unwrap());
        assert_eq!(arguments[0], "release");
        let lua = mlua::Lua::new();
        lua.globals().set("KEYS", keys).unwrap();
        lua.globals().set("ARGV", arguments).unwrap();
        lua.load(REPLICA_STUB).exec().unwrap();
        let outcome = lua.load(&release[1]).exec();
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains("READONLY")),
            "{kind:?}: {outcome:?}"
        );
    }
}
