//! A rule as the text of its formulas.

use std::fmt;

use meanpath_formula::Operator;

use super::expression::{ScalarNode, VectorNode};
use super::{Block, Either, Operand, Quantity, Rule, Scalar, Successor, Vector};

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (now, before) = (Printer { mark: "" }, Printer { mark: "₋" });
        for trace in &self.traces {
            let (name, input) = (now.either(&trace.name), now.either(&trace.input));
            write!(
                f,
                "{name} = {} {name} + {input}",
                before.scalar(&trace.decay).within(Binding::Product)
            )?;
            if let Some(steps) = trace.window {
                write!(f, ", over the last {steps} steps")?;
            }
            if let Some(bound) = trace.bound {
                write!(f, ", clipped to ±{bound}")?;
            }
            write!(f, ";  ")?;
        }
        write!(f, "θ += α {}", now.vector(&self.increment).within(Binding::Product))?;
        match &self.secondary_increment {
            Some(increment) => {
                write!(f, ";  ν += η α {}", now.vector(increment).within(Binding::Product))
            }
            None => Ok(()),
        }
    }
}

/// How tightly a piece of text holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
}

struct Text(Binding, String);

impl Text {
    fn atom(text: impl Into<String>) -> Self {
        Self(Binding::Atom, text.into())
    }

    fn within(self, context: Binding) -> String {
        if self.0 < context { format!("({})", self.1) } else { self.1 }
    }

    fn join(self, operator: Operator, other: Self) -> Self {
        use Binding::{Atom, Product, Sum};
        match operator {
            Operator::Add => Self(Sum, format!("{} + {}", self.1, other.1)),
            Operator::Subtract => Self(Sum, format!("{} − {}", self.1, other.within(Product))),
            Operator::Multiply if self.1 == "-1" => {
                Self(Sum, format!("−{}", other.within(Product)))
            }
            Operator::Multiply => {
                let (left, right) = (self.within(Product), other.within(Product));
                let sign =
                    if right.starts_with(|c: char| c.is_ascii_digit()) { " × " } else { " " };
                Self(Product, format!("{left}{sign}{right}"))
            }
            Operator::Divide => {
                Self::atom(format!("({}/{})", self.within(Product), other.within(Atom)))
            }
            Operator::Power => {
                Self(Product, format!("{}^{}", self.within(Atom), other.within(Atom)))
            }
            Operator::Min => Self::atom(format!("min({}, {})", self.1, other.1)),
            Operator::Max => Self::atom(format!("max({}, {})", self.1, other.1)),
        }
    }
}

struct Printer {
    /// What follows a quantity of the outcome, to say which outcome is meant.
    mark: &'static str,
}

impl Printer {
    fn either(&self, either: &Either) -> String {
        match either {
            Either::Scalar(scalar) => self.scalar(scalar).1,
            Either::Vector(vector) => self.vector(vector).1,
        }
    }

    fn scalar(&self, scalar: &Scalar) -> Text {
        match &scalar.0 {
            ScalarNode::Number(value) if *value < 0.0 => Text(Binding::Sum, value.to_string()),
            ScalarNode::Number(value) => Text::atom(value.to_string()),
            ScalarNode::Setting { name, at_next, .. } => {
                Text::atom(format!("{name}{}", if *at_next { "′" } else { "" }))
            }
            ScalarNode::Quantity(Quantity::Continues) => {
                Text::atom(format!("[γ{} > 0]", self.mark))
            }
            ScalarNode::Quantity(quantity) => {
                Text::atom(format!("{}{}", quantity_symbol(*quantity), self.mark))
            }
            ScalarNode::Delta => Text::atom("δ"),
            ScalarNode::Trace(name) => Text::atom(*name),
            ScalarNode::Dot(x, y) => {
                let [x, y] = [x, y].map(|factor| self.vector(factor).within(Binding::Atom));
                Text::atom(format!("({x}·{y})"))
            }
            ScalarNode::Unary(function, x) => {
                Text::atom(format!("{}({})", function.name(), self.scalar(x).1))
            }
            ScalarNode::Binary(operator, x, y) => self.scalar(x).join(*operator, self.scalar(y)),
        }
    }

    fn vector(&self, vector: &Vector) -> Text {
        match &vector.0 {
            VectorNode::Operand(operand) => Text::atom(basis_symbol(*operand)),
            VectorNode::Trace(name) => Text::atom(*name),
            VectorNode::Scaled(factor, x) => {
                self.scalar(factor).join(Operator::Multiply, self.vector(x))
            }
            VectorNode::Sum(x, y) => self.vector(x).join(Operator::Add, self.vector(y)),
            VectorNode::Difference(x, y) => self.vector(x).join(Operator::Subtract, self.vector(y)),
        }
    }
}

fn quantity_symbol(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Reward => "R",
        Quantity::Discount | Quantity::Continues => "γ",
        Quantity::Target => "π",
        Quantity::Behavior => "μ",
        Quantity::Ratio => "ρ",
        Quantity::Coin => "coin",
    }
}

fn basis_symbol(operand: Operand) -> &'static str {
    match operand {
        Operand::Phi => "φ",
        Operand::Next(Successor::State) => "φ′",
        Operand::Next(Successor::Sampled) => "φ(S′, A′)",
        Operand::Next(Successor::Expected) => "Σₐ π(a|S′) φ(S′, a)",
        Operand::Next(Successor::Greedy(Block::Main)) => "φ(S′, best for θ)",
        Operand::Next(Successor::Greedy(Block::Secondary)) => "φ(S′, best for ν)",
        Operand::Weights(Block::Main) => "θ",
        Operand::Weights(Block::Secondary) => "ν",
        Operand::Trace(_) => "z",
    }
}
