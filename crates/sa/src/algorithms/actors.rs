//! Learning a softmax policy directly. As in practice, no update has the factor γᵗ.

use crate::Schedule;
use crate::algorithms::td;
use crate::rule::*;

/// Adds the actor u += β · `increment` to a critic.
fn with_actor(critic: Rule, step: Schedule, increment: Vector) -> Rule {
    critic.with_policy(ACTOR).block(ACTOR, Scalar::setting("actor_step", step), increment)
}

/// REINFORCE (Williams 1992), in the backward view: each reward reaches the scores of the actions before it.
pub fn reinforce(actor_step: Schedule) -> Rule {
    const Z: Vector = Vector::named("z");
    with_actor(Rule::empty().trace(Z, GAMMA, SCORE), actor_step, REWARD * Z)
}

/// The actor-critic of Sutton and Barto (2018, section 13.5), whose critic is on-policy TD(λ).
pub fn actor_critic(lambda: impl Into<Setting>, actor_step: Schedule) -> Rule {
    let critic = Rule::new(DELTA * E).trace(E, Scalar::setting("lambda", lambda) * GAMMA, PHI);
    with_actor(critic, actor_step, DELTA * SCORE)
}

/// Off-PAC (Degris, White and Sutton 2012), with off-policy TD(λ) as its critic.
pub fn off_pac(lambda: impl Into<Setting>, actor_step: Schedule) -> Rule {
    with_actor(td(lambda), actor_step, RHO * DELTA * SCORE)
}

/// ACE (Imani, Graves and White 2018), which weighs Off-PAC's updates by the follow-on trace.
pub fn ace(lambda: impl Into<Setting>, actor_step: Schedule) -> Rule {
    let critic = td(lambda).trace(F, GAMMA * RHO, 1.0.into());
    with_actor(critic, actor_step, RHO * F * DELTA * SCORE)
}
