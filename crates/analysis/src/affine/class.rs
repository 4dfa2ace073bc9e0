//! The verdict within one closed class.

use std::sync::OnceLock;

use meanpath_linalg::{HurwitzTest, Matrix, Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_markov::{ClosedClass, Tails, TraceChain};
use meanpath_ode::AffineField;
use meanpath_sa::{Schedule, Settings};

use super::facts::{affine_facts, describe_ode, hurwitz_check};
use super::mean_field::MeanField;
use super::system::{Direction, LinearSystem, Vector};
use crate::memo::Memo;
use crate::rate::{Linearization, LongRunNoise, add_rate};
use crate::text::{number, point};
use crate::theorems::{Check, Noise, two_time_scales};
use crate::{Analysis, Basis, Depth, Error, Request, TraceTails, Verdict};

/// What each weight's step is, in the long run, as a multiple of the main step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Gains(pub(super) Vec<f64>);

pub(crate) struct ClassStudy {
    pub(super) noise: TraceChain,
    pub(super) moving: Subspace,
    mean: MeanField,
    /// Whether the states on the way into the class move the weights in further directions.
    leaves_residue: bool,
    tails: OnceLock<Tails>,
    tests: Memo<Gains, HurwitzTest>,
    long_run_noises: Memo<Vec<f64>, LongRunNoise>,
    pub(super) largest_steps: Memo<Gains, f64>,
}

/// A stable case, as the later stages need it.
pub(super) struct Stable<'a> {
    pub(super) class: &'a ClassStudy,
    pub(super) system: &'a LinearSystem<'a>,
    pub(super) gains: Gains,
    pub(super) test: HurwitzTest,
    /// Secondary weights first.
    pub(super) limit: Vec<f64>,
}

impl ClassStudy {
    pub(crate) fn new(system: &LinearSystem<'_>, class: &ClosedClass) -> Result<Self, Error> {
        let noise = TraceChain::new(class.clone(), system.traces.to_vec())?;
        let moving = system.moving_subspace(class.states())?;
        let approaches =
            if system.classes.transient.is_empty() { Vec::new() } else { class.approaches() };
        let leaves_residue = !approaches.is_empty()
            && system.moving_subspace(&[class.states(), &approaches].concat())?.dimension()
                > moving.dimension();
        let mean = MeanField::at(system, &noise, &noise.mean()?)?;
        let (tests, long_run_noises, largest_steps) = (Memo::new(), Memo::new(), Memo::new());
        Ok(Self {
            noise,
            moving,
            mean,
            leaves_residue,
            tails: OnceLock::new(),
            tests,
            long_run_noises,
            largest_steps,
        })
    }

    pub(super) fn probability(&self) -> f64 {
        self.noise.class().probability()
    }

    pub(super) fn field(&self) -> &AffineField {
        &self.mean.field
    }

    pub(super) fn examine(
        &self,
        system: &LinearSystem<'_>,
        request: &Request<'_>,
    ) -> Result<Analysis, Error> {
        let (settings, gains) = (request.settings, self.gains(system, request.settings));
        let start = settings.start(system.secondary, system.main);
        let frozen = vector::difference(&start, &self.moving.project(&start));
        let field = self.field().with_gains(&gains.0)?;
        let moving_field = field.restricted(&frozen, &self.moving)?;
        let mut analysis = Analysis::default();
        let scales = two_scales(system, settings);
        let test = match scales {
            Some(scales) => {
                self.test_two_scales(&mut analysis, system, moving_field.matrix(), scales)?
            }
            None => self.tests.get(&gains, || {
                Ok(hurwitz_test(
                    moving_field.matrix(),
                    self.uncertainty() * vector::sup_norm(&gains.0),
                )?)
            })?,
        };
        let limit = match test.stability {
            Stability::Hurwitz(_) => Some(without_dust(vector::plus_scaled(
                &frozen,
                1.0,
                &self.moving.embed(&moving_field.equilibrium()?),
            ))),
            _ => None,
        };
        analysis.limit = limit
            .as_ref()
            .filter(|_| !self.leaves_residue)
            .map(|limit| limit[system.secondary..].to_vec());
        if request.depth == Depth::Limit {
            return Ok(analysis);
        }

        let noise = self.structure(system);
        analysis.ode = Some(describe_ode(Some(&field), system.main, &test));
        analysis.trace = self
            .tails(system)
            .map(|Tails { bounded, tail_index }| TraceTails { bounded, tail_index });
        if scales.is_none() {
            let for_martingales = noise == Noise::Independent || system.values.is_none();
            analysis.try_theorems(
                &affine_facts(&moving_field, &test, self.lipschitz(noise), for_martingales)?,
                noise,
                &settings.step,
            );
            let witnesses = analysis
                .theorems
                .values_mut()
                .flat_map(|theorem| &mut theorem.assumptions)
                .filter_map(|assumption| assumption.witness.as_mut());
            witnesses.for_each(|witness| *witness = self.moving.embed(witness));
        }
        match (&test.stability, limit) {
            (Stability::Growing(growth), _) if scales.is_none() => {
                self.conclude_growth(&mut analysis, system, request, &self.moving.embed(&growth.direction), &field);
            }
            (_, Some(limit)) => Stable { class: self, system, gains, test, limit }.conclude(&mut analysis, request, scales.is_some()),
            _ if scales.is_some() => analysis.leave_undecided(analysis.nearest_miss()),
            _ => analysis.leave_undecided(format!(
                "A has an eigenvalue of real part {}, too near 0 to tell its sign; nearly dependent or badly scaled features \
                 cause that, as does a setting on the edge of stability",
                number(test.abscissa)
            )),
        }
        Ok(analysis)
    }

