//! Policies that are learned directly.

use meanpath::analysis::{Actor, Agreement};
use meanpath::prelude::Basis::Evidence;
use meanpath::prelude::Verdict::*;
use meanpath::prelude::*;
use meanpath_tests::*;

use crate::theorems::{applies, lacks};
use crate::*;

const STEPS: &str =
    "step = { scale = 1, offset = 100, power = 0.6 }, actor_step = { scale = 20, offset = 100 }";

/// Action 0 pays nothing now and 3 later, and action 1 pays 1 now and nothing later.
const PATIENCE: &str = "model = { discount = 1, transitions = [
    [0, 0, 1, 1, 0], [0, 1, 2, 1, 1], [1, 0, 0, 1, 3, true], [2, 0, 0, 1, 0, true]] }";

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
fn under_a_time_limit_reinforce_climbs_the_return_of_the_cut_episode() {
    // Leaving pays 3, and staying 1 a step. So staying is better only if there is time to stay for long.
    for (limit, staying) in [(1, 0.0), (8, 1.0)] {
        let model = format!(
            "model = {{ discount = 1, time_limit = {limit}, transitions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 3, true]] }}"
        );
        let found =
            analysis(&file(&model, "name = 'reinforce', actor_step = { scale = 1, offset = 100 }"));
        let chance = found.policy.as_ref().expect(&found.sentence)[0][0];
        // The return at the chance p of staying is (3 − 2p)(1 + p + … + p^(limit − 1)).
        let earned = |p: f64| (3.0 - 2.0 * p) * (0..limit).map(|age| p.powi(age)).sum::<f64>();
        assert!(
            (0..=100).all(|percent| earned(f64::from(percent) / 100.0) <= earned(chance) + 1e-3)
        );
        assert_close(&[chance], &[staying], 1e-3);
    }
}

#[test]
fn a_table_leaves_its_plateau_in_the_limit() {
    // Going on is worth 1 or −1, and stopping 1/2. A policy that goes on badly first learns to stop.
    let detour = "model = { discount = 1, transitions = [
        [0, 0, 1, 1, 0], [0, 1, 0, 1, 0.5, true], [1, 0, 0, 1, 1, true], [1, 1, 0, 1, -1, true]] }";
    for (first, plateau) in [("[0, 0, 2, 0]", None), ("[0, 0, 0, 5]", Some(0.5))] {
        let found = analysis(&file(
            detour,
            &format!("name = 'reinforce', actor_step = {{ scale = 1 }}, initial.actor = {first}"),
        ));
        assert_verdict(&found, Converges, Evidence);
        assert_eq!((actor(&found).value, actor(&found).plateau), (Some(1.0), plateau));
    }
}

#[test]
fn runs_that_lock_onto_the_worse_arm_lose_their_forecast() {
    let arms =
        "model = { discount = 1, transitions = [[0, 0, 0, 1, 11, true], [0, 1, 0, 1, 10, true]] }";
    for (case, follows) in
        run(&file(arms, "name = 'reinforce', actor_step = [0.001, 1]")).iter().zip([true, false])
    {
        let [comparison] = &case.comparisons[..] else { panic!("{:?}", case.comparisons) };
        assert_eq!(
            comparison.agreement,
            if follows { Agreement::Agrees } else { Agreement::Differs }
        );
        assert_eq!(case.analysis.as_ref().unwrap().steps_to_settle.is_some(), follows);
    }
}

#[test]
fn a_behavior_that_no_algorithm_follows_is_noted() {
    let notes = |name| {
        let text = file(
            &format!("{PATIENCE}\npolicy.behavior = 'uniform'"),
            &format!("name = {name}, {STEPS}"),
        );
        experiment(&text).check().unwrap().notes
    };
    assert_says(&notes("'actor-critic'")[0], "`behavior` is not used");
    assert!(notes("['actor-critic', 'ace']").is_empty());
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
