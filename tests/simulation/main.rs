//! Runs real engines against model servers, with faults that a seed determines. See
//! `docs/simulation.md`.
//!
//! `SEEDS=a..b` runs a range, and `SEEDS=n` replays one seed with a trace.

#![cfg(not(target_arch = "wasm32"))]

mod checks;
mod client;
mod contention;
mod counters;
mod faults;
mod model_check;
mod network;
mod operations;
mod oracle;
mod plan;
mod queue_observer;
mod redis;
#[path = "../support/mod.rs"]
mod support;
mod trace;
mod workload;
mod world;

use counters::Totals;
use std::{
    cell::Cell,
    collections::BTreeMap,
    env,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    time::Instant,
};
use world::World;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FIXED_SEEDS: Range<u64> = 0..25_000;
const REPORT_EVERY: u64 = 10_000;

thread_local! {
    /// `Some` while a seed runs. The panic hook stores its message here.
    static FAILURE: Cell<Option<String>> = const { Cell::new(None) };
}

fn parse_seeds() -> Range<u64> {
    let Ok(text) = env::var("SEEDS") else { return FIXED_SEEDS };
    let parse_seed = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..1000");
    match text.split_once("..") {
        Some((first, end)) => parse_seed(first)..parse_seed(end),
        None => parse_seed(&text)..parse_seed(&text) + 1,
    }
}

fn capture_failures() {
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if FAILURE.take().is_none() {
            return default_hook(info);
        }
        let message = info.payload_as_str().unwrap_or("");
        FAILURE.set(Some(match info.location().filter(|location| !location.file().starts_with("tests")) {
            Some(location) => format!("panic at {location}: {message}"),
            None => message
                .split_once("right` failed: ")
                .map_or(message, |(_, custom_message)| custom_message)
                .into(),
        }));
    }));
}

fn run_and_catch(world: &mut World) -> Option<String> {
    FAILURE.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| world.run()));
    FAILURE.take().filter(|_| outcome.is_err())
}

#[test]
fn every_seed_satisfies_the_invariants() {
    capture_failures();
    let (seeds, start) = (parse_seeds(), Instant::now());
    let keeps_going = env::var_os("KEEP_GOING").is_some();
    let mut failures: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    let mut totals = Totals::default();
    for seed in seeds.clone() {
        let mut world = World::new(seed, seeds.end - seeds.start == 1);
        if let Some(message) = run_and_catch(&mut world) {
            let plan = &world.plan;
            let check = message.split(": ").next().unwrap_or("");
            let similar_seeds = failures
                .entry(format!("{check} ({:?}, {:?})", plan.topology, plan.server_fault))
                .or_default();
            if similar_seeds.len() < 3 {
                println!("seed {seed} failed: {message}\n  replay: SEEDS={seed} npm run simulate");
            }
            similar_seeds.push(seed);
            if !keeps_going {
                break;
            }
        }
        totals.add_run(&world.oracle.counters);
        let seed_count = seed + 1 - seeds.start;
        if seed_count % REPORT_EVERY == 0 || seed + 1 == seeds.end {
            let (failed_count, seconds) =
                (failures.values().map(Vec::len).sum::<usize>(), start.elapsed().as_secs());
            println!("{seed_count} seeds in {seconds} s: {failed_count} failed, {totals}");
        }
    }
    for (category, seeds) in &failures {
        println!("{:>6} × {category}: {:?}", seeds.len(), &seeds[..seeds.len().min(6)]);
    }
    assert!(failures.is_empty(), "a seed violated an invariant");
    if seeds.end - seeds.start >= REPORT_EVERY {
        assert_eq!(totals.find_zero(), None, "the seeds did not exercise every counted path");
    }
}
