//! Verdicts that are checked again in fractions, and certificates that must not pass.

use meanpath::experiment::Case;
use meanpath::prelude::*;
use meanpath::verify::{self, Error};
use meanpath_tests::{assert_close, edited, experiment};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::{COIN, FALLING, TWO_ARMS, analysis, assert_says, assert_verdict, file};

/// θ → 2θ: each action leads to its own state, and the target always takes the second. For TD, A = 3γ − 5/2.
pub(crate) fn doubling(discount: &str) -> String {
    format!(
        "model = {{ discount = {discount}, transitions = [[0, 0, 0, 1, 0], [0, 1, 1, 1, 0], [1, 0, 0, 1, 0], [1, 1, 1, 1, 1]] }}
         features.states = [[1], [2]]
         policy.target = [1, 1]"
    )
}

fn case(text: &str) -> Case {
    experiment(text).check().unwrap().cases.remove(0)
}

fn certificate(text: &str) -> Option<Value> {
    Some(serde_json::from_str(&case(text).certificate.0?).unwrap())
}

fn refusal(certificate: &Value) -> Error {
    verify::verify(&certificate.to_string()).unwrap_err()
}

#[test]
fn each_kind_of_theorem_has_its_witness() {
    let with_features = |rows: &str| format!("{TWO_ARMS}\nfeatures.pairs = {rows}");
    let steep = edited(&with_features("[[1], [2]]"), "0.5", "0.99");
    for (problem, algorithm, verdict, witness) in [
        (doubling("0.5"), format!("name = 'td', {FALLING}"), "converges", "hurwitz"),
        (doubling("0.9"), format!("name = 'td', {FALLING}"), "diverges", "growth"),
        (doubling("0.9"), format!("name = 'gtd', lambda = 0.3, {FALLING}"), "converges", "hurwitz"),
        (doubling("0.9"), format!("name = 'etd', lambda = 0.3, {FALLING}"), "converges", "hurwitz"),
        (
            doubling("0.99"),
            format!("name = 'vtrace', lambda = 0.3, {FALLING}"),
            "diverges",
            "growth",
        ),
        (doubling("0.9"), format!("name = 'n-step-td', n = 9, {FALLING}"), "converges", "hurwitz"),
        (COIN.into(), "name = 'td', step = 0.1".into(), "fluctuates", "moments"),
        (COIN.into(), "name = 'td', step = 0.5".into(), "step-too-large", "moments"),
        (TWO_ARMS.into(), format!("name = 'q-learning', {FALLING}"), "converges", "contraction"),
        (
            with_features("[[1], [2]]"),
            format!("name = 'q-learning', {FALLING}"),
            "converges",
            "cones",
        ),
        (steep, format!("name = 'q-learning', {FALLING}"), "diverges", "growth"),
    ] {
        let text = file(&problem, &algorithm);
        let found = certificate(&text).expect(&text);
        assert_eq!(found["claim"]["verdict"], verdict, "{text}");
        assert!(found["witness"].get(witness).is_some() && analysis(&text).certified, "{text}");
        verify::verify(&found.to_string()).unwrap();
    }
}

#[test]
fn the_limit_that_is_claimed_is_the_closed_form() {
    let claimed = |text: &str| {
        let found = verify::Certificate::from_json(&case(text).certificate.0.unwrap()).unwrap();
        Vec::from_iter(
            found.claim.limit.unwrap().weights.iter().map(meanpath::certify::numbers::float),
        )
    };
    assert_close(&claimed(&file(COIN, &format!("name = 'td', {FALLING}"))), &[1.0 / 12.0], 1e-14);
    assert_close(
        &claimed(&file(TWO_ARMS, &format!("name = 'q-learning', {FALLING}"))),
        &[3.0, 4.0],
        1e-12,
    );
    let unpaid = edited(&doubling("0.5"), "1, 1, 1, 1, 1", "1, 1, 1, 1, 0");
    assert_eq!(claimed(&file(&unpaid, &format!("name = 'tdc', initial = 1, {FALLING}"))), [0.0; 2]);
}

