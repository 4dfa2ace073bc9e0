//! Q-learning under a fixed behavior policy. The mean field is continuous, and affine on each cone.

use meanpath_linalg::{Matrix, Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_markov::Policy;
use meanpath_ode::{Adaptive, AffineField, Cone, FnField, Scaled, VectorField};

use super::ControlStudy;
use super::common_lyapunov::common_lyapunov;
use super::geometry::{Cones, Geometry};
use crate::affine::{describe_ode, linearize};
use crate::rate::add_rate;
use crate::text::{number, point};
use crate::theorems::{Check, FieldFacts, Noise, melo, piecewise_stable};
use crate::{Analysis, Basis, Depth, Error, Ode, Request, Search, Status, Verdict};

/// What does not depend on the steps.
#[derive(Clone)]
pub(super) struct Found {
    cones: usize,
    basis: Basis,
    /// Melo's margin, and the largest discount at which it would be positive.
    melo: Option<(f64, f64)>,
    /// The weaker tests, as far as they were needed, each with its name and what it asks.
    tests: Vec<(&'static str, &'static str, Check)>,
    stable: Check,
    /// Each stable equilibrium, with its cone and its piece.
    equilibria: Vec<(Vec<f64>, Cone, Matrix)>,
    /// A direction that the field at infinity stretches, its rate, and how that is known.
    ray: Option<(Vec<f64>, f64, Basis)>,
}

/// The plane on which the weights move: the span of the pairs that the behavior takes.
struct Pieces<'a> {
    geometry: &'a Geometry<'a>,
    shares: Vec<f64>,
    moving: Subspace,
    origin: Vec<f64>,
    /// How far rounding may have moved a piece.
    uncertainty: f64,
}

