//! Runs the fuzz harness on seeded input. `SEED=7 cargo test --test engine parsers` replays one seed.

#[path = "../../fuzz/harness/mod.rs"]
#[allow(unreachable_pub, reason = "it is also the fuzz targets' library")]
mod harness;

use harness::Target;

const SEEDS: u64 = 200;
const INPUT_BYTES: usize = 1_000;

fn assert_seeds_pass(target: Target) {
    let run = |seed| {
        let mut input = [0; INPUT_BYTES];
        fastrand::Rng::with_seed(seed).fill(&mut input);
        std::panic::catch_unwind(|| harness::run(target, &input))
            .unwrap_or_else(|_| panic!("{target:?} fails with SEED={seed}"))
    };
    if let Ok(seed) = std::env::var("SEED") {
        run(seed.parse().expect("SEED is a number"));
        return;
    }
    let all_stats: Vec<_> = (0..SEEDS).map(run).collect();
    let get_fraction = |count: fn(&harness::RunStats) -> u32| {
        all_stats.iter().filter(|stats| count(stats) > 0).count() as f64 / SEEDS as f64
    };
    let fractions = [
        get_fraction(|run| run.corrupted),
        get_fraction(|run| run.granted),
        get_fraction(|run| run.rejected),
    ];
    assert!(
        fractions.iter().all(|&fraction| fraction > 0.1),
        "too few runs had a corruption, a grant or a rejection: {fractions:?}"
    );
    let handover_fraction = get_fraction(|run| run.handed_over);
    assert!(
        target != Target::Queue || handover_fraction > 0.1,
        "too few runs had a handover: {handover_fraction}"
    );
}

#[test]
fn every_call_ends_despite_corrupt_streams() {
    assert_seeds_pass(Target::Resp);
}

#[test]
fn every_call_ends_despite_corrupt_info() {
    assert_seeds_pass(Target::Info);
}

#[test]
fn every_call_ends_despite_corrupt_cluster_replies() {
    assert_seeds_pass(Target::Cluster);
}

#[test]
fn every_call_ends_despite_corrupt_sentinel_replies() {
    assert_seeds_pass(Target::Sentinel);
}

#[test]
fn every_call_ends_despite_corrupt_script_results() {
    assert_seeds_pass(Target::Scripts);
}

#[test]
fn every_call_ends_despite_corrupt_queue_replies_and_notices() {
    assert_seeds_pass(Target::Queue);
}

#[test]
fn every_call_ends_despite_corrupt_tickets() {
    assert_seeds_pass(Target::Tickets);
}
