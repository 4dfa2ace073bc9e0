//! The fixed-point equations of the moments at a constant step: Q = LQ + source.
//!
//! As the step α falls, I − L turns singular, and subtracting would lose its digits. So each state's
//! moment is written as Q(s) = d(s)(Q̄ + αR(s)), and (I − L)Q/α is formed term by term. In these
//! unknowns the equations stay regular down to α = 0, where they are Lyapunov's and Poisson's.

mod largest_step;

use std::cell::{Cell, LazyCell};

use meanpath_linalg::{Matrix, dense, solve_operator, vector};
use meanpath_sa::Role;

use super::preconditioner::Preconditioner;
use super::{Affine, MomentOperator};
use crate::process::Steps;
use crate::{Error, Status};

/// The most iterations of one solve, and about how many applications of the operator a typical one takes.
pub(super) const ITERATIONS: usize = 1500;
const APPLICATIONS: f64 = 400.0;
/// With copies, about how many of their periods it takes.
const PERIODS: f64 = 60.0;

/// How the step of each weight depends on the main one: it is `fixed` + that times `following`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Path {
    following: Vec<f64>,
    fixed: Vec<f64>,
}

impl Path {
    fn of(steps: &Steps) -> Self {
        Self {
            following: steps.each(|block| if block.follows_main { block.factor } else { 0.0 }),
            fixed: steps.each(|block| if block.follows_main { 0.0 } else { block.scale() }),
        }
    }

    /// The largest step that does not follow the main one, if there is any.
    fn largest_fixed(&self) -> Option<f64> {
        Some(vector::sup_norm(&self.fixed)).filter(|&step| step > 0.0)
    }

    pub(super) fn sizes(&self, step: f64) -> Vec<f64> {
        vector::plus_scaled(&self.fixed, step, &self.following)
    }

    /// α and the gain of each weight, for this main step. In either case (I − L)/α is a quadratic in the main step.
    fn at(&self, step: f64) -> (f64, Vec<f64>) {
        match self.largest_fixed() {
            None => (step, self.following.clone()),
            Some(fixed) => (fixed, vector::scaled(fixed.recip(), &self.sizes(step))),
        }
    }
}

/// The equations of one class, in the directions that move and about some center.
pub(crate) struct MeanSquare<'a> {
    pub(super) affine: &'a Affine<'a>,
    pub(super) operator: MomentOperator,
    pub(super) path: Path,
    /// d, for each state of the class.
    pub(super) law: Vec<f64>,
    /// The heaviest state. Its R is 0, and Q̄ takes its place among the unknowns.
    pin: usize,
    /// The step at which one update is about as large as the error that it corrects.
    natural_step: f64,
    /// The same for the α of the path.
    natural_alpha: f64,
    /// What each coordinate is counted in, so that memory is about as large as the weights that it is of.
    units: Vec<f64>,
    /// The diagonal of the source W that tests stability. It follows the sizes of the updates.
    pub(super) source: Vec<f64>,
    /// How often the solves so far have applied the operator.
    applications: Cell<usize>,
}

/// The solution of (X − LX)/α = dW at one main step.
#[derive(Clone)]
struct Probe {
    step: f64,
    /// Q̄ and the R(s), of norm 1.
    unknowns: Vec<f64>,
    /// Their norm before that. It has a pole where the radius of L is 1.
    size: f64,
    is_definite: bool,
}

/// The moments of the stationary law, given the state, as deviations from the center.
pub(crate) struct StationaryMoments<'a> {
    pub(super) equations: &'a MeanSquare<'a>,
    pub(super) given_state: Vec<f64>,
}

impl<'a> Affine<'a> {
    /// About how many multiplications one solve of the moment equations takes, if there are any.
    pub(crate) fn mean_square_work(&self) -> Option<f64> {
        let applications = APPLICATIONS.max(PERIODS * self.system.period() as f64);
        let work = applications * MomentOperator::work(&self.system, self.moving.dimension());
        self.system.has_moment_equations().then_some(work)
    }

