//! Random problems from rule, built in or typed, × remedy × sampling × exploration × radius × clock × averaging × closed classes ×
//! units, each held against its runs. `cargo xtask seams` runs this at length; with `--problems 1` it
//! prints all about the problem of one seed.
#![cfg(test)]
#![expect(clippy::print_stdout, reason = "the tally is what a long run is for")]

mod problem;
mod trial;
mod variation;

use std::collections::BTreeMap;

use rayon::prelude::*;

/// The share of the problems whose evidence or forecast the runs may fail to bear out.
const MISSES: f64 = 0.01;
/// So many problems reach every branch.
const QUICK: u64 = 600;

const BRANCHES: &str = "converges proved, converges evidence, fluctuates proved, fluctuates evidence, diverges proved, \
    diverges evidence, step-too-large proved, step-too-large evidence, several-limits proved, several-limits evidence, undecided, \
    by melo, by monotone, by markov-noise, by bounded-traces, by episodic-traces, by borkar-meyn, by gladyshev, \
    by converse-lyapunov, by contraction, by double-q, by two-time-scales, by projection, by differential-inclusion, \
    by smooth-policy, by wasserstein-contraction, by mean-square, by mean-square-growth, by unstable-ode, by sampled-exponent, \
    by several-attractors, limit agrees, steps to settle agrees, stationary mean agrees, growth agrees, attractors agrees, \
    settling was due, growth was due";
const CHOICES: &str = "Mixing, Periodic, Episodic, TransientStart, TwoClasses, Steered, td, etd, gtd, tdc, tdrc, htd, vtrace, \
    n-step, q-learning, sarsa, expected-sarsa, double-q, Trajectory, Stationary, Synchronous, EpsilonGreedy, Softmax, \
    Global clock, Local clock, average, radius, table, States, Typed, Retrace, TrueOnline, Ridge, Momentum, Clip, \
    SoftTarget, Copies";

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn no_verdict_limit_or_settling_time_is_contradicted_by_its_runs() {
    let (first, count) =
        (setting("MEANPATH_SEED").unwrap_or(0), setting("MEANPATH_PROBLEMS").unwrap_or(QUICK));
    let trials: Vec<_> = (first..first + count)
        .into_par_iter()
        .map(|seed| (seed, trial::trial(seed, count == 1)))
        .collect();

    let mut tally: BTreeMap<&str, u64> = BTreeMap::new();
    for (seed, trial) in &trials {
        for branch in &trial.branches {
            *tally.entry(branch).or_default() += 1;
        }
        for (kind, findings) in [("fault", &trial.faults), ("miss", &trial.misses)] {
            for finding in findings {
                println!("{kind} at seed {seed}: {finding}");
            }
        }
    }
    let faults = trials.iter().filter(|(_, trial)| !trial.faults.is_empty()).count();
    let misses = trials.iter().filter(|(_, trial)| !trial.misses.is_empty()).count();
    println!(
        "{tally:#?}\n{count} problems from seed {first}: {faults} with a fault, {misses} with a miss"
    );

    assert_eq!(faults, 0);
    if count >= QUICK {
        assert!(misses as f64 <= MISSES * count as f64);
        let choices = CHOICES.split(", ").map(|choice| format!("decided with {choice}"));
        let wanted = BRANCHES.split(", ").map(str::to_owned).chain(choices);
        let unreached: Vec<String> =
            wanted.filter(|branch| !tally.contains_key(&**branch)).collect();
        assert!(unreached.is_empty(), "never reached: {unreached:?}");
    }
}
