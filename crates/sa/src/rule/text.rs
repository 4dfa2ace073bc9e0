//! Reading a rule from its text.

use std::collections::HashMap;
use std::ops::Range;

use meanpath_formula::{MAX_DEPTH, Node as Written, Operator, Syntax};

use super::formula::CALLS;
use super::given::IN_DELTA;
use super::{Call, EXPLORED, Formula, Kind, Line, Node, Operation, Rule, Scalar, Span, Vector};
use crate::Error;

const MOST_LINES: usize = 1000;
/// A line that ends with one of these, or that the next begins with, goes on in that one.
const CONTINUING: [char; 7] = ['+', '-', '−', '*', '/', '^', '='];

impl Rule {
    /// Reads a rule. Its [free names](Self::free_names) then need [settings](Self::with_setting), unless
    /// they are given. An error points at its place in the text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = without_comments(text);
        let mut rule = Self::empty();
        for (count, statement) in statements(&text).into_iter().enumerate() {
            if count == MOST_LINES {
                return Err(Span(statement).error(format!("a rule has at most {MOST_LINES} lines")));
            }
            rule.push(read_line(&text, statement)?);
        }
        if rule.variables().is_empty() {
            return Err(
                Span(0..text.len()).error("the rule has no `+=` line, so it learns nothing")
            );
        }
        rule.check_depth()?;
        rule.check_all_is_read()?;
        Ok(rule)
    }

    /// A second `+=` for a block takes the first one along, so that it sees all that is defined by then.
    fn push(&mut self, mut line: Line) {
        let moves_it_too = |other: &Line| other.kind == Kind::Add && other.name == line.name;
        if let (Kind::Add, Some(first)) = (&line.kind, self.lines.iter().position(moves_it_too)) {
            let span = line.formula.span.clone();
            let sum = self.lines.remove(first).formula.combine(Operator::Add, line.formula);
            line.formula = Formula { span, ..sum };
        }
        self.lines.push(line);
    }

    /// A name counts as deep as its definition.
    fn check_depth(&self) -> Result<(), Error> {
        fn depth(formula: &Formula, known: &HashMap<&str, usize>) -> usize {
            match &formula.node {
                Node::Name(name) => known.get(&**name).copied().unwrap_or(0),
                Node::Apply(_, parts) => {
                    1 + parts.iter().map(|part| depth(part, known)).max().unwrap_or(0)
                }
                _ => 0,
            }
        }
        let mut known = HashMap::new();
        for line in &self.lines {
            let depth = depth(&line.formula, &known);
            if depth > MAX_DEPTH {
                let message = format!(
                    "with its names written out, this is nested more than {MAX_DEPTH} deep"
                );
                return Err(line.formula.error(message));
            } else if line.is_definition() {
                known.insert(&*line.name, depth);
            }
        }
        Ok(())
    }

    /// A definition that nothing reads is a slip, such as a misspelled `delta`.
    fn check_all_is_read(&self) -> Result<(), Error> {
        for (index, line) in self.lines.iter().enumerate() {
            let reads_it = |part: &&Formula| {
                part.is(&line.name) || (part.is("delta") && IN_DELTA.contains(&&*line.name))
            };
            let recalls_it = |part: &&Formula| {
                part.arguments_of(Call::Previous).is_some() && part.mentions(&line.name)
            };
            let is_read = self.lines[index + 1..]
                .iter()
                .any(|later| later.parts().iter().any(reads_it))
                || self.lines[..index].iter().any(|earlier| earlier.parts().iter().any(recalls_it));
            if line.is_definition() && !is_read && line.name != EXPLORED && line.actor().is_none() {
                let name = &line.name;
                return Err(line.span.error(format!(
                    "no later line reads `{name}`; a line with `=` only names a value, and one with `+=` moves weights"
                )));
            }
        }
        Ok(())
    }
}

impl Scalar {
    /// Reads one formula. Its shape is [checked](Rule::layout) with the rule that it becomes part of.
    pub fn parse(text: &str) -> Result<Self, Error> {
        read_formula(text, 0..text.len()).map(Self)
    }

    /// The names in it, each with its place in the text.
    pub fn names(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        self.0.names()
    }
}

impl Vector {
    /// Reads one formula, as [`Scalar::parse`] does.
    pub fn parse(text: &str) -> Result<Self, Error> {
        read_formula(text, 0..text.len()).map(Self)
    }

    /// The names in it, each with its place in the text.
    pub fn names(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        self.0.names()
    }
}

/// The text with spaces for its comments, so that every place stays where it is.
fn without_comments(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        plain += code;
        plain.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
    }
    plain
}

