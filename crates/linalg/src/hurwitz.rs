use crate::dense::{self, eigenvalues, quadratic_range, shifted};
use crate::lyapunov::LyapunovSolver;
use crate::{Error, Matrix, vector};

/// The spectrum of A, and what can be certified about x′ = Ax.
#[derive(Clone, Debug)]
pub struct HurwitzTest {
    /// The eigenvalues as (real, imaginary) pairs, by falling real part.
    pub eigenvalues: Vec<(f64, f64)>,
    /// The largest real part; −∞ for a matrix with no rows.
    pub abscissa: f64,
    /// The conclusion.
    pub stability: Stability,
}

/// A conclusion that holds for every matrix within the stated uncertainty of A.
#[derive(Clone, Debug)]
pub enum Stability {
    /// Every solution tends to 0.
    Hurwitz(LyapunovCertificate),
    /// Some solution grows exponentially.
    Growing(Growth),
    /// An eigenvalue is too near the imaginary axis to tell.
    Marginal,
}

/// A P ≻ 0 for which AᵀP + PA ≺ 0 has been verified.
#[derive(Clone, Debug)]
pub struct LyapunovCertificate {
    /// P.
    pub matrix: Matrix,
    /// Whether P = I would do as well, so that |x| itself falls along every solution.
    pub negative_definite: bool,
}

/// The fastest growing solution.
#[derive(Clone, Debug)]
pub struct Growth {
    /// A unit vector in the line or plane of the leading eigenvalue.
    pub direction: Vec<f64>,
}

/// Decides whether A is Hurwitz, given that it is known only up to `uncertainty` in norm.
///
/// Computed eigenvalues of a non-normal matrix can be far off, so they only suggest the answer.
/// The proof is the inertia theorem: if AᵀP + PA ≺ 0, then A has as many unstable eigenvalues as
/// P has negative ones.
pub fn hurwitz_test(a: &Matrix, uncertainty: f64) -> Result<HurwitzTest, Error> {
    let eigenvalues = eigenvalues(a)?;
    let abscissa = eigenvalues.first().map_or(f64::NEG_INFINITY, |value| value.0);
    let margin = uncertainty + 4.0 * f64::EPSILON * (a.nrows() as f64).sqrt() * a.norm_l2();
    let stability = if abscissa < 0.0 {
        match inertia_certificate(a, margin) {
            Some((matrix, least)) if least > 0.0 => Stability::Hurwitz(LyapunovCertificate {
                matrix,
                negative_definite: quadratic_range(a)?.1 < -margin,
            }),
            _ => Stability::Marginal,
        }
    } else {
        // A shift moves neutral eigenvalues off the axis; a second try avoids an unlucky hit.
        let grows_faster_than = |rate: f64| {
            inertia_certificate(&shifted(a, -rate), margin).is_some_and(|(_, least)| least < 0.0)
        };
        if grows_faster_than(0.53 * abscissa) || grows_faster_than(0.29 * abscissa) {
            Stability::Growing(Growth { direction: leading_direction(a)? })
        } else {
            Stability::Marginal
        }
    };
    Ok(HurwitzTest { eigenvalues, abscissa, stability })
}

/// How far each entry of a matrix may be off: by `relative` × `rows[i]` × `columns[j]`.
#[derive(Clone, Debug)]
pub struct Uncertainty {
    /// The error as a share of the sizes.
    pub relative: f64,
    /// The size of the terms in each row.
    pub rows: Vec<f64>,
    /// The size of the terms in each column.
    pub columns: Vec<f64>,
}

impl Uncertainty {
    /// How far the matrix may be off in norm.
    pub fn norm(&self) -> f64 {
        self.relative * vector::norm(&self.rows) * vector::norm(&self.columns)
    }
}

