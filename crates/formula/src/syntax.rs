use std::ops::Range;

use winnow::ascii::{float, multispace0};
use winnow::combinator::{alt, opt, peek, preceded};
use winnow::error::EmptyError;
use winnow::stream::{Location, Stream};
use winnow::token::{one_of, take_while};
use winnow::{LocatingSlice, Parser};

use crate::{Error, Function, Operator};

/// How deeply the operations of a formula may be nested.
pub const MAX_DEPTH: usize = 200;

/// A parsed formula whose names have no meaning yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Syntax {
    /// What stands here.
    pub node: Node,
    /// Where it stands, in bytes.
    pub span: Range<usize>,
    depth: usize,
}

/// The kinds of [`Syntax`].
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A literal.
    Number(f64),
    /// A name.
    Name(String),
    /// A leading minus.
    Negate(Box<Syntax>),
    /// A known function of one argument.
    Unary(Function, Box<Syntax>),
    /// An operator, `min` or `max`.
    Binary(Operator, Box<Syntax>, Box<Syntax>),
    /// A call of any other name, for the caller to interpret.
    Call(String, Vec<Syntax>),
}

impl Syntax {
    /// Parses a formula.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::parse_from(text, 0)
    }

    /// Parses the formula that begins at this byte of a text and runs to its end.
    pub fn parse_from(text: &str, start: usize) -> Result<Self, Error> {
        let mut reader = Reader { input: LocatingSlice::new(text), nesting: 0 };
        reader.input.next_slice(start);
        let formula = reader.sum()?;
        reader.take(multispace0);
        if reader.input.is_empty() { Ok(formula) } else { Err(reader.expected("an operator")) }
    }

    /// An error that underlines this part of the formula.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error { span: self.span.clone(), message: message.into() }
    }

    /// The error for a call of `name`, which is not among the caller's `own` functions either.
    pub fn unknown_function(&self, name: &str, own: &[&str]) -> Error {
        let mut known: Vec<&str> = Function::all().map(|(name, _)| name).collect();
        known.extend(["min", "max"].iter().chain(own));
        self.error(format!("unknown function `{name}`; there are {}", known.join(", ")))
    }

    fn new(node: Node, span: Range<usize>) -> Result<Self, Error> {
        let depth = match &node {
            Node::Number(_) | Node::Name(_) => 0,
            Node::Negate(inner) | Node::Unary(_, inner) => inner.depth + 1,
            Node::Binary(_, left, right) => left.depth.max(right.depth) + 1,
            Node::Call(_, arguments) => arguments.iter().map(|a| a.depth).max().unwrap_or(0) + 1,
        };
        if depth > MAX_DEPTH { Err(too_deep(span)) } else { Ok(Self { node, span, depth }) }
    }

    fn join(operator: Operator, left: Self, right: Self) -> Result<Self, Error> {
        let span = left.span.start..right.span.end;
        Self::new(Node::Binary(operator, Box::new(left), Box::new(right)), span)
    }

    /// Adds up a long sum in halves, so that its length does not count as nesting.
    fn total(mut terms: Vec<(Operator, Self)>) -> Result<Self, Error> {
        while terms.len() > MAX_DEPTH / 4 {
            let mut rest = std::mem::take(&mut terms).into_iter();
            while let Some((sign, left)) = rest.next() {
                let paired = match rest.next() {
                    Some((other, right)) if other == sign => {
                        Self::join(Operator::Add, left, right)?
                    }
                    Some((_, right)) => Self::join(Operator::Subtract, left, right)?,
                    None => left,
                };
                terms.push((sign, paired));
            }
        }
        let (_, first) = terms.remove(0);
        terms.into_iter().try_fold(first, |sum, (sign, term)| Self::join(sign, sum, term))
    }
}

fn too_deep(span: Range<usize>) -> Error {
    Error { span, message: format!("the formula is nested more than {MAX_DEPTH} deep") }
}

type Input<'a> = LocatingSlice<&'a str>;

/// The grammar, one method for each level of precedence.
struct Reader<'a> {
    input: Input<'a>,
    nesting: usize,
}

impl<'a> Reader<'a> {
    fn sum(&mut self) -> Result<Syntax, Error> {
        let mut terms = vec![(Operator::Add, self.product()?)];
        let signs = || alt(('+'.value(Operator::Add), one_of(MINUS).value(Operator::Subtract)));
        while let Some((sign, _)) = self.take(signs()) {
            terms.push((sign, self.product()?));
        }
        Syntax::total(terms)
    }

