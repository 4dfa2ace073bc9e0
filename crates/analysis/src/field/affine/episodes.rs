//! Every way in which an episode can go, where there are few and its end wipes out the traces.
//!
//! An episode then multiplies the gap between two runs by a matrix M, drawn afresh each time from a finite law.

use fearless_simd::{Level, dispatch};
use meanpath_linalg::{Matrix, vector};
use meanpath_markov::{TraceWalk, Walker};

use super::moment_kernel::Factor;
use super::moments::{nonzeros, terms_of_rank_one};
use super::{Affine, Fidelity};

/// The most steps in all the episodes, counting once what they begin with in common, and the most in one.
const MOST_STEPS: usize = 1000;
const LONGEST: usize = 100;
/// The most directions in which the weights may move.
const LARGEST_DIMENSION: usize = 24;

/// The tree of the episodes, with each step before those that can follow it.
pub(super) struct Episodes {
    pub(super) dimension: usize,
    steps: Vec<Step>,
}

struct Step {
    /// How many came before it.
    depth: usize,
    /// It multiplies the gap by I + Σ α vuᵀ. Each factor comes with its |u| and its |v|.
    factors: Vec<(Factor, [f64; 2])>,
    /// If it is the last, the chance of its episode.
    chance: Option<f64>,
}

/// The law of D = M − I at some step sizes. Keeping I apart lets a small step keep its digits.
pub(super) struct Changes {
    dimension: usize,
    /// The length of a stored row.
    width: usize,
    chances: Vec<f64>,
    /// Each D, row by row.
    entries: Vec<f64>,
    /// For each, and each of its rows, how far rounding may have moved that row.
    errors: Vec<f64>,
}

impl Episodes {
    /// None unless the class has such episodes.
    pub(super) fn of(affine: &Affine<'_>) -> Option<Self> {
        let (system, dimension) = (&affine.system, affine.moving.dimension());
        let is_plain = system.fidelity == Fidelity::Law
            && system.copies().next().is_none()
            && system.updates.iter().all(|update| !update.is_white_noise);
        if !(is_plain && affine.class().restarts() && (1..=LARGEST_DIMENSION).contains(&dimension))
        {
            return None;
        }
        let (walk, mut episodes) =
            (affine.traces.chain.walk(), Self { dimension, steps: Vec::new() });
        for start in system.chain.leaving(system.chain.hub()) {
            episodes.add_from(
                affine,
                &walk,
                &walk.walker(start.to),
                start.to,
                start.probability,
                0,
            )?;
        }
        Some(episodes)
    }

    /// Adds all that can follow in a state, which has been reached with this chance after so many steps.
    fn add_from(
        &mut self,
        affine: &Affine<'_>,
        walk: &TraceWalk<'_>,
        before: &Walker,
        state: usize,
        chance: f64,
        depth: usize,
    ) -> Option<()> {
        let chain = &affine.system.chain;
        for k in chain.leaving(state).filter(|k| k.probability > 0.0) {
            let (mut walker, ends) = (before.clone(), k.to == chain.hub());
            walk.take(&mut walker, k.index, k.to);
            if self.steps.len() == MOST_STEPS
                || depth == LONGEST
                || (ends && !walker.has_forgotten())
            {
                return None;
            }
            let chance = chance * k.probability;
            self.steps.push(Step {
                depth,
                factors: factors(affine, &walker),
                chance: ends.then_some(chance),
            });
            if !ends {
                self.add_from(affine, walk, &walker, k.to, chance, depth + 1)?;
            }
        }
        Some(())
    }

    pub(super) fn count(&self) -> usize {
        self.steps.iter().filter(|step| step.chance.is_some()).count()
    }

    /// The law of D, given the step size of each weight.
    pub(super) fn changes(&self, sizes: &[f64]) -> Changes {
        dispatch!(Level::new(), _ => match self.dimension {
            ..=8 => self.multiply_out::<8>(sizes),
            9..=16 => self.multiply_out::<16>(sizes),
            _ => self.multiply_out::<LARGEST_DIMENSION>(sizes),
        })
    }

