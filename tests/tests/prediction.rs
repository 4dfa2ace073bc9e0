//! The mean field against the closed forms of the paper, and the verdict in every kind of corner.
#![cfg(test)]

use meanpath::linalg::{Matrix, dense, vector};
use meanpath::markov::{PolicyChain, Projection, RewardProcess};
use meanpath::prelude::*;
use meanpath_tests::*;
use proptest::prelude::*;

use Verdict::{Converges, Diverges, SeveralLimits, Undecided};

const STEP: &str = "step = { scale = 1, offset = 100 }";

/// A random off-policy problem with 6 states and discount 0.9, as a task and as matrices.
struct Problem {
    task: Task,
    features: Features,
    phi: Matrix,
    p: Matrix,
    r: Vec<f64>,
    d: Vec<f64>,
}

impl Problem {
    fn new(seed: u64) -> Self {
        let mdp = published::garnet(6, 2, 3, seed).unwrap().build().unwrap();
        let (behavior, target) =
            (Policy::uniform(&mdp), Policy::new(&mdp, &[[0.3, 0.7]; 6]).unwrap());
        let (mut p, mut r) = (Matrix::zeros(6, 6), vec![0.0; 6]);
        for (s, a, k) in (0..12).flat_map(|pair| {
            mdp.outcomes(pair / 2, pair % 2).iter().map(move |k| (pair / 2, pair % 2, k))
        }) {
            p[(s, k.next as usize)] += [0.3, 0.7][a] * k.probability;
            r[s] += [0.3, 0.7][a] * k.probability * k.reward;
        }
        let d = PolicyChain::new(&mdp, &behavior).unwrap().chain.laws().nth(3000).unwrap();
        let features = Features::gaussian(6, 3, seed).unwrap();
        Self {
            task: Task::new(mdp, behavior, target).unwrap(),
            phi: features.matrix().to_dense(),
            features,
            p,
            r,
            d,
        }
    }

    /// ΦᵀD.
    fn weighted(&self, weights: &[f64]) -> Matrix {
        Matrix::from_fn(3, 6, |j, s| self.phi[(s, j)] * weights[s])
    }

    /// γP_λ, and (I − γλP)⁻¹r.
    fn lambda_model(&self, lambda: f64) -> (Matrix, Vec<f64>) {
        let resolvent = dense::inverse(&dense::shifted(&(&self.p * (-0.9 * lambda)), 1.0)).unwrap();
        (&resolvent * &self.p * (0.9 * (1.0 - lambda)), dense::apply(&resolvent, &self.r))
    }

    fn closed_form(&self, lambda: f64, weights: &[f64]) -> (Matrix, Vec<f64>) {
        let (p_lambda, r_lambda) = self.lambda_model(lambda);
        (
            self.weighted(weights) * dense::shifted(&p_lambda, -1.0) * &self.phi,
            dense::apply(&self.weighted(weights), &r_lambda),
        )
    }

    fn learner(&self, rule: &Rule) -> Learner {
        Learner::new(self.task.clone(), self.features.clone(), rule).unwrap()
    }

    fn ode(&self, rule: &Rule) -> (Matrix, Vec<f64>, Option<bool>) {
        let settings = Settings::new(Schedule::new(1.0, 1.0, 2.0).unwrap());
        let ode = study(&self.learner(rule)).analyze(&Request::new(&settings)).ode.unwrap();
        (dense::from_rows(&ode.matrix.unwrap()), ode.offset.unwrap(), ode.negative_definite)
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn the_mean_fields_are_the_papers_closed_forms(seed: u64, lambda in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0], n in 1..5_usize) {
        let problem = Problem::new(seed);
        let ((a, b), td) = (problem.closed_form(lambda, &problem.d), problem.ode(&algorithms::td(lambda)));
        prop_assert!((&td.0 - &a).norm_max() < 1e-10 && vector::distance(&td.1, &b) < 1e-10);

        let (gtd, c) = (problem.ode(&algorithms::gtd(lambda)), problem.weighted(&problem.d) * &problem.phi);
        prop_assert!((gtd.0.get(..3, ..3) + c).norm_max() < 1e-10 && (gtd.0.get(..3, 3..) - &a).norm_max() < 1e-10);
        prop_assert!((gtd.0.get(3.., ..3) + a.transpose()).norm_max() < 1e-10 && gtd.2 == Some(false));

        let interest = vec![0.5, 1.0, 2.0, 0.1, 1.0, 3.0];
        let source: Vec<f64> = problem.d.iter().zip(&interest).map(|(d, i)| d * i).collect();
        let emphasis = dense::solve(&dense::shifted(&-problem.lambda_model(lambda).0.transpose(), 1.0), &source).unwrap();
        let ((a, b), etd) = (problem.closed_form(lambda, &emphasis), problem.ode(&algorithms::etd(lambda, interest, None)));
        prop_assert!((&etd.0 - a).norm_max() < 1e-9 && vector::distance(&etd.1, &b) < 1e-9 && etd.2 == Some(true));

        let power = (1..n).fold(&problem.p * 0.9, |power, _| power * &problem.p * 0.9);
        let a = problem.weighted(&problem.d) * dense::shifted(&power, -1.0) * &problem.phi;
        prop_assert!((problem.ode(&algorithms::n_step_td(n)).0 - a).norm_max() < 1e-10);
    }

