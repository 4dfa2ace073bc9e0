//! Formulas against arithmetic by hand, finite differences and hostile text.
#![cfg(test)]

use meanpath_formula::{Expr, MAX_DEPTH, Program};
use proptest::prelude::*;

const NAMES: [&str; 2] = ["x", "y"];

fn parse(text: &str) -> Expr {
    Expr::parse(text, &NAMES).unwrap()
}

#[test]
fn precedence_is_that_of_mathematics() {
    for (text, value) in [
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("8 / 4 / 2 - 1 - 1", -1.0),
        ("1 + x * y ^ 2", 19.0),
        ("−x * -.5e1", 10.0),
        ("max(1, x, y) + min(x, y)", 5.0),
    ] {
        assert_eq!(parse(text).evaluate(&[2.0, 3.0]), value, "{text}");
    }
}

#[test]
fn a_mistake_is_underlined_where_it_stands() {
    for (text, underlined, words) in [
        ("x + z * 2", "z", "unknown name `z`"),
        ("2 x", "x", "expected an operator"),
        ("1 + log(x)", "log(x)", "unknown function `log`"),
        ("sin(x, y)", "sin(x, y)", "one argument, not 2"),
        ("x + 1/0", "1/0", "inf"),
        ("(x + 1", "", "the end of the formula"),
    ] {
        let error = Expr::parse(text, &NAMES).unwrap_err();
        assert_eq!(&text[error.span.clone()], underlined);
        assert!(error.message.contains(words), "{text}: {error}");
    }
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let nested = |depth: usize| format!("{}x{}", "sin(".repeat(depth), ")".repeat(depth));
    let curvature = parse(&nested(MAX_DEPTH)).derivative(0).derivative(0);
    assert_eq!(Program::new([&curvature]).evaluate(&[0.0]), [0.0]);
    for text in
        [nested(MAX_DEPTH + 1), "(".repeat(100_000), "-".repeat(100_000), "x*".repeat(100_000)]
    {
        assert!(Expr::parse(&text, &NAMES).unwrap_err().message.contains("200"));
    }
    assert_eq!(parse(&format!("{}1", "x - y - 1 + ".repeat(5001))).evaluate(&[5.0, 3.0]), 5002.0);
}

#[test]
fn affine_parts_are_found_by_form() {
    let (constant, slopes) = parse("(3 * x - 1) / exp(y)").affine_parts(|i| i == 0).unwrap();
    assert_eq!((constant.evaluate(&[9.0, 0.0]), slopes[0].1.evaluate(&[9.0, 0.0])), (-1.0, 3.0));
    for curved in ["x * x", "abs(x)", "1 / x", "min(x, 1)", "2^x"] {
        assert!(parse(curved).affine_parts(|i| i == 0).is_none(), "{curved}");
    }
}

/// Formulas that are smooth and moderate on the square of side 2, but for kinks.
fn formulas() -> impl Strategy<Value = String> {
    let leaf = prop::sample::select(vec!["x", "y", "0.7", "(x - y)"]).prop_map(String::from);
    leaf.prop_recursive(3, 12, 2, |inner| {
        let forms = [
            "(A + B)",
            "(A * B)",
            "A / (2 + B^2)",
            "(1 + A^2)^sin(B)",
            "exp(cos(A))",
            "ln(1 + A^2)",
            "sqrt(1 + A^2)",
            "tan(tanh(A))",
            "atan(A)",
            "sinh(sin(A))",
            "cosh(sin(A))",
            "abs(A)",
            "min(A, B)",
            "max(A, B)",
        ];
        (prop::sample::select(forms.to_vec()), inner.clone(), inner).prop_map(|(form, a, b)| {
            form.replace('A', &format!("({a})")).replace('B', &format!("({b})"))
        })
    })
}

proptest! {
    #[test]
    fn the_parser_never_panics(text in r"([-+*/^(),. xy0-9e−é]|sin|min|\*\*){0,30}") {
        if let Err(error) = Expr::parse(&text, &NAMES) {
            prop_assert!(text.get(error.span).is_some());
        }
    }

    #[test]
    fn derivatives_match_finite_differences(text in formulas(), x in -1.0..1.0, y in -1.0..1.0) {
        let f = parse(&text);
        prop_assume!(f.switches().iter().all(|switch| switch.evaluate(&[x, y]).abs() > 1e-3));
        for g in [f.clone(), f.derivative(1)] {
            let numeric = (g.evaluate(&[x + 1e-6, y]) - g.evaluate(&[x - 1e-6, y])) / 2e-6;
            let exact = g.derivative(0).evaluate(&[x, y]);
            prop_assert!((exact - numeric).abs() < 1e-6 * (1.0 + exact.abs()), "{exact} {numeric}");
        }
    }

    #[test]
    fn a_batch_equals_its_points(text in formulas(), xs in prop::collection::vec(-1.0..1.0, 9)) {
        let f = parse(&text);
        let program = Program::new([&f]);
        let mut batch = program.batch(xs.len());
        batch.run(|variable, column| if variable == 0 { column.copy_from_slice(&xs) } else { column.fill(0.3) });
        prop_assert_eq!(batch.output(0), xs.iter().map(|&x| f.evaluate(&[x, 0.3])).collect::<Vec<_>>());
    }
}
