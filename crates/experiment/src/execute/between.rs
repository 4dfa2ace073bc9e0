//! A case with `{ between = [a, b] }` in place of a setting. It is read again, and judged, at one value after another.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use meanpath_analysis::{Analysis, Basis, Depth, Verdict};
use toml::de::{DeTable, DeValue};

use super::assemble::describe;
use super::prepare::Allowance;
use super::scan::{self, Interval, Probe};
use super::{Batch, Command, Control, Progress, Stage};
use crate::file::{Between, Pinning, Trail};
use crate::{Algorithms, Boundary, Case, Error, Experiment, MapAxis, Source, StabilityMap};

/// Passes on only the question whether to go on.
pub(crate) struct Quiet<'a>(pub(crate) &'a dyn Progress);

impl Progress for Quiet<'_> {
    fn expect(&self, _: Stage, _: u64) {}

    fn advance(&self, stage: Stage, _: u64) -> ControlFlow<()> {
        self.0.advance(stage, 0)
    }
}

/// The file, with just one case left in it.
struct Variable<'a> {
    source: &'a Source,
    algorithms: &'a Algorithms,
    document: DeTable<'a>,
    trail: Trail,
    control: Control<'a>,
}

impl Experiment {
    pub(super) fn chart(&self, index: usize, control: &Control<'_>) -> Result<Case, Error> {
        let (plan, quiet) = (&self.cases[index], Quiet(control.progress));
        let (source, algorithms) =
            self.origin.as_deref().ok_or_else(|| Error::failed("the file was not kept"))?;
        let mut document = DeTable::parse(source.text()).map_err(Error::failed)?.into_inner();
        if let Some(tables) = document.get_mut("algorithm")
            && let DeValue::Array(all) = tables.get_ref()
        {
            *tables = all[plan.table].clone();
        }
        let variable = Variable {
            source,
            algorithms,
            document,
            trail: plan.trail(),
            control: Control { progress: &quiet, ..*control },
        };
        let mut case = Case {
            update: self.groups[plan.group].subject.update(),
            featured: true,
            ..describe(plan)
        };
        if variable.trail.ranges.values().any(|range| range.key.starts_with("step")) {
            "varies".clone_into(&mut case.schedule);
        }
        case.analysis = Some(match Vec::from_iter(variable.trail.ranges.values())[..] {
            [range] => {
                let (first, boundaries) =
                    scan::boundaries(variable.interval(0, range)?, &|at| variable.probe(&[at]))?;
                let analysis = summary(range, first, &boundaries);
                case.boundaries = Some(boundaries);
                analysis
            }
            [across, up] => map_summary(case.map.insert(variable.map([across, up])?)),
            _ => return Err(Error::failed("a case has one `between` or two")),
        });
        if self.groups[plan.group].subject.as_rule().is_some_and(|own| own.task.replay().is_some())
        {
            let note =
                "That is for the log as it is. Check one value by itself for its confidence.";
            case.analysis.iter_mut().for_each(|analysis| analysis.notes.push(note.to_owned()));
        }
        Ok(case)
    }

    /// The verdict of its first case, with nothing that is forecast.
    fn verdict_alone(&self, control: &Control<'_>) -> Result<Analysis, Error> {
        let batch = Batch { group: 0, cases: &[0] };
        let allowance = Allowance {
            depth: Depth::Verdict,
            work: self.effort.work,
            detail_work: 0.0,
            exact_work: 0.0,
            resamples: false,
        };
        let draws = (0..self.groups[0].subject.draws())
            .map(|draw| self.prepare_draw(batch, draw, allowance, control));
        let mut cases =
            self.assemble(batch, draws.collect::<Result<_, _>>()?, Vec::new(), Command::Check);
        Ok(cases.remove(0).analysis.unwrap_or_default())
    }
}

