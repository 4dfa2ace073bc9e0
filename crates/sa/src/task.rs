use std::sync::{Arc, OnceLock};

use meanpath_markov::{Classes, Mdp, Optimum, Policy, PolicyChain, RewardProcess};

use crate::{Error, Replay};

type Cached<T> = OnceLock<Result<T, meanpath_markov::Error>>;

/// A model, the policy that acts in it and the policy to evaluate. Clones share what has been
/// computed about it.
#[derive(Clone, Debug)]
pub struct Task(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    mdp: Arc<Mdp>,
    behavior: Policy,
    target: Policy,
    chain: PolicyChain,
    replay: Option<Replay>,
    classes: Cached<Classes>,
    values: Cached<Vec<f64>>,
    optimum: Cached<Optimum>,
}

impl Task {
    /// A task whose behavior takes every action of the target, and whose undiscounted episodes end,
    /// unless it is about the average reward.
    pub fn new(mdp: impl Into<Arc<Mdp>>, behavior: Policy, target: Policy) -> Result<Self, Error> {
        let mdp = mdp.into();
        let chain = PolicyChain::new(&mdp, &behavior)?;
        if behavior != target {
            behavior.check_covers(&target, &mdp)?;
        }
        if mdp.largest_discount() >= 1.0 && !mdp.is_average() {
            let reached = chain.chain.reachable();
            for (name, policy) in
                [("the behavior policy", &behavior), ("the target policy", &target)]
            {
                let process = RewardProcess::new(&mdp, policy)?;
                if let Some(state) =
                    (0..mdp.states()).find(|&state| reached[state] && process.is_endless(state))
                {
                    Err(meanpath_markov::Error::Endless {
                        policy: name,
                        state: mdp.names().state(state),
                    })?;
                }
            }
        }
        Ok(Self::of_parts(mdp, [behavior, target], chain, None))
    }

    pub(crate) fn of_parts(
        mdp: Arc<Mdp>,
        [behavior, target]: [Policy; 2],
        chain: PolicyChain,
        replay: Option<Replay>,
    ) -> Self {
        let (classes, values, optimum) = Default::default();
        Self(Arc::new(Shared { mdp, behavior, target, chain, replay, classes, values, optimum }))
    }

    /// If its samples are the rows of a log, those. Its model and its behavior are then counted from them.
    #[inline]
    pub fn replay(&self) -> Option<&Replay> {
        self.0.replay.as_ref()
    }

    /// The task of evaluating the uniform policy while following it.
    pub fn uniform(mdp: impl Into<Arc<Mdp>>) -> Result<Self, Error> {
        let mdp = mdp.into();
        let uniform = Policy::uniform(&mdp);
        Self::new(mdp, uniform.clone(), uniform)
    }

    /// The model.
    pub fn mdp(&self) -> &Arc<Mdp> {
        &self.0.mdp
    }

    /// μ.
    pub fn behavior(&self) -> &Policy {
        &self.0.behavior
    }

    /// π.
    pub fn target(&self) -> &Policy {
        &self.0.target
    }

    /// The chain under μ.
    pub fn chain(&self) -> &PolicyChain {
        &self.0.chain
    }

    /// Its classes.
    pub fn classes(&self) -> Result<&Classes, Error> {
        cached(&self.0.classes, || self.0.chain.chain.classes())
    }

    /// The true values of π, which for the average reward are its bias.
    pub fn values(&self) -> Result<&Vec<f64>, Error> {
        cached(&self.0.values, || self.mdp().values(self.target()))
    }

    /// The optimal values and actions.
    pub fn optimum(&self) -> Result<&Optimum, Error> {
        self.check_is_complete()?;
        cached(&self.0.optimum, || match self.mdp().is_average() {
            true => self
                .mdp()
                .average_optimum()
                .map(|best| Optimum { values: best.values.bias, actions: best.actions }),
            false => self.mdp().policy_iteration(),
        })
    }
}

fn cached<T>(
    cache: &Cached<T>,
    compute: impl FnOnce() -> Result<T, meanpath_markov::Error>,
) -> Result<&T, Error> {
    cache.get_or_init(compute).as_ref().map_err(|error| error.clone().into())
}