    pub(crate) fn mean_square(&'a self, steps: &Steps, center: &[f64]) -> MeanSquare<'a> {
        let (class, path) = (self.class(), Path::of(steps));
        let whole_law = class.law();
        let law: Vec<f64> =
            class.states().iter().map(|&state| whole_law[state].max(f64::MIN_POSITIVE)).collect();
        let gains =
            if steps.all_follow_main() { steps.gains(None) } else { vec![1.0; center.len()] };
        let has_memory = self.system.layout.places().iter().any(|place| place.role == Role::Memory);
        let (units, sizes) = match has_memory {
            true => (self.units_of_memory(), vec![1.0; self.moving.dimension()]),
            false => (vec![1.0; self.moving.dimension()], self.uncertainty(&gains).rows),
        };
        let total = vector::dot(&sizes, &sizes);
        let natural_step = Some(self.steepness(&gains).recip())
            .filter(|step| step.is_finite() && !has_memory)
            .unwrap_or(steps.main_step());
        MeanSquare {
            affine: self,
            operator: MomentOperator::new(
                &self.system,
                class.states(),
                center,
                &self.moving,
                &units,
            ),
            path,
            pin: (0..law.len()).max_by(|&i, &j| law[i].total_cmp(&law[j])).unwrap_or(0),
            law,
            natural_step,
            natural_alpha: if has_memory { 1.0 } else { natural_step },
            applications: Cell::new(0),
            units,
            source: sizes.iter().map(|size| size * size / total).collect(),
        }
    }

    /// For each direction that moves, how much its memory grows with the weights; 1 if it is of the weights.
    fn units_of_memory(&self) -> Vec<f64> {
        let layout = &self.system.layout;
        let mut units = vec![1.0; layout.dimension()];
        for place in layout.places().iter().filter(|place| place.role == Role::Memory) {
            let rows = self.matrix.subrows(place.weights.start, place.weights.len());
            let response = rows.split_at_col(layout.carried()).1.norm_l2();
            units[place.weights.clone()].fill(if response.is_normal() { response } else { 1.0 });
        }
        let basis = self.moving.basis();
        let along = |k| vector::norm(&vector::entrywise_product(basis.col_as_slice(k), &units));
        (0..self.moving.dimension()).map(along).collect()
    }
}

impl MeanSquare<'_> {
    /// Whether L has spectral radius below 1 at this main step, and the X that shows it.
    ///
    /// L keeps matrices positive semidefinite. So if X − LX ≻ 0, which is checked of the X that the
    /// solver returns, then the radius is below 1 exactly when X ≻ 0.
    pub(crate) fn test(&self, step: f64) -> Result<(Status, Vec<Matrix>), Error> {
        let (given_state, surplus) = match self.affine.system.copies().next() {
            Some(_) => self.solution_over_period(step)?,
            None => {
                let probe = self.probe(step, ITERATIONS)?;
                (
                    self.given_state(&probe.unknowns, step),
                    vector::scaled(probe.size, &self.surplus(&probe.unknowns, step)),
                )
            }
        };
        let half_source = dense::diagonal(&self.source) * 0.5;
        let is_solved =
            self.blocks(&surplus).all(|block| dense::is_positive_definite(&(block - &half_source)));
        let status = match (is_solved, self.are_definite(&given_state)) {
            (false, _) => Status::Unknown,
            (true, true) => Status::Holds,
            (true, false) => Status::Fails,
        };
        let x = self.weighted(&self.law, given_state);
        Ok((status, self.blocks(&x).map(|block| self.without_units(&block)).collect()))
    }

