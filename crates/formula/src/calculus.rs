use crate::expr::{Folded, Shape};
use crate::{Expr, Function, Operator};

impl Expr {
    /// The exact partial derivative. At a kink it is the mean of the two one-sided ones.
    pub fn derivative(&self, variable: usize) -> Self {
        self.fold(|part, folded: Folded<Self>| match (part.shape(), folded) {
            (Shape::Unary(_, x), Folded::Unary(function, dx)) => slope(function, x, part) * dx,
            (Shape::Binary(_, x, y), Folded::Binary(operator, dx, dy)) => {
                chain_rule(operator, part.clone(), (x.clone(), dx), (y.clone(), dy))
            }
            (_, Folded::Variable(index)) if index == variable => 1.0.into(),
            _ => 0.0.into(),
        })
    }

    /// The degree as a polynomial in the chosen variables, going by its form; `None` if one of
    /// them enters in any other way.
    pub fn degree(&self, chosen: impl Fn(usize) -> bool) -> Option<u32> {
        self.fold(|part, folded: Folded<Option<u32>>| match folded {
            Folded::Constant(_) => Some(0),
            Folded::Variable(index) => Some(u32::from(chosen(index))),
            Folded::Binary(Operator::Add | Operator::Subtract, x, y) => Some(x?.max(y?)),
            Folded::Binary(Operator::Multiply, x, y) => x?.checked_add(y?),
            Folded::Binary(Operator::Divide, x, Some(0)) => x,
            Folded::Unary(_, Some(0)) | Folded::Binary(_, Some(0), Some(0)) => Some(0),
            Folded::Binary(Operator::Power, x, _) => {
                let whole = part.exponent().filter(|power| power.fract() == 0.0 && *power > 0.0);
                x?.checked_mul(whole? as u32)
            }
            Folded::Unary(..) | Folded::Binary(..) => None,
        })
    }

    /// If the expression is c + Σ cᵢxᵢ in the chosen variables: c, and each i with its nonzero cᵢ.
    pub fn affine_parts(
        &self,
        chosen: impl Fn(usize) -> bool,
    ) -> Option<(Self, Vec<(usize, Self)>)> {
        self.degree(&chosen).filter(|&degree| degree <= 1)?;
        let slopes = self.variables().into_iter().filter(|&index| chosen(index));
        let slopes = slopes.map(|index| (index, self.derivative(index)));
        let constant = self.substitute(|index| chosen(index).then(|| 0.0.into()));
        Some((constant, slopes.filter(|(_, slope)| !slope.is_zero()).collect()))
    }

    /// What `abs`, `sign`, `min` and `max` switch on: where one of these is zero, the expression
    /// may have a kink or a jump.
    pub fn switches(&self) -> Vec<Self> {
        let mut found = Vec::new();
        self.fold(|part, _: Folded<()>| match part.shape() {
            Shape::Unary(Function::Abs | Function::Sign, x) => found.push(x.clone()),
            Shape::Binary(Operator::Min | Operator::Max, x, y) => found.push(x.clone() - y.clone()),
            _ => {}
        });
        found
    }
}

/// f′(x), given `value` = f(x).
fn slope(function: Function, x: &Expr, value: &Expr) -> Expr {
    let (x, value, one) = (x.clone(), value.clone(), Expr::from(1.0));
    match function {
        Function::Exp => value,
        Function::Ln => one / x,
        Function::Sqrt => Expr::from(0.5) / value,
        Function::Sin => x.apply(Function::Cos),
        Function::Cos => -x.apply(Function::Sin),
        Function::Tan => one + value.clone() * value,
        Function::Atan => one / (x.clone() * x + 1.0),
        Function::Sinh => x.apply(Function::Cosh),
        Function::Cosh => x.apply(Function::Sinh),
        Function::Tanh => one - value.clone() * value,
        Function::Abs => x.apply(Function::Sign),
        Function::Sign => 0.0.into(),
    }
}

/// The derivative of `value` = x `operator` y.
fn chain_rule(
    operator: Operator,
    value: Expr,
    (x, dx): (Expr, Expr),
    (y, dy): (Expr, Expr),
) -> Expr {
    match operator {
        Operator::Add => dx + dy,
        Operator::Subtract => dx - dy,
        Operator::Multiply => dx * y + x * dy,
        Operator::Divide => (dx - value * dy) / y,
        Operator::Power => {
            let through_base = y.clone() * x.clone().combine(Operator::Power, y - 1.0) * dx;
            through_base + value * x.apply(Function::Ln) * dy
        }
        Operator::Min | Operator::Max => {
            let x_wins =
                if operator == Operator::Max { x - y } else { y - x }.apply(Function::Sign);
            (dx.clone() + dy.clone() + x_wins * (dx - dy)) / 2.0
        }
    }
}
