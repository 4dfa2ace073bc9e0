//! Softmax behavior. The mean field is smooth, and steeper the lower the temperature.

use meanpath_linalg::vector;
use meanpath_ode::{Adaptive, FnField, VectorField};
use meanpath_sa::Exploration;

use super::geometry::Geometry;
use super::sarsa_bound::{policy_lipschitz, sufficient_lipschitz};
use super::{BranchPoint, RestPoint, Softmax};
use crate::affine::describe_ode;
use crate::general::{Equilibrium, find_equilibria};
use crate::one_step::Backup;
use crate::text::{number, point};
use crate::theorems::{Check, lipschitz_sarsa, smooth_policy};
use crate::{Analysis, AttractorKind, Basis, Depth, Error, Request, Search};

/// The temperature falls by this factor from one point of the branch to the next.
const COOLING: f64 = 0.7;

pub(super) fn examine(
    geometry: &Geometry<'_>,
    temperature: f64,
    request: &Request<'_>,
) -> Result<Analysis, Error> {
    let dimension = geometry.dimension() as f64;
    let each_value = (geometry.class.states().len() as f64).powi(3)
        + 1000.0 * geometry.step.next.entries() as f64
        + 2e4;
    request.afford(3000.0 * (dimension + 10.0) * each_value)?;
    let (field, schedule) = (field(geometry, temperature), &request.settings.step);
    let hot = geometry
        .piece(&vec![0.0; geometry.phi.len()], Some(Exploration::Softmax(1.0)), None)?
        .equilibrium()
        .unwrap_or(geometry.start.clone());
    let size = Some(vector::norm(&hot)).filter(|&size| size > 0.0).unwrap_or(1.0);
    let search = Search { density: 8.0 / dimension, ..Search::default() };
    let starts: Vec<_> = [hot.clone(), geometry.start.clone()]
        .into_iter()
        .chain(search.points(hot.len(), size / 3.0, 30.0 * size, 1.0))
        .collect();

    let integrator =
        Adaptive { relative_tolerance: 1e-5, absolute_tolerance: 1e-9 * size, max_steps: 250 };
    let far = 1e6 * (size + vector::norm(&geometry.start));
    let follow = |start: &Vec<f64>| {
        Ok(integrator.solve_until(&field, start, 1e12, |x| far - vector::norm(x))?.end().to_vec())
    };
    let ends = starts.iter().map(follow).collect::<Result<Vec<_>, Error>>()?;
    let equilibria = find_equilibria(&field, &[&ends[..], &starts].concat(), far)?;
    let stable: Vec<&Equilibrium> =
        equilibria.iter().filter(|equilibrium| equilibrium.is_hurwitz()).collect();

    let attractors = stable.iter().map(|equilibrium| {
        geometry.attractor(&equilibrium.point, &[geometry.fan.cone_at(&equilibrium.point)])
    });
    let rest_point = |e: &Equilibrium| RestPoint {
        kind: AttractorKind::Interior,
        point: geometry.weights(&e.point),
        is_stable: e.is_hurwitz(),
    };
    let mut analysis = Analysis {
        basis: Some(Basis::Evidence),
        attractors: Some(attractors.collect::<Result<_, _>>()?),
        equilibria: Some(equilibria.iter().map(rest_point).collect()),
        ..Analysis::default()
    };
    let mut softmax =
        Softmax { lipschitz: policy_lipschitz(geometry, temperature), ..Softmax::default() };
    match (starts.iter().zip(&ends).find(|(_, end)| vector::norm(end) >= far), &stable[..]) {
        (Some((start, _)), _) => analysis.conclude_growth(Basis::Evidence, &format!("without bound from {}", point(&geometry.weights(start))), schedule),
        (None, []) => analysis.leave_undecided("the mean ODE has no stable equilibrium that the search could find; a higher temperature may give one"),
        (None, [only]) => {
            (analysis.limit, analysis.ode) = (Some(geometry.weights(&only.point)), Some(describe_ode(None, hot.len(), &only.test)));
            if matches!(geometry.step.backup, Backup::Following(Exploration::Softmax(_))) && request.depth > Depth::Limit {
                softmax.sufficient_lipschitz = analysis.optional("the sufficient constant C₀", sufficient_lipschitz(geometry, &only.point, request));
                analysis.add_theorem("lipschitz-sarsa", lipschitz_sarsa(softmax.lipschitz, softmax.sufficient_lipschitz, schedule));
            }
            let farthest = vector::max(ends.iter().map(|end| vector::distance(end, &only.point)));
            let attracts = Check::of(farthest <= 0.02 * size.max(vector::norm(&only.point)), farthest, "the sampled solutions end within # of it").sampled();
            analysis.add_theorem("smooth-policy", smooth_policy(softmax.lipschitz, &attracts, schedule));
            analysis.conclude_from_theorems(schedule);
        }
        (None, several) => analysis.conclude_several(several.len(), schedule),
    }
    analysis.judge_policies();
    if request.depth > Depth::Limit {
        let followed = request
            .afford(3e4 * (dimension + 10.0) * each_value)
            .and_then(|()| follow_branch(geometry, temperature, &hot, &starts, &mut softmax));
        analysis.optional("the equilibria at other temperatures", followed);
        analysis.advice.extend(softmax.critical_temperature.map(|critical| {
            format!(
                "The equilibrium is unique and stable down to a temperature of about {}.",
                number(critical)
            )
        }));
    }
    analysis.softmax = Some(softmax);
    if request.depth == Depth::Figures {
        let in_weights = FnField::new(geometry.weights(&hot).len(), |w: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&geometry.direction(&field.at(&geometry.coordinates(w))))
        });
        analysis.forecast.mean_path =
            crate::mean_path::integrated_path(&in_weights, 0, None, request)?;
        geometry.add_portrait(&mut analysis, &field, None, request)?;
    }
    Ok(analysis)
}

