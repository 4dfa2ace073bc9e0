//! From a candidate that grows to one that a person would put in a paper.

use std::ops::Range;

use meanpath_linalg::vector;
use rayon::prelude::*;

use crate::climb::{Aim, Climber};
use crate::{Candidate, Found, Reach, Search};

/// Growth that is less visible than this would take runs too long to show, and more than that is not worth a digit.
const FAINTEST: f64 = 1e-5;
const PLENTY: f64 = 0.02;
/// The parts that 1 is cut into, each with the share of the visibility that must be left after rounding to them.
const GRIDS: [(f64, f64); 7] =
    [(1.0, 0.7), (2.0, 0.65), (10.0, 0.55), (20.0, 0.5), (100.0, 0.4), (1e3, 0.3), (1e4, 0.1)];
/// The steps of a climb after something was taken away, and after a number was rounded.
const AFTER_A_CUT: usize = 600;
const AFTER_ROUNDING: usize = 25;

/// The candidate, and then each that still grows with one state, feature or action less than the last.
pub(crate) fn ever_smaller(
    search: &Search<'_>,
    candidate: Candidate,
    reach: &mut Reach,
) -> Vec<Candidate> {
    let mut all = vec![candidate];
    while (search.go_on)() {
        let regrow = |cut: Candidate| {
            let field = search.field(cut.shape);
            let mut climber = Climber::new(&field);
            let grown = [Aim::Angle, Aim::Rate]
                .into_iter()
                .find_map(|aim| climber.climb(cut.clone(), aim, AFTER_A_CUT));
            (grown.filter(|(visibility, _)| *visibility > FAINTEST), climber.reach)
        };
        let ends: Vec<_> = cuts(search, &all[all.len() - 1]).into_par_iter().map(regrow).collect();
        ends.iter().for_each(|(_, own)| reach.join(own));
        let grown = ends.into_iter().filter_map(|(grown, _)| grown);
        match grown.min_by(|a, b| a.1.shape.cmp(&b.1.shape).then(b.0.total_cmp(&a.0))) {
            Some((_, smaller)) => all.push(smaller),
            None => break,
        }
    }
    all
}

fn cuts(search: &Search<'_>, candidate: &Candidate) -> Vec<Candidate> {
    let shape = candidate.shape;
    let whole = [shape.states, shape.actions, shape.features].map(|count| Vec::from_iter(0..count));
    let mut cuts = Vec::new();
    for kind in (0..if shape.is_table { 2 } else { 3 }).filter(|&kind| whole[kind].len() > 1) {
        for removed in 0..whole[kind].len() {
            let mut kept = whole.clone();
            kept[kind].remove(removed);
            let [states, actions, features] = &kept;
            cuts.push(candidate.restricted(
                search.shape(states.len(), actions.len(), features.len()),
                states,
                actions,
                features,
            ));
        }
    }
    cuts
}

/// Gives each law and each feature the shortest numbers that leave it growing. The rest make up for each rounding.
pub(crate) fn tidy(search: &Search<'_>, candidate: Candidate, reach: &mut Reach) -> Option<Found> {
    let (shape, field) = (candidate.shape, search.field(candidate.shape));
    let mut tidier = Tidier { climber: Climber::new(&field), candidate, least: 0.0 };
    let (visibility, polished) =
        tidier.climber.climb(tidier.candidate.clone(), Aim::Rate, AFTER_A_CUT)?;
    tidier.candidate = polished;
    for (parts, share) in GRIDS.into_iter().filter(|_| visibility > FAINTEST && (search.go_on)()) {
        tidier.least = share * visibility.min(PLENTY);
        for (law, is_behavior) in shape.laws() {
            let rounded = apportioned(&tidier.candidate.numbers[law.clone()], parts, is_behavior);
            if is_behavior && parts == 2.0 && shape.actions == 2 {
                tidier.try_numbers(law, &[0.5; 2]);
            } else if let Some(rounded) = rounded {
                tidier.try_numbers(law, &rounded);
            }
        }
        if parts == 1.0 {
            tidier.rescale_features();
        }
        for index in shape.all_features() {
            // Adding 0 turns −0 into 0.
            tidier.try_numbers(
                index..index + 1,
                &[(tidier.candidate.numbers[index] * parts).round() / parts + 0.0],
            );
        }
    }
    let Tidier { mut climber, candidate, .. } = tidier;
    let spectrum = climber.spectrum(&candidate);
    reach.join(&climber.reach);
    let spectrum = spectrum.filter(|_| climber.is_fixed.iter().all(|&is_fixed| is_fixed))?;
    let steepest = field.mean(&candidate.numbers, &candidate.greedy)?.steepest;
    Some(Found {
        rate: spectrum.leading.0,
        direction: field.direction(&candidate, &spectrum),
        steepest,
        candidate,
    })
}