    #[inline(always)]
    fn multiply_out<const WIDTH: usize>(&self, sizes: &[f64]) -> Changes {
        let (dimension, count) = (self.dimension, self.count());
        let longest = self.steps.iter().map(|step| step.depth + 1).max().unwrap_or(0);
        let rounding = f64::EPSILON * (longest * (dimension + 4)) as f64;
        let mut changes = Changes {
            dimension,
            width: WIDTH,
            chances: Vec::with_capacity(count),
            entries: Vec::with_capacity(count * dimension * WIDTH),
            errors: Vec::with_capacity(count * dimension),
        };
        let units: [[f64; WIDTH]; WIDTH] =
            std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j)));
        // After each number of steps along the episode at hand: D, and bounds on all that went into each row and into M.
        let mut path = vec![[0.0; WIDTH]; (longest + 1) * dimension];
        let mut bounds = vec![([0.0; WIDTH], 1.0); longest + 1];
        for Step { depth, factors, chance } in &self.steps {
            let (before, after) =
                path[depth * dimension..][..2 * dimension].split_at_mut(dimension);
            after.copy_from_slice(before);
            let ((mut rows, whole), mut growth) = (bounds[*depth], 1.0);
            for (Factor { u, v, pacer, .. }, [u_length, v_length]) in factors {
                let mut read = [0.0; WIDTH];
                for &(j, u) in u {
                    let mut row_of_m = before[j];
                    add_row(&mut row_of_m, 1.0, &units[j]);
                    add_row(&mut read, u, &row_of_m);
                }
                for &(i, v) in v {
                    add_row(&mut after[i], sizes[*pacer] * v, &read);
                    rows[i] += sizes[*pacer] * v.abs() * u_length * whole;
                }
                growth += sizes[*pacer] * v_length * u_length;
            }
            bounds[depth + 1] = (rows, growth * whole);
            if let Some(chance) = chance {
                changes.chances.push(*chance);
                changes.entries.extend_from_slice(after.as_flattened());
                changes.errors.extend(rows[..dimension].iter().map(|bound| rounding * bound));
            }
        }
        changes
    }
}

/// What the last step of a walker does to the gap.
fn factors(affine: &Affine<'_>, walker: &Walker) -> Vec<(Factor, [f64; 2])> {
    let (system, moving) = (&affine.system, &affine.moving);
    let trace = |trace: usize| &walker.zeta[affine.traces.chain.components_of(trace)];
    let mut factors = Vec::new();
    for update in &system.updates {
        for [u, v] in terms_of_rank_one(system, update, walker.transition, &trace) {
            let (u, v) = (moving.coordinates(&u[..v.len()]), moving.coordinates(&v));
            let factor = Factor {
                u: nonzeros(&u),
                v: nonzeros(&v),
                pacer: update.pacer,
                is_white_noise: false,
            };
            factors.push((factor, [vector::norm(&u), vector::norm(&v)]));
        }
    }
    factors
}

#[inline(always)]
fn add_row<const WIDTH: usize>(sum: &mut [f64; WIDTH], factor: f64, row: &[f64; WIDTH]) {
    for index in 0..WIDTH {
        sum[index] += factor * row[index];
    }
}

impl Changes {
    /// Each D with its chance and the errors of its rows.
    fn each(&self) -> impl Iterator<Item = (&[f64], f64, &[f64])> {
        let all = self.entries.chunks_exact(self.dimension * self.width).zip(&self.chances);
        all.zip(self.errors.chunks_exact(self.dimension))
            .map(|((entries, &chance), errors)| (entries, chance, errors))
    }

    /// A number that the spectral radius of L = E[M ⊗ M] is at least. Its trace is E(tr M)², and no more than its
    /// order times that radius.
    pub(super) fn least_radius(&self) -> f64 {
        let (dimension, mut trace) = (self.dimension as f64, 0.0);
        for (entries, chance, errors) in self.each() {
            let own = dimension + entries.iter().step_by(self.width + 1).sum::<f64>();
            let error = errors.iter().sum::<f64>() + f64::EPSILON * dimension * own.abs();
            trace += chance * (own.abs() - error).max(0.0).powi(2);
        }
        trace / dimension.powi(2)
    }

