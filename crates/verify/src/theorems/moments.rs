//! An affine rule at a constant step.

use super::{Conclusion, Proof, largest};
use crate::{
    Error, Field, Fraction, Matrix, MomentGrowth, Moments, Successor, Verdict, at_most, exclude,
    well_formed,
};

const THEOREM: &str = "Hu and Syed (2019)";
/// The most steps of the class, times the cube of the number of weights.
const MOST_WORK: usize = 50_000_000;

/// A step k multiplies the gap u between two runs by N = I + αG(k). Let LX(s) = Σ p(k) NᵀX(s′)N. If X − LX ≻ 0, the mean of
/// uᵀXu falls at each step. Then u tends to 0 if X ≻ 0, and grows in mean square from where uᵀXu < 0.
pub fn moments(
    field: &Field<'_>,
    witness: &Moments,
    limit: Option<&[Fraction]>,
) -> Result<Conclusion, Error> {
    let (Moments { class: _, matrices, growth }, mut proof) = (witness, Proof::default());
    let (step, class, size) = (&field.recursion.problem.step, field.class, field.size());
    exclude(field.recursion.successor() == Successor::Greedy, "a greedy action")?;
    at_most(class.steps.len() * size.pow(3), MOST_WORK, "the moment operator")?;
    well_formed(
        matrices.len() == class.nodes,
        "the witness needs a matrix for each state of the class",
    )?;
    matrices.iter().try_for_each(|x| x.check_is_symmetric(size))?;
    proof.require(step.power.is_zero(), "the step is constant")?;

    let (increments, mut falls) = (field.increments()?, matrices.clone());
    for (k, (slope, _)) in class.steps.iter().zip(&increments) {
        let factor = Matrix::identity(size).plus(&step.scale, slope);
        let next = k
            .to
            .iter()
            .fold(Matrix::zeros(size, size), |sum, (to, share)| sum.plus(share, &matrices[*to]));
        let later = factor.transpose().times(&next).times(&factor);
        falls[k.from] = std::mem::take(&mut falls[k.from]).plus(&-k.chance.clone(), &later);
    }
    proof.require(
        falls.iter().all(Matrix::is_positive_definite),
        "the moment operator L has X − LX ≻ 0 in every state",
    )?;

    if let Some(MomentGrowth { direction, lyapunov }) = growth {
        well_formed(direction.len() == size, &format!("the direction needs {size} entries"))?;
        let is_negative = |x: &Matrix| x.quadratic_form(direction) < Fraction::ZERO;
        proof.require(
            matrices.iter().any(is_negative),
            "yᵀXy < 0 in some state, so L has a spectral radius above 1",
        )?;
        proof.is_hurwitz(field, lyapunov)?;
        return proof.gives(Verdict::StepTooLarge, THEOREM, None);
    }
    proof.has_one_class(field.recursion)?;
    proof.require(
        matrices.iter().all(Matrix::is_positive_definite),
        "X ≻ 0, so L has a spectral radius below 1",
    )?;
    let Some(limit) = limit else { return proof.gives(Verdict::Fluctuates, THEOREM, None) };

    let y = field.coordinates(limit);
    let vanishes = |(slope, offset): &(Matrix, Vec<Fraction>)| {
        slope.apply(&y).iter().zip(offset).all(|(x, g)| (x + g).is_zero())
    };
    proof.require(increments.iter().all(vanishes), "every increment is 0 at the limit")?;
    let error = largest(
        field.weights(&y).iter().zip(limit).map(|(on_plane, claimed)| (on_plane - claimed).abs()),
    );
    proof.gives(Verdict::Converges, THEOREM, Some(error))
}