struct Tidier<'a> {
    climber: Climber<'a>,
    candidate: Candidate,
    /// The visibility that a change must leave.
    least: f64,
}

impl Tidier<'_> {
    /// Fixes some numbers at these values, if they are free and the candidate can bear it.
    fn try_numbers(&mut self, place: Range<usize>, values: &[f64]) {
        if self.climber.is_fixed[place.start] {
            return;
        }
        let mut changed = self.candidate.clone();
        changed.numbers[place.clone()].copy_from_slice(values);
        self.climber.is_fixed[place.clone()].fill(true);
        if !self.try_candidate(changed) {
            self.climber.is_fixed[place].fill(false);
        }
    }

    fn try_candidate(&mut self, changed: Candidate) -> bool {
        for steps in [1, AFTER_ROUNDING] {
            if let Some((_, grown)) = self
                .climber
                .climb(changed.clone(), Aim::Angle, steps)
                .filter(|(own, _)| *own >= self.least)
            {
                self.candidate = grown;
                return true;
            }
        }
        false
    }

    /// Takes the smallest of a feature's larger values as its unit, and tries the others at 0, 1 and 2.
    fn rescale_features(&mut self) {
        const SMALL: f64 = 0.1;
        let shape = self.candidate.shape;
        for feature in (0..shape.features).filter(|_| !shape.is_table) {
            let places = shape.all_features().skip(feature).step_by(shape.features);
            let values = Vec::from_iter(places.clone().map(|index| self.candidate.numbers[index]));
            let larger = values
                .iter()
                .copied()
                .filter(|value| value.abs() >= SMALL * vector::sup_norm(&values));
            let Some(unit) =
                larger.min_by(|a, b| a.abs().total_cmp(&b.abs())).filter(|unit| *unit != 0.0)
            else {
                continue;
            };
            let mut changed = self.candidate.clone();
            places.clone().for_each(|index| changed.numbers[index] /= unit);
            if self
                .climber
                .climb(changed.clone(), Aim::Rate, 1)
                .is_some_and(|(own, _)| own >= self.least)
            {
                self.candidate = changed;
            }
            for most in [1.0, 2.0] {
                for index in places.clone() {
                    let rounded = self.candidate.numbers[index].round() + 0.0;
                    if rounded.abs() <= 1.0 || most > 1.0 {
                        self.try_numbers(index..index + 1, &[rounded.clamp(-most, most)]);
                    }
                }
            }
        }
    }
}

/// The nearest law in so many parts; none if there are too few to give each chance one, where that is asked.
fn apportioned(chances: &[f64], parts: f64, is_each_positive: bool) -> Option<Vec<f64>> {
    let least = f64::from(is_each_positive);
    let mut counts =
        Vec::from_iter(chances.iter().map(|chance| (chance * parts).floor().max(least)));
    loop {
        let excess = counts.iter().sum::<f64>() - parts;
        if excess == 0.0 {
            return Some(counts.iter().map(|count| count / parts).collect());
        }
        let owed = |index: usize| excess.signum() * (counts[index] - chances[index] * parts);
        let movable = (0..counts.len()).filter(|&index| excess < 0.0 || counts[index] > least);
        let index = movable.max_by(|&a, &b| owed(a).total_cmp(&owed(b)))?;
        counts[index] -= excess.signum();
    }
}
