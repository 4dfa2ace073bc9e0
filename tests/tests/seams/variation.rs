//! Rules that are typed line by line, and remedies on any rule.

use meanpath::markov::Stream;
use meanpath::prelude::*;
use meanpath::sa::rule::{Target, World};
use rand::RngExt;

use crate::problem::pick;

/// With rewards in the unit `r` and features in the unit `u`, every line means the same whatever those are.
const TRACES: [&str; 6] = [
    "e = rho * phi",
    "e = rho * (lambda * previous(gamma) * e + phi)",
    "e = previous(lambda * gamma * e) + rho * phi",
    "F = previous(gamma * min(1, rho)) * F + 1\ne = rho * (lambda * previous(gamma) * e + F * phi)",
    "e = lambda * gamma * min(1, rho) * e + min(1, rho) * phi",
    "e = (1 + previous(min(1, rho))) / 2 * rho * phi",
];
const UPDATES: [&str; 5] = [
    "theta += alpha * delta * e",
    "theta += alpha * (delta * e - 0.1 * u^2 * theta)",
    "delta = reward + gamma * dot(next_phi, slow) - dot(phi, theta)\ntheta += alpha * delta * e\nslow += 0.5 * u^2 * alpha * (theta - slow)",
    "theta += alpha * (delta - u * level) * e\nlevel += u * alpha * (delta - u * level)",
    "theta += alpha * (delta * e - gamma * dot(e, w) * next_phi)\nw += beta * (delta * e - dot(phi, w) * phi)",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Variation {
    Typed { trace: &'static str, update: &'static str },
    Retrace,
    TrueOnline,
    Ridge,
    Momentum,
    Clip,
    SoftTarget,
    Copies(u64),
}

impl Variation {
    pub(crate) fn draw(
        random: &mut Stream,
        is_control: bool,
        is_redrawn: bool,
        explores: bool,
    ) -> Self {
        let traces = if is_redrawn { &TRACES[..1] } else { &TRACES[..] };
        match random.random_range(0..20) {
            0..10 if !is_control => {
                Self::Typed { trace: pick(random, traces), update: pick(random, &UPDATES) }
            }
            10 if !is_control && !is_redrawn => Self::TrueOnline,
            0..6 if !is_redrawn && !explores => Self::Retrace,
            11 if !explores => Self::Clip,
            12 | 13 if !explores => Self::Ridge,
            14 | 15 if !explores => Self::SoftTarget,
            choice if choice % 2 == 0 => Self::Momentum,
            _ => Self::Copies(pick(random, &[1, 3, 20])),
        }
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").chars().take_while(char::is_ascii_alphabetic).collect()
    }

    pub(crate) fn of(self, plain: Rule, lambda: f64, [reward_unit, unit]: [f64; 2]) -> Rule {
        let varied = match self {
            Self::Typed { trace, update } => {
                Rule::parse(&format!("{trace}\n{update}")).map(|rule| {
                    let fast = Schedule::new(unit.powi(-2), 100.0, 0.55).unwrap();
                    rule.with_setting("lambda", lambda)
                        .with_setting("u", unit)
                        .with_setting("beta", fast)
                })
            }
            Self::Retrace => Ok(algorithms::retrace(lambda)),
            Self::TrueOnline => Ok(algorithms::true_online_td(lambda)),
            Self::Ridge => plain.ridge(0.1 * unit * unit, World::Learner),
            Self::Momentum => plain.momentum(0.6, World::Learner),
            Self::Clip => plain.clip(0.8 * reward_unit),
            Self::SoftTarget => plain.target_network(Target::Rate(0.5 * unit * unit)),
            Self::Copies(period) => plain.target_network(Target::Period(period)),
        };
        varied.unwrap()
    }
}
