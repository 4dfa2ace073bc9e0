//! The text of a rule as a tree.

use crate::{Error, Fraction, at_most};

const MOST_TOKENS: usize = 400;
/// A lookback is a bit of a word.
const MOST_LOOKBACKS: usize = 64;

#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) formula: Formula,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// `name = formula`
    Define,
    /// `name = formula over length`
    Window(Formula),
    /// `name += formula`
    Add,
}

#[derive(Debug)]
pub(crate) enum Formula {
    Number(Fraction),
    Name(String),
    /// An operator or a function, with its arguments.
    Apply(String, Vec<Formula>),
    /// `previous(…)`, which is counted among the rule's *lookbacks*.
    Previous(usize, Box<Formula>),
}

impl Formula {
    /// How often it has a name or a function.
    pub(crate) fn count(&self, name: &str) -> usize {
        match self {
            Self::Number(_) => 0,
            Self::Name(own) => usize::from(own == name),
            Self::Apply(own, parts) => {
                usize::from(own == name) + parts.iter().map(|part| part.count(name)).sum::<usize>()
            }
            Self::Previous(_, inner) => inner.count(name),
        }
    }
}

pub(crate) fn parse(lines: &[impl AsRef<str>]) -> Result<Vec<Line>, Error> {
    let (mut lookbacks, mut parsed) = (0, Vec::new());
    for text in lines.iter().map(AsRef::as_ref) {
        let mut reader = Reader { tokens: tokens(text), lookbacks: &mut lookbacks };
        at_most(reader.tokens.len(), MOST_TOKENS, "a line of the rule")?;
        parsed.push(reader.line().ok_or_else(|| Error::NotCovered(format!("the line `{text}`")))?);
    }
    at_most(lookbacks, MOST_LOOKBACKS, "the number of lookbacks").map(|()| parsed)
}

/// Names, numbers and single signs, from the last to the first.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '.';
    let (mut rest, mut tokens) = (text.trim(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let length =
            rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens.reverse();
    tokens
}

/// The grammar, with a method for each level of precedence.
struct Reader<'a> {
    tokens: Vec<&'a str>,
    lookbacks: &'a mut usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        self.tokens.pop_if(|token| wanted.contains(token))
    }

    fn line(&mut self) -> Option<Line> {
        let (name, adds) = (self.tokens.pop()?.to_owned(), self.take(&["+"]).is_some());
        self.take(&["="])?;
        let formula = self.sum()?;
        let kind = match (adds, self.take(&["over"])) {
            (false, None) => Kind::Define,
            (false, Some(_)) => Kind::Window(self.sum()?),
            (true, None) => Kind::Add,
            (true, Some(_)) => return None,
        };
        self.tokens.is_empty().then_some(Line { name, kind, formula })
    }

    fn sum(&mut self) -> Option<Formula> {
        let mut sum = self.product()?;
        while let Some(sign) = self.take(&["+", "-"]) {
            sum = Formula::Apply(sign.into(), vec![sum, self.product()?]);
        }
        Some(sum)
    }

    fn product(&mut self) -> Option<Formula> {
        let mut product = self.factor()?;
        while let Some(sign) = self.take(&["*", "/"]) {
            product = Formula::Apply(sign.into(), vec![product, self.factor()?]);
        }
        Some(product)
    }

    fn factor(&mut self) -> Option<Formula> {
        let token = self.tokens.pop()?;
        if token == "-" {
            Some(Formula::Apply("*".into(), vec![Formula::Number(-Fraction::ONE), self.factor()?]))
        } else if token == "(" {
            self.sum().filter(|_| self.take(&[")"]).is_some())
        } else if token.starts_with(|first: char| first.is_ascii_digit()) {
            token.parse().ok().map(Formula::Number)
        } else if self.take(&["("]).is_some() {
            self.call(token)
        } else {
            Some(Formula::Name(token.into()))
        }
    }

    fn call(&mut self, name: &str) -> Option<Formula> {
        let mut arguments = vec![self.sum()?];
        while self.take(&[","]).is_some() {
            arguments.push(self.sum()?);
        }
        self.take(&[")"])?;
        if name != "previous" {
            return Some(Formula::Apply(name.into(), arguments));
        }
        *self.lookbacks += 1;
        let [inner] = arguments.try_into().ok()?;
        Some(Formula::Previous(*self.lookbacks - 1, Box::new(inner)))
    }
}
