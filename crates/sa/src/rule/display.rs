//! A rule as text: in symbols for a report, or in words that parse to the same rule.

use std::fmt;

use meanpath_formula::Operator;

use super::given::symbol;
use super::{Call, Formula, Kind, Line, Node, Operation, Rule, Setting};

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> =
            self.lines.iter().map(|line| Notation::Symbols.line(line)).collect();
        f.write_str(&lines.join(";  "))
    }
}

impl Rule {
    /// The text that [`parse`](Self::parse) reads, with a line for each of the rule's.
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| Notation::Words.line(line) + "\n").collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Notation {
    Symbols,
    Words,
}

/// How tightly a piece of text holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Power,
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
}

impl Notation {
    fn line(self, line: &Line) -> String {
        let (name, formula) = (self.name(&line.name), self.formula(&line.formula).1);
        match &line.kind {
            Kind::Define => format!("{name} = {formula}"),
            Kind::Window(length) => format!("{name} = {formula} over {}", self.formula(length).1),
            Kind::Add => format!("{name} += {formula}"),
            Kind::Copy(period) => format!("{name} = {formula} every {}", self.formula(period).1),
            Kind::Start => format!("{name} = {formula} at first"),
        }
    }

    fn name(self, name: &str) -> &str {
        self.either(symbol(name), name)
    }

    fn either<'a>(self, in_symbols: &'a str, in_words: &'a str) -> &'a str {
        if self == Self::Symbols { in_symbols } else { in_words }
    }

    fn formula(self, formula: &Formula) -> Text {
        let (operation, parts) = match &formula.node {
            Node::Number(value) if *value < 0.0 => return Text(Binding::Sum, value.to_string()),
            Node::Number(value) => return Text::atom(value.to_string()),
            Node::Name(name) | Node::Setting(name, _) => return Text::atom(self.name(name)),
            Node::SecondaryStep => {
                return Text(Binding::Product, self.either("η α", "eta * alpha").into());
            }
            Node::Apply(operation, parts) => (*operation, parts),
        };
        let part = |index: usize| self.formula(&parts[index]);
        match operation {
            Operation::Negate => Text(
                Binding::Sum,
                self.either("−", "-").to_owned() + &part(0).within(Binding::Power),
            ),
            Operation::Unary(function) => self.called(function.name(), parts),
            Operation::Binary(Operator::Min) => self.called("min", parts),
            Operation::Binary(Operator::Max) => self.called("max", parts),
            Operation::Binary(operator) => self.joined(part(0), operator, part(1)),
            Operation::Call(call) if self == Self::Symbols => self.in_symbols(call, parts),
            Operation::Call(call) => self.called(call.name(), parts),
        }
    }

    fn called(self, name: &str, arguments: &[Formula]) -> Text {
        let arguments: Vec<String> = arguments.iter().map(|part| self.formula(part).1).collect();
        Text::atom(format!("{name}({})", arguments.join(", ")))
    }

    fn joined(self, left: Text, operator: Operator, right: Text) -> Text {
        use Binding::{Atom, Power, Product, Sum};
        let (binding, sign, left_needs, right_needs) = match (operator, self) {
            (Operator::Add, _) => (Sum, " + ", Sum, Product),
            (Operator::Subtract, _) => (Sum, self.either(" − ", " - "), Sum, Product),
            (Operator::Multiply, Self::Words) => (Product, " * ", Product, Power),
            (Operator::Multiply, Self::Symbols) => {
                let is_number =
                    right.0 >= Product && right.1.starts_with(|c: char| c.is_ascii_digit());
                (Product, if is_number { " × " } else { " " }, Product, Product)
            }
            (Operator::Divide, Self::Words) => (Product, " / ", Product, Power),
            // With no sign between factors, a quotient needs brackets of its own.
            (Operator::Divide, Self::Symbols) => {
                return Text::atom(format!("({}/{})", left.within(Product), right.within(Atom)));
            }
            _ => (Power, "^", Atom, Atom),
        };
        Text(binding, format!("{}{sign}{}", left.within(left_needs), right.within(right_needs)))
    }

    fn in_symbols(self, call: Call, arguments: &[Formula]) -> Text {
        let atom = |index: usize| self.formula(&arguments[index]).within(Binding::Atom);
        let varies_by_state =
            |part: &&Formula| matches!(part.node, Node::Setting(_, Setting::PerState(_)));
        Text::atom(match call {
            Call::Dot => format!("({}·{})", atom(0), atom(1)),
            Call::Previous => atom(0) + "₋",
            Call::AtNextState if arguments[0].parts().iter().any(varies_by_state) => atom(0) + "′",
            Call::AtNextState => atom(0),
            Call::GreedyPhi => format!("φ(S′, best for {})", atom(0)),
            Call::BestPhi => format!("φ(best for {})", atom(0)),
            Call::PhiOf => return self.called("φ", arguments),
            Call::Least | Call::Greatest | Call::Normal | Call::Uniform | Call::Softmax => {
                return self.called(call.name(), arguments);
            }
        })
    }
}
