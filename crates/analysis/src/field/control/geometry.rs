//! The greedy cones of a closed class, and the affine piece of the mean field in each.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::ClosedClass;
use meanpath_ode::{AffineField, Atlas, Cone, Fan};

use crate::field::one_step::{Backup, OneStep};
use crate::field::{Chart, MeanOde, Slope};
use crate::request::Budget;
use crate::{Error, Search};

/// Beyond this many weights, a matrix for each cone is too much.
const LARGEST_DIMENSION: usize = 100;
/// The most cones that are listed whatever the effort, and how many points are sampled if there are more.
const MOST_CONES: usize = 500_000;
const SAMPLED_CONES: usize = 2000;

/// Pieces and cones are in the coordinates of `space`. The rest of the weights changes no value in the class.
pub(crate) struct Geometry<'a> {
    pub(crate) step: Arc<OneStep<'a>>,
    pub(crate) class: ClosedClass,
    /// The span of the class's features.
    pub(crate) space: Subspace,
    /// The features of each pair; empty outside the class.
    pub(super) phi: Vec<Vec<f64>>,
    /// Those of the class, side by side.
    columns: Matrix,
    /// A group for each state of the class, with an option for each action that it has.
    pub(crate) fan: Fan,
}

/// Some cones, and whether they are all.
pub(super) struct Cones {
    pub(super) atlas: Atlas,
    pub(super) is_complete: bool,
}

impl<'a> Geometry<'a> {
    pub(crate) fn new(step: Arc<OneStep<'a>>, class: &ClosedClass) -> Result<Self, Error> {
        let features = step.learner.features();
        if features.count() > LARGEST_DIMENSION {
            return Err(Error::unsupported(format!(
                "control with features is analyzed for at most {LARGEST_DIMENSION} weights, not {}",
                features.count()
            )));
        }
        let rows: Vec<usize> =
            class.states().iter().flat_map(|&state| step.rows_of(state)).collect();
        let space = features.span(&rows)?;
        if space.dimension() == 0 {
            return Err(Error::unsupported(
                "the states that keep being visited have no features, so nothing is learned there",
            ));
        }
        let mut phi = vec![Vec::new(); features.rows()];
        for &row in &rows {
            phi[row] = space.coordinates(&features.dense_row(row));
        }
        let columns = dense::from_columns(&Vec::from_iter(rows.iter().map(|&row| &phi[row])));
        let options = |&state: &usize| step.rows_of(state).map(|row| phi[row].clone()).collect();
        let fan = Fan::new(space.dimension(), class.states().iter().map(options).collect())?;
        Ok(Self { step, class: class.clone(), space, phi, columns, fan })
    }

    pub(crate) fn dimension(&self) -> usize {
        self.space.dimension()
    }