impl ControlStudy<'_> {
    pub(super) fn examine_fixed(
        &self,
        geometry: &Geometry<'_>,
        request: &Request<'_>,
    ) -> Result<Analysis, Error> {
        let (pieces, schedule) = (Pieces::new(geometry)?, &request.settings.step);
        let key = (geometry.class.states()[0], request.settings.initial.clone());
        let found = self
            .fixed
            .get(&key, || pieces.survey(self.step.standard_discount(self.rule), request))?;
        let mut analysis = Analysis::default();
        if let Some((margin, discount)) = found.melo {
            (analysis.melo_margin, analysis.melo_discount) = (Some(margin), Some(discount));
            analysis.add_theorem("melo", melo(margin, pieces.uncertainty, found.basis, schedule));
        }
        found.tests.iter().for_each(|(name, asks, check)| {
            analysis.add_theorem(name, piecewise_stable(asks, check, schedule))
        });
        let lipschitz = Check::of(
            true,
            1e13 * pieces.uncertainty,
            "H is affine on cones and continuous, with a mean slope of at most #",
        );
        let offset = vector::norm(&pieces.field().at(&vec![0.0; geometry.dimension()]));
        analysis.try_theorems(
            &FieldFacts::homogeneous(lipschitz, offset, found.stable.clone()),
            Noise::FiniteChain(geometry.class.states().len()),
            schedule,
        );
        analysis.notes.push(match found.basis {
            Basis::Proved => format!("All {} greedy policies whose cones have an interior were tested.", found.cones),
            Basis::Evidence => format!("There are too many greedy cones to list, so {} were sampled (`[analysis] effort` raises the limit).", found.cones),
        });

        let attractors = found
            .equilibria
            .iter()
            .map(|(x, cone, _)| geometry.attractor(x, std::slice::from_ref(cone)));
        analysis.attractors = Some(attractors.collect::<Result<Vec<_>, _>>()?)
            .filter(|attractors| !attractors.is_empty());
        match (&found.ray, &found.equilibria[..]) {
            (Some((ray, rate, basis)), _) => {
                let direction = geometry.direction(ray);
                analysis.conclude_growth(
                    *basis,
                    &format!("at the rate {} along {}", number(*rate), point(&direction)),
                    schedule,
                );
                analysis.ode = Some(Ode { growing_direction: Some(direction), ..Ode::default() });
            }
            (None, [only]) => {
                self.conclude_at_equilibrium(&mut analysis, &pieces, only, request)?
            }
            (None, []) => analysis.leave_undecided(format!(
                "no stable equilibrium and no growing ray was found, and {}",
                analysis.nearest_miss()
            )),
            (None, several) => analysis.conclude_several(several.len(), schedule),
        }
        if found.ray.is_none() {
            analysis.judge_policies();
        }
        if request.depth == Depth::Figures {
            let (field, piece) = (pieces.field(), |cone: &Cone| {
                geometry.piece(&geometry.preferences(cone), None, Some(&pieces.shares))
            });
            let in_weights =
                FnField::new(self.step.learner.features().count(), |w: &[f64], h: &mut [f64]| {
                    h.copy_from_slice(&self.step.velocity(&pieces.shares, w))
                });
            analysis.forecast.mean_path =
                crate::mean_path::integrated_path(&in_weights, 0, None, request)?;
            geometry.add_portrait(&mut analysis, &field, Some(&piece), request)?;
        }
        Ok(analysis)
    }

    fn conclude_at_equilibrium(
        &self,
        analysis: &mut Analysis,
        pieces: &Pieces<'_>,
        (x, cone, matrix): &(Vec<f64>, Cone, Matrix),
        request: &Request<'_>,
    ) -> Result<(), Error> {
        let (geometry, learner, test) =
            (pieces.geometry, self.step.learner, hurwitz_test(matrix, pieces.uncertainty)?);
        let limit = geometry.weights(x);
        (analysis.limit, analysis.ode) =
            (Some(limit.clone()), Some(describe_ode(None, limit.len(), &test)));

        analysis.conclude_from_theorems(&request.settings.step);
        // On a wall the field has no Jacobian.
        if analysis.verdict == Verdict::Converges
            && geometry.fan.depth(cone, x) > 1e-9 * vector::norm(x)
            && test.abscissa.is_finite()
        {
            let greedy = Policy::deterministic(learner.task().mdp(), &geometry.policy(cone))?;
            add_rate(
                analysis,
                test.abscissa,
                || linearize(learner, self.rule, Some(&greedy), &limit, request),
                request,
            );
        }
        Ok(())
    }
}

impl<'a> Pieces<'a> {
    fn new(geometry: &'a Geometry<'a>) -> Result<Self, Error> {
        let (step, shares) = (geometry.step, geometry.step.shares(geometry.class));
        let taken: Vec<_> = geometry
            .class
            .flows()
            .map(|(k, _)| step.learner.row(k.index))
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        let moving = match taken.len() == geometry.rows().count() {
            true => Subspace::whole(geometry.dimension()),
            false => Subspace::of_rows(&dense::from_rows(
                &taken.iter().map(|&row| &geometry.phi[row]).collect::<Vec<_>>(),
            ))?,
        };
        let longest = vector::max(geometry.rows().map(|row| vector::norm(&geometry.phi[row])));
        let slope = |row: usize| {
            step.own[row].abs() + step.next.row(row).map(|(_, weight)| weight.abs()).sum::<f64>()
        };
        let magnitude: f64 = taken
            .iter()
            .map(|&row| shares[row] * vector::norm(&geometry.phi[row]) * slope(row) * longest)
            .sum();
        let origin = vector::difference(&geometry.start, &moving.project(&geometry.start));
        Ok(Self { geometry, shares, moving, origin, uncertainty: 1e-13 * magnitude })
    }