    fn gains(&self, system: &LinearSystem<'_>, settings: &Settings) -> Gains {
        let (eta, schedule) = settings.secondary_schedule();
        let ratio = if two_scales(system, settings).is_some() {
            1.0
        } else {
            eta * schedule.scale() / settings.step.scale()
        };
        let mut gains = [vec![ratio; system.secondary], vec![1.0; system.main]].concat();
        if system.counts_locally(settings) {
            // A weight that is updated in a share p of the steps has counted about pn of them.
            let shares = self.update_shares(system);
            gains
                .iter_mut()
                .zip(shares)
                .filter(|(_, share)| *share > 0.0)
                .for_each(|(gain, share)| *gain /= share.powf(settings.step.power()));
        }
        Gains(gains)
    }

    /// The share of the steps at which each weight is written.
    fn update_shares(&self, system: &LinearSystem<'_>) -> Vec<f64> {
        let mut shares = vec![0.0; system.dimension()];
        for (k, flow) in self.noise.class().flows() {
            for update in system.drift() {
                let is_written = system.writes_all
                    || update.parts.iter().any(|part| part.coefficients[k.index] != 0.0);
                if let (Direction::Along(Vector::Row(lookup)), true) =
                    (&update.direction, is_written)
                {
                    lookup
                        .table
                        .row(lookup.row(k.index))
                        .for_each(|(j, _)| shares[update.target + j] += flow);
                }
            }
        }
        shares
    }

    /// How far rounding may have moved A. Elimination finds d almost exactly; the iterative solves
    /// of a large chain do not.
    fn uncertainty(&self) -> f64 {
        self.mean.magnitude
            * match (self.noise.class().states().len(), self.noise.traces().len()) {
                (2001.., _) => 1e-9,
                (_, 0) => 1e-14,
                (301.., _) => 1e-12,
                _ => 1e-13,
            }
    }

    fn tails(&self, system: &LinearSystem<'_>) -> Option<Tails> {
        (!system.traces.is_empty()).then(|| *self.tails.get_or_init(|| self.noise.tails()))
    }

    fn structure(&self, system: &LinearSystem<'_>) -> Noise {
        let states = self.noise.class().states().len();
        let forgets = |trace: &meanpath_markov::Trace| {
            trace.delays.is_some() || trace.decay.iter().all(|&decay| decay == 0.0)
        };
        match self.tails(system) {
            _ if system.is_independent => Noise::Independent,
            Some(tails) if !system.traces.iter().all(forgets) => Noise::Traces(states, tails),
            _ => Noise::FiniteChain(states),
        }
    }

    fn lipschitz(&self, noise: Noise) -> Check {
        match noise {
            Noise::Traces(_, tails) => Check::of(
                true,
                tails.tail_index,
                "L grows like the traces, whose tail index # is above 1",
            ),
            _ => Check::of(
                true,
                self.mean.magnitude,
                "H is affine with finitely many matrices, of mean size #",
            ),
        }
    }

