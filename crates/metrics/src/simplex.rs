//! The network simplex method on a complete bipartite graph.
//!
//! The basis is a spanning tree with an artificial root, through which all mass flows at first.
//! Cunningham's rule for the leaving arc keeps the tree strongly feasible, so it cannot cycle.

use crate::Error;

const NONE: usize = usize::MAX;

/// The nodes are the sources, then the targets, then the root. Every arc of the tree joins a node to
/// its parent, and points from a source or the root toward a target or the root.
pub(crate) struct Simplex<'a> {
    costs: &'a [f64],
    sources: usize,
    targets: usize,
    nodes: Vec<Node>,
    /// π, with cᵢⱼ + πᵢ − πⱼ = 0 on the tree.
    potentials: Vec<f64>,
    /// Sources and targets with no mass take no part.
    is_used: Vec<bool>,
    tolerance: f64,
}

#[derive(Clone, Copy)]
struct Node {
    parent: usize,
    depth: usize,
    /// The flow on the arc to the parent.
    flow: f64,
    first_child: usize,
    next_sibling: usize,
    previous_sibling: usize,
}

/// The least of aⱼ − bⱼ, in a form that vectorizes.
#[inline]
pub(crate) fn least_difference(a: &[f64], b: &[f64]) -> f64 {
    let lesser = |x: f64, y: f64| if x < y { x } else { y };
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut least = [f64::INFINITY; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        least = std::array::from_fn(|lane| lesser(a[lane] - b[lane], least[lane]));
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a - b).chain(least).fold(f64::INFINITY, lesser)
}

impl<'a> Simplex<'a> {
    pub(crate) fn new(
        supplies: &[f64],
        demands: &[f64],
        costs: &'a [f64],
        largest_cost: f64,
    ) -> Self {
        let (sources, targets, root) =
            (supplies.len(), demands.len(), supplies.len() + demands.len());
        let node = |&flow: &f64| Node {
            parent: NONE,
            depth: 1,
            flow,
            first_child: NONE,
            next_sibling: NONE,
            previous_sibling: NONE,
        };
        let mut nodes: Vec<Node> = supplies.iter().chain(demands).chain(&[0.0]).map(node).collect();
        nodes[root].depth = 0;
        // The way through the root costs more than any real arc. A target with no mass never looks cheap.
        let detour = 2.0 * largest_cost + f64::MIN_POSITIVE;
        let of_target = |&demand: &f64| if demand > 0.0 { detour } else { f64::NEG_INFINITY };
        let potentials = supplies
            .iter()
            .map(|_| 0.0)
            .chain(demands.iter().map(of_target))
            .chain([0.0])
            .collect();
        let is_used = supplies.iter().chain(demands).map(|&mass| mass > 0.0).collect();
        let mut simplex = Self {
            costs,
            sources,
            targets,
            nodes,
            potentials,
            is_used,
            tolerance: 1e-13 * largest_cost,
        };
        (0..root).for_each(|node| simplex.attach(node, root));
        simplex
    }

    /// Pivots on the best arc of one source after another, until none has any to offer.
    pub(crate) fn solve(&mut self) -> Result<(), Error> {
        let (mut idle, mut pivots) =
            (0, 0..1000 * (self.sources + self.targets).pow(2).min(1 << 30));
        for source in (0..self.sources).cycle() {
            let (row, prices) = (
                &self.costs[source * self.targets..][..self.targets],
                &self.potentials[self.sources..][..self.targets],
            );
            let least = least_difference(row, prices);
            let reduced_cost = least + self.potentials[source];
            idle += 1;
            if self.is_used[source] && reduced_cost < -self.tolerance {
                let target = row.iter().zip(prices).position(|(cost, price)| cost - price == least);
                self.pivot(
                    source,
                    self.sources + pivots.next().and(target).ok_or(Error::Unfinished)?,
                    reduced_cost,
                );
                idle = 0;
            } else if idle >= self.sources {
                break;
            }
        }
        Ok(())
    }