/// A statement ends with its line or at a `;`, unless it plainly goes on.
fn statements(text: &str) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    let mut start = 0;
    for (end, mark) in text.match_indices(['\n', ';']).chain([(text.len(), "")]) {
        let (before, after) = (text[start..end].trim(), text[end..].trim_start());
        let next_line = after.split(['\n', ';']).next().unwrap_or_default();
        let is_open = before.matches('(').count() > before.matches(')').count();
        let goes_on = is_open || before.ends_with(CONTINUING) || after.starts_with(CONTINUING);
        if mark == "\n" && goes_on && !next_line.contains('=') {
            continue;
        } else if !before.is_empty() {
            statements.push(trimmed(text, start..end));
        }
        start = end + mark.len();
    }
    statements
}

fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let start = range.end - text[range.clone()].trim_start().len();
    start..start + text[range].trim().len()
}

fn read_line(text: &str, statement: Range<usize>) -> Result<Line, Error> {
    let Some(equals) = text[statement.clone()].find('=').map(|at| statement.start + at) else {
        return Err(Span(statement).error("expected a line such as `x = …` or `x += …`"));
    };
    let left = &text[statement.start..equals];
    let name = left.strip_suffix(['+', '-', '−']).unwrap_or(left);
    let span = Span(trimmed(text, statement.start..statement.start + name.len()));
    let Ok(Written::Name(own)) = Syntax::parse(name).map(|syntax| syntax.node) else {
        return Err(span.error("expected a name of letters, digits and `_` before `=` or `+=`"));
    };

    let right = equals + 1..statement.end;
    let (kind, formula) = match &left[name.len()..] {
        "" => read_definition(text, right)?,
        "+" => (Kind::Add, read_formula(text, right)?),
        _ => {
            let change = read_formula(text, right)?;
            let span = change.span.clone();
            (Kind::Add, Formula { node: Node::Apply(Operation::Negate, vec![change]), span })
        }
    };
    Ok(Line { name: own.into(), span, kind, formula })
}

/// What follows a plain `=`.
fn read_definition(text: &str, right: Range<usize>) -> Result<(Kind, Formula), Error> {
    let split_at = |word: &str| {
        let is_alone = |&at: &usize| {
            let (before, after) = (&text[right.start..at], &text[at + word.len()..right.end]);
            before.ends_with(char::is_whitespace)
                && before.trim_end().ends_with(|last: char| last == ')' || last.is_alphanumeric())
                && after.chars().next().is_none_or(char::is_whitespace)
        };
        let mut places = text[right.clone()].match_indices(word).map(|(at, _)| right.start + at);
        places.find(is_alone).map(|at| (right.start..at, at + word.len()..right.end))
    };
    let (kind, formula) = if let Some((source, period)) = split_at("every") {
        (Kind::Copy(read_formula(text, period)?), source)
    } else if let Some((trace, length)) = split_at("over") {
        (Kind::Window(read_formula(text, length)?), trace)
    } else if let Some((source, _)) = split_at("at first").filter(|(_, rest)| rest.is_empty()) {
        (Kind::Start, source)
    } else {
        (Kind::Define, right.clone())
    };
    Ok((kind, read_formula(text, formula)?))
}

fn read_formula(text: &str, range: Range<usize>) -> Result<Formula, Error> {
    formula_of(Syntax::parse_from(&text[..range.end], range.start)?)
}

fn formula_of(syntax: Syntax) -> Result<Formula, Error> {
    let span = Span(syntax.span.clone());
    let (operation, parts) = match syntax.node {
        Written::Number(value) => return Ok(Formula { node: Node::Number(value), span }),
        Written::Name(name) => return Ok(Formula { node: Node::Name(name.into()), span }),
        Written::Negate(inner) => (Operation::Negate, vec![*inner]),
        Written::Unary(function, inner) => (Operation::Unary(function), vec![*inner]),
        Written::Binary(operator, left, right) => {
            (Operation::Binary(operator), vec![*left, *right])
        }
        Written::Call(ref name, ref arguments) => {
            let Some(&(call, _, count)) = CALLS.iter().find(|(_, own, _)| own == name) else {
                return Err(syntax.unknown_function(name, &CALLS.map(|(_, name, _)| name)).into());
            };
            if arguments.len() != count {
                let wanted = ["no argument", "one argument", "two arguments"][count];
                return Err(span.error(format!("`{name}` takes {wanted}, not {}", arguments.len())));
            }
            (Operation::Call(call), arguments.clone())
        }
    };
    let parts = parts.into_iter().map(formula_of).collect::<Result<_, _>>()?;
    Ok(Formula { node: Node::Apply(operation, parts), span })
}
