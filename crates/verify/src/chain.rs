//! The Markov chain that the outcomes come from.

use std::collections::BTreeSet;

use crate::{Error, Fraction, Matrix, Problem, Sampling, exclude};

/// A closed class. Its *nodes* are its states, counted anew; if each state is drawn afresh, there is just one node.
#[derive(Clone, Debug)]
pub struct Chain {
    /// The number of nodes.
    pub nodes: usize,
    /// All that can happen in it.
    pub steps: Vec<Step>,
}

/// An outcome that can happen.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its position in the problem.
    pub outcome: usize,
    /// The node that it leaves.
    pub from: usize,
    /// Its chance there.
    pub chance: Fraction,
    /// The nodes that follow, each with its chance. There are several only when an episode ends.
    pub to: Vec<(usize, Fraction)>,
}

impl Chain {
    /// The closed classes that a run can get into, and all the outcomes that it can meet.
    pub(crate) fn classes(problem: &Problem) -> Result<(Vec<Self>, Vec<usize>), Error> {
        let whole = Self::of_states(problem);
        let reaches: Vec<BTreeSet<usize>> =
            (0..whole.nodes).map(|state| whole.reached_from(state)).collect();
        let reached: BTreeSet<usize> =
            support(&problem.start).flat_map(|(state, _)| reaches[state].clone()).collect();
        let is_recurrent =
            |state: &&usize| reaches[**state].iter().all(|&other| reaches[other].contains(state));
        let closed: BTreeSet<&BTreeSet<usize>> =
            reached.iter().filter(is_recurrent).map(|&state| &reaches[state]).collect();

        let law = match &problem.sampling {
            Sampling::Trajectory => {
                let met = whole.steps.iter().filter(|step| reached.contains(&step.from));
                let classes = closed.iter().map(|states| whole.within(states)).collect();
                return Ok((classes, met.map(|step| step.outcome).collect()));
            }
            Sampling::States(law) => law.clone(),
            Sampling::Stationary => {
                let classes = Vec::from_iter(closed);
                exclude(classes.len() != 1, "stationary sampling from several closed classes")?;
                let (masses, mut law) =
                    (whole.within(classes[0]).masses()?, vec![Fraction::ZERO; whole.nodes]);
                let total: Fraction = masses.iter().cloned().sum();
                for (&state, mass) in classes[0].iter().zip(masses) {
                    law[state] = mass / &total;
                }
                law
            }
        };
        let drawn = whole.steps.into_iter().filter(|step| law[step.from].is_positive());
        let redrawn = |step: Step| Step {
            from: 0,
            chance: &law[step.from] * step.chance,
            to: vec![(0, Fraction::ONE)],
            ..step
        };
        let steps: Vec<Step> = drawn.map(redrawn).collect();
        let met = steps.iter().map(|step| step.outcome).collect();
        Ok((vec![Self { nodes: 1, steps }], met))
    }

    fn of_states(problem: &Problem) -> Self {
        let mut steps = Vec::new();
        for (outcome, k) in problem.outcomes.iter().enumerate() {
            let chance = &problem.behavior[k.state][k.action] * &k.probability;
            if chance.is_positive() {
                let to = if k.ends {
                    support(&problem.start).collect()
                } else {
                    vec![(k.next, Fraction::ONE)]
                };
                steps.push(Step { outcome, from: k.state, chance, to });
            }
        }
        Self { nodes: problem.states(), steps }
    }

    fn reached_from(&self, node: usize) -> BTreeSet<usize> {
        let (mut reached, mut open) = (BTreeSet::from([node]), vec![node]);
        while let Some(from) = open.pop() {
            let following =
                self.steps.iter().filter(|step| step.from == from).flat_map(|step| &step.to);
            open.extend(following.map(|(to, _)| *to).filter(|&to| reached.insert(to)));
        }
        reached
    }

    /// The chain on some nodes that it does not leave.
    fn within(&self, nodes: &BTreeSet<usize>) -> Self {
        let number = |node: usize| nodes.range(..node).count();
        let renumbered = |step: &Step| Step {
            from: number(step.from),
            to: step.to.iter().map(|(to, chance)| (number(*to), chance.clone())).collect(),
            ..step.clone()
        };
        let steps = self.steps.iter().filter(|step| nodes.contains(&step.from));
        Self { nodes: nodes.len(), steps: steps.map(renumbered).collect() }
    }

    /// M[s, s′] = Σ p(k) c(k) over the steps k from s to s′, given c(k) for each step.
    pub fn kernel(&self, factors: &[Fraction]) -> Matrix {
        let mut kernel = Matrix::zeros(self.nodes, self.nodes);
        for (step, factor) in self.steps.iter().zip(factors) {
            for (to, share) in &step.to {
                kernel[(step.from, *to)] += &step.chance * factor * share;
            }
        }
        kernel
    }

    /// A positive multiple of the stationary law d = Pᵀd.
    pub(crate) fn masses(&self) -> Result<Vec<Fraction>, Error> {
        let moves = self.kernel(&vec![Fraction::ONE; self.steps.len()]);
        // The other equations imply the first, so d(0) = 1 takes its place.
        let first = Matrix::from_fn(self.nodes, 1, |i, _| usize::from(i == 0).into());
        let mut system = Matrix::identity(self.nodes).minus(&moves.transpose());
        system.0[0] = first.0.concat();
        let (masses, _) =
            system.solve(&first)?.ok_or(Error::Fails("the class has one stationary law".into()))?;
        Ok(masses.0.concat())
    }
}

fn support(law: &[Fraction]) -> impl Iterator<Item = (usize, Fraction)> + '_ {
    law.iter().cloned().enumerate().filter(|(_, chance)| chance.is_positive())
}
