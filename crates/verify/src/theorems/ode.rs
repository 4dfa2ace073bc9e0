//! Falling steps follow the mean ODE.

use std::collections::BTreeSet;

use super::{Conclusion, Proof, largest};
use crate::span::{Sparse, add_scaled};
use crate::{
    Error, Field, Fraction, Growth, Hurwitz, Matrix, Successor, Tameness, Traces, Verdict, exclude,
    well_formed,
};

/// An affine rule converges if P ≻ 0 and −(AᵀP + PA) ≻ I, and if its steps suit its traces.
pub fn hurwitz(
    field: &Field<'_>,
    witness: &Hurwitz,
    limit: Option<&[Fraction]>,
) -> Result<Conclusion, Error> {
    let (problem, mut proof) = (field.recursion.problem, Proof::default());
    exclude(field.recursion.successor() == Successor::Greedy, "a greedy action")?;
    proof.has_one_class(field.recursion)?;
    proof.has_robbins_monro_steps(&problem.step)?;
    proof.has_tame_traces(field, &witness.traces)?;
    let theorem = match witness.traces.have {
        _ if problem.step.power == Fraction::ONE => {
            "Liu, Chen and Zhang (2025), with their assumption 6"
        }
        Tameness::Bound => "Benveniste, Métivier and Priouret (1990)",
        Tameness::Variance => {
            let ending = || {
                (0..)
                    .zip(&field.class.steps)
                    .filter(|(_, step)| problem.outcomes[step.outcome].ends)
            };
            let is_cut = |decay: &Vec<Fraction>| ending().all(|(k, _)| decay[k].is_zero());
            proof.require(
                ending().next().is_some() && field.decays.iter().all(is_cut),
                "episodes end, and that cuts the traces",
            )?;
            "Liu, Chen and Zhang (2025), with their assumption 6′"
        }
        Tameness::Mean => {
            return Err(Error::NotCovered(
                "a power below 1, for traces that have only a mean".into(),
            ));
        }
    };
    proof.is_hurwitz(field, &witness.lyapunov)?;
    proof.gives(
        Verdict::Converges,
        theorem,
        limit.map(|limit| distance_to_rest(field, &witness.lyapunov, limit)),
    )
}

/// With u = y − y* and r = Au, the inequality gives |u|² ≤ −2uᵀPr. So |u| ≤ 2|Pr|.
fn distance_to_rest(field: &Field<'_>, lyapunov: &Matrix, limit: &[Fraction]) -> Fraction {
    let y = field.coordinates(limit);
    let residual: Vec<Fraction> =
        field.matrix.apply(&y).iter().zip(&field.offset).map(|(x, b)| x + b).collect();
    let radius =
        Fraction::from(2) * lyapunov.apply(&residual).iter().map(Fraction::abs).sum::<Fraction>();
    let error = |(index, (on_plane, claimed)): (usize, (&Fraction, &Fraction))| {
        let reach: Fraction = field
            .span
            .basis
            .values()
            .filter_map(|along| along.get(&index))
            .map(Fraction::abs)
            .sum();
        (on_plane - claimed).abs() + reach * &radius
    };
    largest(field.weights(&y).iter().zip(limit).enumerate().map(error))
}

/// If (A − σI)ᵀP + P(A − σI) ≻ 0, then yᵀPy grows faster than e^(2σt) once it is positive and large.
pub fn growth(field: &Field<'_>, witness: &Growth) -> Result<Conclusion, Error> {
    let Growth { class: _, lyapunov, shift, direction, greedy, traces } = witness;
    let (power, mut proof) = (&field.recursion.problem.step.power, Proof::default());
    lyapunov.check_is_symmetric(field.size())?;
    well_formed(
        direction.len() == field.size(),
        &format!("the direction needs {} entries", field.size()),
    )?;
    proof.require(
        power.is_positive() && *power <= Fraction::ONE,
        "the steps fall to 0 and sum to ∞",
    )?;
    proof.has_tame_traces(field, traces)?;
    let shifted = field.matrix.clone().plus(&-shift.clone(), &Matrix::identity(field.size()));
    let rises = *shift >= Fraction::ZERO
        && lyapunov.times(&shifted).plus_transpose().is_positive_definite();
    proof.require(
        rises,
        &format!(
            "the matrix A of the mean field has (A − σI)ᵀP + P(A − σI) ≻ 0, with σ = {shift} ≥ 0"
        ),
    )?;
    proof.require(
        lyapunov.quadratic_form(direction).is_positive(),
        "yᵀPy > 0 for the given direction y",
    )?;
    if field.recursion.successor() == Successor::Greedy {
        exclude(!field.decays.is_empty(), "a greedy action with a trace")?;
        // Where yᵀPy > 0, the square of such a wall is positive, so the solution never crosses it.
        let is_never_met = |wall: &Vec<Fraction>| {
            Fraction::dot(wall, direction).is_positive()
                && Matrix::outer(wall, wall).minus(lyapunov).is_positive_definite()
        };
        let holds = greedy_walls(field, greedy).iter().all(is_never_met);
        proof.require(holds, "the given actions stay greedy along the solution: each wall w has w·y > 0 and wwᵀ − P ≻ 0")?;
    }
    proof.gives(Verdict::Diverges, "the ODE method", None)
}