    /// Adds the theorem for two time scales, and returns the test of the part that decides.
    fn test_two_scales(
        &self,
        analysis: &mut Analysis,
        system: &LinearSystem<'_>,
        a: &Matrix,
        scales: [Schedule; 2],
    ) -> Result<HurwitzTest, Error> {
        let basis = self.moving.basis();
        let split = (0..basis.ncols())
            .filter(|&k| vector::norm(&basis.col_as_slice(k)[..system.secondary]) > 0.5)
            .count();
        let secondary_is_fast = scales[0].power() < scales[1].power();
        let (fast, slow) = if secondary_is_fast {
            (0..split, split..a.nrows())
        } else {
            (split..a.nrows(), 0..split)
        };
        let block = |rows: &std::ops::Range<usize>, columns: &std::ops::Range<usize>| {
            a.get(rows.clone(), columns.clone()).to_owned()
        };
        let fast_test = hurwitz_test(&block(&fast, &fast), self.uncertainty())?;
        let (slow_check, deciding) = match fast_test.stability {
            Stability::Hurwitz(_) => {
                let settled = dense::solve_many(&block(&fast, &fast), &block(&fast, &slow))?;
                let response = dense::solve_many(
                    &block(&fast, &fast).transpose().to_owned(),
                    &block(&slow, &fast).transpose().to_owned(),
                )?;
                let uncertainty =
                    self.uncertainty() * (1.0 + settled.norm_l2()) * (1.0 + response.norm_l2());
                let test = hurwitz_test(
                    &(block(&slow, &slow) - block(&slow, &fast) * settled),
                    uncertainty,
                )?;
                (hurwitz_check(&test), test)
            }
            _ => (
                Check::new(crate::Status::Unknown, "the fast weights do not settle"),
                fast_test.clone(),
            ),
        };
        let ordered = if secondary_is_fast { scales } else { [scales[1], scales[0]] };
        analysis.add_theorem(
            "two-time-scales",
            two_time_scales(
                &hurwitz_check(&fast_test),
                &slow_check,
                self.structure(system),
                ordered,
            ),
        );
        analysis.notes.push(
            "With two time scales, the eigenvalues shown are those of the part that decides."
                .into(),
        );
        Ok(deciding)
    }

    fn conclude_growth(
        &self,
        analysis: &mut Analysis,
        system: &LinearSystem<'_>,
        request: &Request<'_>,
        direction: &[f64],
        field: &AffineField,
    ) {
        let direction = without_dust(direction.to_vec());
        let abscissa = analysis.ode.as_ref().and_then(|ode| ode.abscissa).unwrap_or(f64::NAN);
        let mut growth = format!("at the rate {} along {}", number(abscissa), point(&direction));
        let is_dormant = || {
            request.afford(
                1e3 * system.chain.transition_count() as f64 * (system.dimension() as f64).powi(3),
            )?;
            let excited = system.excited_subspace(
                &self.noise,
                &request.settings.start(system.secondary, system.main),
            )?;
            Ok::<_, Error>(
                hurwitz_test(&excited.restrict(field.matrix()), 0.0)?.abscissa
                    <= self.uncertainty(),
            )
        };
        if is_dormant() == Ok(true) {
            growth += ", although neither this start nor any noise excites it, so these runs will not show it";
        }
        analysis.conclude_growth(Basis::Proved, &growth, &request.settings.step);
        analysis.ode.iter_mut().for_each(|ode| ode.growing_direction = Some(direction.clone()));
    }

    pub(super) fn mean_path(
        &self,
        system: &LinearSystem<'_>,
        request: &Request<'_>,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let shares = system.counts_locally(request.settings).then(|| self.update_shares(system));
        crate::mean_path::affine_path(self.field(), system.secondary, shares.as_deref(), request)
    }

    /// The linearization at a limit, on which the rate depends.
    pub(crate) fn linearize(
        &self,
        system: &LinearSystem<'_>,
        limit: &[f64],
        request: &Request<'_>,
    ) -> Result<Linearization, Error> {
        let gains = self.gains(system, request.settings).0;
        let scale = |noise: LongRunNoise| {
            let gained = Matrix::from_fn(gains.len(), gains.len(), |i, j| {
                gains[i] * noise.covariance[(i, j)] * gains[j]
            });
            LongRunNoise { covariance: self.moving.restrict(&gained), ..noise }
        };
        Ok(Linearization {
            matrix: self.moving.restrict(self.field().with_gains(&gains)?.matrix()),
            noise: self
                .long_run_noises
                .get(&limit.to_vec(), || self.long_run_noise(system, limit, request))
                .map(scale),
            to_main: self.moving.basis().get(system.secondary.., ..).to_owned(),
        })
    }