    #[test]
    fn the_measured_errors_are_those_of_the_operators(seed: u64, lambda in 0.0..1.0, theta in prop::collection::vec(-3.0..3.0, 3)) {
        let problem = Problem::new(seed);
        let (learner, projection) = (problem.learner(&algorithms::td(lambda)), Projection::new(&problem.features, &problem.d).unwrap());
        let process = RewardProcess::new(problem.task.mdp(), problem.task.target()).unwrap();
        let measures = [meanpath::analysis::Measure::value(&learner), meanpath::analysis::Measure::bellman(&learner)];
        let direct = [projection.value_error(&theta, &process.values().unwrap()), projection.bellman_error(&theta, &process, lambda)];
        assert_close(&measures.map(|measure| measure.unwrap().gauge(Some(&learner))(&theta)), &direct.map(Result::unwrap), 1e-8);
    }
}

#[test]
fn td_on_bairds_star_turns_unstable_at_its_known_discount() {
    let critical = 15.0 / 17.0;
    let text = format!(
        "model = {{ builtin = 'baird', discount = [{}, '15/17', {}] }}\nalgorithm = [{{ name = 'td', {STEP} }}]",
        critical - 1e-9,
        critical + 1e-9
    );
    assert_eq!(verdicts(&text), [Converges, Undecided, Diverges]);
}

#[test]
fn the_allowed_powers_depend_on_the_trace() {
    let powers = "step = { scale = 1, offset = 100, power = [0.5, 0.7, 1, 1.5] }";
    let of = |policy: &str, algorithm: &str| {
        verdicts(&format!(
            "model.builtin = 'theta-two-theta'\n{policy}\nalgorithm = [{{ {algorithm}, {powers} }}]"
        ))
    };
    assert_eq!(of("", "name = 'etd'"), [Undecided, Undecided, Converges, Undecided]);
    assert_eq!(of("", "name = 'gtd'"), [Undecided, Converges, Converges, Undecided]);
    assert_eq!(of("", "name = 'td'"), [Diverges, Diverges, Diverges, Undecided]);
    assert_eq!(
        of("policy.target = 'uniform'", "name = 'td', lambda = 0.9"),
        [Undecided, Converges, Converges, Undecided]
    );
    // The follow-on trace is bounded here, but the other one is not.
    assert_eq!(of("", "name = 'etd', lambda = 0.9, beta = 0.1")[1], Undecided);
}

#[test]
fn a_divergence_that_nothing_excites_says_so() {
    let analyses = check(&format!(
        "model.builtin = 'theta-two-theta'\nalgorithm = [{{ name = 'td', {STEP} }}, {{ name = 'td', {STEP}, initial = [1] }}]"
    ));
    assert_eq!(
        analyses.iter().map(|analysis| analysis.sentence.contains("excites")).collect::<Vec<_>>(),
        [true, false]
    );
}

/// From state 0, a run is caught in state 1 or in state 2, which pay these rewards forever.
fn fork(rewards: [f64; 2], features: &str) -> Analysis {
    let [first, second] = rewards;
    let transitions = format!(
        "[[0, 0, 1, 0.25, 0], [0, 0, 2, 0.75, 0], [1, 0, 1, 1, {first}], [2, 0, 2, 1, {second}]]"
    );
    check(&format!("model = {{ discount = 0.5, transitions = {transitions} }}\n{features}\nalgorithm = [{{ name = 'td', {STEP} }}]")).remove(0)
}

#[test]
fn closed_classes_may_share_a_limit_or_not() {
    let shared = "features.states = [[1], [1], [1]]";
    assert_eq!(
        (fork([1.0, 1.0], shared).verdict, fork([1.0, 1.0], shared).limit),
        (Converges, Some(vec![2.0]))
    );
    let split = fork([1.0, 2.0], shared);
    let attractors: Vec<_> = split
        .attractors
        .unwrap()
        .iter()
        .map(|attractor| (attractor.point[0], attractor.probability.unwrap()))
        .collect();
    assert_eq!(
        (split.verdict, split.limit, attractors),
        (SeveralLimits, None, vec![(2.0, 0.25), (4.0, 0.75)])
    );
    assert_eq!(fork([1.0, 1.0], "").verdict, SeveralLimits);
}

