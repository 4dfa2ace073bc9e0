//! A mistake in a rule is named, at its place.

use meanpath_tests::edited;

use crate::*;

/// The message, and the text that it underlines.
fn refusal(text: &str) -> (String, String) {
    let Err(error) = Experiment::new(&Source::inline(text)) else { panic!("accepted: {text}") };
    let shown = error.to_string();
    let lines: Vec<&str> = shown.lines().collect();
    let (line, marks) = (lines[lines.len() - 2].chars(), lines[lines.len() - 1].chars());
    (
        lines[0].to_owned(),
        line.zip(marks).filter(|(_, mark)| *mark == '^').map(|(own, _)| own).collect(),
    )
}

#[test]
fn an_error_underlines_its_place_in_the_line() {
    for (rule, keys, place, message) in [
        ("theta += α * delta * phi", "", "α", "is typed as `alpha`"),
        ("rho = rho + 0.1 * delta; theta += alpha * rho * phi", "", "rho", "would keep nothing"),
        ("theta += alpha * detla * phi", "", "detla", "did you mean `delta`?"),
        ("theta += alpha * (phi - kapa * theta)", "kappa = 1", "kapa", "did you mean `kappa`?"),
        ("theta += alpha * delta * phi", "kappa = 1", "kappa", "no line of the rule uses `kappa`"),
        ("theta += alpha * (phi - ridge * theta)", "ridge = 1", "ridge", "is a key"),
        (
            "g = phi\ntheta += alpha * delta\nw += alpha * g",
            "",
            "alpha * delta",
            "is a vector, but this is a number",
        ),
        ("theta += alpha * (delta + phi)", "", "(delta + phi)", "adds a number to a vector"),
        ("theta += alpha * dot(rho, theta) * phi", "", "dot(rho, theta)", "takes two vectors"),
        ("detla = reward\ntheta += alpha * delta * phi", "", "detla", "no later line reads"),
        ("g = h\nh = phi\ntheta += alpha * (g + h)", "", "h", "defined on a later line"),
        ("e = e / 2\ne = e + phi\ntheta += alpha * e", "", "e", "already has a line"),
        ("w += alpha * phi", "", "w", "the main block is called `theta`"),
        ("theta += alpha * w\nw = theta every 2.5", "", "2.5", "whole number"),
        ("theta += alpha * w\nw = phi every 2", "", "phi", "the name of a block"),
        ("theta += alpha * previous(phi, 2)", "", "previous(phi, 2)", "takes one argument"),
        ("theta += alpha * (delta * phi\nw += alpha * phi", "", "", "expected an operator or `)`"),
        ("theta += delta * phi", "", "0.1", "never uses `alpha`"),
        ("theta += alpha * delta * greedy_phi(theta)", "", "'''", "state values or action values"),
        ("theta += alpha * reward * phi", "clip = 1", "1", "the rule has none"),
        (
            "theta += alpha * dot(next_phi - phi, theta) * phi",
            "target_network.rate = 1",
            "",
            "a product of its own",
        ),
        (
            "theta += alpha * delta * phi",
            "initial = { thata = 1 }",
            "thata",
            "did you mean `theta`?",
        ),
    ] {
        let text = typed("model.builtin = 'boyan'", rule, &format!("step = 0.1\n{keys}"));
        for text in [text.replace('\n', "\r\n"), text] {
            let (found, underlined) = refusal(&text);
            assert!(
                found.contains(message) && underlined.starts_with(place),
                "{rule}: {found} at {underlined}"
            );
        }
    }
}

#[test]
fn what_does_not_go_together_is_refused() {
    let queue = "model.builtin = 'access-control'";
    for (text, message) in [
        (built_in(EPISODIC, "true-online-td", FALLING), "is on-policy"),
        (built_in(EPISODIC, "lstd", FALLING), "unknown key `step`"),
        (built_in(EPISODIC, "differential-td", FALLING), "criterion = \"average\""),
        (built_in(queue, "q-learning", FALLING), "needs a `discount`"),
        (
            built_in(queue, "rvi-q", "step = 1\nreference = { state = 44, action = 0 }"),
            "names no state",
        ),
        (edited(EPISODIC, "discount = 0.9", "criterion = 'average'"), "can end an episode"),
        (built_in(EPISODIC, "td", "step = 1\nsampling.states = [0.5, 0.6, 0]"), "1.1"),
        (built_in(EPISODIC, "td", "step = 1\nmomentum = 1"), "in [0, 1)"),
        (
            built_in(
                "recursion = { rule = 'x -= alpha * x', chain = [['x', 0.5], [1, 0]] }",
                "robbins-monro",
                FALLING,
            ),
            "no probabilities",
        ),
    ] {
        let (found, _) = refusal(&text);
        assert!(found.contains(message), "{found}");
    }
}