/// The same test for a matrix whose rows and columns may differ widely in size, as they do when
/// features have different units. A small eigenvalue is then known far better than the norm suggests.
pub fn graded_hurwitz_test(a: &Matrix, uncertainty: &Uncertainty) -> Result<HurwitzTest, Error> {
    let mut test = hurwitz_test(a, uncertainty.norm())?;
    if let Some(sharper) = with_small_ones_from_the_inverse(a, &test.eigenvalues) {
        test.abscissa = sharper[0].0;
        test.eigenvalues = sharper;
    }
    if let Stability::Marginal = test.stability
        && test.abscissa < 0.0
        && let Some(matrix) = graded_certificate(a, uncertainty)
    {
        let identity = Matrix::identity(a.nrows(), a.nrows());
        let negative_definite = decreases_in(&identity, a, uncertainty);
        test.stability = Stability::Hurwitz(LyapunovCertificate { matrix, negative_definite });
    }
    Ok(test)
}

/// The largest real part of an eigenvalue, accurate also if that eigenvalue is far smaller than others.
pub fn abscissa(a: &Matrix) -> Result<f64, Error> {
    let values = eigenvalues(a)?;
    let values = with_small_ones_from_the_inverse(a, &values).unwrap_or(values);
    Ok(values.first().map_or(f64::NEG_INFINITY, |value| value.0))
}

/// An eigensolver gets each eigenvalue to a rounding of the largest. None if that is good enough.
fn with_small_ones_from_the_inverse(a: &Matrix, values: &[(f64, f64)]) -> Option<Vec<(f64, f64)>> {
    const WIDE_SPREAD: f64 = 1e8;
    let modulus = |&(re, im): &(f64, f64)| f64::hypot(re, im);
    let largest = vector::max(values.iter().map(modulus));
    if values.iter().all(|value| modulus(value) * WIDE_SPREAD >= largest) {
        return None;
    }
    let inverted = eigenvalues(&dense::inverse(a).ok()?).ok()?;
    let divide = (largest / vector::max(inverted.iter().map(modulus))).sqrt();
    let mut all: Vec<(f64, f64)> =
        values.iter().copied().filter(|x| modulus(x) >= divide).collect();
    for value in inverted.iter().filter(|value| modulus(value) * divide > 1.0) {
        let square = modulus(value).powi(2);
        all.push((value.0 / square, -value.1 / square));
    }
    all.sort_by(|x, y| y.0.total_cmp(&x.0).then(y.1.total_cmp(&x.1)));
    (all.len() == values.len()).then_some(all)
}

/// A P ≻ 0 whose decrease in each direction is in proportion to the size of that column.
fn graded_certificate(a: &Matrix, uncertainty: &Uncertainty) -> Option<Matrix> {
    let squares = vector::entrywise_product(&uncertainty.columns, &uncertainty.columns);
    let p = LyapunovSolver::new(&a.transpose().to_owned())
        .ok()?
        .solve(&dense::diagonal(&squares))
        .ok()?;
    (dense::is_positive_definite(&p) && decreases_in(&p, a, uncertainty)).then_some(p)
}

/// Whether PA is negative definite for every A within the uncertainty.
fn decreases_in(p: &Matrix, a: &Matrix, uncertainty: &Uncertainty) -> bool {
    let per_column: Vec<f64> = uncertainty.columns.iter().map(|size| size.recip()).collect();
    let rows_of_product = dense::apply(&dense::absolute(p), &uncertainty.rows);
    let margin = uncertainty.relative
        * vector::norm(&vector::entrywise_product(&rows_of_product, &per_column))
        * (a.nrows() as f64).sqrt();
    quadratic_range(&dense::scaled_both_ways(&per_column, &(p * a)))
        .is_ok_and(|(_, largest)| largest < -margin)
}

/// A P with (A + E)ᵀP + P(A + E) ≺ 0 for all |E| ≤ `margin`, and its least eigenvalue.
fn inertia_certificate(a: &Matrix, margin: f64) -> Option<(Matrix, f64)> {
    let identity = Matrix::identity(a.nrows(), a.nrows());
    let p = LyapunovSolver::new(&a.transpose().to_owned()).ok()?.solve(&identity).ok()?;
    let (least, largest) = quadratic_range(&p).ok()?;
    let slowest_decrease = -quadratic_range(&(&p * a)).ok()?.1;
    (slowest_decrease > margin * largest.max(-least).max(0.0)).then_some((p, least))
}