    /// The pairs of the class.
    pub(crate) fn rows(&self) -> impl Iterator<Item = usize> + '_ {
        self.class.states().iter().flat_map(|&state| self.step.rows_of(state))
    }

    pub(crate) fn chart(&self, start: &[f64]) -> Chart<'_> {
        Chart::through(start, &self.space)
    }

    pub(crate) fn takes_every_action(&self) -> bool {
        let behavior = self.step.learner.task().behavior().probabilities();
        self.rows().all(|pair| behavior[pair] > 0.0)
    }

    /// The length of the longest feature vector.
    pub(super) fn longest_features(&self) -> f64 {
        vector::max(self.rows().map(|row| vector::norm(&self.phi[row])))
    }

    /// Whether the states on the way into the class move weights that the class does not.
    pub(crate) fn leaves_residue(&self) -> Result<bool, Error> {
        let learner = self.step.learner;
        let dimension = |states: &[usize]| {
            let leaving = states.iter().flat_map(|&state| learner.chain().leaving(state));
            let taken: Vec<usize> = leaving.map(|k| learner.row(k.index)).collect();
            learner.features().span(&taken).map(|span| span.dimension())
        };
        let visited = [self.class.states(), &self.class.approaches()].concat();
        Ok(dimension(&visited)? > dimension(self.class.states())?)
    }

    /// Every cone with an interior, at `each` operations a cone; a sample if they are too many.
    pub(super) fn cones(&self, each: f64, budget: Budget<'_>) -> Result<Cones, Error> {
        let each = each + 300.0 * (self.rows().count() * (self.dimension() + 2).pow(2)) as f64;
        let most = ((budget.planned_work() / each) as usize).min(MOST_CONES);
        if self.fewest_cones() <= most as f64 {
            let goes_on =
                |count: usize| count <= most && budget.afford(count as f64 * each).is_ok();
            if let Some(atlas) = self.fan.atlas_while(goes_on) {
                return Ok(Cones { atlas, is_complete: true });
            }
            budget.afford(most as f64 * each)?;
        }
        let sampled = self.sampled_cones();
        budget.afford(sampled.len().min(most) as f64 * each)?;
        Ok(Cones { atlas: Atlas { cones: sampled, facets: Vec::new() }, is_complete: false })
    }

    /// The distinct cones of some points.
    fn sampled_cones(&self) -> Vec<Cone> {
        let mut cones = self.cones_at_random(SAMPLED_CONES);
        cones.dedup();
        cones
    }

    /// Chao's estimate of how many cones there are at least, from those that a sample meets once and twice.
    fn fewest_cones(&self) -> f64 {
        // A larger sample sees more of the narrow cones, and is worth it for as long as it is cheap.
        const WORK: usize = 20_000_000;
        let count = (WORK / (self.rows().count() * self.dimension()))
            .clamp(SAMPLED_CONES, 10 * SAMPLED_CONES);
        let cones = self.cones_at_random(count);
        let met: Vec<usize> = cones.chunk_by(Cone::eq).map(<[Cone]>::len).collect();
        let [once, twice] =
            [1, 2].map(|times| met.iter().filter(|&&own| own == times).count() as f64);
        met.len() as f64 + once * (once - 1.0) / (2.0 * (twice + 1.0))
    }

    /// The cones of so many points, in order.
    fn cones_at_random(&self, count: usize) -> Vec<Cone> {
        let search =
            Search { density: count as f64 / self.dimension() as f64, ..Search::default() };
        let points = search.points(self.dimension(), 1.0, 10.0, 1.0);
        let mut cones: Vec<Cone> =
            points.iter().map(|x| self.fan.cone_at(&off_the_axes(x))).collect();
        cones.sort();
        cones
    }

    /// Each state of the class, with the row that a cone chooses there.
    pub(crate) fn chosen_rows<'s>(
        &'s self,
        cone: &'s [usize],
    ) -> impl Iterator<Item = (usize, usize)> + 's {
        let choices = self.class.states().iter().zip(cone);
        choices.filter_map(|(&state, &option)| Some((state, self.step.rows_of(state).nth(option)?)))
    }

    /// A cone as an action for each state. Outside the class it is the first that the state has.
    pub(crate) fn policy(&self, cone: &[usize]) -> Vec<usize> {
        let mdp = self.step.learner.task().mdp();
        let first_action = |state| mdp.available(state).next().unwrap_or(0);
        let mut actions: Vec<usize> = (0..mdp.states()).map(first_action).collect();
        for (state, row) in self.chosen_rows(cone) {
            actions[state] = row % mdp.actions();
        }
        actions
    }

    /// The piece of the mean field in a cone. Actions with equal features are tied there.
    pub(crate) fn piece(&self, cone: &[usize]) -> Result<AffineField, Error> {
        let mut preferences = vec![0.0; self.phi.len()];
        for (state, chosen) in self.chosen_rows(cone) {
            for row in self.step.rows_of(state) {
                preferences[row] = f64::from(self.phi[row] == self.phi[chosen]);
            }
        }
        self.with_policies_of(&preferences)
    }

    /// The field h = Aw + b when the policies are held at those of these action values.
    pub(super) fn with_policies_of(&self, action_values: &[f64]) -> Result<AffineField, Error> {
        let (step, dimension) = (&self.step, self.dimension());
        let shares = match step.learner.exploration() {
            Some(exploration) => step.shares_under(
                &self.class,
                &exploration.policy(step.learner.task().mdp(), action_values)?,
            )?,
            None => step.fixed_shares(&self.class),
        };
        let weights = step.backup_weights(action_values)?;
        let mut next_phi = vec![0.0; step.states() * dimension];
        for row in self.rows() {
            vector::add_scaled(
                &mut next_phi[row / step.width() * dimension..],
                weights[row],
                &self.phi[row],
            );
        }
        // For each pair, its share of the slope of its error, and then of its constant.
        let mut errors = Matrix::zeros(dimension + 1, self.columns.ncols());
        for (column, row) in self.rows().enumerate() {
            let error = errors.col_as_slice_mut(column);
            vector::add_scaled(error, shares[row] * step.own[row], &self.phi[row]);
            for (state, weight) in step.next.row(row) {
                let next = &next_phi[state * dimension..][..dimension];
                vector::add_scaled(error, shares[row] * weight, next);
            }
            error[dimension] = shares[row] * step.constant[row];
        }
        let field = &self.columns * errors.transpose();
        let offset = field.col_as_slice(dimension).to_vec();
        Ok(AffineField::new(field.get(.., ..dimension).to_owned(), offset)?)
    }

    /// Whether the next value is a mean under the softmax policy, as in SARSA.
    pub(crate) fn is_on_policy(&self) -> bool {
        self.step.learner.exploration().map(Backup::Following).as_ref() == Some(&self.step.backup)
            && self.step.samples_stationary_law()
    }
}

/// Axes tend to lie on walls.
pub(super) fn off_the_axes(x: &[f64]) -> Vec<f64> {
    let nudge = 1e-3 * vector::norm(x);
    x.iter().zip(1..).map(|(entry, index)| entry + nudge * f64::from(index).sin()).collect()
}

impl MeanOde for Geometry<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.step.velocity(&self.step.shares(&self.class, x)?, x)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        let held = self.with_policies_of(&self.step.learner.features().matrix().apply(x))?;
        Ok(Slope::Dense(held.matrix().clone()))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Borrowed(&self.space)
    }

    fn work(&self) -> f64 {
        let laws = if self.step.learner.exploration().is_some() {
            (self.step.states() as f64).powi(3)
        } else {
            0.0
        };
        laws + 1000.0 * self.step.next.entries() as f64 + (self.dimension() as f64 + 40.0).powi(3)
    }
}