    /// The stationary moments at a stable main step.
    pub(crate) fn moments(&self, step: f64) -> Result<StationaryMoments<'_>, Error> {
        let order = self.operator.order();
        let origin = vec![0.0; order - 1];
        let mut given_state = self.operator.concentrated(self.law.iter().map(|_| 1.0), &origin);
        if order > 1 {
            let pushes = self.change(given_state.clone(), step);
            let unknowns =
                self.solve(step, &self.pinned(pushes.clone(), &pushes), order, ITERATIONS)?;
            vector::add_scaled(&mut given_state, 1.0, &self.given_state(&unknowns, step));
        }
        Ok(StationaryMoments { equations: self, given_state })
    }

    pub(super) fn source_in_each_state(&self) -> Vec<f64> {
        let order = self.operator.order();
        let mut source = vec![0.0; order * order];
        for (i, entry) in self.source.iter().enumerate() {
            source[i * order + i] = *entry;
        }
        source.repeat(self.law.len())
    }

    fn probe(&self, step: f64, iterations: usize) -> Result<Probe, Error> {
        let solution =
            self.solve(step, &self.source_in_each_state(), self.operator.order() - 1, iterations)?;
        let is_definite = self.are_definite(&self.given_state(&solution, step));
        Ok(Probe {
            step,
            size: vector::norm(&solution),
            unknowns: vector::normalized(&solution),
            is_definite,
        })
    }

    fn solve(
        &self,
        step: f64,
        source: &[f64],
        rows: usize,
        iterations: usize,
    ) -> Result<Vec<f64>, Error> {
        let equations = |unknowns: Vec<f64>| {
            let pulls = vector::scaled(-1.0, &self.change(self.given_state(&unknowns, step), step));
            self.pinned(vector::plus_scaled(&self.mixing(unknowns), 1.0, &pulls), &pulls)
        };
        let guide = LazyCell::new(|| {
            let (alpha, gains) = self.path.at(step);
            let slope = self.operator.mean_slope(&self.law, &gains) * self.natural_alpha;
            let mixing = |unknowns| self.mixing(unknowns);
            Preconditioner::new(&slope, &self.law, self.pin, alpha / self.natural_alpha, mixing)
        });
        self.solve_linear(equations, |q| guide.solve(q), source, rows, iterations)
    }

    /// Solves for the entries (i, j) of each state with j ≤ i < `rows`, but for the corner, which is
    /// the probability of the state. The other entries are held at zero.
    pub(super) fn solve_linear(
        &self,
        equations: impl Fn(Vec<f64>) -> Vec<f64>,
        precondition: impl Fn(Vec<f64>) -> Vec<f64>,
        source: &[f64],
        rows: usize,
        iterations: usize,
    ) -> Result<Vec<f64>, Error> {
        let order = self.operator.order();
        let mut places = Vec::new();
        for first in (0..source.len()).step_by(order * order) {
            for i in 0..rows {
                places.extend(
                    (0..=i.min(order - 2)).map(|j| [first + i * order + j, first + j * order + i]),
                );
            }
        }
        let pack = |q: &[f64]| -> Vec<f64> { places.iter().map(|[at, _]| q[*at]).collect() };
        let unpack = |x: &[f64]| {
            let mut q = vec![0.0; source.len()];
            for ([at, mirror], entry) in places.iter().zip(x) {
                q[*at] = *entry;
                q[*mirror] = *entry;
            }
            q
        };
        if places.is_empty() {
            return Ok(unpack(&[]));
        }
        let apply = |x: &[f64]| {
            self.applications.update(|count| count + 1);
            pack(&equations(unpack(x)))
        };
        Ok(unpack(&solve_operator(
            apply,
            |x: &[f64]| pack(&precondition(unpack(x))),
            &pack(source),
            iterations,
        )?))
    }

    /// `each`, with the mean of `summed` in the place of the pinned state. In that mean, the
    /// mixing between states would cancel, so `summed` leaves it out.
    fn pinned(&self, mut each: Vec<f64>, summed: &[f64]) -> Vec<f64> {
        let size = self.operator.order().pow(2);
        let mean = &mut each[self.pin * size..][..size];
        mean.fill(0.0);
        for (block, mass) in summed.chunks(size).zip(&self.law) {
            vector::add_scaled(mean, *mass, block);
        }
        each
    }

    /// (Q − LQ)/α given each state, in units of the natural step.
    fn surplus(&self, unknowns: &[f64], step: f64) -> Vec<f64> {
        vector::difference(
            &self.mixing(unknowns.to_vec()),
            &self.change(self.given_state(unknowns, step), step),
        )
    }

    /// The part of that which moving between states makes. Q̄ has none.
    fn mixing(&self, unknowns: Vec<f64>) -> Vec<f64> {
        let mut deviations = unknowns;
        let size = deviations.len() / self.law.len();
        deviations[self.pin * size..][..size].fill(0.0);
        self.per_mass(1.0, self.operator.outflow(&self.weighted(&self.law, deviations)))
    }

    /// The part which the updates make, with the other sign, from the moments given each state.
    fn change(&self, given_state: Vec<f64>, step: f64) -> Vec<f64> {
        let (alpha, gains) = self.path.at(step);
        self.per_mass(
            self.natural_alpha,
            self.operator.change(&self.weighted(&self.law, given_state), alpha, &gains),
        )
    }

    /// Q̄ + αR(s) for each state.
    fn given_state(&self, unknowns: &[f64], step: f64) -> Vec<f64> {
        let size = self.operator.order().pow(2);
        let common = &unknowns[self.pin * size..][..size];
        let alpha = self.path.at(step).0 / self.natural_alpha;
        let mut moments = Vec::with_capacity(unknowns.len());
        for (state, own) in unknowns.chunks(size).enumerate() {
            let share = if state == self.pin { 0.0 } else { alpha };
            moments.extend(common.iter().zip(own).map(|(common, own)| common + share * own));
        }
        moments
    }

    /// Each state's matrix times its mass.
    pub(super) fn weighted(&self, masses: &[f64], mut q: Vec<f64>) -> Vec<f64> {
        let size = q.len() / masses.len();
        for (block, mass) in q.chunks_mut(size).zip(masses) {
            block.iter_mut().for_each(|entry| *entry *= mass);
        }
        q
    }

    pub(super) fn per_mass(&self, factor: f64, q: Vec<f64>) -> Vec<f64> {
        self.weighted(&self.law.iter().map(|mass| factor / mass).collect::<Vec<_>>(), q)
    }

    /// Each state's matrix, without the row and the column of the appended 1.
    fn blocks<'q>(&self, q: &'q [f64]) -> impl Iterator<Item = Matrix> + 'q {
        let order = self.operator.order();
        q.chunks(order * order)
            .map(move |block| Matrix::from_fn(order - 1, order - 1, |i, j| block[i * order + j]))
    }

    fn without_units(&self, moments: &Matrix) -> Matrix {
        dense::scaled_rows(&self.units, moments) * dense::diagonal(&self.units)
    }

    fn are_definite(&self, q: &[f64]) -> bool {
        self.blocks(q).all(|block| dense::is_positive_definite(&block))
    }
}

impl StationaryMoments<'_> {
    /// The mean, less the center, and the covariance of all the weights, when the state has
    /// this law. A periodic chain's law goes round, and the moments with it.
    pub(crate) fn under(&self, law: &[f64]) -> (Vec<f64>, Matrix) {
        let MeanSquare { affine, operator, units, .. } = self.equations;
        let masses: Vec<f64> = affine.class().states().iter().map(|&state| law[state]).collect();
        let masses = vector::scaled(masses.iter().sum::<f64>().recip(), &masses);
        let (mean, covariance) = operator
            .mean_and_covariance(&self.equations.weighted(&masses, self.given_state.clone()));
        let (mean, covariance) =
            (vector::entrywise_product(units, &mean), self.equations.without_units(&covariance));
        (affine.moving.embed(&mean), affine.moving.extend(&covariance))
    }
}