    fn field(&self) -> impl VectorField + '_ {
        let (geometry, shares) = (self.geometry, &self.shares);
        FnField::new(geometry.dimension(), |x: &[f64], h: &mut [f64]| {
            h.copy_from_slice(
                &geometry.coordinates(&geometry.step.velocity(shares, &geometry.direction(x))),
            )
        })
    }

    fn piece(&self, cone: &Cone) -> Result<AffineField, Error> {
        Ok(self
            .geometry
            .piece(&self.geometry.preferences(cone), None, Some(&self.shares))?
            .restricted(&self.origin, &self.moving)?)
    }

    fn survey(&self, discount: Option<f64>, request: &Request<'_>) -> Result<Found, Error> {
        let Cones { atlas, is_complete } =
            self.geometry.cones(200.0 * (self.geometry.dimension() as f64 + 6.0).powi(3), request);
        let (cones, basis) =
            (atlas.cones, if is_complete { Basis::Proved } else { Basis::Evidence });
        let pieces = cones.iter().map(|cone| self.piece(cone)).collect::<Result<Vec<_>, _>>()?;
        let melo = discount.map(|discount| self.melo(&cones, discount)).transpose()?;

        let steepest = vector::max(
            pieces
                .iter()
                .map(|piece| Ok(dense::quadratic_range(piece.matrix())?.1))
                .collect::<Result<Vec<_>, Error>>()?,
        );
        let mut stable = Check::of(
            steepest < -self.uncertainty,
            steepest,
            "the largest w·A_p w on the unit sphere is #",
        )
        .on(basis);
        let mut tests = vec![("monotone", "Every piece A_p is negative definite", stable.clone())];
        let mut ray = None;
        if !stable.holds() {
            ray = cones
                .iter()
                .zip(&pieces)
                .find_map(|(cone, piece)| self.growing_ray(cone, piece.matrix()));
            stable = match &ray {
                Some((ray, rate, _)) => Check::of(false, *rate, "h_∞(w) = cw on a ray, with c = #")
                    .witnessed_by(&self.geometry.direction(ray)),
                None => common_lyapunov(
                    &pieces.iter().map(AffineField::matrix).collect::<Vec<_>>(),
                    self.uncertainty,
                )?
                .on(basis),
            };
            tests.push((
                "common-lyapunov",
                "One P ≻ 0 has A_pᵀP + PA_p ≺ 0 for every piece",
                stable.clone(),
            ));
        }
        if !stable.holds() && ray.is_none() {
            // A sufficient condition that fails says nothing.
            (stable, ray) = (
                Check::new(Status::Unknown, "no quadratic Lyapunov function was found"),
                self.growth_by_integration()?,
            );
        }
        Ok(Found {
            cones: cones.len(),
            basis,
            melo,
            tests,
            stable,
            equilibria: self.equilibria(&cones, &pieces, is_complete)?,
            ray,
        })
    }

    /// The least eigenvalue of Σ − γ²Σ* over the cones, and the largest γ that keeps it positive.
    fn melo(&self, cones: &[Cone], discount: f64) -> Result<(f64, f64), Error> {
        let (geometry, law) = (self.geometry, self.geometry.class.law());
        let second_moment = |rows: &mut dyn Iterator<Item = (usize, f64)>| {
            let mut sum = Matrix::zeros(geometry.dimension(), geometry.dimension());
            rows.for_each(|(row, weight)| {
                dense::add_outer(&mut sum, weight, &geometry.phi[row], &geometry.phi[row])
            });
            self.moving.restrict(&sum)
        };
        let sigma = second_moment(&mut geometry.rows().map(|row| (row, self.shares[row])));
        let (whitening, mut margin, mut ratio) =
            (dense::whitening(&sigma)?, f64::INFINITY, 0.0_f64);
        for cone in cones {
            let greedy = second_moment(
                &mut geometry.chosen_rows(cone).map(|(state, row)| (row, law[state])),
            );
            margin =
                margin.min(dense::quadratic_range(&(&sigma - &greedy * (discount * discount)))?.0);
            ratio = ratio
                .max(dense::quadratic_range(&(&whitening * greedy * whitening.transpose()))?.1);
        }
        Ok((margin, ratio.sqrt().recip().min(1.0)))
    }

    /// An eigenvector of a piece with a positive eigenvalue that lies in the piece's own cone.
    fn growing_ray(&self, cone: &Cone, matrix: &Matrix) -> Option<(Vec<f64>, f64, Basis)> {
        let rates = dense::eigenvalues(matrix)
            .ok()?
            .into_iter()
            .filter(|&(re, im)| im == 0.0 && re > 1e6 * self.uncertainty);
        rates.flat_map(|(rate, _)| [(rate, 1.0), (rate, -1.0)]).find_map(|(rate, sign)| {
            let near = dense::shifted(matrix, -rate * (1.0 + 1e-9));
            let refine =
                |x: Vec<f64>, _| dense::solve(&near, &x).ok().map(|x| vector::normalized(&x));
            let eigenvector =
                (0..4).try_fold(self.geometry.off_the_axes(&vec![1.0; matrix.nrows()]), refine)?;
            let ray = vector::scaled(sign, &self.moving.embed(&eigenvector));
            let stretches = vector::distance(
                &Scaled::at_infinity(&self.field()).at(&ray),
                &vector::scaled(rate, &ray),
            ) <= 1e-9 * rate;
            let is_unstable = || {
                hurwitz_test(matrix, self.uncertainty)
                    .is_ok_and(|test| matches!(test.stability, Stability::Growing(_)))
            };
            (self.geometry.fan.depth(cone, &ray) >= -1e-12 && stretches && is_unstable())
                .then_some((ray, rate, Basis::Proved))
        })
    }

    /// A solution at infinity that keeps growing without settling on a ray.
    fn growth_by_integration(&self) -> Result<Option<(Vec<f64>, f64, Basis)>, Error> {
        let (field, integrator) = (
            self.field(),
            Adaptive { relative_tolerance: 1e-6, max_steps: 2000, ..Adaptive::default() },
        );
        let search = Search { density: 24.0 / self.moving.dimension() as f64, ..Search::default() };
        for start in search
            .points(self.moving.dimension(), 0.3, 3.0, 1.0)
            .iter()
            .map(|y| self.moving.embed(y))
        {
            let solution =
                integrator.solve_until(&Scaled::at_infinity(&field), &start, 1e300, |x| {
                    (1e9 - vector::norm(x)).min(vector::norm(x) - 1e-6)
                })?;
            if vector::norm(solution.end()) >= 1e9 {
                return Ok(Some((
                    vector::normalized(solution.end()),
                    1e9_f64.ln() / solution.end_time(),
                    Basis::Evidence,
                )));
            }
        }
        Ok(None)
    }

    /// The stable landmarks that lie in their own cones. From a sampled cone, policy iteration goes on.
    fn equilibria(
        &self,
        cones: &[Cone],
        pieces: &[AffineField],
        is_complete: bool,
    ) -> Result<Vec<(Vec<f64>, Cone, Matrix)>, Error> {
        let (fan, mut found) = (&self.geometry.fan, Vec::<(Vec<f64>, Cone, Matrix)>::new());
        for (index, (cone, piece)) in cones.iter().zip(pieces).enumerate() {
            let (mut cone, mut piece) = (cone.clone(), piece.clone());
            for _ in 0..if is_complete || index >= 100 { 1 } else { 30 } {
                let Ok(landmark) = piece.equilibrium() else { break };
                let x = vector::plus_scaled(&self.origin, 1.0, &self.moving.embed(&landmark));
                if fan.depth(&cone, &x) >= -1e-10 * vector::norm(&x) {
                    let is_new = found
                        .iter()
                        .all(|(other, ..)| vector::distance(other, &x) > 1e-8 * vector::norm(&x));
                    if is_new
                        && matches!(
                            hurwitz_test(piece.matrix(), self.uncertainty)?.stability,
                            Stability::Hurwitz(_)
                        )
                    {
                        found.push((x, cone, piece.matrix().clone()));
                    }
                    break;
                } else if !is_complete {
                    cone = fan.cone_at(&x);
                    piece = self.piece(&cone)?;
                }
            }
        }
        Ok(found)
    }
}
