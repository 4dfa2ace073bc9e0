use std::sync::Arc;

use meanpath_linalg::{Matrix, Resolvent, Sparse, dense, vector};

use super::stationary::{
    ELIMINATION_LIMIT, Law, Pinned, as_law, eliminate, outflow_system, stationary_law,
};
use crate::graph::{components, members, reachable};
use crate::{Chain, Error, Kernel, Transition};

/// Where a chain goes from its start. A state that it never reaches is in no class.
#[derive(Clone, Debug)]
pub struct Classes {
    /// The classes that catch it for good, in the order of their first states.
    pub closed: Vec<ClosedClass>,
    /// The states that it visits only finitely often.
    pub transient: Vec<usize>,
    /// The mean number of steps that it spends among those.
    pub entry_time: f64,
}

impl Classes {
    /// The expected long-run share of time in each state: the stationary laws, weighted by the
    /// chances of their classes.
    pub fn time_shares(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.closed.first().map_or(0, |class| class.chain.states())];
        for class in &self.closed {
            let members = class.states.iter().zip(class.masses.iter());
            members.for_each(|(&state, mass)| shares[state] = class.probability * mass);
        }
        shares
    }
}

/// A closed communicating class, with its stationary law. States keep their numbers.
#[derive(Clone, Debug)]
pub struct ClosedClass {
    chain: Chain,
    states: Arc<[usize]>,
    /// The stationary probability of each of `states`.
    masses: Arc<[f64]>,
    /// `states`, and the hub if the class restarts.
    nodes: Arc<[usize]>,
    probability: f64,
    law_error: f64,
}

impl Chain {
    /// The closed classes and the transient states that can be reached from the start.
    pub fn classes(&self) -> Result<Classes, Error> {
        let (graph, hub) = (self.graph(), self.hub());
        let is_closed = |nodes: &Vec<usize>| {
            let inside = |(next, _): (usize, f64)| nodes.binary_search(&next).is_ok();
            nodes.iter().all(|&node| graph.row(node).all(inside))
        };
        let (mut closed, passing): (Vec<_>, Vec<_>) =
            components(&graph, [hub]).into_iter().partition(is_closed);
        closed.sort();
        let mut passing = passing.concat();
        passing.sort_unstable();
        let Absorption { chances, steps } = absorption(&graph, &passing, &closed)?;
        let class = |(nodes, probability): (Vec<usize>, f64)| {
            let states: Arc<[usize]> = nodes.iter().copied().filter(|&node| node != hub).collect();
            let Law { mut masses, error } = stationary_law(&graph.principal(&nodes))?;
            // Passing the hub takes no time.
            masses.truncate(states.len());
            let total: f64 = masses.iter().sum();
            let masses = masses.iter().map(|mass| mass / total).collect();
            Ok(ClosedClass {
                chain: self.clone(),
                states,
                masses,
                nodes: nodes.into(),
                probability,
                law_error: error,
            })
        };
        let closed = closed.into_iter().zip(chances).map(class).collect::<Result<_, Error>>()?;
        passing.retain(|&node| node != hub);
        Ok(Classes { closed, transient: passing, entry_time: steps })
    }

    /// The same for a chain that keeps restarting, and whose stationary law is known.
    pub fn classes_with_law(&self, law: &[f64]) -> Classes {
        let states: Arc<[usize]> = (0..law.len()).filter(|&state| law[state] > 0.0).collect();
        let class = ClosedClass {
            chain: self.clone(),
            masses: states.iter().map(|&state| law[state]).collect(),
            nodes: states.iter().copied().chain([self.hub()]).collect(),
            states,
            probability: 1.0,
            law_error: 0.0,
        };
        Classes { closed: vec![class], transient: Vec::new(), entry_time: 0.0 }
    }

    /// Whether each state can be reached from the start.
    pub fn reachable(&self) -> Vec<bool> {
        let mut seen = reachable(&self.graph(), [self.hub()]);
        seen.pop();
        seen
    }
}

struct Absorption {
    /// The chance of being caught in each closed class.
    chances: Vec<f64>,
    /// The mean number of steps before that.
    steps: f64,
}

/// The last of the `passing` nodes is the hub, if there are any.
fn absorption(
    graph: &Sparse,
    passing: &[usize],
    closed: &[Vec<usize>],
) -> Result<Absorption, Error> {
    let Some(hub) = passing.len().checked_sub(1) else {
        return Ok(Absorption { chances: vec![1.0], steps: 0.0 });
    };
    let counts = if hub <= ELIMINATION_LIMIT {
        visits_by_elimination(graph, passing)
    } else {
        let start = vector::unit(passing.len(), hub);
        Resolvent::of_system(outflow_system(graph, passing))?.solve(&start)?
    };
    let mut visits = vec![0.0; graph.height()];
    for (&node, count) in passing.iter().zip(&counts) {
        visits[node] = *count;
    }
    let entries = graph.apply_transpose(&visits);
    let caught: Vec<f64> =
        closed.iter().map(|nodes| nodes.iter().map(|&node| entries[node]).sum()).collect();
    let chances = if closed.len() == 1 { vec![1.0] } else { as_law(&caught) };
    Ok(Absorption { chances, steps: counts[..hub].iter().sum() })
}

