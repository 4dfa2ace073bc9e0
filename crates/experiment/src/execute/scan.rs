//! Where a verdict changes along one setting, and over two.

use meanpath_analysis::Verdict;
use rayon::prelude::*;

use crate::{Boundary, Error};

/// The points of a first look along one setting, on each of its scales, and along each side of a map.
const POINTS: usize = 33;
const MAP_POINTS: usize = 49;
/// A boundary is narrowed to this share of its place, and two that are within the other share are one.
const NARROW: f64 = 1e-9;
const SAME_PLACE: f64 = 2e-7;
/// A sampled verdict can flicker near its boundary, so a bisection splits at most this often.
const MOST_SPLITS: usize = 3;
/// So many dips of each margin are followed, each for so many steps.
const DIPS: usize = 3;
const DIP_STEPS: usize = 30;

/// The verdict at one value.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) at: f64,
    pub(super) verdict: Verdict,
    /// Sizes that go to 0 where the verdict changes, as far as they are known.
    pub(super) margins: [f64; 2],
}

/// The values that a setting can take.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) ends: [f64; 2],
    pub(super) is_whole: bool,
}

impl Interval {
    /// Whether it spans so many scales that it is best seen on a logarithmic axis.
    pub(super) fn is_wide(self) -> bool {
        self.ends[0] > 0.0 && self.ends[1] >= 20.0 * self.ends[0]
    }

    fn points(self, count: usize, is_logarithmic: bool) -> Vec<f64> {
        let [low, high] = self.ends;
        let at = |share: f64| {
            if is_logarithmic { low * (high / low).powf(share) } else { low + share * (high - low) }
        };
        let inner = (1..count - 1).map(|index| self.nearest(at(index as f64 / (count - 1) as f64)));
        let mut points = Vec::from_iter([low].into_iter().chain(inner).chain([high]));
        points.dedup();
        points
    }

    fn nearest(self, value: f64) -> f64 {
        if self.is_whole { value.round() } else { value }
    }

    fn are_within(self, share: f64, a: f64, b: f64) -> bool {
        (b - a).abs() <= share * a.abs().max(b.abs()).max(1e-6 * (self.ends[1] - self.ends[0]))
    }
}

type Prober<'a> = &'a (dyn Fn(f64) -> Result<Probe, Error> + Sync);

