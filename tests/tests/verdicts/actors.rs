//! Policies that are learned directly.

use meanpath::analysis::Actor;
use meanpath::prelude::Basis::Evidence;
use meanpath::prelude::Verdict::*;
use meanpath::prelude::*;
use meanpath_tests::*;

use crate::theorems::{applies, lacks};
use crate::*;

const STEPS: &str =
    "step = { scale = 1, offset = 100, power = 0.6 }, actor_step = { scale = 20, offset = 100 }";

/// Action 0 pays nothing now and 3 later, and action 1 pays 1 now and nothing later.
const PATIENCE: &str = "model = { discount = 1, transitions = [[0, 0, 1, 1, 0], [0, 1, 2, 1, 1], [1, 0, 0, 1, 3, true], [2, 0, 0, 1, 0, true]] }";

fn actor(analysis: &Analysis) -> &Actor {
    analysis.actor.as_ref().expect(&analysis.sentence)
}

#[test]
fn slow_field() {
    let text = file(PATIENCE, &format!("name = 'actor-critic', {STEPS}"));
    let found = applies("slow-field", &text, Converges, Evidence);
    assert_close(&found.policy.as_ref().unwrap()[0], &[1.0, 0.0], 1e-4);
    assert_close(
        &[actor(&found).value.unwrap(), actor(&found).optimal_value.unwrap()],
        &[3.0; 2],
        1e-3,
    );
    assert!(actor(&found).attractors[0].is_at_infinity);
    let hasty =
        "step = { scale = 1, offset = 100 }, actor_step = { scale = 1, offset = 100, power = 0.6 }";
    lacks(
        "slow-field",
        &file(PATIENCE, &format!("name = 'actor-critic', {hasty}")),
        "critic is faster",
    );
}

#[test]
fn a_critic_that_cannot_tell_the_branches_apart_turns_the_actor_around() {
    // It sees only the first reward, so the actions differ by −1 in place of 2.
    let blind =
        format!("{PATIENCE}\nfeatures.states = [[1, 0], [0, 1], [0, 1]]\nsimulation.runs = 32");
    let case = run(&file(&blind, &format!("name = 'actor-critic', {STEPS}"))).remove(0);
    let found = actor(case.analysis.as_ref().unwrap());
    let numbers =
        [found.value, found.value_with_exact_critic, found.critic_bias, found.gradient_cosine];
    assert_close(&numbers.map(Option::unwrap), &[1.0, 3.0, 1.5, -1.0], 1e-3);

    let values = case.score_curves("policy_value").unwrap();
    let [simulated, foretold] =
        [&values.mean, values.mean_ode.as_ref().unwrap()].map(|curve| curve[curve.len() - 1]);
    assert!(simulated < 1.2 && (simulated - foretold).abs() < 0.02, "{simulated} {foretold}");
}

#[test]
fn a_typed_actor_with_an_entropy_bonus_ends_at_the_softmax_of_the_rewards() {
    let rule = "policy = softmax(u); u += alpha * (reward - 0.5 * ln(pi)) * score";
    let case =
        run(&file(TWO_ARMS, &format!("name = 'custom', rule = '{rule}', {FALLING}"))).remove(0);
    let (analysis, chance) = (case.analysis.as_ref().unwrap(), 1.0 / (1.0 + (-2_f64).exp()));
    assert_verdict(analysis, Converges, Evidence);
    assert_close(&analysis.policy.as_ref().unwrap()[0], &[1.0 - chance, chance], 1e-6);
    assert_close(
        &[*case.score_curves("policy_value").unwrap().mean.last().unwrap()],
        &[2.0 + 2.0 * chance],
        0.01,
    );
}

#[test]
fn each_actor_prints_as_a_text_with_its_policy_and_its_runs() {
    let problem = format!("{PATIENCE}\nsimulation = {{ runs = 4, steps = 100 }}\n");
    for name in ["reinforce", "actor-critic", "off-pac", "ace"] {
        let printed = Algorithms::default().rule_table(name).unwrap().to_string();
        let behavior = if printed.contains("rho") { "policy.behavior = 'uniform'\n" } else { "" };
        let keys: String =
            printed.split_inclusive('\n').filter(|line| line.contains("scale")).collect();
        let [own, known] = [printed.clone(), format!("[[algorithm]]\nname = '{name}'\n{keys}")]
            .map(|table| run(&format!("{problem}{behavior}{table}")).remove(0));
        assert!(own.analysis.as_ref().unwrap().policy.is_some(), "{name}");
        assert_eq!(own.analysis, known.analysis, "{name}");
        assert_eq!(own.simulation, known.simulation, "{name}");
    }
}