    /// The same from the trace of L², which is E(tr MM′)² for two episodes. It costs more, and sees more.
    pub(super) fn least_radius_by_pairs(&self) -> f64 {
        let (dimension, count) = (self.dimension, self.chances.len());
        let mut matrices = [(); 2].map(|()| Matrix::zeros(dimension * dimension, count));
        let (mut norms, mut errors) = (Vec::new(), Vec::new());
        for (episode, (entries, _, of_rows)) in self.each().enumerate() {
            let [by_rows, by_columns] =
                matrices.each_mut().map(|matrix| matrix.col_as_slice_mut(episode));
            for (i, row) in entries.chunks_exact(self.width).enumerate() {
                for (j, entry) in row[..dimension].iter().enumerate() {
                    by_rows[i * dimension + j] = entry + f64::from(i == j);
                    by_columns[j * dimension + i] = entry + f64::from(i == j);
                }
            }
            norms.push(vector::norm(by_rows));
            errors
                .push(vector::norm(of_rows) + f64::EPSILON * by_rows.len() as f64 * norms[episode]);
        }
        let (traces, mut trace) = (matrices[0].transpose() * &matrices[1], 0.0);
        for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
            let error = errors[a] * (norms[b] + errors[b]) + norms[a] * errors[b];
            trace +=
                self.chances[a] * self.chances[b] * (traces[(a, b)].abs() - error).max(0.0).powi(2);
        }
        trace.sqrt() / dimension as f64
    }

    /// X − E[MᵀXM] for a symmetric X, and how far rounding may have moved it.
    pub(super) fn surplus(&self, x: &Matrix) -> (Matrix, f64) {
        let surplus = dispatch!(Level::new(), _ => match self.width {
            8 => self.surplus_in::<8>(x),
            16 => self.surplus_in::<16>(x),
            _ => self.surplus_in::<LARGEST_DIMENSION>(x),
        });
        let rows_of_x: Vec<f64> =
            (0..self.dimension).map(|k| vector::norm(x.col_as_slice(k))).collect();
        let mut rounding = 0.0;
        for (entries, chance, errors) in self.each() {
            let norm_of_m = 1.0 + vector::norm(entries) + vector::norm(errors);
            rounding += 4.0 * chance * norm_of_m * vector::dot(&rows_of_x, errors);
        }
        (surplus, rounding)
    }

    /// It is −(T + Tᵀ), for T = E[(I + D/2)ᵀXD].
    #[inline(always)]
    fn surplus_in<const WIDTH: usize>(&self, x: &Matrix) -> Matrix {
        let (mut half, mut products) =
            (vec![[0.0; WIDTH]; self.dimension], vec![[0.0; WIDTH]; self.dimension]);
        for (entries, chance, _) in self.each() {
            let change = entries.as_chunks::<WIDTH>().0;
            for (k, product) in products.iter_mut().enumerate() {
                let mut sum = [0.0; WIDTH];
                x.col_as_slice(k)
                    .iter()
                    .zip(change)
                    .for_each(|(&x, row)| add_row(&mut sum, x, row));
                *product = sum;
            }
            for (i, (half, own)) in half.iter_mut().zip(&products).enumerate().take(WIDTH) {
                let mut sum = [0.0; WIDTH];
                change
                    .iter()
                    .zip(&products)
                    .for_each(|(row, product)| add_row(&mut sum, row[i], product));
                add_row(&mut sum, 2.0, own);
                add_row(half, chance / 2.0, &sum);
            }
        }
        Matrix::from_fn(self.dimension, self.dimension, |i, j| -(half[i][j] + half[j][i]))
    }

    /// The matrix of that map, on the lower triangle of X row by row.
    pub(super) fn surplus_matrix(&self) -> Matrix {
        let (dimension, count) = (self.dimension, self.chances.len());
        // The map is made of the means of MₖᵢMₗⱼ − δₖᵢδₗⱼ. With D̄ for the mean of D, they are DD + D̄δ + δD̄.
        let mut left = Matrix::zeros(dimension * dimension, count + 2);
        let (mut right, mut mean) = (left.clone(), vec![0.0; dimension * dimension]);
        for (episode, (entries, chance, _)) in self.each().enumerate() {
            let own = left.col_as_slice_mut(episode);
            for (own, row) in own.chunks_exact_mut(dimension).zip(entries.chunks_exact(self.width))
            {
                own.copy_from_slice(&row[..dimension]);
            }
            vector::add_scaled(right.col_as_slice_mut(episode), chance, own);
            vector::add_scaled(&mut mean, chance, own);
        }
        for (matrix, [of_mean, of_identity]) in
            [(&mut left, [count, count + 1]), (&mut right, [count + 1, count])]
        {
            matrix.col_as_slice_mut(of_mean).copy_from_slice(&mean);
            matrix
                .col_as_slice_mut(of_identity)
                .iter_mut()
                .step_by(dimension + 1)
                .for_each(|entry| *entry = 1.0);
        }
        let products = left * right.transpose();
        let unknowns = dimension * (dimension + 1) / 2;
        let mut matrix = Matrix::zeros(unknowns, unknowns);
        for (unknown, (k, l)) in lower_triangle(dimension).enumerate() {
            let (column, share) =
                (matrix.col_as_slice_mut(unknown), if k == l { -0.5 } else { -1.0 });
            for i in 0..dimension {
                let own = &products.col_as_slice(k * dimension + i)[l * dimension..][..=i];
                let mirrored = &products.col_as_slice(l * dimension + i)[k * dimension..][..=i];
                for (entry, (own, mirrored)) in
                    column[i * (i + 1) / 2..].iter_mut().zip(own.iter().zip(mirrored))
                {
                    *entry = share * (own + mirrored);
                }
            }
        }
        matrix
    }
}

/// The places (i, j) with j ≤ i, row by row.
pub(super) fn lower_triangle(dimension: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dimension).flat_map(|i| (0..=i).map(move |j| (i, j)))
}
