//! Means over the random draws of typed formulas, as sums over nodes.
//!
//! A draw that enters as a polynomial gets Gauss's nodes, enough for the second moments to be exact. Any other
//! has its range cut where the formulas jump or bend, so that each piece is smooth, or even constant.

use std::borrow::Cow;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Matrix, dense};
use meanpath_markov::stream;
use meanpath_sa::rule::Draw;
use meanpath_sa::{Formulas, Input, Recursion};

/// Past this many nodes, the mean is that of a sample, with each draw mirrored.
const MOST_NODES: usize = 4096;
const SAMPLES: usize = 1024;
/// The nodes of a smooth piece, and the highest degree of a polynomial that gets its own.
const SMOOTH_NODES: usize = 24;
/// A normal draw is beyond this with a chance below rounding.
const NORMAL_RANGE: f64 = 8.5;

/// A value of each draw, with its weight.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) draws: Vec<f64>,
    pub(crate) weight: f64,
}

pub(crate) struct Cubature {
    axes: Vec<Axis>,
    /// The nodes, if they are the same at every point and in every state.
    fixed: Option<Vec<Node>>,
    is_exact: bool,
    only_adds: bool,
}

/// How one draw is integrated, given those before it.
struct Axis {
    law: Draw,
    /// The nodes on the whole range of a polynomial, and else on a piece that is stretched to [0, 1].
    nodes: Vec<(f64, f64)>,
    /// Where the pieces meet; none for a polynomial.
    cuts: Option<Program>,
    cut_count: usize,
    has_fixed_cuts: bool,
}

impl Cubature {
    /// The cubature of formulas whose only inputs are draws.
    pub(crate) fn of(formulas: &Formulas) -> Self {
        let (increments, first) =
            (formulas.increments(), formulas.dimension() + formulas.values(0).len());
        let law = |input: &Input| if let Input::Draw(law) = input { *law } else { Draw::Uniform };
        let laws: Vec<Draw> = formulas.inputs().iter().map(law).collect();
        let is_affine =
            degree(increments, |variable| variable >= first).is_some_and(|degree| degree <= 1);
        let is_drawn = |variable: &usize| *variable >= first;
        let slope_is_drawn = |j: usize| {
            increments.iter().any(|entry| entry.derivative(j).variables().iter().any(is_drawn))
        };
        let only_adds = laws.is_empty() || !(0..formulas.dimension()).any(slope_is_drawn);
        if is_affine {
            return Self {
                axes: Vec::new(),
                fixed: Some(along_axes(&laws)),
                is_exact: true,
                only_adds,
            };
        }

        let switches: Vec<Expr> = increments.iter().flat_map(Expr::switches).collect();
        let axes: Vec<Axis> = (first..)
            .zip(&laws)
            .map(|(variable, &law)| Axis::of(law, variable, increments, &switches))
            .collect();
        let count: f64 =
            axes.iter().map(|axis| (axis.nodes.len() * (axis.cut_count + 1)) as f64).product();
        if count > MOST_NODES as f64 {
            return Self {
                axes: Vec::new(),
                fixed: Some(sample(&laws)),
                is_exact: false,
                only_adds,
            };
        }
        let is_fixed = axes.iter().all(|axis| axis.has_fixed_cuts);
        let is_exact =
            is_fixed && axes.iter().all(|axis| axis.cuts.is_none() || axis.nodes.len() == 1);
        let mut cubature = Self { axes, fixed: None, is_exact, only_adds };
        cubature.fixed = is_fixed.then(|| cubature.nodes_at(&vec![0.0; first]).into_owned());
        cubature
    }

    pub(crate) fn fixed_nodes(&self) -> Option<&[Node]> {
        self.fixed.as_deref()
    }

    /// Whether the nodes are fixed, and give the first two moments of the formulas exactly.
    pub(crate) fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether the nodes are only a sample.
    pub(crate) fn is_sample(&self) -> bool {
        self.axes.is_empty() && !self.is_exact
    }

    /// Whether some draw enters in a way that its nodes only approximate.
    pub(crate) fn has_smooth_pieces(&self) -> bool {
        self.axes.iter().any(|axis| axis.cuts.is_some() && axis.nodes.len() > 1)
    }

    /// Whether no draw multiplies a variable.
    pub(crate) fn only_adds(&self) -> bool {
        self.only_adds
    }

    /// The nodes, given the variables and the values of the chain's state.
    pub(crate) fn nodes_at(&self, known: &[f64]) -> Cow<'_, [Node]> {
        if let Some(fixed) = &self.fixed {
            return Cow::Borrowed(fixed);
        }
        let mut nodes = vec![Node { draws: Vec::new(), weight: 1.0 }];
        for axis in &self.axes {
            let mut longer = Vec::new();
            for node in &nodes {
                for (value, weight) in axis.nodes_at(&[known, &node.draws].concat()) {
                    longer.push(Node {
                        draws: [&node.draws[..], &[value]].concat(),
                        weight: node.weight * weight,
                    });
                }
            }
            nodes = longer;
        }
        Cow::Owned(nodes)
    }
}

