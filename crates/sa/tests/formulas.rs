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
    let last = |simulator: &dyn Simulator| {
        Ensemble::new(70, 200)
            .unwrap()
            .run(simulator, &[])
            .into_iter()
            .flat_map(|s| s.last.concat())
            .collect::<Vec<_>>()
    };
    let (batched, plain) = (
        last(&*formulas.simulator(&cases).unwrap()),
        last(&Plain::new(&formulas, &cases).unwrap()),
    );
    assert!(batched.len() == 280 && distance(&batched, &plain) < 1e-12);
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
