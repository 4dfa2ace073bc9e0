//! What each kind of line means, against arithmetic by hand and against built-in rules.

use meanpath_tests::*;

use crate::*;

/// A ring of two states that pays 1 and 2, with the one feature 1.
const RING: &str = "model = { discount = 0.5, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 1, 2]] }\nfeatures.states = [[1], [1]]";

fn after(steps: u64, rule: &str, keys: &str) -> Case {
    let model = format!("{RING}\nsimulation = {{ runs = 1, steps = {steps} }}");
    experiment(&typed(&model, rule, &format!("step = 0.5\n{keys}")))
        .simulate()
        .unwrap()
        .cases
        .remove(0)
}

fn theta_after(steps: u64, rule: &str) -> f64 {
    simulated_mean(&after(steps, rule, ""))[0]
}

#[test]
fn previous_is_zero_at_first_and_memory_is_seen_as_just_updated() {
    // The rewards are 1, 2, 1, and the step is a half.
    assert_eq!(theta_after(3, "theta += alpha * previous(reward + 10) * phi"), 11.5);
    assert_eq!(theta_after(3, "theta += alpha * previous(previous(reward)) * phi"), 0.5);
    assert_eq!(
        theta_after(3, "m = m / 2 + reward; theta += alpha * m * phi"),
        (1.0 + 2.5 + 2.25) / 2.0
    );
    assert_eq!(
        theta_after(3, "m = previous(m / 2) + reward; theta += alpha * previous(m) * phi"),
        1.75
    );
    assert_eq!(theta_after(3, "a = previous(b) + 1; b = 2 * a; theta += alpha * a * phi"), 5.5);
    assert_eq!(theta_after(3, "m = m + reward over 2; theta += alpha * m * phi"), 3.5);
    assert_eq!(theta_after(4, "theta += alpha * n * previous(phi)"), 3.0);
    assert_eq!(theta_after(3, "v = max(v / 4, reward * phi); theta += alpha * (v * v + 1)"), 4.5);
}

#[test]
fn a_replaced_quantity_reaches_the_given_delta_and_only_later_lines() {
    assert_eq!(theta_after(1, "reward = 4 * reward; theta += alpha * delta * phi"), 2.0);
    assert_eq!(
        theta_after(1, "old = reward; reward = 4 * reward; theta += alpha * (old + reward) * phi"),
        2.5
    );
    assert_eq!(simulated_mean(&after(1, "theta += alpha * mu * phi", "mu = 6")), [3.0]);
    // δ = 1 + 0.25·4 − 4.
    let case = after(1, "theta += alpha * gamma * delta * phi", "gamma = 0.25\ninitial = 4");
    assert_eq!(simulated_mean(&case), [3.75]);
}

#[test]
fn blocks_see_the_old_weights_and_a_copy_the_new() {
    let rule =
        "theta += alpha * (phi + kept); total += 2 * alpha * dot(phi, theta); kept = theta every 2";
    let case = after(3, rule, "initial = { theta = 1, total = 10, kept = [3] }");
    // θ goes 1, 3, 5, 8, and the copy is made at 5.
    let blocks = &case.simulation.as_ref().unwrap().blocks;
    assert_eq!(
        [simulated_mean(&case), &blocks["total"].mean, &blocks["kept"].mean],
        [[8.0], [19.0], [5.0]]
    );
}

#[test]
fn a_rule_may_be_laid_out_in_any_way() {
    let plain = "e = 0.5 * previous(gamma) * e + phi\ntheta += alpha * delta * e - alpha * theta";
    let spread = "# A trace\n  e = 0.5 * previous(gamma) * e   # decays\n\t+ phi\n\ntheta += alpha * (delta *\n e); theta −= alpha * theta";
    assert_eq!(theta_after(5, spread), theta_after(5, plain));
    assert_eq!(theta_after(5, &spread.replace('\n', "\r\n")), theta_after(5, plain));
}

/// On-policy and online, its weights after an episode are those of the λ-return algorithm, done afresh.
#[test]
fn true_online_td_is_the_online_lambda_return_algorithm() {
    let (features, rewards, lambda, gamma, alpha) =
        ([1.0, 0.5, 2.0, 0.0], [1.0, -2.0, 3.0], 0.6, 0.9, 0.3);
    let mut weights = vec![0.7];
    for horizon in 1..=3 {
        let mut w = 0.7;
        for t in 0..horizon {
            let mut target = weights[horizon - 1] * features[horizon];
            for k in (t..horizon).rev() {
                target = rewards[k]
                    + gamma * (lambda * target + (1.0 - lambda) * weights[k] * features[k + 1]);
            }
            w += alpha * (target - w * features[t]) * features[t];
        }
        weights.push(w);
    }
    let model = "model = { discount = 0.9, transitions = [[0, 0, 1, 1, 1], [1, 0, 2, 1, -2], [2, 0, 0, 1, 3, true]] }
        features.states = [[1], [0.5], [2]]
        simulation = { runs = 1, steps = 3 }";
    let text = built_in(model, "true-online-td", "lambda = 0.6\nstep = 0.3\ninitial = 0.7");
    assert_close(
        simulated_mean(&experiment(&text).simulate().unwrap().cases[0]),
        &weights[3..],
        1e-14,
    );
}

