//! How one variable enters an expression, going by its form.

use crate::expr::{Folded, Shape};
use crate::{Expr, Function, Operator};

/// The function scale × (x + offset)^power.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the formula names them")]
pub struct PowerLaw {
    pub scale: f64,
    pub offset: f64,
    pub power: f64,
}

impl Expr {
    /// The g with self = x·g, if each term has the variable x as a factor. It may still hold x.
    pub fn without_factor(&self, variable: usize) -> Option<Self> {
        self.fold(|part, folded: Folded<Option<Self>>| match (part.shape(), folded) {
            (Shape::Constant(0.0), _) => Some(part.clone()),
            (_, Folded::Variable(index)) if index == variable => Some(1.0.into()),
            (Shape::Binary(_, x, y), Folded::Binary(operator, x_part, y_part)) => match operator {
                Operator::Add | Operator::Subtract => Some(x_part?.combine(operator, y_part?)),
                Operator::Multiply if x_part.is_none() => Some(x.clone() * y_part?),
                Operator::Multiply | Operator::Divide => Some(x_part?.combine(operator, y.clone())),
                Operator::Power | Operator::Min | Operator::Max => None,
            },
            _ => None,
        })
    }

    /// The expression as a power law in a variable, if it is one.
    pub fn as_power_law(&self, variable: usize) -> Option<PowerLaw> {
        self.fold(|part, folded: Folded<Option<PowerLaw>>| match (part.shape(), folded) {
            (_, Folded::Variable(index)) if index == variable => {
                Some(PowerLaw { scale: 1.0, offset: 0.0, power: 1.0 })
            }
            (_, Folded::Unary(Function::Sqrt, law)) => Some(law?.to_the(0.5)),
            (Shape::Binary(_, x, y), Folded::Binary(operator, x_law, y_law)) => {
                let law = x_law.or(y_law)?;
                match (x.as_constant(), operator, y.as_constant()) {
                    (Some(c), Operator::Add, _) | (_, Operator::Add, Some(c)) => law.plus(c),
                    (_, Operator::Subtract, Some(c)) => law.plus(-c),
                    (Some(c), Operator::Multiply, _) | (_, Operator::Multiply, Some(c)) => {
                        Some(law.times(c))
                    }
                    (_, Operator::Divide, Some(c)) => Some(law.times(c.recip())),
                    (_, Operator::Power, Some(c)) => Some(law.to_the(c)),
                    _ => None,
                }
            }
            _ => None,
        })
    }

    /// A k such that the expression is O(x^k) as the variable x falls to 0. A negative one is a pole,
    /// and −∞ one of unknown order.
    pub fn order_at_zero(&self, variable: usize) -> f64 {
        self.fold(|part, folded: Folded<f64>| match folded {
            Folded::Constant(0.0) => f64::INFINITY,
            Folded::Variable(index) if index == variable => 1.0,
            Folded::Constant(_) | Folded::Variable(_) | Folded::Unary(_, 0.0) => 0.0,
            Folded::Unary(Function::Sqrt, x) => x / 2.0,
            Folded::Unary(Function::Abs, x) => x,
            Folded::Unary(Function::Ln | Function::Sign, _) | Folded::Unary(_, ..0.0) => {
                f64::NEG_INFINITY
            }
            Folded::Unary(..) => 0.0,
            Folded::Binary(Operator::Multiply, x, y) => x + y,
            Folded::Binary(Operator::Divide, x, y) => x - y,
            Folded::Binary(Operator::Power, 0.0, 0.0..) => 0.0,
            Folded::Binary(Operator::Power, x, _) => {
                part.exponent().map_or(f64::NEG_INFINITY, |power| power * x)
            }
            Folded::Binary(_, x, y) => x.min(y),
        })
    }

    /// The exponent of a power, if it is constant.
    pub(crate) fn exponent(&self) -> Option<f64> {
        match self.shape() {
            Shape::Binary(Operator::Power, _, exponent) => exponent.as_constant(),
            _ => None,
        }
    }
}

impl PowerLaw {
    /// Its power with this exponent.
    pub fn to_the(self, exponent: f64) -> Self {
        Self { scale: libm::pow(self.scale, exponent), power: self.power * exponent, ..self }
    }

    fn times(self, factor: f64) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    fn plus(self, constant: f64) -> Option<Self> {
        (self.power == 1.0).then_some(Self { offset: self.offset + constant / self.scale, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Expr {
        Expr::parse(text, &["a", "x"]).unwrap()
    }

    #[test]
    fn a_factor_is_taken_out_of_every_term_or_of_none() {
        let rest = parsed("-a * x + 3 * a / (1 + a)").without_factor(0).unwrap();
        assert_eq!(rest.evaluate(&[2.0, 5.0]), -4.0);
        for text in ["a * x + x", "x / a", "min(a * x, 1)"] {
            assert_eq!(parsed(text).without_factor(0), None, "{text}");
        }
    }

    #[test]
    fn a_power_law_is_known_in_any_spelling() {
        let law = PowerLaw { scale: 2.0, offset: 3.0, power: 0.5 };
        for text in ["2 * (a + 3)^0.5", "sqrt(12 + 4 * a)", "sqrt(a + 4 - 1) / 0.5"] {
            assert_eq!(parsed(text).as_power_law(0), Some(law), "{text}");
        }
        assert_eq!(parsed("sqrt(a) + 1").as_power_law(0), None);
    }

    #[test]
    fn a_pole_has_its_order() {
        let order = |text| parsed(text).order_at_zero(0);
        assert_eq!(order("((x + a)^2 - (x - a)^2) / (2 * a)"), -1.0);
        assert_eq!(
            [order("x / a^2"), order("x / (1 + a)"), order("-a * exp(x)")],
            [-2.0, 0.0, 1.0]
        );
        assert_eq!(order("sin(x / a)"), f64::NEG_INFINITY);
    }
}
