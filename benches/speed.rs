//! The engine in updates a second, and the costlier parts of the analysis.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use meanpath::metrics::Metric;
use meanpath::prelude::*;
use meanpath::sa::rule::{DELTA, E, GAMMA, LinearRule, PHI, RHO};
use meanpath::search::{Candidate, Search, Space};

fn learner(states: usize, features: Option<usize>, rule: &Rule) -> Learner {
    let task = Task::uniform(published::garnet(states, 4, 3, 0).unwrap().build().unwrap()).unwrap();
    let rows = if rule.is_control() { 4 * states } else { states };
    Learner::new(
        task,
        features
            .map_or(Features::tabular(rows), |count| Features::gaussian(rows, count, 0).unwrap()),
        rule,
    )
    .unwrap()
}

fn engine(criterion: &mut Criterion) {
    let constant = |step: f64| Settings::new(Schedule::constant(step).unwrap());
    let (one, sweep) =
        (vec![constant(0.01)], (8..27).map(|power| constant(0.5_f64.powi(power))).collect());
    let decreasing = vec![Settings::new(Schedule::new(1.0, 1e4, 0.7).unwrap())];
    let own_td = Rule::new(DELTA * (RHO * E)).trace(E, RHO * GAMMA / 2.0, PHI);
    let mut workloads = vec![
        ("td/8".to_owned(), learner(30, Some(8), &algorithms::td(0.5)), one.clone()),
        ("td/8/decreasing".to_owned(), learner(30, Some(8), &algorithms::td(0.5)), decreasing),
        ("td/8/defined-here".to_owned(), learner(30, Some(8), &own_td), one.clone()),
        ("etd/8/sweep".to_owned(), learner(30, Some(8), &algorithms::etd(0.5, 1.0, None)), sweep),
        ("q-learning/table".to_owned(), learner(750, None, &algorithms::q_learning()), one.clone()),
    ];
    for (name, rule) in [
        ("td", algorithms::td(0.5)),
        ("gtd", algorithms::gtd(0.5)),
        ("etd", algorithms::etd(0.5, 1.0, None)),
    ] {
        workloads.extend([5, 13, 200].map(|count| {
            (format!("{name}/{count}"), learner(30, Some(count), &rule), one.clone())
        }));
    }
    let mut group = criterion.benchmark_group("updates");
    let ensemble = Ensemble::new(64, 50_000).unwrap();
    for (name, learner, cases) in &workloads {
        let simulator = learner.simulator(cases).unwrap();
        group.throughput(Throughput::Elements(
            ensemble.runs() as u64 * ensemble.length() * cases.len() as u64,
        ));
        group.bench_function(name, |bencher| bencher.iter(|| ensemble.run(&*simulator, &[])));
    }
}

fn analysis(criterion: &mut Criterion) {
    let settings = Settings::new(Schedule::new(100.0, 1e4, 1.0).unwrap());
    for (name, learner) in [
        ("verdict/gtd, 1000 states, 16 features", learner(1000, Some(16), &algorithms::gtd(0.5))),
        (
            "verdict/q-learning, 50 states, 3 features",
            learner(50, Some(3), &algorithms::q_learning()),
        ),
    ] {
        criterion.bench_function(name, |bencher| {
            bencher.iter(|| study(&learner).analyze(&Request::new(&settings)))
        });
    }
    let mdp = published::garnet(64, 4, 3, 0).unwrap().build().unwrap();
    criterion.bench_function("bisimulation metric/64 states", |bencher| {
        bencher.iter(|| Metric::new(&mdp, 1e-9).unwrap())
    });
}

/// Drawing a candidate, forming its mean field and finding its eigenvalues, on one core.
fn search(criterion: &mut Criterion) {
    let settings = Settings::new(Schedule::new(1.0, 1.0, 1.0).unwrap());
    let mut group = criterion.benchmark_group("two-state candidates");
    group.throughput(Throughput::Elements(1));
    for (name, rule, features) in [
        ("td", algorithms::td(0.0), 1),
        ("td, 2 features", algorithms::td(0.0), 2),
        ("tdrc", algorithms::tdrc(0.0, 1.0), 1),
        ("tdrc, 2 features", algorithms::tdrc(0.0, 1.0), 2),
        ("etd(0.5), 2 features", algorithms::etd(0.5, 1.0, None), 2),
    ] {
        let rule = LinearRule::of(&rule).unwrap();
        let search =
            Search { rule: &rule, settings: &settings, space: Space::default(), go_on: &|| true };
        let (shape, mut stream) = (search.shape(2, 2, features), meanpath::markov::stream(0, 0));
        let field = search.field(shape);
        group.bench_function(name, |bencher| {
            bencher.iter(|| field.abscissa(&Candidate::random(shape, &mut stream)))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = engine, analysis, search
}
criterion_main!(benches);