    fn product(&mut self) -> Result<Syntax, Error> {
        let mut product = self.signed()?;
        let operators = || alt(('*'.value(Operator::Multiply), '/'.value(Operator::Divide)));
        while let Some((operator, _)) = self.take(operators()) {
            product = Syntax::join(operator, product, self.signed()?)?;
        }
        Ok(product)
    }

    /// Every recursion of the grammar passes through here, so here it is bounded.
    fn signed(&mut self) -> Result<Syntax, Error> {
        if self.nesting > MAX_DEPTH {
            return Err(too_deep(self.expected("").span));
        }
        self.nesting += 1;
        let parsed = if let Some((_, sign)) = self.take(one_of(MINUS)) {
            let operand = self.signed()?;
            let span = sign.start..operand.span.end;
            Syntax::new(Node::Negate(Box::new(operand)), span)
        } else if self.take('+').is_some() {
            self.signed()
        } else {
            self.power()
        };
        self.nesting -= 1;
        parsed
    }

    fn power(&mut self) -> Result<Syntax, Error> {
        let base = self.atom()?;
        match self.take(alt(("^", "**"))) {
            Some(_) => Syntax::join(Operator::Power, base, self.signed()?),
            None => Ok(base),
        }
    }

    fn atom(&mut self) -> Result<Syntax, Error> {
        let number = preceded(peek(one_of(('0'..='9', '.'))), float::<_, f64, _>);
        let name = take_while(1.., |c: char| c.is_alphanumeric() || c == '_');
        if let Some((number, span)) = self.take(number) {
            let literal = Syntax::new(Node::Number(number), span)?;
            if number.is_finite() {
                Ok(literal)
            } else {
                Err(literal.error("this number is too large"))
            }
        } else if let Some((name, span)) = self.take(name) {
            match self.take('(') {
                Some(_) => self.call(name, span.start),
                None => Syntax::new(Node::Name(name.to_owned()), span),
            }
        } else if let Some((_, opening)) = self.take('(') {
            let inner = self.sum()?;
            Ok(Syntax { span: opening.start..self.closing()?, ..inner })
        } else {
            Err(self.expected("a number, a name or `(`"))
        }
    }

    fn call(&mut self, name: &str, start: usize) -> Result<Syntax, Error> {
        let mut arguments = Vec::new();
        if self.take(peek(')')).is_none() {
            arguments.push(self.sum()?);
        }
        while self.take(',').is_some() {
            arguments.push(self.sum()?);
        }
        let span = start..self.closing()?;
        let miscount = |wanted: &str, found: usize| Error {
            span: span.clone(),
            message: format!("`{name}` takes {wanted}, not {found}"),
        };
        if let Some((_, function)) = Function::all().find(|(known, _)| *known == name) {
            let [argument] = <[Syntax; 1]>::try_from(arguments)
                .map_err(|arguments| miscount("one argument", arguments.len()))?;
            return Syntax::new(Node::Unary(function, Box::new(argument)), span);
        }
        let operator = match name {
            "min" | "max" if arguments.len() < 2 => {
                return Err(miscount("two arguments or more", arguments.len()));
            }
            "min" => Operator::Min,
            "max" => Operator::Max,
            _ => return Syntax::new(Node::Call(name.to_owned(), arguments), span),
        };
        let first = arguments.remove(0);
        let all = arguments.into_iter().try_fold(first, |a, b| Syntax::join(operator, a, b))?;
        Ok(Syntax { span, ..all })
    }

    fn closing(&mut self) -> Result<usize, Error> {
        self.take(')').map(|(_, span)| span.end).ok_or_else(|| self.expected("an operator or `)`"))
    }

    /// Skips spaces, and takes the token if it is next.
    fn take<T>(
        &mut self,
        token: impl Parser<Input<'a>, T, EmptyError>,
    ) -> Option<(T, Range<usize>)> {
        preceded(multispace0, opt(token.with_span())).parse_next(&mut self.input).ok().flatten()
    }

    fn expected(&self, wanted: &str) -> Error {
        let start = self.input.current_token_start();
        let (width, found) = match self.input.chars().next() {
            Some(found) => (found.len_utf8(), format!("`{found}`")),
            None => (0, "the end of the formula".to_owned()),
        };
        Error { span: start..start + width, message: format!("expected {wanted}, found {found}") }
    }
}

/// The hyphen, and the minus sign that a formula copied from a paper has.
const MINUS: [char; 2] = ['-', '−'];
