use meanpath_linalg::{Resolvent, Sparse, vector};

use super::FixedPoint;
use crate::one_step::{Backup, OneStep};
use crate::{Error, Request};

const ROUNDS: usize = 300;

/// The abscissa of A = −diag(`speeds`)(I − M) without forming it; at a tie, the largest over the
/// tied choices. (−A)⁻¹ has no negative entry, so its powers find the slowest mode.
pub(super) fn abscissa(
    step: &OneStep<'_>,
    fixed: &FixedPoint,
    choices: &[Vec<usize>],
    speeds: &[f64],
    request: &Request<'_>,
) -> Result<Option<f64>, Error> {
    request.afford(300.0 * (ROUNDS * step.next.entries()) as f64)?;
    let place = |row: usize| fixed.rows.binary_search(&row).ok();
    let mut mode = vec![1.0_f64; fixed.rows.len()];
    let (mut solver, mut lifetime) = (None, 0.0);
    for round in 0..ROUNDS {
        if round < 3 || round % 25 == 0 {
            let size = |row: &&usize| place(**row).map_or(0.0, |i| mode[i]);
            let value_rows = |state: usize| -> Vec<(usize, f64)> {
                match &step.backup {
                    Backup::Fixed(Some(policy)) => {
                        step.rows_of(state).map(|row| (row, policy.probabilities()[row])).collect()
                    }
                    _ => choices[state]
                        .iter()
                        .max_by(|a, b| size(a).total_cmp(&size(b)))
                        .map(|&row| (row, 1.0))
                        .into_iter()
                        .collect(),
                }
            };
            let entries = |&row: &usize| {
                let spread = step.next.row(row).flat_map(|(next, weight)| {
                    value_rows(next).into_iter().map(move |(to, chance)| (to, weight * chance))
                });
                spread.filter_map(move |(to, weight)| Some((place(to)?, weight / -step.own[row])))
            };
            solver = Some(Resolvent::new(&Sparse::from_rows(
                mode.len(),
                fixed.rows.iter().map(entries),
            ))?);
        }
        let source: Vec<f64> =
            mode.iter().zip(&fixed.rows).map(|(x, &row)| x / speeds[row]).collect();
        let Some(image) = solver.as_ref().map(|solver| solver.solve(&source)).transpose()? else {
            break;
        };
        let previous = std::mem::replace(&mut lifetime, vector::sup_norm(&image));
        mode = vector::scaled(lifetime.recip(), &image);
        if round > 3 && (lifetime / previous - 1.0).abs() < 1e-10 {
            break;
        }
    }
    Ok((lifetime > 0.0).then(|| -lifetime.recip()))
}
