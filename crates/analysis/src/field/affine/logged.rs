//! The mean field of a log: the average over its rows, with the traces run along them.
//!
//! It is summed in parts that count as independent, so a resample only weighs those anew.

use std::sync::Arc;

use meanpath_linalg::{Sparse, abscissa, vector};
use meanpath_markov::{Features, TraceChain, TraceWalk, Transition, Walker, stream};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::mean::Sums;
use super::system::{LinearSystem, Logged};
use super::{Affine, MeanField};
use crate::Error;
use crate::process::{SEED, Steps};

/// The matrices of all parts have about so many entries, within these bounds on their number.
const MOST_ENTRIES: usize = 12_000_000;
const PARTS: [usize; 2] = [32, 256];
/// The traces of so many rows are held at a time.
const STRETCH: usize = 1024;

/// The increments of a log, summed over each of its parts.
pub(crate) struct Parts {
    sums: Vec<Sums>,
    /// The share of the steps that each gets.
    shares: Vec<f64>,
}

/// What the mean ODE of a resample does.
#[derive(Clone)]
pub(crate) struct ResampledOde {
    pub(crate) abscissa: f64,
    /// Its equilibrium, if it has just one.
    pub(crate) rest: Option<Vec<f64>>,
}

impl Parts {
    pub(crate) fn of(system: &LinearSystem<'_>, log: Logged<'_>, noise: &TraceChain) -> Self {
        let count = (MOST_ENTRIES / system.dimension().pow(2)).clamp(PARTS[0], PARTS[1]);
        let (parts, walk) = (rows_of_parts(log, count), noise.walk());
        // Each part begins with the traces that the one before has left.
        let (mut walker, mut first_walkers) = (walk.walker(0), Vec::new());
        for rows in &parts {
            first_walkers.push(walker.clone());
            if !system.traces.is_empty() {
                rows.iter().for_each(|&row| walk.take(&mut walker, row, row + 1));
            }
        }
        let sum = |(rows, mut walker): (&Vec<usize>, Walker)| {
            let mut sums = Sums::new(system.dimension());
            for rows in rows.chunks(STRETCH) {
                let flow = |(from, &row): (usize, &usize)| {
                    let index = log.rows.transitions[row] as usize;
                    (Transition { index, from, to: 0, probability: 1.0 }, log.replay.shares()[row])
                };
                let traces = traces_along(noise, &walk, &mut walker, rows);
                sums.add(system, || rows.iter().enumerate().map(flow), &traces);
            }
            sums
        };
        let share = |rows: &Vec<usize>| rows.iter().map(|&row| log.replay.shares()[row]).sum();
        Self {
            sums: parts.par_iter().zip(first_walkers).map(sum).collect(),
            shares: parts.iter().map(share).collect(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.sums.len()
    }

    /// The mean field of the log as it is.
    pub(crate) fn field(&self, system: &LinearSystem<'_>) -> Result<MeanField, Error> {
        self.weighted_field(system, &vec![1.0; self.count()])
    }

    fn weighted_field(
        &self,
        system: &LinearSystem<'_>,
        weights: &[f64],
    ) -> Result<MeanField, Error> {
        let (mut all, total) = (Sums::new(system.dimension()), vector::dot(weights, &self.shares));
        for (sums, weight) in self.sums.iter().zip(weights) {
            all.add_scaled(weight / total, sums);
        }
        all.into_field(system)
    }
}

/// The log's units, gathered into at most so many parts. Without an order they are dealt at random, as it may be sorted.
fn rows_of_parts(log: Logged<'_>, most: usize) -> Vec<Vec<usize>> {
    let mut units = log.replay.log().units();
    if !log.replay.log().is_ordered() {
        units.shuffle(&mut stream(SEED, 0));
    }
    let count = most.min(units.len());
    let edge = |part: usize| part * units.len() / count;
    (0..count)
        .map(|part| units[edge(part)..edge(part + 1)].iter().cloned().flatten().collect())
        .collect()
}

/// Takes the walker through these rows, and returns each trace at each of them.
fn traces_along(
    noise: &TraceChain,
    walk: &TraceWalk<'_>,
    walker: &mut Walker,
    rows: &[usize],
) -> Vec<Features> {
    let mut tables = vec![Vec::new(); noise.traces().len()];
    for &row in rows.iter().filter(|_| !noise.traces().is_empty()) {
        walk.take(walker, row, row + 1);
        for (trace, table) in tables.iter_mut().enumerate() {
            table.extend(&walker.zeta[noise.components_of(trace)]);
        }
    }
    let as_features = |(trace, table)| Sparse::full(noise.components_of(trace).len(), table).into();
    tables.into_iter().enumerate().map(as_features).collect()
}

impl Affine<'_> {
    /// The parts of its log, if it is of one.
    pub(crate) fn parts(&self) -> Option<&Parts> {
        self.parts.as_ref()
    }

    /// The mean ODE under each of some resamples, which `weights` gives by their numbers. The cases of a sweep share them.
    pub(crate) fn resampled_odes(
        &self,
        (steps, start): (&Steps, &[f64]),
        count: usize,
        weights: impl Fn(usize) -> Result<Vec<f64>, Error> + Sync,
    ) -> Result<Arc<[ResampledOde]>, Error> {
        let parts = self.parts().ok_or(Error::unsupported("only a log can be resampled"))?;
        let gains = self.gains(steps)?;
        let resample = |number: usize| {
            let mean = parts.weighted_field(&self.system, &weights(number)?)?;
            let other = Self::with_mean(
                self.system.clone(),
                self.traces.clone(),
                self.moving.clone(),
                mean,
            );
            let deciding =
                (steps.time_scales().len() > 1).then(|| other.scales(steps)).transpose()?;
            let abscissa = match deciding.and_then(|mut scales| scales.pop()) {
                Some(scale) => scale.test.abscissa,
                None => abscissa(&other.gained_matrix(&gains))?,
            };
            Ok(ResampledOde {
                abscissa,
                rest: other.equilibrium(start, true).ok().map(|rest| rest.point),
            })
        };
        let key = [gains.clone(), steps.each(|block| block.schedule.power()), start.to_vec()];
        self.resamples.get(key, || {
            (0..count).into_par_iter().map(resample).collect::<Result<Vec<_>, _>>().map(Arc::from)
        })
    }

    /// For each row of its log, v·Gv times the row's share, where G is the slope of its increment. They add up to v·Av.
    pub(crate) fn pushes_along(&self, direction: &[f64], gains: &[f64]) -> Vec<f64> {
        let Some(log) = self.system.log else { return Vec::new() };
        let (noise, walk) = (&self.traces.chain, self.traces.chain.walk());
        let (mut walker, mut change) = (walk.walker(0), vec![0.0; direction.len()]);
        let gained = vector::entrywise_product(gains, direction);
        let mut pushes = Vec::new();
        for (row, (&transition, share)) in
            log.rows.transitions.iter().zip(log.replay.shares()).enumerate()
        {
            walk.take(&mut walker, transition as usize, row + 1);
            change.fill(0.0);
            for update in self.system.drift() {
                update.add_linear_part(noise, &walker, direction, 1.0, &mut change);
            }
            pushes.push(share * vector::dot(&gained, &change));
        }
        pushes
    }
}
