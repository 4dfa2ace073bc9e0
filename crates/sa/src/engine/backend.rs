use meanpath_linalg::Sparse;

use super::dense::Dense;
use super::general::General;
use super::table::Table;
use crate::{Error, Learner, Plain, Settings, Simd, Simulator};

/// Up to so many features, a vector is best kept with a run in each lane.
const FEW_FEATURES: usize = 20;
/// The same on the general backend, if the features are dense.
const FEW_FOR_GENERAL: usize = 32;
/// From so many cases on, and up to so many features, the cases fill the lanes.
const MANY_CASES: usize = 6;
const MOST_FOR_CASE_LANES: usize = 64;
/// Features are sparse if fewer than one in so many are active.
const SPARSE: usize = 8;

/// How the loops of a learner are laid out. The first three are for affine rules under a fixed policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// A run in each SIMD lane, for few features.
    RunLanes,
    /// A case in each lane, for a sweep: the cases share their samples and their traces.
    CaseLanes,
    /// Lanes along the features, for many features.
    FeatureLanes,
    /// For the commonest one-step rules on a table.
    Table,
    /// For any rule, with few features.
    Narrow,
    /// For any rule, with many features or sparse ones.
    Wide,
    /// One run at a time, in plain code. It runs any rule, and the tests hold the others against it.
    Scalar,
}

fn is_sparse(features: &Sparse) -> bool {
    let cells = features.height().saturating_mul(features.width());
    features.width() > FEW_FEATURES && cells > SPARSE * features.entries()
}

/// Whether the general backend is fastest with a column for each feature.
pub(super) fn is_narrow(features: &Sparse) -> bool {
    !is_sparse(features) && features.width() <= FEW_FOR_GENERAL
}

impl Learner {
    /// The fastest simulator of these cases on this processor.
    pub fn simulator(&self, cases: &[Settings]) -> Result<Box<dyn Simulator + '_>, Error> {
        self.simulator_with(Simd::best(), cases)
    }

    /// The same on a chosen code path.
    pub fn simulator_with(
        &self,
        simd: Simd,
        cases: &[Settings],
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        let (special, general) = self.suitable_backends(cases);
        match special.and_then(|backend| self.simulator_on(backend, simd, cases).ok()) {
            Some(simulator) => Ok(simulator),
            None => self.simulator_on(general, simd, cases),
        }
    }

    /// A backend that is the fastest if it can run the rule, and one that can. They do not depend on the processor
    /// or on the number of runs, because the order of a sum, and so its last bits, depends on them.
    fn suitable_backends(&self, cases: &[Settings]) -> (Option<Backend>, Backend) {
        let matrix = self.features().matrix();
        let (count, is_sparse) = (matrix.width(), is_sparse(matrix));
        let general = if is_narrow(matrix) { Backend::Narrow } else { Backend::Wide };
        let special = if self.features().is_tabular()
            && (self.is_control() || is_sparse && !self.has_traces())
        {
            Backend::Table
        } else if is_sparse && (!self.has_traces() || count > MOST_FOR_CASE_LANES) {
            return (None, general);
        } else if cases.len() >= MANY_CASES && count <= MOST_FOR_CASE_LANES {
            Backend::CaseLanes
        } else if count > FEW_FEATURES {
            Backend::FeatureLanes
        } else {
            Backend::RunLanes
        };
        (Some(special), general)
    }

    /// A simulator on a chosen backend and code path.
    pub fn simulator_on(
        &self,
        backend: Backend,
        simd: Simd,
        cases: &[Settings],
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        cases.iter().try_for_each(|case| self.check(case))?;
        let unfit = Error::Incompatible("this backend cannot run this rule with these settings");
        let simulator: Box<dyn Simulator> = match backend {
            Backend::RunLanes | Backend::CaseLanes | Backend::FeatureLanes => {
                Box::new(Dense::new(self, cases, backend, simd).ok_or(unfit)?)
            }
            Backend::Table => Box::new(Table::new(self, cases, simd).ok_or(unfit)?),
            Backend::Narrow | Backend::Wide => {
                Box::new(General::new(self, cases, backend == Backend::Narrow, simd))
            }
            Backend::Scalar => Box::new(Plain::new(self, cases)?),
        };
        tracing::debug!(?backend, %simd, cases = cases.len(), "compiled a rule");
        Ok(simulator)
    }
}
