//! How a sweep comes out: how often each verdict, and where.

use indexmap::{IndexMap, IndexSet};
use meanpath_analysis::{Analysis, Basis, Verdict};
use meanpath_experiment::Case;
use serde_json::Value;

use crate::ranking::{apart_from_namesakes, grouped};

/// Up to this many cases each have their headline at the top.
pub(crate) const FEW: usize = 8;
/// So many algorithms are described, and so many stretches of a setting listed.
const MOST_SWEEPS: usize = 14;
const MOST_LISTED: usize = 2;

/// What becomes of a case. The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Fate {
    Diverges,
    /// In more than one of the next three ways.
    Unstable,
    StepTooLarge,
    /// Whatever the verdict says.
    Overflows,
    UnstableOnSomeDraws,
    /// With no verdict.
    Grows,
    ChangesInRange,
    SeveralLimits,
    Undecided,
    Fluctuates,
    Converges,
    StaysFinite,
}

impl Fate {
    fn of(case: &Case) -> Self {
        let changes = case.map.as_ref().is_some_and(|map| map.shares().len() > 1)
            || case.boundaries.as_ref().is_some_and(|own| !own.is_empty());
        match case.analysis.as_ref().map(|analysis| analysis.verdict) {
            _ if changes => Self::ChangesInRange,
            Some(Verdict::Diverges) => Self::Diverges,
            Some(Verdict::StepTooLarge) => Self::StepTooLarge,
            _ if case.simulation.as_ref().is_some_and(|runs| runs.diverged > 0) => Self::Overflows,
            None if case.blows_up() => Self::Grows,
            _ if case.blows_up() => Self::UnstableOnSomeDraws,
            Some(Verdict::SeveralLimits) => Self::SeveralLimits,
            Some(Verdict::Undecided) => Self::Undecided,
            Some(Verdict::Fluctuates) => Self::Fluctuates,
            Some(Verdict::Converges) => Self::Converges,
            None => Self::StaysFinite,
        }
    }

    /// What one case does, and what several do.
    fn verbs(self) -> [&'static str; 2] {
        match self {
            Self::Diverges => ["diverges", "diverge"],
            Self::Unstable => ["is unstable", "are unstable"],
            Self::StepTooLarge => ["has too large a step", "have too large a step"],
            Self::Overflows => ["has runs that overflow", "have runs that overflow"],
            Self::UnstableOnSomeDraws => {
                ["is unstable on some draws", "are unstable on some draws"]
            }
            Self::ChangesInRange => {
                ["changes its verdict in its range", "change their verdict in their range"]
            }
            Self::Grows => {
                ["has an error that grows a hundredfold", "have an error that grows a hundredfold"]
            }
            Self::SeveralLimits => ["has several limits", "have several limits"],
            Self::Undecided => ["is undecided", "are undecided"],
            Self::Fluctuates => ["fluctuates", "fluctuate"],
            Self::Converges => ["converges", "converge"],
            Self::StaysFinite => ["does not blow up", "do not blow up"],
        }
    }
}

/// The count of each verdict, and then a sentence for each algorithm, the worst first. A few cases that agree need neither.
pub(crate) fn sentences(cases: &[Case]) -> Vec<String> {
    let all = by_fate(cases.iter());
    if cases.len() <= FEW
        && (all.len() < 2
            || cases.iter().all(|case| case.swept.is_empty())
            || all.contains_key(&Fate::ChangesInRange))
    {
        return Vec::new();
    }
    let count = |(fate, own): (&Fate, &Vec<&Case>)| {
        format!("{} {}", own.len(), fate.verbs()[usize::from(own.len() > 1)])
    };
    let mut lines =
        vec![format!("Of {} cases, {}.", cases.len(), listed(all.iter().map(count), "and"))];

    let mut sweeps = grouped(cases, Case::sweep);
    sweeps.sort_by_cached_key(|_, own| own.iter().map(|case| Fate::of(case)).min());
    let firsts = Vec::from_iter(sweeps.values().map(|sweep| sweep[0]));
    for sweep in sweeps.values().take(MOST_SWEEPS) {
        let name = match firsts.iter().filter(|other| other.name() == sweep[0].name()).count() {
            1 => sweep[0].name().to_owned(),
            _ => format!("{} ({})", sweep[0].name(), apart_from_namesakes(sweep[0], &firsts)),
        };
        // A few cases have their caveats in their own sentences.
        let caveats = caveats(sweep).filter(|_| cases.len() > FEW);
        if all.len() > 1 || caveats.is_some() {
            lines.push(format!("{name} {}.{}", account(sweep), caveats.unwrap_or_default()));
        }
    }
    if let Some(rest) =
        sweeps.get_range(MOST_SWEEPS..).filter(|rest| !rest.is_empty() && all.len() > 1)
    {
        let unstable = rest.values().filter(|own| own.iter().any(|case| case.blows_up())).count();
        lines.push(format!(
            "Of the {} other algorithms, {unstable} are unstable somewhere.",
            rest.len()
        ));
    }
    // The worst news shares the first line.
    if lines.len() > 1 {
        let worst = lines.remove(1);
        lines[0] += &format!(" {worst}");
    }
    lines
}