#[test]
fn fractions_decide_what_is_too_near_the_edge_for_floats() {
    let near =
        |discount: &str| analysis(&file(&doubling(discount), &format!("name = 'td', {FALLING}")));
    assert_verdict(&near("0.833333333333333"), Verdict::Converges, Basis::Proved);
    assert_verdict(&near("0.833333333333334"), Verdict::Diverges, Basis::Proved);
    // The two are the same float.
    assert_verdict(&near("0.83333333333333334"), Verdict::Diverges, Basis::Proved);
    assert!(!near("'5/6'").certified);
}

#[test]
fn fractions_make_a_proof_of_growth_that_was_only_seen() {
    let problem =
        "model = { criterion = 'average', transitions = [[0, 0, 0, 1, 0], [0, 1, 0, 1, 0]] }
                   features.pairs = [[6], [1]]
                   policy.behavior = [[0.1, 0.9]]";
    let text =
        file(problem, "name = 'differential-q', initial = 1, step = { scale = 5, offset = 1000 }");
    assert_verdict(&analysis(&text), Verdict::Diverges, Basis::Proved);
    assert_verdict(
        &analysis(&format!("{text}analysis.certify = false")),
        Verdict::Diverges,
        Basis::Evidence,
    );
}

#[test]
fn what_the_theorem_does_not_cover_gets_no_certificate_and_passes_with_none() {
    let text = file(&doubling("0.5"), &format!("name = 'td', {FALLING}"));
    for added in ["radius = 0.1", "clip = 0.1"] {
        assert_eq!(certificate(&edited(&text, "'td'", &format!("'td', {added}"))), None);
    }
    let good = certificate(&text).unwrap();
    for (place, value, words) in [
        ("/problem/step/power", json!("0.5"), "power of the steps"),
        ("/problem/step/power", json!("1.01"), "power of the steps"),
        ("/problem/step/scale", json!("-10"), "step"),
        ("/problem/outcomes/0/probability", json!("0.9"), "sum to 1"),
        ("/problem/behavior", json!([["0.99", "0.01"], ["0.5", "0.5"]]), "fails"),
        ("/problem/rule/1", json!("theta += alpha * min(delta, 1) * e"), "does not cover"),
        ("/problem/rule/1", json!("theta += alpha * alpha * rho * delta * e"), "step size"),
        ("/witness/hurwitz/lyapunov", json!([[1, 0]]), "symmetric"),
        ("/claim/limit/weights/0", json!("1e99999"), "no decimal"),
        ("/format", json!(2), "format"),
    ] {
        let mut changed = good.clone();
        *changed.pointer_mut(place).unwrap() = value;
        assert_says(&refusal(&changed).to_string(), words);
    }
    let mut changed = good;
    changed["problem"]["radius"] = json!(1);
    assert_says(&refusal(&changed).to_string(), "radius");
}

#[test]
fn a_certificate_that_would_take_long_is_refused() {
    let good = certificate(&file(COIN, &format!("name = 'td', {FALLING}"))).unwrap();
    let squares = (1..35).map(|line| format!("x{line} = x{0} * x{0}", line - 1));
    let lines = ["x0 = 1.1".to_owned()].into_iter().chain(squares);
    let rule = Vec::from_iter(lines.chain(["theta += alpha * x34 * delta * phi".to_owned()]));
    for (place, value) in [("/problem/rule", json!(rule)), ("/problem/start", json!(vec![0; 1000]))]
    {
        let mut changed = good.clone();
        *changed.pointer_mut(place).unwrap() = value;
        assert!(matches!(refusal(&changed), Error::TooLarge(_)), "{place}");
    }
    assert!(matches!(verify::verify(&" ".repeat(verify::MOST_BYTES + 1)), Err(Error::TooLarge(_))));
}