/// The mean visits to the passing nodes, without a subtraction: in a chain that starts again once it
/// is caught, they are the stationary masses over the mass of being caught.
fn visits_by_elimination(graph: &Sparse, passing: &[usize]) -> Vec<f64> {
    const CAUGHT: usize = 0;
    let place = |node: usize| passing.binary_search(&node).map_or(CAUGHT, |index| index + 1);
    let row = |&node: &usize| graph.row(node).map(|(next, p)| (place(next), p)).collect();
    let starts_again = vec![(passing.len(), 1.0)];
    let rows = [starts_again].into_iter().chain(passing.iter().map(row));
    let masses = eliminate(&Sparse::from_rows(passing.len() + 1, rows));
    vector::scaled(masses[CAUGHT].max(f64::MIN_POSITIVE).recip(), &masses[1..])
}

impl ClosedClass {
    /// The whole chain.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Its states, in order.
    pub fn states(&self) -> &[usize] {
        &self.states
    }

    /// Whether the state is one of them.
    pub fn contains(&self, state: usize) -> bool {
        self.states.binary_search(&state).is_ok()
    }

    /// The chance that the chain ends up in this class.
    pub fn probability(&self) -> f64 {
        self.probability
    }

    /// The stationary law d, over all the states of the chain.
    pub fn law(&self) -> Vec<f64> {
        let mut law = vec![0.0; self.chain.states()];
        self.states.iter().zip(self.masses.iter()).for_each(|(&state, &mass)| law[state] = mass);
        law
    }

    /// About how far the computed law is from the true one, summed over the states.
    pub fn law_error(&self) -> f64 {
        self.law_error
    }

    /// Whether its transitions include a restart.
    pub fn restarts(&self) -> bool {
        self.nodes.len() > self.states.len()
    }

    /// Its transitions k, each with its stationary probability d(s)p(k).
    pub fn flows(&self) -> impl Iterator<Item = (Transition, f64)> + '_ {
        let leaving =
            |(&state, &mass)| self.chain.leaving(state).map(move |k| (k, mass * k.probability));
        self.states.iter().zip(self.masses.iter()).flat_map(leaving)
    }

    /// M\[f\], on this class.
    pub fn kernel(&self, f: impl Fn(Transition) -> f64) -> Kernel {
        Kernel::new(&self.chain, |state| self.contains(state), f)
    }

    /// The states outside the class that a run may visit on its way into it.
    pub fn approaches(&self) -> Vec<usize> {
        let visited = self.chain.reachable();
        let leading_here = reachable(&self.chain.graph().transpose(), [self.states[0]]);
        members(&visited).filter(|&state| leading_here[state] && !self.contains(state)).collect()
    }

    /// The greatest common divisor of the lengths of its cycles.
    pub fn period(&self) -> usize {
        let mut depth: Vec<Option<i64>> = vec![None; self.chain.hub() + 1];
        depth[self.states[0]] = Some(0);
        let (mut pending, mut period) = (vec![(self.states[0], 0)], 0);
        while let Some((node, here)) = pending.pop() {
            let there = here + i64::from(node != self.chain.hub());
            for k in self.chain.leaving(node).filter(|k| k.probability > 0.0) {
                match depth[k.to] {
                    Some(known) => period = greatest_common_divisor(period, there.abs_diff(known)),
                    None => {
                        depth[k.to] = Some(there);
                        pending.push((k.to, there));
                    }
                }
            }
        }
        period as usize
    }

    /// The largest 1/|1 − μ| over the eigenvalues μ of its matrix but the first: about the steps over
    /// which a time average forgets. None for a class with more than 100 states.
    pub fn relaxation_time(&self) -> Option<f64> {
        const MOST_STATES: usize = 100;
        let count = Some(self.states.len()).filter(|&count| count <= MOST_STATES)?;
        let (kernel, states) = (self.kernel(|_| 1.0), self.chain.states());
        // I − P + 1dᵀ has the eigenvalues 1 − μ, with a 1 in place of the 0.
        let mut matrix = Matrix::identity(count, count);
        for (i, &from) in self.states.iter().enumerate() {
            let next = kernel.push(&vector::unit(states, from));
            for (j, &to) in self.states.iter().enumerate() {
                matrix[(i, j)] += self.masses[j] - next[to];
            }
        }
        let gaps = dense::eigenvalues(&matrix).ok()?.into_iter().map(|(re, im)| re.hypot(im));
        Some(vector::min(gaps).recip())
    }

    /// A solver for Poisson's equation g = Pᵀg + source, where the source sums to zero. The
    /// solution is one of many, which differ by multiples of d.
    pub(crate) fn poisson_solver(
        &self,
    ) -> Result<impl Fn(&[f64]) -> Result<Vec<f64>, Error>, Error> {
        let heaviest =
            (0..self.states.len()).max_by(|&i, &j| self.masses[i].total_cmp(&self.masses[j]));
        let pinned =
            Pinned::new(&self.chain.graph(), &self.nodes, self.states[heaviest.unwrap_or(0)])?;
        Ok(move |source: &[f64]| {
            let mut solution = pinned.solve(&[source, &[0.0]].concat())?;
            solution.pop();
            Ok(solution)
        })
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
