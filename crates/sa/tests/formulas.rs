//! Typed recursions and blocks of coordinates.
#![cfg(test)]

use std::sync::atomic::{AtomicUsize, Ordering};

use meanpath_formula::Expr;
use meanpath_linalg::vector::distance;
use meanpath_markov::{Chain, stream};
use meanpath_sa::*;

#[test]
fn batches_give_what_single_runs_give() {
    let formula = |text| Expr::parse(text, &["x", "y", "a"]).unwrap();
    let chain = Chain::from_matrix(&[[0.9, 0.1], [0.3, 0.7]]).unwrap();
    let increments = vec![formula("a * tanh(x) + y"), formula("-y")];
    let formulas = Formulas::with_chain(
        increments,
        formula("1 + x / 10"),
        chain,
        vec![vec![-1.0], vec![-2.0]],
    )
    .unwrap();
    let settings = Settings::new(Schedule::new(1.0, 5.0, 0.8).unwrap()).starting_at(vec![1.0, 2.0]);
    let cases = [settings.clone(), Settings { average: true, ..settings }];
    assert_batches_agree(&formulas, &cases);

    let local = Settings { clock: Clock::Local, radius: Some(1.5), ..cases[0].clone() };
    for coordinates in [Coordinates::Count(1), Coordinates::Chances(vec![0.2, 0.7])] {
        assert_batches_agree(
            &formulas.clone().in_blocks(coordinates).unwrap(),
            &[local.clone(), cases[1].clone()],
        );
    }
    // Some runs leave the region in which the second row is a law.
    let rows =
        [["0.5", "0.5"], ["0.5 + x / 3", "0.5 - x / 3"]].map(|row| row.map(formula).to_vec());
    assert_batches_agree(
        &formulas.controlled_by(ControlledChain::new(rows.to_vec()).unwrap()).unwrap(),
        &cases,
    );
}

#[test]
fn batches_keep_memory_and_copies() {
    let text = "m = 0.8 * m + 0.2 * (normal() - x); x += alpha * (m + y / (n + 1)); y += 0.5 * alpha * (uniform() - tanh(y))";
    let rule = rule::Rule::parse(text).unwrap();
    let settings =
        Settings { radius: Some(0.4), ..Settings::new(Schedule::new(1.0, 5.0, 0.8).unwrap()) };
    for rule in [rule, rule::Rule::parse("x += alpha * (normal() - old); old = x every 3").unwrap()]
    {
        let formulas =
            Formulas::of_rule(&rule, &[], Chain::from_matrix(&[[1.0]]).unwrap(), vec![vec![]])
                .unwrap();
        assert_batches_agree(&formulas, std::slice::from_ref(&settings));
    }
}

fn assert_batches_agree(formulas: &Formulas, cases: &[Settings]) {
    let last = |simulator: &dyn Simulator| {
        let summaries = Ensemble::new(70, 200).unwrap().run(simulator, &[]);
        Vec::from_iter(
            summaries.into_iter().flat_map(|own| [own.last.concat(), own.others].concat()),
        )
    };
    let plain = last(&Plain::new(formulas, cases).unwrap());
    let paths = Vec::from_iter(
        Simd::available()
            .into_iter()
            .map(|simd| last(&*formulas.simulator_with(simd, cases).unwrap())),
    );
    assert!(paths.iter().all(|path| *path == paths[0]));
    assert!(
        plain.len() > 20 && paths[0].len() == plain.len() && distance(&paths[0], &plain) < 1e-12
    );
}

#[test]
fn a_step_evaluates_only_its_block_and_each_coordinate_gets_its_share() {
    let mut chances = vec![0.001; 1000];
    (chances[0], chances[1]) = (1.0, 0.25);
    for (coordinates, block) in
        [(Coordinates::Count(3), 3.0), (Coordinates::Chances(chances), 2.248)]
    {
        let (calls, expected) = (AtomicUsize::new(0), coordinates.chances(1000));
        let slope = |_: &[f64], _| -f64::from(calls.fetch_add(1, Ordering::Relaxed) < usize::MAX);
        let descent = BlockSgd::new(1000, slope, 0.0, coordinates).unwrap();
        let mut run =
            Run::new(&descent, &Settings::new(Schedule::constant(1e-5).unwrap()), stream(0, 0))
                .unwrap();
        (0..100_000).for_each(|_| run.step());
        assert!((calls.load(Ordering::Relaxed) as f64 / 1e5 - block).abs() < 0.02);
        assert!(
            run.x()
                .iter()
                .zip(expected)
                .all(|(share, p)| (share - p).abs() <= 5.0 * (p * (1.0 - p) / 1e5).sqrt() + 1e-9)
        );
    }
}