#[test]
fn a_transient_state_leaves_a_residue_and_an_unvisited_one_does_not() {
    let from = |start: usize, name: &str| {
        let model = format!(
            "discount = 0.5, start = {start}, transitions = [[0, 0, 1, 1, 1], [1, 0, 1, 1, 3]]"
        );
        check(&format!(
            "model = {{ {model} }}\nalgorithm = [{{ name = '{name}', {STEP}, initial = [7, 0] }}]"
        ))
        .remove(0)
    };
    for name in ["td", "q-learning"] {
        assert_eq!(
            (from(0, name).verdict, from(0, name).limit, from(0, name).recurrent_values),
            (SeveralLimits, None, Some(vec![(1, 6.0)]))
        );
        assert_eq!((from(1, name).verdict, from(1, name).limit), (Converges, Some(vec![7.0, 6.0])));
    }
}

#[test]
fn a_state_of_no_emphasis_keeps_its_weight() {
    let analysis = check(&format!("model.builtin = 'boyan'\nfeatures.tabular = true\nalgorithm = [{{ name = 'etd', {STEP}, interest = {:?} }}]", vector::unit(13, 2))).remove(0);
    assert_eq!(analysis.verdict, Converges);
    assert_close(&analysis.limit.unwrap()[..4], &[0.0, -2.0, -4.0, 0.0], 1e-12);
}

#[test]
fn an_untried_action_still_enters_the_maximum() {
    let model = "model = { discount = 0.9, transitions = [[0, 0, 0, 1, 0], [0, 1, 0, 1, 1]] }\npolicy.behavior = [[1, 0]]";
    let case = run(&format!(
        "{model}\nalgorithm = [{{ name = 'q-learning', step.scale = 1, initial = [0, 5] }}]"
    ))
    .remove(0);
    assert_close(case.analysis.as_ref().unwrap().limit.as_ref().unwrap(), &[4.5, 5.0], 1e-12);
    assert_close(simulated_mean(&case), &[4.5, 5.0], 1e-12);
}

#[test]
fn undiscounted_q_learning_is_proved_only_if_every_policy_ends_or_pays_for_ever() {
    let with = |stay: &str| {
        verdicts(&format!(
            "model = {{ discount = 1, transitions = [{stay}, [0, 1, 0, 1, 0, true]] }}\nalgorithm = [{{ name = 'q-learning', {STEP} }}]"
        ))
    };
    assert_eq!(with("[0, 0, 0, 0.5, -1], [0, 0, 0, 0.5, -1, true]"), [Converges]);
    assert_eq!(with("[0, 0, 0, 1, -1]"), [Converges]);
    assert_eq!(with("[0, 0, 0, 1, 0]"), [Undecided]);
}

#[test]
fn projection_keeps_a_limit_that_is_inside_and_else_ends_on_the_sphere() {
    let cases = run(
        "model.builtin = 'boyan'\nalgorithm = [{ name = 'td', step = { scale = 50, offset = 100 }, radius = [10, 100] }]\nsimulation.runs = 8",
    );
    for (case, norm) in cases.iter().zip([10.0, 896_f64.sqrt()]) {
        let analysis = case.analysis.as_ref().unwrap();
        let limit = analysis.limit.as_ref().unwrap();
        assert_eq!(analysis.verdict, Converges);
        assert_close(&[vector::norm(limit)], &[norm], 1e-6);
        assert_close(simulated_mean(case), limit, 0.2);
    }
}

#[test]
fn a_model_too_large_for_elimination_has_the_limit_of_its_runs() {
    for builtin in ["name = 'garnet', states = 4000", "name = 'grid', side = 60"] {
        let algorithm = "name = 'td', lambda = 0.5, step = { scale = 10, offset = 1000 }";
        let text = format!(
            "model.builtin = {{ {builtin}, features = 4 }}\nalgorithm = [{{ {algorithm} }}]\nsimulation = {{ runs = 16, steps = 2_000_000 }}"
        );
        let case = run(&text).remove(0);
        let analysis = case.analysis.as_ref().unwrap();
        assert_eq!((analysis.verdict, analysis.basis), (Converges, Some(Basis::Proved)));
        assert_close(simulated_mean(&case), analysis.limit.as_ref().unwrap(), 0.01);
    }
}