/// In each state that is entered, the greedy action's value less that of each action with other features, as a function of y.
pub fn greedy_walls(field: &Field<'_>, greedy: &[usize]) -> Vec<Vec<Fraction>> {
    let (problem, rule, mut walls) = (field.recursion.problem, &field.recursion.rule, Vec::new());
    let going_on =
        field.class.steps.iter().map(|step| &problem.outcomes[step.outcome]).filter(|k| !k.ends);
    for state in BTreeSet::from_iter(going_on.map(|k| k.next)) {
        for other in problem.available(state) {
            let mut gap = rule.phi(state, greedy[state]).clone();
            add_scaled(&mut gap, &-Fraction::ONE, rule.phi(state, other));
            let in_x: Sparse =
                gap.into_iter().map(|(index, entry)| (rule.theta() + index, entry)).collect();
            walls.extend((!in_x.is_empty()).then(|| field.span.restrict(&in_x)));
        }
    }
    walls
}

impl Proof {
    pub(super) fn is_hurwitz(&mut self, field: &Field<'_>, lyapunov: &Matrix) -> Result<(), Error> {
        let size = field.size();
        lyapunov.check_is_symmetric(size)?;
        let rise = lyapunov
            .times(&field.matrix)
            .plus_transpose()
            .plus(&Fraction::ONE, &Matrix::identity(size));
        let holds = lyapunov.is_positive_definite()
            && Matrix::zeros(size, size).minus(&rise).is_positive_definite();
        let span = format!("on the span of all steps, of dimension {size}");
        self.require(
            holds,
            &format!(
                "{span}, the matrix A of the mean field is Hurwitz: P ≻ 0 and −(AᵀP + PA) ≻ I"
            ),
        )
    }

    /// With M_q = Σ p(k)|c(k)|^q over the steps from s to s′, a w > 0 with M_q w < w bounds the q-th moment.
    fn has_tame_traces(
        &mut self,
        field: &Field<'_>,
        Traces { have, potentials }: &Traces,
    ) -> Result<(), Error> {
        let class = field.class;
        let fits = potentials.len() == field.decays.len()
            && potentials.iter().all(|w| w.len() == class.nodes);
        well_formed(
            fits,
            "the witness needs a potential for each trace that decays, in each state of the class",
        )?;
        for (decay, w) in field.decays.iter().zip(potentials) {
            let shrinks = |power: fn(&Fraction) -> Fraction| {
                let kernel = class.kernel(&Vec::from_iter(decay.iter().map(power)));
                kernel.apply(w).iter().zip(w).all(|(later, now)| later < now)
            };
            let always_shrinks =
                || {
                    class.steps.iter().zip(decay).all(|(step, c)| {
                        step.to.iter().all(|(to, _)| c.abs() * &w[*to] < w[step.from])
                    })
                };
            let (holds, statement) = match have {
                Tameness::Mean => {
                    (shrinks(Fraction::abs), "a trace has a mean: M₁w < w for a w > 0")
                }
                Tameness::Variance => {
                    (shrinks(|c| c * c), "a trace has a variance: M₂w < w for a w > 0")
                }
                Tameness::Bound => (
                    always_shrinks(),
                    "a trace is bounded: |c|w(s′) < w(s) at each step, for a w > 0",
                ),
            };
            self.require(holds && w.iter().all(Fraction::is_positive), statement)?;
        }
        Ok(())
    }
}
