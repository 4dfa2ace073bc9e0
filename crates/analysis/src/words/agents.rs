//! What an agent's policy comes to, in words.

use meanpath_linalg::vector;
use meanpath_markov::Mdp;

use super::roughly;
use crate::text::number;
use crate::{Actor, LongRun, StarvingPair, Verdict};

/// The verdict for an actor whose slow field settles.
pub(super) fn actor(verdict: Verdict, actor: &Actor) -> String {
    let optimum =
        actor.optimal_value.map(|value| format!(", against an optimum of {}", number(value)));
    let reached = match actor.value {
        Some(value) if value.is_finite() => {
            format!("a policy that is worth {}{}", number(value), optimum.unwrap_or_default())
        }
        _ => "a policy that never ends".to_owned(),
    };
    let values = || actor.attractors.iter().map(|attractor| attractor.value);
    let [least, most] = [vector::min(values()), vector::max(values())].map(number);
    let reached = match actor.plateau {
        Some(value) => format!(
            "{reached}, though it first stalls at one worth {} for longer than any run",
            number(value)
        ),
        None => reached,
    };
    match verdict {
        Verdict::Converges => format!("Appears to converge to {reached}"),
        Verdict::Fluctuates => format!("Appears to fluctuate near {reached}"),
        _ => format!(
            "Several limits: this start leads to {reached}, but the slow field has at least {} attractors, {}",
            actor.attractors.len(),
            if least == most {
                format!("all worth {most}")
            } else {
                format!("worth from {least} to {most}")
            },
        ),
    }
}

/// How the slow field differs from the gradient of the policy's value.
pub(super) fn gradient(actor: &Actor) -> Vec<String> {
    let mut remarks = Vec::new();
    if actor.gradient_cosine.is_some_and(|cosine| cosine < 0.0) {
        remarks.push("At the start the mean update lowers the policy's value.".to_owned());
    }
    if actor.is_gradient == Some(false) {
        remarks.push(
            "The mean update is not the gradient of anything: its Jacobian is not symmetric."
                .to_owned(),
        );
    }
    if let Some(bias) = actor.critic_bias.filter(|&bias| bias > 1e-9) {
        let end = actor.value_with_exact_critic.map(|value| {
            format!(" With a table as its critic, the actor ends at the value {}.", number(value))
        });
        remarks.push(format!(
            "The critic's error changes the first mean update by {}%.{}",
            roughly(100.0 * bias),
            end.unwrap_or_default()
        ));
    }
    remarks
}

pub(super) fn long_run(found: &LongRun) -> String {
    let share = format!("{:.0}%", 100.0 * found.optimal_share);
    let otherwise = match found.greedy_value {
        _ if found.optimal_share > 0.5 => String::new(),
        f64::NEG_INFINITY => "; mostly it never ends".to_owned(),
        value => format!(
            "; its median value is {}, against {}",
            number(value),
            number(found.optimal_value)
        ),
    };
    format!(
        "In sample runs an entry stays about {} from q*, and the greedy policy is optimal {share} of the time{otherwise}",
        roughly(found.error)
    )
}

pub(super) fn starvation(pairs: &[StarvingPair], mdp: &Mdp) -> String {
    const NAMED: usize = 3;
    /// So many tries teach a table most of what it can learn.
    const PLENTY: f64 = 100.0;
    if let Some(least) = pairs[0].tries.filter(|&tries| tries >= PLENTY) {
        return format!(
            "Several limits, which may lie close together: exploration ends, and the pairs that are not greedy keep what they \
             have learned by then. Under an optimal greedy policy, the least tried gets about {} tries",
            roughly(least)
        );
    }
    let describe = |pair: &StarvingPair| {
        let name = mdp.names().pair(pair.state, pair.action);
        match pair.tries {
            Some(tries) => format!("{name} (about {} tries in all)", roughly(tries)),
            None => format!("{name} (at a depth of {} exploratory moves)", pair.depth),
        }
    };
    let named: Vec<String> = pairs.iter().take(NAMED).map(describe).collect();
    let count = if pairs.len() == 1 {
        "1 pair starves".to_owned()
    } else {
        format!("{} pairs starve", pairs.len())
    };
    format!(
        "Several limits: exploration dies out, so the table keeps whatever luck has left in it. \
         Even once the greedy policy is optimal, {count}: {}{}",
        named.join(", "),
        if pairs.len() > NAMED { ", and others" } else { "" },
    )
}
