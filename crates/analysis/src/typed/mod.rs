//! The study of a recursion that is typed as formulas: exact if they are affine, and sampled if not.

mod field;
mod lyapunov;
mod system;

use field::TypedField;
pub use lyapunov::{Lyapunov, Supermartingale};
use meanpath_linalg::{Stability, hurwitz_test};
use meanpath_ode::VectorField;
use meanpath_sa::{Clock, Formulas, Recursion};

use crate::affine::{AffineStudy, ClassStudy};
use crate::portrait::View;
use crate::rate::add_rate;
use crate::theorems::{Noise, block_descent};
use crate::{Analysis, Basis, Depth, Error, General, Request, Search, Study, Verdict};

/// The study of a typed recursion. `search` says where the equilibria of a curved one are sought.
pub fn study_formulas(formulas: &Formulas, search: Search) -> Box<dyn Study + '_> {
    let dimension = formulas.dimension();
    let is_affine = |formula: &meanpath_formula::Expr| {
        formula.degree(|variable| variable < dimension).is_some_and(|degree| degree <= 1)
    };
    let is_affine = formulas.increments().iter().chain([formulas.deviation()]).all(is_affine);
    let chances = formulas.coordinates().map(|coordinates| coordinates.chances(dimension));
    Box::new(TypedStudy {
        formulas,
        affine: is_affine
            .then(|| system::linearized(formulas, &vec![0.0; dimension]).map(AffineStudy::new)),
        whole_step: chances.is_some().then(|| general(formulas, None, search)),
        general: general(formulas, chances, search),
    })
}

fn general(
    formulas: &Formulas,
    chances: Option<Vec<f64>>,
    search: Search,
) -> Result<General<'_>, Error> {
    let field = std::sync::Arc::new(TypedField::new(formulas, chances)?);
    let (for_noise, for_kinks) = (field.clone(), field.clone());
    let mut general = General::new(field, search).with_deviation(move |x| for_noise.deviation(x));
    general.switches = Some(Box::new(move |x| for_kinks.switches(x)));
    if !system::has_independent_states(formulas) {
        general.noise = Noise::FiniteChain(formulas.chain().states());
    }
    Ok(general)
}

struct TypedStudy<'a> {
    formulas: &'a Formulas,
    affine: Option<Result<AffineStudy<'static>, Error>>,
    general: Result<General<'a>, Error>,
    /// For blocks of coordinates, the study of the recursion that moves them all.
    whole_step: Option<Result<General<'a>, Error>>,
}

impl TypedStudy<'_> {
    fn examine_curved(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let (general, schedule) =
            (self.general.as_ref().map_err(Clone::clone)?, &request.settings.step);
        request.afford(2e5 * (self.weights() as f64).powi(4))?;
        let mut analysis = general.examine(request)?;
        if let (Some(Ok(whole)), Some(_), Verdict::Undecided | Verdict::Converges) =
            (&self.whole_step, &analysis.limit, analysis.verdict)
        {
            analysis.add_theorem(
                "block-descent",
                block_descent(&whole.survey()?.facts, whole.noise, schedule),
            );
            analysis.conclude_from_theorems(schedule);
        }
        if request.settings.clock == Clock::Local && self.whole_step.is_some() {
            // The mean ODE above counts all steps. Only the block theorem holds for any gains.
            analysis.forecast.mean_path.clear();
            if analysis
                .theorems
                .get("block-descent")
                .is_none_or(|theorem| theorem.status != crate::Status::Holds)
            {
                analysis.leave_undecided(format!(
                    "a local clock changes each coordinate's gain, and {}",
                    analysis.nearest_miss()
                ));
            }
        }
        if let (Verdict::Converges, Some(limit), true) =
            (analysis.verdict, analysis.limit.clone(), request.depth > Depth::Limit)
        {
            let system = system::linearized(self.formulas, &limit)?;
            let linearization = ClassStudy::new(&system, &system.classes.closed[0])?
                .linearize(&system, &limit, request)?;
            let test = hurwitz_test(&linearization.matrix, 1e-12)?;
            if matches!(test.stability, Stability::Hurwitz(_)) {
                add_rate(&mut analysis, test.abscissa, || Ok(linearization), request);
            }
        }
        Ok(analysis)
    }
}

impl Study for TypedStudy<'_> {
    fn weights(&self) -> usize {
        self.formulas.dimension()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let mut analysis = match &self.affine {
            Some(affine) => affine.as_ref().map_err(Clone::clone)?.examine(request)?,
            None => self.examine_curved(request).unwrap_or_else(|error| Analysis {
                basis: Some(Basis::Evidence),
                ..Analysis::undecided(error)
            }),
        };
        let Some(general) = self.general.as_ref().ok().filter(|_| request.depth > Depth::Limit)
        else {
            return Ok(analysis);
        };
        let view = if request.depth == Depth::Figures {
            View::new(self.formulas, &analysis, request)?
        } else {
            None
        };
        analysis.portrait = view
            .as_ref()
            .zip(general.mean_field())
            .map(|(view, field)| view.portrait(|x| field.at(x)));
        if analysis
            .theorems
            .get("converse-lyapunov")
            .is_some_and(|theorem| theorem.status == crate::Status::Holds)
        {
            let built = lyapunov::add_lyapunov(
                &mut analysis,
                self.formulas,
                general,
                view.as_ref(),
                request,
            );
            analysis.optional("the converse Lyapunov function", built);
        }
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        self.general.as_ref().ok()?.mean_field()
    }
}