/// The verdict at the low end, and each place where it changes.
pub(super) fn boundaries(
    interval: Interval,
    probe: Prober<'_>,
) -> Result<(Verdict, Vec<Boundary>), Error> {
    let [low, high] = interval.ends;
    let mut points =
        interval.points(if interval.is_wide() { POINTS } else { 2 * POINTS - 1 }, false);
    if interval.is_wide() {
        points.extend(interval.points(POINTS, true));
    } else if low == 0.0 {
        points.extend(
            (4..=12).map(|halves| interval.nearest(high * 10_f64.powf(-0.5 * f64::from(halves)))),
        );
    }
    points.sort_by(f64::total_cmp);
    points.dedup_by(|a, b| interval.are_within(SAME_PLACE, *a, *b));
    let mut probes: Vec<Probe> = points.into_par_iter().map(probe).collect::<Result<_, _>>()?;

    let dips = if interval.is_whole { Vec::new() } else { dips(&probes) };
    let windows = dips.into_par_iter().map(|(margin, around)| follow_dip(margin, around, probe));
    probes.extend(windows.collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
    probes.sort_by(|a, b| a.at.total_cmp(&b.at));

    let narrowed =
        probes.par_windows(2).map(|two| bisect(interval, two[0], two[1], MOST_SPLITS, probe));
    let mut found: Vec<Boundary> = Vec::new();
    for mut boundary in narrowed.collect::<Result<Vec<_>, _>>()?.concat() {
        // Just at an edge there is a sliver that nothing decides.
        if let Some(last) =
            found.pop_if(|last| interval.are_within(SAME_PLACE, last.at, boundary.at))
        {
            boundary = Boundary {
                at: shortest_between(last.at, boundary.at),
                below: last.below,
                ..boundary
            };
        }
        found.extend((boundary.below != boundary.above).then_some(boundary));
    }
    let is_sliver = |side: Verdict, at: f64, end: f64| {
        side == Verdict::Undecided && !interval.is_whole && interval.are_within(SAME_PLACE, at, end)
    };
    found.retain(|own| !is_sliver(own.below, own.at, low) && !is_sliver(own.above, own.at, high));
    Ok((found.first().map_or(probes[probes.len() / 2].verdict, |first| first.below), found))
}

/// Where a margin is smaller than on both sides, with one verdict all along. A window may lie between the points there.
fn dips(probes: &[Probe]) -> Vec<(usize, [Probe; 3])> {
    let mut all = Vec::new();
    for margin in 0..2 {
        let size = |probe: &Probe| probe.margins[margin].abs();
        let around = |index: usize| {
            [index.saturating_sub(1), index, (index + 1).min(probes.len() - 1)]
                .map(|own| probes[own])
        };
        let is_dip = |[before, here, after]: &[Probe; 3]| {
            let is_lowest = size(here) <= size(before).min(size(after))
                && size(here) < (1.0 - NARROW) * size(before).max(size(after));
            is_lowest && before.verdict == here.verdict && after.verdict == here.verdict
        };
        let mut dips = Vec::from_iter((0..probes.len()).map(around).filter(is_dip));
        dips.sort_by(|a, b| size(&a[1]).total_cmp(&size(&b[1])));
        all.extend(dips.into_iter().take(DIPS).map(|dip| (margin, dip)));
    }
    all
}

/// A golden-section search for the least margin, which ends at a value with another verdict if it meets one.
fn follow_dip(
    margin: usize,
    [before, mut best, after]: [Probe; 3],
    probe: Prober<'_>,
) -> Result<Option<Probe>, Error> {
    const GOLDEN: f64 = 0.381_966;
    let mut ends = [before.at, after.at];
    for _ in 0..DIP_STEPS {
        let wider = usize::from(ends[1] - best.at > best.at - ends[0]);
        let tried = probe(best.at + GOLDEN * (ends[wider] - best.at))?;
        if tried.verdict != best.verdict {
            return Ok(Some(tried));
        } else if tried.margins[margin].abs() < best.margins[margin].abs() {
            (ends[1 - wider], best) = (best.at, tried);
        } else {
            ends[wider] = tried.at;
        }
    }
    Ok(None)
}

fn bisect(
    interval: Interval,
    mut low: Probe,
    mut high: Probe,
    splits: usize,
    probe: Prober<'_>,
) -> Result<Vec<Boundary>, Error> {
    while low.verdict != high.verdict {
        let middle = interval.nearest(f64::midpoint(low.at, high.at));
        if middle == low.at || middle == high.at || interval.are_within(NARROW, low.at, high.at) {
            let at = if interval.is_whole { high.at } else { shortest_between(low.at, high.at) };
            return Ok(vec![Boundary { at, below: low.verdict, above: high.verdict }]);
        }
        match probe(middle)? {
            middle if middle.verdict == low.verdict => low = middle,
            middle if middle.verdict == high.verdict || splits == 0 => high = middle,
            middle => {
                let below = bisect(interval, low, middle, splits - 1, probe)?;
                return Ok([below, bisect(interval, middle, high, splits - 1, probe)?].concat());
            }
        }
    }
    Ok(Vec::new())
}

/// The number with the fewest digits.
fn shortest_between(low: f64, high: f64) -> f64 {
    let middle = f64::midpoint(low, high);
    let rounded = (0..16).filter_map(|places| format!("{middle:.places$e}").parse().ok());
    [0.0].into_iter().chain(rounded).find(|own| (low..=high).contains(own)).unwrap_or(middle)
}

/// Those of one side of a map.
pub(super) fn map_points(interval: Interval) -> Vec<f64> {
    interval.points(MAP_POINTS, interval.is_wide())
}

/// For each value of the second setting, the verdict at each of the first's. Every other point is judged, and those
/// in between only where their neighbors differ.
pub(super) fn map(
    [across, up]: [&[f64]; 2],
    verdict_at: &(dyn Fn([f64; 2]) -> Result<Verdict, Error> + Sync),
) -> Result<Vec<Vec<Verdict>>, Error> {
    let neighbors = |index: usize, count: usize| {
        if index % 2 == 1 && index + 1 < count { [index - 1, index + 1] } else { [index; 2] }
    };
    let mut verdicts = vec![vec![None; across.len()]; up.len()];
    for is_first_pass in [true, false] {
        let judge = |(i, j): (usize, usize)| {
            let (rows, columns) = (neighbors(i, up.len()), neighbors(j, across.len()));
            let corners = rows.map(|row| columns.map(|column| verdicts[row][column])).concat();
            match corners[0] {
                Some(common) if corners.iter().all(|own| *own == corners[0]) => Ok(Some(common)),
                None if is_first_pass && (rows, columns) != ([i; 2], [j; 2]) => Ok(None),
                _ => verdict_at([across[j], up[i]]).map(Some),
            }
        };
        let row =
            |i: usize| (0..across.len()).map(|j| judge((i, j))).collect::<Result<Vec<_>, Error>>();
        verdicts = (0..up.len()).into_par_iter().map(row).collect::<Result<_, _>>()?;
    }
    Ok(verdicts.into_iter().map(|row| row.into_iter().flatten().collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_far_narrower_than_the_first_look_is_found() {
        let probe = |at: f64| {
            let rate = 1e-10 - (at - 0.3141).powi(2);
            let verdict = if rate < 0.0 { Verdict::Converges } else { Verdict::Diverges };
            Ok(Probe { at, verdict, margins: [rate, f64::NAN] })
        };
        let (first, found) =
            boundaries(Interval { ends: [0.0, 1.0], is_whole: false }, &probe).unwrap();
        assert_eq!(
            (first, Vec::from_iter(found.iter().map(|own| own.at))),
            (Verdict::Converges, vec![0.31409, 0.31411])
        );
    }
}