#[test]
fn each_built_in_prints_as_a_text_with_its_verdict_and_its_runs() {
    let on_policy =
        EPISODIC.lines().filter(|line| !line.contains("target")).collect::<Vec<_>>().join("\n");
    let table =
        on_policy.lines().filter(|line| !line.contains("features")).collect::<Vec<_>>().join("\n");
    let endless = table.replace(", true]", "]").replace("discount = 0.9", "criterion = 'average'");
    let algorithms = Algorithms::default();
    assert_eq!(algorithms.names().count(), 28);
    for name in algorithms.names() {
        let printed = algorithms.rule_table(name).unwrap().to_string();
        // Actors have a test of their own.
        if printed.contains("softmax") {
            continue;
        }
        let model = match name {
            "true-online-td" => &on_policy,
            _ if printed.contains("average_reward") || name == "rvi-q" => &endless,
            _ if printed.contains("synchronous")
                || !printed.contains("next_phi") && printed.contains("_phi") =>
            {
                &table
            }
            _ => EPISODIC,
        };
        let model = format!("{model}\nsimulation = {{ runs = 4, steps = 100 }}\n");
        let mut keys = "step = { scale = 1, offset = 100 }\ninitial = 0.5\n".to_owned();
        let mut text = printed.replace("step = { scale = 1, offset = 100 }\n", &keys);
        for (key, default, value) in
            [("lambda", 0.0, 0.6), ("zeta", 0.0, 0.7), ("eta", 1.0, 0.5), ("n", 4.0, 3.0)]
        {
            let line = format!("\n{key} = {default:?}\n");
            if text.contains(&line) {
                text = text.replace(&line, &format!("\n{key} = {value}\n"));
                keys += &format!("{key} = {value}\n");
            }
        }
        if name.starts_with("differential") || name == "rvi-q" {
            [text, keys] = [text, keys]
                .map(|own| edited(&own, "offset = 100", "offset = 100, clock = 'local'"));
        }
        let [own, known] =
            [model.clone() + &text, built_in(&model, name, &keys)].map(|text| run(&text).remove(0));
        let [own_analysis, known_analysis] =
            [&own, &known].map(|case| case.analysis.as_ref().unwrap());
        assert_eq!(answer(own_analysis), answer(known_analysis), "{name}");
        assert_ne!(own_analysis.verdict, Verdict::Undecided, "{name}: {}", own_analysis.sentence);
        let [own_limit, known_limit] =
            [own_analysis, known_analysis].map(|one| one.limit.clone().unwrap_or_default());
        assert_close(&own_limit, &known_limit, 1e-10);
        assert_close(simulated_mean(&own), simulated_mean(&known), 1e-12);
        assert_eq!(own.label(), name);
    }
}

