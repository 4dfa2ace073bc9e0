use meanpath_linalg::{Resolvent, Sparse, vector};

use super::Table;
use crate::Error;
use crate::request::Budget;

const ROUNDS: usize = 300;
/// The choice among tied actions is made again this often, and in the first rounds.
const RECHOOSE: usize = 25;
/// The iteration ends when a round changes the result by this share.
const SETTLED: f64 = 1e-10;

impl Table<'_> {
    /// The abscissa of diag(`gains`)·A at the fixed point x, without forming A; at a tie, the largest
    /// over the tied choices. (−A)⁻¹ has no negative entry, so its powers find the slowest mode.
    pub(crate) fn slowest_mode(
        &self,
        x: &[f64],
        gains: &[f64],
        budget: Budget<'_>,
    ) -> Result<f64, Error> {
        budget.afford(300.0 * (ROUNDS * self.step.next.entries()) as f64)?;
        let rows: Vec<usize> = self.moving_rows().collect();
        let (shares, best) = (self.shares(x)?, self.best_rows(x));
        let per_speed: Vec<f64> = rows
            .iter()
            .map(|&row| (-self.step.own[row] * shares[row] * gains[row]).recip())
            .collect();
        let mut mode = vec![1.0; rows.len()];
        let mut solver = self.resolvent(x, &rows, &best, &mode)?;
        let mut lifetime = 0.0;
        for round in 1..=ROUNDS {
            budget.go_on()?;
            let image = solver.solve(&vector::entrywise_product(&mode, &per_speed))?;
            let previous = std::mem::replace(&mut lifetime, vector::sup_norm(&image));
            mode = vector::scaled(lifetime.recip(), &image);
            if round < 3 || round % RECHOOSE == 0 {
                solver = self.resolvent(x, &rows, &best, &mode)?;
            } else if (lifetime / previous - 1.0).abs() < SETTLED {
                break;
            }
        }
        Ok(-lifetime.recip())
    }

    /// (I − M)⁻¹ on the moving `rows`, where each state takes the `best` row in which `mode` is largest.
    fn resolvent(
        &self,
        x: &[f64],
        rows: &[usize],
        best: &[Vec<usize>],
        mode: &[f64],
    ) -> Result<Resolvent, Error> {
        let place = |row: usize| rows.binary_search(&row).ok();
        let mut weights = self.step.backup_weights(self.main_part(x))?;
        if self.improves_policy() {
            let size = |row: usize| place(row).map_or(0.0, |i| mode[i]);
            weights.fill(0.0);
            for slowest in best
                .iter()
                .filter_map(|tied| tied.iter().max_by(|a, b| size(**a).total_cmp(&size(**b))))
            {
                weights[*slowest] = 1.0;
            }
        }
        let entries = |&row: &usize| {
            let mut entries = Vec::new();
            for (next, onward) in self.step.next.row(row) {
                let entry =
                    |to: usize| Some((place(to)?, onward * weights[to] / -self.step.own[row]));
                entries.extend(self.step.rows_of(next).filter_map(entry));
            }
            entries
        };
        Ok(Resolvent::new(&Sparse::from_rows(rows.len(), rows.iter().map(entries)))?)
    }
}