fn leading_direction(a: &Matrix) -> Result<Vec<f64>, Error> {
    let eigen = a.eigen().map_err(|_| Error::NoConvergence("the eigensolver"))?;
    let rate = |k: &usize| eigen.S()[*k].re;
    let leading = (0..a.nrows()).max_by(|i, j| rate(i).total_cmp(&rate(j))).unwrap_or(0);
    let column = eigen.U().col(leading);
    // Turn the phase so that the largest entry is real and positive.
    let pivot =
        column.iter().max_by(|x, y| x.norm().total_cmp(&y.norm())).ok_or(Error::NotFinite)?;
    Ok(vector::normalized(&column.iter().map(|entry| (entry / pivot).re).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dense::{from_rows, inverse};

    fn stability(rows: &[[f64; 2]], uncertainty: f64) -> Stability {
        hurwitz_test(&from_rows(rows), uncertainty).unwrap().stability
    }

    #[test]
    fn tells_hurwitz_from_negative_definite() {
        for (shear, definite) in [(1.0, true), (10.0, false)] {
            let Stability::Hurwitz(found) = stability(&[[-1.0, shear], [0.0, -1.0]], 0.0) else {
                panic!("a shear of {shear} is stable");
            };
            assert_eq!(found.negative_definite, definite);
        }
    }

    #[test]
    fn names_the_growing_direction_beside_a_neutral_one() {
        let Stability::Growing(growth) = stability(&[[1.0, 1.0], [1.0, 1.0]], 0.0) else {
            panic!("(1, 1) grows");
        };
        assert!(vector::distance(&growth.direction, &[0.5_f64.sqrt(); 2]) < 1e-12);
    }

    #[test]
    fn claims_nothing_within_the_uncertainty() {
        for rate in [-1e-13, 0.0, 1e-13] {
            assert!(matches!(stability(&[[rate, 1.0], [-1.0, rate]], 1e-12), Stability::Marginal));
        }
        // The eigenvalues are −10⁻⁴, but 10⁻⁷ in the empty corner would make one positive.
        assert!(matches!(stability(&[[-1e-4, 1.0], [0.0, -1e-4]], 1e-7), Stability::Marginal));
    }

    #[test]
    fn a_graded_matrix_is_decided_and_keeps_its_small_eigenvalue() {
        let sizes = [1e10, 1.0];
        let a = dense::scaled_both_ways(&sizes, &from_rows(&[[-2.0, 1.0], [0.5, -1.0]]));
        let uncertainty =
            Uncertainty { relative: 1e-14, rows: sizes.into(), columns: sizes.into() };
        assert!(matches!(
            hurwitz_test(&a, uncertainty.norm()).unwrap().stability,
            Stability::Marginal
        ));
        let test = graded_hurwitz_test(&a, &uncertainty).unwrap();
        // The small eigenvalue is the Schur complement −1 + 0.5/2.
        assert!(
            matches!(test.stability, Stability::Hurwitz(_)) && (test.abscissa + 0.75).abs() < 1e-12
        );
    }

    proptest! {
        #[test]
        fn agrees_with_a_planted_spectrum(
            basis in prop::collection::vec(-1.0..1.0_f64, 16),
            rates in prop::collection::vec(prop_oneof![5 => -3.0..-0.01, 1 => 0.01..3.0_f64], 4),
        ) {
            let basis = shifted(&Matrix::from_fn(4, 4, |i, j| basis[4 * i + j]), 4.0);
            let diagonal = Matrix::from_fn(4, 4, |i, j| if i == j { rates[i] } else { 0.0 });
            let test = hurwitz_test(&(&basis * diagonal * inverse(&basis).unwrap()), 0.0).unwrap();
            let abscissa = vector::max(rates);
            prop_assert!((test.abscissa - abscissa).abs() < 1e-9);
            prop_assert_eq!(matches!(test.stability, Stability::Hurwitz(_)), abscissa < 0.0);
            prop_assert_eq!(matches!(test.stability, Stability::Growing(_)), abscissa > 0.0);
        }
    }
}
