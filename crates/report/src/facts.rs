//! The numbers of one case, each with its name.

use meanpath_analysis::text::{number, point};
use meanpath_analysis::{Agreement, Analysis, Basis, LogFacts, Ode, Status, Theorem};
use meanpath_experiment::{Case, ErrorCurves, Simulation};

use crate::ranking::last_score;
use crate::tables::{cell, chances};
use crate::tally::listed;

/// The [facts] that only a reader of the proof wants.
pub(crate) const FINE_PRINT: [&str; 12] = [
    "other blocks there",
    "of the other blocks",
    "recurrent values",
    "steps to settle",
    "value error there",
    "matrix",
    "trace",
    "Lyapunov function",
    "contraction factor",
    "bias",
    "extrapolated mean",
    "abscissa",
];

/// The headline numbers of a case, each with its name.
pub(crate) fn facts(case: &Case) -> Vec<(&'static str, String)> {
    let (analysis, simulation) = (case.analysis.as_ref(), case.simulation.as_ref());
    let (ode, constant) =
        (analysis.and_then(|a| a.ode.as_ref()), analysis.and_then(|a| a.constant_step.as_ref()));
    let trace = |trace: meanpath_analysis::TraceTails| match trace.bounded {
        true => "bounded".to_owned(),
        false => format!("unbounded, with tail index {}", number(trace.tail_index)),
    };
    let definite = |is_definite| {
        if is_definite {
            "Hurwitz and negative definite"
        } else {
            "Hurwitz, but not negative definite"
        }
        .to_owned()
    };
    let constants = |v: &meanpath_analysis::Lyapunov| {
        let named = [
            ("κ", v.kappa),
            ("T", v.horizon),
            ("c₁", v.c1),
            ("c₂", v.c2),
            ("c₃", v.c3),
            ("M", v.m),
        ];
        named.map(|(name, value)| format!("{name} = {}", number(value))).join(", ")
    };
    let recurrent =
        |values: &Vec<(usize, f64)>| point(&values.iter().map(|value| value.1).collect::<Vec<_>>());
    let last_error = |(name, curves): (&str, &ErrorCurves)| {
        let [median, low, high] =
            [&curves.median, &curves.low, &curves.high].map(|curve| cell(curve.last().copied()));
        if simulation.is_some_and(|runs| runs.runs == 1) {
            return format!("{name} {median}");
        }
        format!("{name} {median} in the median, and from {low} to {high} in 80% of the runs")
    };
    let count = |steps: f64| if steps.is_finite() { number(steps) } else { "out of reach".into() };
    let facts = [
        ("update", Some(case.update.clone())),
        ("step α", Some(case.schedule.clone())),
        ("rests on", analysis.and_then(grounds)),
        ("log", analysis.and_then(|analysis| analysis.log.as_ref()).map(log)),
        ("policy at the end", analysis.and_then(|analysis| analysis.policy.as_ref()).map(chances)),
        (
            "cosine with the gradient",
            analysis.and_then(|analysis| analysis.actor.as_ref()?.gradient_cosine).map(number),
        ),
        ("limit", analysis.and_then(|analysis| analysis.limit.as_deref().map(point))),
        ("95% from", analysis.and_then(|analysis| interval_ends(analysis, 0))),
        ("to", analysis.and_then(|analysis| interval_ends(analysis, 1))),
        (
            "other blocks there",
            analysis.and_then(|analysis| {
                by_name(&analysis.blocks, |block| &block.limit, &analysis.limit)
            }),
        ),
        (
            "recurrent values",
            analysis.and_then(|analysis| analysis.recurrent_values.as_ref().map(recurrent)),
        ),
        ("steps to settle", analysis.and_then(|analysis| analysis.steps_to_settle).map(count)),
        ("value error there", case.limiting_errors.get("value").copied().map(number)),
        ("abscissa", ode.and_then(abscissa)),
        ("matrix", ode.and_then(|ode| ode.negative_definite).map(definite)),
        ("trace", analysis.and_then(|analysis| analysis.trace).map(trace)),
        (
            "Melo's margin",
            analysis.and_then(|a| {
                Some(format!(
                    "{}; positive for a discount below {}",
                    number(a.melo_margin?),
                    number(a.melo_discount?)
                ))
            }),
        ),
        ("largest stable step", constant.and_then(|constant| constant.largest_stable).map(number)),
        ("contraction factor", constant.and_then(|constant| constant.contraction).map(number)),
        (
            "Lyapunov function",
            analysis.and_then(|analysis| analysis.lyapunov.as_ref()).map(constants),
        ),
        ("bias", constant.and_then(|constant| constant.bias.as_deref()).map(point)),
        (
            "extrapolated mean",
            constant.and_then(|constant| constant.extrapolated_mean.as_deref()).map(point),
        ),
        (
            "runs",
            simulation.map(|runs| {
                format!("{} of {}, of which {}", runs.runs, length(runs), failures(runs))
            }),
        ),
        ("last scores", simulation.map(scores).filter(|all| !all.is_empty())),
        ("mean of the runs", simulation.and_then(|runs| runs.mean.as_deref()).map(point)),
        (
            "of the other blocks",
            simulation.and_then(|runs| by_name(&runs.blocks, |block| &block.mean, &runs.mean)),
        ),
        ("last error", case.main_error().map(last_error)),
        ("against the runs", agreements(case)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The theorem behind a verdict, and how far its assumptions are known.
fn grounds(analysis: &Analysis) -> Option<String> {
    let is_deciding = |(_, own): &(&String, &Theorem)| {
        own.status == Status::Holds && Some(own.basis) == analysis.basis
    };
    let (name, theorem) = analysis.theorems.iter().find(is_deciding)?;
    let open = theorem.assumptions.iter().filter(|own| own.basis == Basis::Evidence);
    Some(match analysis.basis? {
        Basis::Proved if analysis.certified => {
            format!("the {name} theorem: proved, and certified in exact fractions")
        }
        Basis::Proved => format!("the {name} theorem: proved"),
        Basis::Evidence => {
            format!(
                "the {name} theorem, with only evidence for {}",
                listed(open.map(|own| format!("\"{}\"", own.name)), "and")
            )
        }
    })
}

/// The predictions, by how they fared.
fn agreements(case: &Case) -> Option<String> {
    let of_kind = |agreement: Agreement| {
        let own = case.comparisons.iter().filter(|own| own.agreement == agreement);
        let names = Vec::from_iter(own.map(|own| own.prediction.as_str()));
        (!names.is_empty()).then(|| format!("{agreement}: {}", names.join(", ")))
    };
    let kinds =
        [Agreement::Differs, Agreement::Agrees, Agreement::TooEarly, Agreement::Inconclusive];
    Some(Vec::from_iter(kinds.into_iter().filter_map(of_kind)).join("; "))
        .filter(|all| !all.is_empty())
}

fn log(log: &LogFacts) -> String {
    let LogFacts { rows, units, resamples, effective_rows, .. } = log;
    format!(
        "{rows} rows, worth {effective_rows:.0} of the target's, in {units} independent parts; {resamples} resamples"
    )
}

/// The low or the high end of each weight's interval.
fn interval_ends(analysis: &Analysis, end: usize) -> Option<String> {
    Some(point(&Vec::from_iter(analysis.limit_interval.as_ref()?.iter().map(|ends| ends[end]))))
}

fn abscissa(ode: &Ode) -> Option<String> {
    let interval = ode
        .abscissa_interval
        .map(|[low, high]| format!(", 95% from {} to {}", number(low), number(high)));
    Some(number(ode.abscissa?) + &interval.unwrap_or_default())
}

/// How long each run is.
pub(crate) fn length(runs: &Simulation) -> String {
    format!("{} {}", runs.episodes.unwrap_or(runs.steps), runs.unit())
}

/// How many runs came to grief.
pub(crate) fn failures(runs: &Simulation) -> String {
    let stuck = runs
        .stuck
        .map(|count| format!(" and {count} were given up in an episode that did not end"));
    format!("{} overflowed{}", runs.diverged, stuck.unwrap_or_default())
}

fn scores(runs: &Simulation) -> String {
    let named: Vec<String> =
        runs.scores.iter().map(|(name, curves)| format!("{name} {}", last_score(curves))).collect();
    named.join("; ")
}

/// Each block's name with a point, if there are any. An actor with no critic is the `main` block as well.
fn by_name<'a, T: 'a>(
    blocks: impl IntoIterator<Item = (&'a String, &'a T)>,
    of: impl Fn(&T) -> &Vec<f64>,
    main: &Option<Vec<f64>>,
) -> Option<String> {
    let others = blocks
        .into_iter()
        .filter(|(name, block)| *name != "actor" || Some(of(block)) != main.as_ref());
    let named: Vec<String> =
        others.map(|(name, block)| format!("{name} {}", point(of(block)))).collect();
    (!named.is_empty()).then(|| named.join("; "))
}