#[test]
fn a_trace_with_the_ratio_inside_is_the_same_algorithm() {
    let td = analysis(&built_in(EPISODIC, "td", &format!("lambda = 0.7\n{FALLING}")));
    let rule = "z = rho * (0.7 * previous(gamma) * z + phi)\ntheta += alpha * delta * z";
    let inside = analysis(&typed(EPISODIC, rule, FALLING));
    assert_eq!(answer(&inside), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(&inside.limit.unwrap(), &td.limit.unwrap(), 1e-12);
    let covariance =
        |one: Option<meanpath::analysis::Rate>| format!("{:.8?}", one.unwrap().covariance.unwrap());
    assert_eq!(covariance(inside.rate), covariance(td.rate));
}

#[test]
fn what_reads_two_steps_has_exact_moments_or_an_exact_limit() {
    let model = format!("{EPISODIC}\nsimulation = {{ runs = 1000, steps = 900 }}");
    let rule = "theta += alpha * (1 + previous(reward)^2) * delta * phi";
    borne_out(
        &typed(&model, rule, "step = 0.02"),
        &["exact mean", "exact covariance", "stationary mean"],
    );
    // This trace goes on into the next episode, and decays by the discount of its own step.
    let rule = "e = 0.8 * gamma * e + reward^2 * phi\ntheta += alpha * delta * e";
    let case = borne_out(
        &typed(&edited(&model, "1000, steps = 900", "100, steps = 20_000"), rule, FALLING),
        &["limit"],
    );
    assert_close(simulated_mean(&case), limit(&case), 0.02);
}

#[test]
fn emphatic_tdc_has_the_limit_of_emphatic_td() {
    let rule = "F = previous(gamma * rho) * F + 1
        e = lambda * previous(gamma * rho) * e + (lambda + (1 - lambda) * F) * phi
        theta += alpha * rho * (delta * e - gamma * (1 - lambda) * dot(e, w) * next_phi)
        w += alpha * (rho * delta * e - (lambda + (1 - lambda) * F) * dot(phi, w) * phi)";
    let keys = format!("lambda = [0, 0.5]\n{FALLING}");
    for (own, etd) in
        check(&typed(EPISODIC, rule, &keys)).iter().zip(check(&built_in(EPISODIC, "etd", &keys)))
    {
        assert_eq!(answer(own), (Verdict::Converges, Some(Basis::Proved)));
        assert_close(own.limit.as_ref().unwrap(), &etd.limit.unwrap(), 1e-12);
        assert_close(&own.blocks["w"].limit, &[0.0; 2], 1e-12);
    }
}

#[test]
fn a_curved_rule_with_a_trace_has_an_exact_mean_field() {
    let keys = format!("lambda = 0.8\n{FALLING}");
    let td = analysis(&built_in(EPISODIC, "td", &keys));
    // The bound is never reached near the limit, where a sample would be off by a hundredth.
    let clipped = analysis(&built_in(EPISODIC, "td", &format!("{keys}\nclip = 50")));
    assert_eq!(answer(&clipped), (Verdict::Converges, Some(Basis::Evidence)));
    assert_close(&clipped.limit.unwrap(), &td.limit.unwrap(), 1e-7);
}

#[test]
fn a_draw_that_only_adds_leaves_the_limit_where_it_is() {
    let noisy =
        analysis(&typed(RING, "theta += alpha * (delta + normal() + uniform()) * phi", FALLING));
    assert_close(&noisy.limit.unwrap(), &[4.0], 1e-9);
}

#[test]
fn a_trace_under_a_policy_that_follows_the_weights_has_one_too() {
    let model = "model = { discount = 0.5, transitions = [[0, 0, 1, 1, 1], [0, 1, 0, 1, 0], [1, 0, 0, 1, 0], [1, 1, 1, 1, 0.5]] }
        features.pairs = [[1, 0], [0, 1], [0.5, 0.5], [1, -0.5]]
        simulation = { runs = 40, steps = 20_000 }";
    let rule = "e = 0.8 * previous(gamma) * e + phi
        theta += alpha * (reward + gamma * dot(sampled_phi, theta) - dot(phi, theta)) * e";
    let case = borne_out(
        &typed(model, rule, &format!("{FALLING}\nexploration.temperature = 1")),
        &["limit"],
    );
    assert_close(simulated_mean(&case), limit(&case), 0.01);
}

#[test]
fn normalized_memory_moves_the_limit_and_the_runs_with_it() {
    let model = "model = { discount = 0, transitions = [[0, 0, 0, 0.8, 0], [0, 0, 0, 0.2, 5]] }
        simulation = { runs = 40, steps = 20_000 }";
    let rule = "g = delta * phi; m = 0.5 * m + 0.5 * g; v = 0.8 * v + 0.2 * g * g
        theta += alpha * (m / (1 - 0.5^(n + 1))) / (sqrt(v) + 1e-8)";
    let case = borne_out(&typed(model, rule, FALLING), &[]);
    assert_eq!(
        answer(case.analysis.as_ref().unwrap()),
        (Verdict::Converges, Some(Basis::Evidence))
    );
    // TD itself would end at the mean reward, 1.
    assert!(limit(&case)[0] < 0.85);
    assert_close(simulated_mean(&case), limit(&case), 0.04);
}

#[test]
fn what_the_mean_ode_cannot_see_is_undecided() {
    for (rule, reason) in [
        ("v = v + (delta * phi)^2; theta += alpha * delta * phi / sqrt(v + 1)", "does not forget"),
        (
            "m = (1 - alpha) * m + alpha * reward; theta += alpha * (m - dot(phi, theta)) * phi",
            "is written `x += step",
        ),
        ("theta += alpha * delta * phi + normal() * phi", "fades with the steps"),
        ("theta += max(alpha * delta * phi, -1)", "fades with the steps"),
        ("theta += alpha * (-1)^n * delta * phi", "no limit"),
        ("theta += alpha * delta * phi + 0.5 * (theta - previous(theta))", "write momentum as"),
        ("m += 0.3 * (reward - m); theta += alpha * (delta - m) * phi", "Σα = ∞ and Σα² < ∞"),
    ] {
        let found = analysis(&typed(EPISODIC, rule, FALLING));
        assert!(
            found.verdict == Verdict::Undecided && found.sentence.contains(reason),
            "{rule}: {}",
            found.sentence
        );
    }
}

#[test]
fn least_squares_converges_where_td_diverges() {
    let model = "model = { discount = 0.9, transitions = [[0, 0, 0, 1, 0], [0, 1, 1, 1, 1], [1, 0, 0, 1, 0], [1, 1, 1, 1, 1]] }
        features.states = [[1], [2]]
        policy.target = [1, 1]
        simulation = { runs = 100, steps = 20_000 }";
    assert_eq!(analysis(&built_in(model, "td", FALLING)).verdict, Verdict::Diverges);
    // A = (0.8 − 0.4)/2 and b = 3/2.
    let case = run(&built_in(model, "lstd", "")).remove(0);
    assert_eq!(answer(case.analysis.as_ref().unwrap()), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(limit(&case), &[-7.5], 1e-12);
    assert_close(simulated_mean(&case), &[-7.5], 0.15);
}