fn by_fate<'a>(cases: impl Iterator<Item = &'a Case>) -> IndexMap<Fate, Vec<&'a Case>> {
    let mut all = grouped(cases, Fate::of);
    all.sort_keys();
    all
}

/// What one algorithm does, and where. The last of several fates takes the rest.
fn account(sweep: &[&Case]) -> String {
    let mut fates = by_fate(sweep.iter().copied());
    let ways = [Fate::StepTooLarge, Fate::Overflows, Fate::UnstableOnSomeDraws];
    if ways.iter().filter(|way| fates.contains_key(*way)).count() > 1 {
        let unstable = ways.iter().filter_map(|way| fates.shift_remove(way)).flatten().collect();
        fates.insert_sorted(Fate::Unstable, unstable);
    }
    let Some((last, rest)) = fates.pop() else { return String::new() };
    let clause =
        |(fate, own): (&Fate, &Vec<&Case>)| format!("{} {}", fate.verbs()[0], region(own, sweep));
    let mut clauses = Vec::from_iter(fates.iter().map(clause));
    clauses.push(match (clauses.is_empty(), rest.len()) {
        (true, 1) => last.verbs()[0].to_owned(),
        (true, count) => format!("{} in all {count} cases", last.verbs()[0]),
        (false, _) => format!("otherwise it {}", last.verbs()[0]),
    });
    clauses.join("; ")
}

/// Why its verdicts may not be what the runs show.
fn caveats(sweep: &[&Case]) -> Option<String> {
    let count = |has: fn(&Case, &Analysis) -> bool, caveat: &str| {
        let own = sweep
            .iter()
            .filter(|case| case.analysis.as_ref().is_some_and(|found| has(case, found)));
        Some(own.count())
            .filter(|&count| count > 0)
            .map(|count| format!("{caveat} in {count} case{}", if count == 1 { "" } else { "s" }))
    };
    let is_slow = |case: &Case, found: &Analysis| {
        let length = case.simulation.as_ref().map_or(1e9, |runs| runs.steps as f64);
        found.steps_to_settle.is_some_and(|steps| steps > length)
    };
    let all = [
        count(|_, found| found.basis == Some(Basis::Evidence), "the verdict is only evidence"),
        count(
            |case, found| !case.blows_up() && found.trace.is_some_and(|own| own.tail_index <= 2.0),
            "its trace has infinite variance",
        ),
        count(is_slow, "it settles too slowly to see"),
    ];
    let all = listed(all.into_iter().flatten(), "and");
    (!all.is_empty()).then(|| format!(" But {all}."))
}

/// A box of settings that holds some cases of a sweep, and how many they are if they do not fill it.
fn region(some: &[&Case], sweep: &[&Case]) -> String {
    let (mut conditions, mut in_box) = (Vec::new(), sweep.to_vec());
    for key in IndexSet::<&String>::from_iter(sweep.iter().flat_map(|case| case.swept.keys())) {
        let (own, all) = (values(some, key), values(sweep, key));
        if let Some(condition) = condition(key, &own, &all).filter(|_| own.len() < all.len()) {
            in_box.retain(|case| case.swept.get(key).is_some_and(|value| own.contains(&value)));
            conditions.push(condition);
        }
    }
    let place = listed(conditions.iter().cloned(), "and");
    match (in_box.len() == some.len(), conditions.is_empty()) {
        (true, _) => format!("at {place}"),
        (false, true) => format!("in {} of {} cases", some.len(), sweep.len()),
        (false, false) => format!("in {} of the {} cases with {place}", some.len(), in_box.len()),
    }
}

/// Those that a setting takes, with numbers in order.
fn values<'a>(cases: &[&'a Case], key: &str) -> IndexSet<&'a Value> {
    let mut values = IndexSet::from_iter(cases.iter().filter_map(|case| case.swept.get(key)));
    let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    values.sort_by(|a, b| number(a).total_cmp(&number(b)));
    values
}

/// That a setting has one of its `own` values, unless those are too scattered to tell at a glance.
fn condition(key: &str, own: &IndexSet<&Value>, all: &IndexSet<&Value>) -> Option<String> {
    let word = |value: &Value| match value.as_f64() {
        Some(number) if number != 0.0 && number.abs() < 1e-4 => format!("{number:e}"),
        Some(number) => number.to_string(),
        None => value.as_str().map_or(value.to_string(), str::to_owned),
    };
    let places = Vec::from_iter(own.iter().filter_map(|value| all.get_index_of(value)));
    let are_numbers = all.iter().all(|value| value.is_number());
    let stretches = Vec::from_iter(places.chunk_by(|a, b| are_numbers && a + 1 == *b));
    let stretch = |stretch: &&[usize]| {
        let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
        match [first, last].map(|place| word(all[place])) {
            [low, _] if first == last && first != places[0] && stretches[0].len() == 1 => low,
            [low, _] if first == last => format!("= {low}"),
            [low, _] if last + 1 == all.len() => format!("≥ {low}"),
            [_, high] if first == 0 => format!("≤ {high}"),
            [low, high] => format!("from {low} to {high}"),
        }
    };
    (stretches.len() <= MOST_LISTED)
        .then(|| format!("{key} {}", listed(stretches.iter().map(stretch), "or")))
}

pub(crate) fn listed(items: impl Iterator<Item = String>, conjunction: &str) -> String {
    let mut items = Vec::from_iter(items);
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}