/// h(w) = A(w)w + b(w); NaN where it cannot be computed.
fn field<'a>(geometry: &'a Geometry<'a>, temperature: f64) -> impl VectorField + 'a {
    FnField::new(geometry.dimension(), move |x: &[f64], h: &mut [f64]| {
        let values: Vec<f64> = geometry.phi.iter().map(|phi| vector::dot(phi, x)).collect();
        match geometry.piece(&values, Some(Exploration::Softmax(temperature)), None) {
            Ok(piece) => piece.evaluate(x, h),
            Err(_) => h.fill(f64::NAN),
        }
    })
}

/// Cools from where the policy is all but uniform to well below the case's own temperature.
fn follow_branch(
    geometry: &Geometry<'_>,
    own: f64,
    hot: &[f64],
    starts: &[Vec<f64>],
    softmax: &mut Softmax,
) -> Result<(), Error> {
    let spread = policy_lipschitz(geometry, 1.0) * vector::norm(hot);
    let (highest, lowest) = ((30.0 * spread).max(own), (spread / 300.0).min(own).max(own * 1e-3));
    let at = |temperature: f64, known: &[Vec<f64>]| {
        find_equilibria(&field(geometry, temperature), &[known, starts].concat(), 1e12)
    };
    let is_sound = |found: &[Equilibrium]| matches!(found, [only] if only.is_hurwitz());
    let (mut followed, mut known) = (hot.to_vec(), Vec::new());
    for temperature in
        std::iter::successors(Some(highest), |temperature| Some(temperature * COOLING))
            .take_while(|&t| t >= lowest * COOLING)
            .take(60)
    {
        let found = at(temperature, &known)?;
        known = found.iter().map(|equilibrium| equilibrium.point.clone()).collect();
        if !is_sound(&found) && softmax.critical_temperature.is_none() && !softmax.branch.is_empty()
        {
            let (mut lost, mut sound, mut seeds) =
                (temperature, temperature / COOLING, [&known[..], &[followed.clone()]].concat());
            for _ in 0..10 {
                let middle = (lost * sound).sqrt();
                match at(middle, &seeds)? {
                    found if is_sound(&found) => sound = middle,
                    found => {
                        (lost, seeds) = (
                            middle,
                            found
                                .into_iter()
                                .map(|equilibrium| equilibrium.point)
                                .chain([followed.clone()])
                                .collect(),
                        )
                    }
                }
            }
            softmax.critical_temperature = Some(sound);
        }
        let nearest = found.iter().min_by(|a, b| {
            vector::distance(&a.point, &followed).total_cmp(&vector::distance(&b.point, &followed))
        });
        let Some(nearest) = nearest else { break };
        followed.clone_from(&nearest.point);
        softmax.branch.push(BranchPoint {
            temperature,
            point: geometry.weights(&followed),
            abscissa: nearest.test.abscissa,
            equilibria: found.len(),
        });
    }
    Ok(())
}