impl Variable<'_> {
    /// The experiment with a value for each range.
    fn at(&self, values: &[f64]) -> Result<Experiment, Error> {
        let numbers =
            BTreeMap::from_iter(self.trail.ranges.keys().copied().zip(values.iter().copied()));
        let pinning =
            Pinning { text: self.source.text(), choices: &self.trail.choices, numbers: &numbers };
        let text = pinning.assignments(&self.document).join("\n");
        let read = Experiment::read(
            &Source { text, is_generated: true, ..self.source.clone() },
            self.algorithms,
        );
        read.map_err(|error| {
            let ranges = Vec::from_iter(self.trail.ranges.values().zip(values));
            let place = Vec::from_iter(
                ranges.iter().map(|(range, value)| format!("{} = {value}", range.key)),
            )
            .join(" and ");
            Error::at(self.source, ranges[0].0.span.clone(), format!("at {place}: {error}"))
        })
    }

    fn interval(&self, position: usize, range: &Between) -> Result<Interval, Error> {
        let mut values = Vec::from_iter(self.trail.ranges.values().map(|own| own.ends[0]));
        let mut read_at = |value: f64| {
            values[position] = value;
            self.at(&values).map(drop)
        };
        read_at(range.ends[1])?;
        let is_whole = range.ends.iter().all(|end| end.fract() == 0.0)
            && read_at(range.ends[0] + 0.5).is_err();
        Ok(Interval { ends: range.ends, is_whole })
    }

    fn probe(&self, values: &[f64]) -> Result<Probe, Error> {
        let analysis = self.at(values)?.verdict_alone(&self.control)?;
        let ode = analysis.ode.unwrap_or_default();
        let cosines =
            ode.eigenvalues.iter().flatten().map(|(real, imaginary)| real / real.hypot(*imaginary));
        let margins =
            [ode.abscissa, cosines.reduce(f64::max)].map(|margin| margin.unwrap_or(f64::NAN));
        Ok(Probe { at: values[0], verdict: analysis.verdict, margins })
    }

    fn map(&self, ranges: [&Between; 2]) -> Result<StabilityMap, Error> {
        let intervals = [self.interval(0, ranges[0])?, self.interval(1, ranges[1])?];
        let points = intervals.map(scan::map_points);
        let verdicts =
            scan::map([&points[0], &points[1]], &|values| Ok(self.probe(&values)?.verdict))?;
        let axis = |side: usize| MapAxis {
            setting: ranges[side].key.clone(),
            values: points[side].clone(),
            is_logarithmic: intervals[side].is_wide(),
        };
        Ok(StabilityMap { across: axis(0), up: axis(1), verdicts })
    }
}

/// A verdict that held at every value that was tried is evidence for the whole range.
fn over_a_range(common: Option<Verdict>, sentence: String) -> Analysis {
    let mut analysis = Analysis::default();
    (analysis.verdict, analysis.sentence) = (common.unwrap_or_default(), sentence);
    analysis.basis = (analysis.verdict != Verdict::Undecided).then_some(Basis::Evidence);
    analysis
}

fn summary(
    Between { key, ends: [low, high], .. }: &Between,
    first: Verdict,
    boundaries: &[Boundary],
) -> Analysis {
    let seven_digits = |at: f64| format!("{at:.6e}").parse().unwrap_or(at);
    let changes = boundaries
        .iter()
        .map(|own| format!(", then `{}` from {}", own.above, seven_digits(own.at)));
    let rest = if boundaries.is_empty() {
        " at every value that was tried".to_owned()
    } else {
        changes.collect()
    };
    let sentence = format!("As {key} goes from {low} to {high}, the verdict is `{first}`{rest}.");
    over_a_range(boundaries.is_empty().then_some(first), sentence)
}

fn map_summary(map: &StabilityMap) -> Analysis {
    let shares = map.shares();
    let parts = Vec::from_iter(
        shares.iter().map(|(verdict, share)| format!("`{verdict}` on {:.0}%", 100.0 * share)),
    );
    let sentence = format!(
        "Over the map of {} and {}, the verdict is {}.",
        map.across.setting,
        map.up.setting,
        parts.join(", ")
    );
    over_a_range((shares.len() == 1).then(|| shares[0].0), sentence)
}