impl Axis {
    fn of(law: Draw, variable: usize, increments: &[Expr], switches: &[Expr]) -> Self {
        let as_polynomial =
            degree(increments, |other| other == variable).map(|degree| degree as usize);
        if let Some(degree) = as_polynomial.filter(|&degree| degree < SMOOTH_NODES) {
            return Self {
                law,
                nodes: gauss(law, degree + 1),
                cuts: None,
                cut_count: 0,
                has_fixed_cuts: true,
            };
        }
        let (mut cuts, mut is_flat) =
            (Vec::new(), increments.iter().all(|entry| entry.derivative(variable).is_zero()));
        for switch in switches.iter().filter(|switch| switch.variables().contains(&variable)) {
            let is_last = switch.variables().last() == Some(&variable);
            match switch.affine_parts(|other| other == variable).filter(|_| is_last) {
                Some((constant, slopes)) => {
                    cuts.extend(slopes.into_iter().map(|(_, slope)| -constant.clone() / slope))
                }
                None => is_flat = false,
            }
        }
        if law == Draw::Normal && !is_flat {
            // Its density is too peaked for one piece.
            cuts.push(0.0.into());
        }
        Self {
            law,
            nodes: gauss(Draw::Uniform, if is_flat { 1 } else { SMOOTH_NODES }),
            cut_count: cuts.len(),
            has_fixed_cuts: cuts.iter().all(|cut| cut.as_constant().is_some()),
            cuts: Some(Program::new(&cuts)),
        }
    }

    fn nodes_at(&self, known: &[f64]) -> Vec<(f64, f64)> {
        let Some(cuts) = &self.cuts else { return self.nodes.clone() };
        let (low, high) =
            if self.law == Draw::Normal { (-NORMAL_RANGE, NORMAL_RANGE) } else { (0.0, 1.0) };
        let mut ends: Vec<f64> =
            cuts.evaluate(known).into_iter().filter(|cut| (low..high).contains(cut)).collect();
        ends.extend([low, high]);
        ends.sort_by(f64::total_cmp);
        ends.dedup();

        let mut nodes = Vec::new();
        for piece in ends.windows(2) {
            let first = nodes.len();
            for &(share, weight) in &self.nodes {
                let value = piece[0] + share * (piece[1] - piece[0]);
                nodes.push((
                    value,
                    if self.law == Draw::Normal {
                        weight * libm::exp(-value * value / 2.0)
                    } else {
                        weight
                    },
                ));
            }
            let total: f64 = nodes[first..].iter().map(|(_, weight)| weight).sum();
            nodes[first..]
                .iter_mut()
                .for_each(|(_, weight)| *weight *= chance(self.law, piece[0], piece[1]) / total);
        }
        nodes
    }
}

fn degree(increments: &[Expr], chosen: impl Fn(usize) -> bool) -> Option<u32> {
    increments.iter().try_fold(0, |highest, entry| Some(entry.degree(&chosen)?.max(highest)))
}

/// That a draw falls between two values.
fn chance(law: Draw, low: f64, high: f64) -> f64 {
    let above = |value: f64| libm::erfc(value / std::f64::consts::SQRT_2) / 2.0;
    match law {
        Draw::Uniform => high - low,
        Draw::Normal if high <= 0.0 => above(-high) - above(-low),
        Draw::Normal => above(low) - above(high),
    }
}

fn deviation(law: Draw) -> f64 {
    match law {
        Draw::Normal => 1.0,
        Draw::Uniform => 12_f64.sqrt().recip(),
    }
}

/// Gauss's rule with so many nodes, from the eigenvectors of the Jacobi matrix (Golub and Welsch).
fn gauss(law: Draw, count: usize) -> Vec<(f64, f64)> {
    let beside =
        |k: f64| if law == Draw::Normal { k.sqrt() } else { k / (16.0 * k * k - 4.0).sqrt() };
    let jacobi = Matrix::from_fn(count, count, |i, j| {
        if i.abs_diff(j) == 1 { beside(i.max(j) as f64) } else { 0.0 }
    });
    let (values, vectors) =
        dense::symmetric_eigen(&jacobi).expect("the matrix is small, symmetric and finite");
    // Both laws are symmetric, and so is the rule if each node is taken together with its mirror image.
    let node = |i: usize| {
        let mirror = count - 1 - i;
        (
            law.mean() + (values[i] - values[mirror]) / 2.0,
            vectors[(0, i)].powi(2).midpoint(vectors[(0, mirror)].powi(2)),
        )
    };
    (0..count).map(node).collect()
}

/// Two nodes on each axis, which have the mean and the covariance of the draws.
fn along_axes(laws: &[Draw]) -> Vec<Node> {
    let (center, count): (Vec<f64>, f64) =
        (laws.iter().map(|&law| law.mean()).collect(), laws.len() as f64);
    let mut nodes = Vec::new();
    for (axis, &law) in laws.iter().enumerate() {
        for side in [-1.0, 1.0] {
            let mut draws = center.clone();
            draws[axis] += side * count.sqrt() * deviation(law);
            nodes.push(Node { draws, weight: 0.5 / count });
        }
    }
    if laws.is_empty() { vec![Node { draws: center, weight: 1.0 }] } else { nodes }
}

fn sample(laws: &[Draw]) -> Vec<Node> {
    let (mut stream, mut nodes) = (stream(0, 0), Vec::new());
    for _ in 0..SAMPLES {
        let draws: Vec<f64> = laws.iter().map(|law| law.sample(&mut stream)).collect();
        let mirrored =
            laws.iter().zip(&draws).map(|(&law, draw)| 2.0 * law.mean() - draw).collect();
        nodes.extend([draws, mirrored].map(|draws| Node { draws, weight: 0.5 / SAMPLES as f64 }));
    }
    nodes
}