    /// Sends flow along the arc and back through the tree, until an arc of that cycle runs dry.
    fn pivot(&mut self, source: usize, target: usize, reduced_cost: f64) {
        // The flow falls on the sources' arcs above `source`, and on the targets' arcs above `target`.
        // Of those that tie, the last one after the apex leaves.
        let (mut left, mut right) = (source, target);
        let (mut on_left, mut on_right) = ((f64::INFINITY, NONE), (f64::INFINITY, NONE));
        while left != right {
            let (left_node, right_node) = (&self.nodes[left], &self.nodes[right]);
            if left_node.depth >= right_node.depth {
                on_left = if left < self.sources && left_node.flow < on_left.0 {
                    (left_node.flow, left)
                } else {
                    on_left
                };
                left = left_node.parent;
            } else {
                on_right = if right >= self.sources && right_node.flow <= on_right.0 {
                    (right_node.flow, right)
                } else {
                    on_right
                };
                right = right_node.parent;
            }
        }
        let ((amount, leaving), inner, outer) = if on_right.0 <= on_left.0 {
            (on_right, target, source)
        } else {
            (on_left, source, target)
        };
        for (mut node, sign) in [(source, -1.0), (target, 1.0)].into_iter().filter(|_| amount > 0.0)
        {
            while node != left {
                self.nodes[node].flow += amount * if node < self.sources { sign } else { -sign };
                node = self.nodes[node].parent;
            }
        }

        // The part that was cut off now hangs from the new arc, so the path up to the cut turns over.
        let (mut node, mut parent, mut flow) = (inner, outer, amount);
        while parent != leaving {
            let above = self.nodes[node].parent;
            self.detach(node);
            self.attach(node, parent);
            (flow, parent, node) =
                (std::mem::replace(&mut self.nodes[node].flow, flow), node, above);
        }
        self.relabel(inner, if inner == source { -reduced_cost } else { reduced_cost });
    }

    /// Shifts the potentials of a subtree, and renews its depths.
    fn relabel(&mut self, top: usize, shift: f64) {
        let mut node = top;
        loop {
            self.potentials[node] += shift;
            self.nodes[node].depth = self.nodes[self.nodes[node].parent].depth + 1;
            if self.nodes[node].first_child != NONE {
                node = self.nodes[node].first_child;
                continue;
            }
            while node != top && self.nodes[node].next_sibling == NONE {
                node = self.nodes[node].parent;
            }
            if node == top {
                return;
            }
            node = self.nodes[node].next_sibling;
        }
    }

    fn attach(&mut self, node: usize, parent: usize) {
        let sibling = std::mem::replace(&mut self.nodes[parent].first_child, node);
        self.nodes[node] =
            Node { parent, next_sibling: sibling, previous_sibling: NONE, ..self.nodes[node] };
        if let Some(sibling) = self.nodes.get_mut(sibling) {
            sibling.previous_sibling = node;
        }
    }

    fn detach(&mut self, node: usize) {
        let Node { parent, next_sibling, previous_sibling, .. } = self.nodes[node];
        match self.nodes.get_mut(previous_sibling) {
            Some(previous) => previous.next_sibling = next_sibling,
            None => self.nodes[parent].first_child = next_sibling,
        }
        if let Some(next) = self.nodes.get_mut(next_sibling) {
            next.previous_sibling = previous_sibling;
        }
    }

    /// The flows on the real arcs.
    pub(crate) fn masses(&self) -> Vec<(usize, usize, f64)> {
        let root = self.sources + self.targets;
        let real = self.nodes[..root]
            .iter()
            .enumerate()
            .filter(|(_, node)| node.parent != root && node.flow > 0.0);
        real.map(|(index, node)| {
            (index.min(node.parent), index.max(node.parent) - self.sources, node.flow)
        })
        .collect()
    }

    /// v. A target with no mass gets the largest that the sources allow.
    pub(crate) fn target_potentials(&self) -> Vec<f64> {
        let allowed = |target: usize| {
            (0..self.sources)
                .filter(|&i| self.is_used[i])
                .map(move |i| self.costs[i * self.targets + target] + self.potentials[i])
        };
        let of_target = |target| match self.is_used[self.sources + target] {
            true => self.potentials[self.sources + target],
            false => meanpath_linalg::vector::min(allowed(target)),
        };
        (0..self.targets).map(of_target).collect()
    }
}