    fn long_run_noise(
        &self,
        system: &LinearSystem<'_>,
        limit: &[f64],
        request: &Request<'_>,
    ) -> Result<LongRunNoise, Error> {
        let (chain, [n, m]) = (
            &system.chain,
            [system.dimension(), self.noise.component_count()].map(|count| count as f64),
        );
        let states = chain.states() as f64;
        let each_solve = if states <= 1000.0 {
            states * states
        } else {
            200.0 * chain.transition_count() as f64
        };
        request.afford(
            8.0 * chain.transition_count() as f64 * n * (n + m)
                + 4.0 * m * (n + m) * each_solve
                + 100.0 * states * m * (n + m),
        )?;
        if !system.is_faithful && chain.states() > 1 {
            return Err(Error::Unsupported("the noise takes too many values to list".into()));
        }
        let mut is_silent = true;
        let mut covariance = self.noise.long_run_covariance(system.dimension(), |k| {
            system.entries(system.drift(), &self.noise, limit, k.index)
        })?;
        for (k, flow) in self.noise.class().flows() {
            is_silent = is_silent
                && system.entries(&system.updates, &self.noise, limit, k.index).is_empty();
            for update in system.updates.iter().filter(|update| update.is_white_noise) {
                let entries = system.entries([update], &self.noise, limit, k.index);
                entries.iter().for_each(|entry| {
                    covariance[(entry.row, entry.row)] += flow * entry.value * entry.value
                });
            }
        }
        Ok(LongRunNoise { covariance, is_silent })
    }
}

impl Stable<'_> {
    fn conclude(&self, analysis: &mut Analysis, request: &Request<'_>, has_two_scales: bool) {
        let (settings, main) = (request.settings, &self.limit[self.system.secondary..]);
        analysis.limit = Some(main.to_vec());
        if settings.step.is_constant() && !has_two_scales {
            self.conclude_constant_step(analysis, request);
        } else {
            analysis.conclude_from_theorems(&settings.step);
            let secondary = settings.secondary_schedule().1;
            let gains_drift = self.system.counts_locally(settings)
                || (self.system.secondary > 0 && secondary.offset() != settings.step.offset());
            if analysis.verdict == Verdict::Converges && gains_drift && !has_two_scales {
                analysis.basis = Some(Basis::Evidence);
                analysis.sentence = format!(
                    "Appears to converge to {}: the theorem applies to the ratios that the weights' steps tend to.",
                    point(main)
                );
            }
        }
        if self.class.leaves_residue {
            self.conclude_residue(analysis, main);
        } else if analysis.verdict == Verdict::Converges
            && !has_two_scales
            && self.class.moving.dimension() > 0
        {
            add_rate(
                analysis,
                self.test.abscissa,
                || self.class.linearize(self.system, &self.limit, request),
                request,
            );
        }
    }

    fn conclude_residue(&self, analysis: &mut Analysis, main: &[f64]) {
        let recurrent = self.system.values.as_ref().map(|lookup| {
            let rows: std::collections::BTreeSet<_> =
                self.class.noise.class().flows().map(|(k, _)| lookup.row(k.index)).collect();
            rows.into_iter().map(|row| (row, lookup.table.dot(row, main))).collect()
        });
        analysis.conclude_residue(recurrent);
    }
}

impl Analysis {
    /// Concludes for a stable case in which transient states move weights that nothing moves back.
    pub(crate) fn conclude_residue(&mut self, recurrent_values: Option<Vec<(usize, f64)>>) {
        (self.limit, self.recurrent_values, self.constant_step) = (None, recurrent_values, None);
        if let (Verdict::Converges | Verdict::Fluctuates, Some(basis)) = (self.verdict, self.basis)
        {
            let sentence = "Several limits: the values of the recurrent states settle, but transient states move other weights \
                            a few times and leave them wherever that ends.";
            self.conclude(Verdict::SeveralLimits, basis, sentence.into());
        }
    }
}

/// The secondary and the main schedule, if their ratio tends to 0 or ∞.
fn two_scales(system: &LinearSystem<'_>, settings: &Settings) -> Option<[Schedule; 2]> {
    let secondary = settings.secondary_schedule().1;
    (system.secondary > 0 && secondary.power() != settings.step.power())
        .then_some([secondary, settings.step])
}

/// Sets to zero the entries that are only rounding beside the largest.
fn without_dust(mut x: Vec<f64>) -> Vec<f64> {
    let floor = 1e-14 * vector::sup_norm(&x);
    x.iter_mut().filter(|entry| entry.abs() <= floor).for_each(|entry| *entry = 0.0);
    x
}