/// Two states with two actions, of which a few numbers are free. Each kind of witness comes up.
fn small_experiment(algorithm: usize, numbers: [u8; 7]) -> String {
    let [a, b, c, d, e, f, g] = numbers.map(|tenths| f64::from(tenths) / 10.0);
    let features = [
        format!("features.states = [[1], [{}]]", 4.0 * a),
        format!("features.states = [[1, {c}], [{}, -1]]", 4.0 * a),
        format!("features.pairs = [[1], [{}], [{c}], [1]]", 4.0 * a),
        String::new(),
    ];
    let (features, algorithm) = match algorithm {
        0 => (&features[0], format!("name = 'td', lambda = {}, {FALLING}", c / 2.0)),
        1 => (&features[1], format!("name = 'tdc', eta = {}, {FALLING}", g / 4.0)),
        2 => (&features[0], format!("name = 'td', step = {}", c / 2.0)),
        3 => (&features[2], format!("name = 'q-learning', {FALLING}")),
        _ => (&features[3], format!("name = 'q-learning', {FALLING}")),
    };
    let problem = format!(
        "model = {{ discount = {}, transitions = [[0, 0, 0, 1, {d}], [0, 1, 1, 1, 0], [1, 0, 0, 1, 0], [1, 1, 1, 1, {e}]] }}
         policy = {{ behavior = [[{f}, {}], [{g}, {}]], target = [1, 1] }}
         {features}",
        1.0 - b * b,
        1.0 - f,
        1.0 - g,
    );
    file(&problem, &algorithm)
}

/// The places of all the numbers below one.
fn places(value: &Value, place: String) -> Vec<String> {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| places(item, format!("{place}/{index}")))
            .collect(),
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, item)| places(item, format!("{place}/{key}"))).collect()
        }
        _ => vec![place],
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    /// The truth is that of the analysis in floats, which shares no code with the checker.
    #[test]
    fn a_false_claim_passes_with_no_witness(
        algorithm in 0..5_usize,
        numbers in prop::array::uniform7(1..10_u8),
        changes in prop::collection::vec((0..7_usize, 1..10_u8), 1..4),
        edits in prop::collection::vec((any::<Index>(), select(vec!["0", "-1", "1", "1e9", "-1e9", "1e-9"])), 4),
    ) {
        let mut changed = numbers;
        changes.into_iter().for_each(|(place, tenths)| changed[place] = tenths);
        let [other, text] = [numbers, changed].map(|own| small_experiment(algorithm, own));
        let (Some(other), Some(own)) = (certificate(&other), certificate(&text)) else { return Ok(()) };
        let truth = analysis(&format!("{text}analysis.certify = false"));
        prop_assume!(truth.basis == Some(Basis::Proved));

        let verdicts = ["converges", "fluctuates", "step-too-large", "diverges"];
        let mut claims = Vec::from_iter(verdicts.map(|verdict| json!({ "verdict": verdict })));
        claims.push(other["claim"].clone());
        let mut witnesses = vec![own["witness"].clone(), other["witness"].clone()];
        for (number, (place, value)) in edits.into_iter().enumerate() {
            let mut witness = witnesses[number % 2].clone();
            let place = place.get(&places(&witness, String::new())).clone();
            *witness.pointer_mut(&place).unwrap() = json!(value);
            witnesses.push(witness);
        }
        for claim in claims.iter().filter(|claim| is_false(claim, &truth)) {
            for witness in &witnesses {
                let forged = json!({ "format": 1, "problem": own["problem"], "claim": claim, "witness": witness });
                prop_assert!(verify::verify(&forged.to_string()).is_err(), "{forged}");
            }
        }
    }
}

fn is_false(claim: &Value, truth: &Analysis) -> bool {
    let number = |value: &Value| {
        meanpath::certify::numbers::float(&value.as_str().unwrap().parse().unwrap())
    };
    match (claim["verdict"].as_str().unwrap(), truth.verdict, claim["limit"]["weights"].as_array())
    {
        // Weights that converge have settled into a law as well.
        ("fluctuates", Verdict::Converges, _) => false,
        (claimed, verdict, _) if claimed != verdict.to_string() => true,
        (_, _, Some(weights)) => {
            let within = number(&claim["limit"]["within"]) + 1e-6;
            let pairs = weights.iter().rev().zip(truth.limit.iter().flatten().rev());
            pairs.into_iter().any(|(claimed, limit)| (number(claimed) - limit).abs() > within)
        }
        _ => false,
    }
}
