use meanpath::analysis::AttractorKind::{Interior, Sliding};
use meanpath::linalg::vector;
use meanpath::ode::EULER;
use meanpath::prelude::*;
use meanpath::report::figures;
use meanpath_tests::*;

use crate::publish;

/// The analysis of a bundled experiment, once `claim` has held and its portrait is published.
fn portrait(name: &str, claim: impl Fn(&Analysis)) -> meanpath::experiment::Case {
    let case = run(&bundled(name)).remove(0);
    claim(case.analysis.as_ref().unwrap());
    publish(name, &figures::phase_portrait(&case).unwrap());
    case
}

#[test]
fn three_limits() {
    portrait("three-limits", |analysis| {
        let attractors = analysis.attractors.as_ref().unwrap();
        assert_eq!((analysis.verdict, attractors.len()), (Verdict::SeveralLimits, 3));
        for (point, kind, is_optimal, share) in [
            ([0.998939, -0.000140], Interior, true, 0.22),
            ([0.228206, -0.594438], Interior, false, 0.43),
            ([-1.067614, 0.203465], Sliding, false, 0.29),
        ] {
            let found = attractors
                .iter()
                .find(|attractor| vector::distance(&attractor.point, &point) < 2e-6)
                .unwrap();
            assert_eq!(
                (found.kind, found.greedy.as_ref().unwrap().quality == "optimal"),
                (kind, is_optimal)
            );
            // Both shares are of 300 runs, so their difference has a standard error of 0.04.
            assert_close(&[found.share.unwrap()], &[share], 0.12);
        }
    });
}

#[test]
fn worst_policy() {
    portrait("worst-policy", |analysis| {
        assert_close(analysis.limit.as_ref().unwrap(), &[-2.046530, -2.752078], 1e-6);
        assert!(analysis.sentence.contains("the worst possible"), "{}", analysis.sentence);
    });
}

#[test]
fn baird_q() {
    portrait("baird-q", |analysis| {
        assert_eq!((analysis.verdict, analysis.basis), (Verdict::Diverges, Some(Basis::Evidence)))
    });
    let model = published::baird_q();
    let mdp = model.draft.build().unwrap();
    let behavior = Policy::new(&mdp, &model.behavior.unwrap()).unwrap();
    let features = Features::new(&model.pair_features.unwrap()).unwrap();
    let learner = Learner::new(
        Task::new(mdp, behavior.clone(), behavior).unwrap(),
        features,
        &algorithms::q_learning(),
    )
    .unwrap();
    let start = vector::plus_scaled(&[1.0; 15], 9.0, &vector::unit(15, 6));
    let end = EULER.integrate(&study(&learner).mean_field().unwrap(), &start, 0.01, 1000).unwrap();
    assert_close(&[vector::norm(&end)], &[36.491], 1e-3);
}

#[test]
fn gordon() {
    let case = portrait("gordon", |analysis| {
        let [attractor] = &analysis.attractors.as_ref().unwrap()[..] else {
            panic!("{analysis:?}")
        };
        let mut ends = attractor.extent.clone().unwrap();
        ends.sort_by(|a, b| a[0].total_cmp(&b[0]));
        assert_close(&ends.concat(), &[-1.9, -1.9, -1.9, -1.1, -1.1, -1.1], 1e-9);
        assert_eq!((analysis.verdict, attractor.kind), (Verdict::SeveralLimits, Sliding));
        assert!(analysis.portrait.as_ref().unwrap().switches.len() > 20);
    });
    publish("gordon-policy", &figures::greedy_policy(&case).unwrap());
}

#[test]
fn converse_lyapunov() {
    portrait("converse-lyapunov", |analysis| {
        let v = analysis.lyapunov.as_ref().unwrap();
        assert!(
            0.0 < v.c1
                && v.c1 < v.c2
                && v.c3 > 0.0
                && analysis.portrait.as_ref().unwrap().levels.len() == 5
        );
    });
}
