use super::exploring_table::ExploringTable;
use super::table::Table;
use super::{dense, general, sparse};
use crate::{Error, Learner, Plain, Sampling, Settings, Simd, Simulator};

/// How the loops of a learner are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// One run at a time, in plain code. It runs any rule.
    Scalar,
    /// A run in each SIMD lane, for few features.
    RunLanes,
    /// A case in each lane, for a sweep: the cases share their samples and their traces.
    CaseLanes,
    /// Lanes along the features, for many features.
    FeatureLanes,
    /// Only the active features, for tables, tiles and control.
    Sparse,
    /// A run in each lane, for a rule of any form and for actions that follow the weights.
    General,
}

impl Learner {
    /// The fastest simulator of these cases on this processor.
    pub fn simulator(&self, cases: &[Settings]) -> Result<Box<dyn Simulator + '_>, Error> {
        self.simulator_on(self.best_backend(cases), Simd::best(), cases)
    }

    /// The backend that suits these cases. It does not depend on the processor, because the order
    /// of a sum, and so its last bits, depends on it.
    pub fn best_backend(&self, cases: &[Settings]) -> Backend {
        let matrix = self.features().matrix();
        let (cells, is_wide) =
            (matrix.height().saturating_mul(matrix.width()), matrix.width() > 20);
        let is_sparse = is_wide && cells > 8 * matrix.entries();
        let dense = match (is_wide, cases.len()) {
            (_, 6..) if matrix.width() <= 64 => Backend::CaseLanes,
            (true, _) => Backend::FeatureLanes,
            (false, _) => Backend::RunLanes,
        };
        let explores_a_table = self.exploration().is_some() && self.features().is_tabular();
        let preferred = match is_sparse || explores_a_table {
            true if cells > 1 << 24 => [Backend::Sparse, Backend::Scalar, Backend::Scalar],
            true => [Backend::Sparse, dense, Backend::General],
            false => [dense, Backend::General, Backend::Sparse],
        };
        preferred
            .into_iter()
            .find(|&backend| self.runs_on(backend, cases))
            .unwrap_or(Backend::Scalar)
    }

    /// Whether a backend can run these cases.
    pub(crate) fn runs_on(&self, backend: Backend, cases: &[Settings]) -> bool {
        let affine = self.affine().ok().filter(|_| *self.sampling() != Sampling::Synchronous);
        match backend {
            Backend::Scalar => true,
            Backend::General => general::accepts(self, cases),
            Backend::Sparse => affine.is_some() && sparse::accepts(self, cases),
            _ => affine.is_some_and(|rule| dense::accepts(self, rule, cases)),
        }
    }

    /// A simulator on a chosen backend and code path.
    pub fn simulator_on(
        &self,
        backend: Backend,
        simd: Simd,
        cases: &[Settings],
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        cases.iter().try_for_each(|case| self.check(case))?;
        tracing::debug!(?backend, %simd, cases = cases.len(), "compiling a rule");
        let simulator: Option<Box<dyn Simulator>> = match (backend, self.affine()) {
            (Backend::Scalar, _) => Some(Box::new(Plain::new(self, cases)?)),
            (Backend::General, _) if self.runs_on(backend, cases) => {
                Some(Box::new(general::General::new(self, cases, simd)))
            }
            (Backend::Sparse, Ok(rule)) if self.runs_on(backend, cases) => {
                if let Some(table) = Table::new(self, rule, cases, simd) {
                    Some(Box::new(table))
                } else if let Some(table) = ExploringTable::new(self, rule, cases) {
                    Some(Box::new(table))
                } else {
                    Some(Box::new(sparse::Sparse::new(self, rule, cases)))
                }
            }
            (_, Ok(rule)) if self.runs_on(backend, cases) => {
                dense::Dense::new(self, rule, cases, backend, simd)
                    .map(|dense| Box::new(dense) as _)
            }
            _ => None,
        };
        simulator
            .ok_or(Error::Incompatible("this backend cannot run this rule with these settings"))
    }
}
