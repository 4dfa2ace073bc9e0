//! Whether a rule, a model, a sampling and the settings go together.

use meanpath_markov::{ELIMINATION_LIMIT, Mdp};

use crate::error::require_length;
use crate::rule::{Operand, Quantity, Reference, Successor, Variable};
use crate::{Clock, Decay, Error, Learner, Sampling, Settings};

/// The law, if states can be drawn from it.
pub(super) fn law_of_states<'a>(law: &'a [f64], mdp: &Mdp) -> Result<&'a [f64], Error> {
    require_length("the law of the states", "state", mdp.states(), law.len())?;
    match (0..law.len()).find(|&state| law[state] > 0.0 && mdp.is_terminal(state)) {
        Some(state) => Err(Error::Rule(format!(
            "{} is terminal, so it cannot be sampled",
            mdp.names().state(state)
        ))),
        None => Ok(law),
    }
}

impl Learner {
    pub(super) fn check_shapes(&self) -> Result<(), Error> {
        let mdp = self.task.mdp();
        let (each, rows) = if self.is_control {
            ("state-action pair", mdp.pairs())
        } else {
            ("state", mdp.states())
        };
        require_length("the feature matrix", each, rows, self.features.rows())?;
        if let Some(features) = self.actor_features() {
            require_length(
                "the actor's feature matrix",
                "state-action pair",
                mdp.pairs(),
                features.rows(),
            )?;
        }
        if self.compiled.reads_greediness && !self.is_control && self.expansion.actor.is_none() {
            return Err(Error::Incompatible(
                "`is_greedy` is for a rule that learns action values or a policy",
            ));
        }
        let mut in_extremes =
            self.expansion.extremes.iter().flat_map(|(of, _)| self.expansion.variables_of(of));
        if in_extremes.any(|variable| self.follows_actor(variable)) {
            return Err(Error::Incompatible(
                "`least` and `greatest` cannot take an actor's probabilities, which change",
            ));
        }
        for variable in &self.expansion.variables {
            if let Variable::PerState { name, values, .. } = variable
                && (values.len() != mdp.states() || values.iter().any(|value| !value.is_finite()))
            {
                return Err(Error::Rule(format!(
                    "`{name}` needs a finite number for each of the {} states",
                    mdp.states()
                )));
            }
        }
        for operand in self.expansion.operands() {
            let fault = match operand {
                Operand::Next(Successor::State) if self.is_control => {
                    "a rule learns state values or action values, not both: `next_phi` and the given `delta` are for states"
                        .to_owned()
                }
                Operand::Reference(Reference::Pair(..)) if !self.is_control => {
                    "`phi_of` is for a rule that learns action values".to_owned()
                }
                Operand::Reference(Reference::Pair(state, action))
                    if state >= mdp.states() || action >= mdp.actions() || mdp.outcomes(state, action).is_empty() =>
                {
                    format!("the model has no action {action} in state {state}")
                }
                _ => continue,
            };
            return Err(Error::Rule(fault));
        }
        Ok(())
    }

    pub(super) fn check_acting(&self) -> Result<(), Error> {
        let reads_policy = |variable: &Variable| {
            matches!(
                variable,
                Variable::Quantity(Quantity::Target | Quantity::Behavior | Quantity::Ratio)
            )
        };
        let (sampling, exploration) = (self.sampling(), self.acting.exploration);
        exploration.map_or(Ok(()), |schedule| schedule.check())?;
        let by_episode =
            exploration.is_some_and(|own| matches!(own.decay(), Decay::Geometric { .. }));
        let has_actor = self.expansion.actor.is_some();
        let conflict = if sampling.redraws() && self.has_traces() {
            "sampling each state afresh leaves no trajectory for a trace to follow; use lambda = 0 or the default sampling"
        } else if has_actor && (exploration.is_some() || *sampling == Sampling::Synchronous) {
            "an actor takes neither exploration nor synchronous sampling"
        } else if exploration.is_some()
            && (!self.is_control || self.expansion.variables.iter().any(reads_policy))
        {
            "exploration needs a rule that learns action values and does not read π, μ or ρ"
        } else if *sampling == Sampling::Stationary
            && self.acts_by_weights()
            && self.chain.states() > ELIMINATION_LIMIT
        {
            "stationary sampling under exploration solves for a new law whenever the policy changes, which is done for at most 2500 states"
        } else if exploration.is_some_and(|schedule| schedule.varies())
            && matches!(sampling, Sampling::Stationary | Sampling::Synchronous)
        {
            "exploration that decays needs a trajectory, or states from a given law"
        } else if by_episode && !self.has_episodes()? {
            "a decay by a `factor` counts episodes, so it needs a trajectory on which each of them ends; \
             give the model a `time_limit`, or decay by `steps`"
        } else if self.acting.counts_episodes && !self.has_episodes()? {
            "counting `episodes` needs a trajectory on which each of them ends; \
             give the model a `time_limit`, or count `steps`"
        } else if *sampling == Sampling::Synchronous {
            return self.check_synchronous();
        } else {
            return Ok(());
        };
        Err(Error::Incompatible(conflict))
    }

    /// Checks that the settings suit this learner.
    pub fn check(&self, settings: &Settings) -> Result<(), Error> {
        let is_table = || (0..self.features.rows()).all(|row| self.features.row(row).len() <= 1);
        let writes_one_entry = self.expansion.terms.keys().all(|&(block, direction)| {
            matches!(direction, Operand::Phi | Operand::One)
                || self.expansion.blocks[block.0].role.is_carried()
        });
        if settings.clock == Clock::Local && !(is_table() && writes_one_entry) {
            let reason = "a local clock needs a table, and an update that touches one entry: \
                          no features and no actor, trace, ridge, momentum or soft target";
            return Err(Error::Incompatible(reason));
        }
        self.layout.check(settings)
    }
}
