//! The plain backend: a learner as a [`Recursion`]. It runs any rule, and the tests hold the fast
//! backends against it.

use meanpath_markov::Stream;
use rand::Rng;

use super::moment::Moment;
use super::{Agent, Step};
use crate::rule::Shape;
use crate::{Exploration, Increment, Layout, Learner, Recursion, Sampling, Tally, Time};

/// The noise Y of a [`Learner`]: the last outcome, what the rule reads of the one before, and the traces.
#[derive(Clone, Debug, Default)]
pub struct Experience {
    pub(super) agent: Agent,
    /// None before the first step.
    pub(super) step: Option<Step>,
    /// The chance that an actor gave to each action, also to those that the state lacks.
    pub(super) chances: Vec<f64>,
    pub(super) lookbacks: Vec<f64>,
    pub(super) traces: Vec<Vec<f64>>,
    pub(super) draws: Vec<f64>,
    pub(super) time: Time,
    /// Under synchronous sampling, the seed of all the samples of this step.
    pub(super) seed: u64,
}

impl Experience {
    /// The value of each trace that the rule keeps; a scalar trace has one entry.
    pub fn traces(&self) -> &[Vec<f64>] {
        &self.traces
    }
}

impl Recursion for Learner {
    type Noise = Experience;

    fn dimension(&self) -> usize {
        self.layout.dimension()
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn start(&self, stream: &mut Stream) -> Experience {
        self.start_in(self.sampler().start(stream) as usize)
    }

    fn advance(&self, y: &mut Experience, x: &[f64], stream: &mut Stream) {
        if *self.sampling() == Sampling::Synchronous {
            y.seed = stream.next_u64();
            return;
        }
        let is_first = y.step.is_none();
        let step = self.take_step(y, x, stream);
        if !is_first && self.has_traces() {
            self.decay_traces(y, step);
        }
        for (index, trace) in self.expansion.traces.iter().enumerate() {
            let mut own = std::mem::take(&mut y.traces[index]);
            let moment = Moment::blind(self, step, y);
            let input = moment.evaluate(&self.compiled.inputs[index]).sum();
            moment.add_to(&mut own, input, trace.shape.input());
            y.traces[index] = own;
        }
    }

    fn counts_episodes(&self) -> bool {
        self.acting.counts_episodes
    }

    fn tally(&self, y: &Experience) -> Tally {
        y.agent.tally
    }

    fn tell_time(&self, y: &mut Experience, time: Time) {
        y.time = time;
    }

    fn increment(&self, x: &[f64], y: &Experience, h: &mut Increment) {
        if *self.sampling() == Sampling::Synchronous {
            return self.synchronous_increment(x, y, h);
        }
        let Some(step) = y.step else { return };
        let moment = Moment::new(self, step, y, x);
        for ((block, direction), coefficient) in moment.terms() {
            let weights = self.layout.of(block);
            // A dense increment would count as a visit to every weight, which memory must not do.
            if moment.stored(direction).is_some() && !self.layout.place(block).role.is_carried() {
                moment.add_to(&mut h.dense()[weights], coefficient, direction);
            } else {
                moment.visit(direction, |j, entry| h.add(weights.start + j, coefficient * entry));
            }
        }
    }
}

impl Learner {
    /// The noise before the first step of a run that begins in this state.
    pub fn start_in(&self, state: usize) -> Experience {
        let zeros = |shape: Shape| vec![0.0; self.widths().of(shape)];
        let traces = self.expansion.traces.iter().map(|trace| zeros(trace.shape)).collect();
        Experience { traces, ..self.before_first_step(Agent::in_state(state)) }
    }

    /// The same for any agent, and without the traces.
    pub(super) fn before_first_step(&self, agent: Agent) -> Experience {
        Experience {
            agent,
            lookbacks: vec![0.0; self.expansion.lookbacks.len()],
            ..Experience::default()
        }
    }

    /// Draws all that is random about the next step, and looks back on the last.
    pub(super) fn take_step(&self, y: &mut Experience, x: &[f64], stream: &mut Stream) -> Step {
        match y.step.filter(|_| !y.lookbacks.is_empty()) {
            Some(last) if last.is_cut => y.lookbacks.fill(0.0),
            Some(last) => {
                y.lookbacks =
                    Moment::blind(self, last, y).evaluate(&self.compiled.lookbacks).collect()
            }
            None => {}
        }
        let step = y.agent.step(self, x, stream);
        y.step = Some(step);
        if self.expansion.actor.is_some() {
            y.chances = self.actor_chances(self.state(step.transition), x);
        }
        y.draws.clear();
        y.draws.extend(self.expansion.draws.iter().map(|law| law.sample(stream)));
        step
    }

    /// The chance of every action in a state, under the actor's policy.
    fn actor_chances(&self, state: usize, x: &[f64]) -> Vec<f64> {
        let (mut of_available, mut all) = (Vec::new(), vec![0.0; self.task.mdp().actions()]);
        self.weigh_actions(state, Exploration::Softmax(1.0), x, &mut of_available);
        for (action, chance) in self.task.mdp().available(state).zip(of_available) {
            all[action] = chance;
        }
        all
    }

    /// What the step after a transition reads of it, under the task's policies.
    pub(crate) fn lookbacks(&self, transition: Option<usize>) -> Vec<f64> {
        let Some(transition) = transition.filter(|&own| !self.is_cut_after(own)) else {
            return vec![0.0; self.expansion.lookbacks.len()];
        };
        self.at_outcome(&self.compiled.lookbacks, transition).collect()
    }

    fn decay_traces(&self, y: &mut Experience, step: Step) {
        let decays: Vec<f64> =
            Moment::blind(self, step, y).evaluate(&self.compiled.decays).collect();
        // Backwards, so that a delay line reads each value before it is decayed.
        for (index, trace) in self.expansion.traces.iter().enumerate().rev() {
            let (earlier, own) = y.traces.split_at_mut(index);
            if let Some(source) = trace.delays {
                own[0].copy_from_slice(&earlier[source]);
            }
            own[0].iter_mut().for_each(|entry| *entry *= decays[index]);
        }
    }
}
