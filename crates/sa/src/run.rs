use meanpath_linalg::vector;
use meanpath_markov::Stream;

use crate::error::require_length;
use crate::{Clock, Error, Increment, Layout, Recursion, Settings, Tally, Time};

/// One run of a recursion, a step at a time.
pub struct Run<'a, R: Recursion> {
    recursion: &'a R,
    layout: Layout,
    /// The block of each entry of x.
    owners: Vec<usize>,
    settings: Settings,
    stream: Stream,
    noise: R::Noise,
    x: Vec<f64>,
    h: Increment,
    steps: u64,
    /// Each block's step size on the global clock.
    sizes: Vec<f64>,
    /// The updates of each weight, for a local clock.
    visits: Vec<u64>,
    /// Σ n·(change at step n), for averaging: the mean of x₁ … x_N is x_N − this/N. Unlike a sum of
    /// the iterates, it changes only where x does.
    lag: Vec<f64>,
}

impl<'a, R: Recursion> Run<'a, R> {
    /// A run before its first step.
    pub fn new(recursion: &'a R, settings: &Settings, stream: Stream) -> Result<Self, Error> {
        recursion.layout().check(settings)?;
        Ok(Self::of_checked(recursion, settings, stream))
    }

    pub(crate) fn of_checked(recursion: &'a R, settings: &Settings, mut stream: Stream) -> Self {
        let (layout, dimension) = (recursion.layout(), recursion.dimension());
        let mut owners = vec![0; dimension];
        for (block, place) in layout.places().iter().enumerate() {
            owners[place.weights.clone()].fill(block);
        }
        Self {
            recursion,
            owners,
            settings: settings.clone(),
            noise: recursion.start(&mut stream),
            stream,
            x: layout.start(settings),
            h: Increment::new(dimension),
            steps: 0,
            sizes: vec![0.0; layout.places().len()],
            visits: vec![0; if settings.clock == Clock::Local { dimension } else { 0 }],
            lag: vec![0.0; if settings.average { dimension } else { 0 }],
            layout,
        }
    }

    /// The same run, but from this x.
    pub fn moved_to(mut self, x: &[f64]) -> Result<Self, Error> {
        require_length("the point", "weight", self.x.len(), x.len())?;
        self.x.copy_from_slice(x);
        Ok(self)
    }

    /// Takes one step.
    pub fn step(&mut self) {
        let now = self.settings.time(self.steps);
        self.recursion.tell_time(&mut self.noise, now);
        self.recursion.advance(&mut self.noise, &self.x, &mut self.stream);
        self.recursion.increment(&self.x, &self.noise, &mut self.h);
        self.take_increment(now);
        if let Some(radius) = self.settings.radius {
            self.project(radius);
        }
        self.steps += 1;
        self.layout.copy(&mut self.x, self.steps);
    }

    fn take_increment(&mut self, now: Time) {
        let (places, main) = (self.layout.places(), self.layout.main());
        for (size, place) in self.sizes.iter_mut().zip(places) {
            *size = place.step(now);
        }
        // On a local clock, a number beside a table counts as the entry that is updated.
        let updated = self.h.written().iter().find(|index| main.contains(index));
        let leader = updated.and_then(|&index| self.visits.get(index).copied());
        self.h.drain(|index, value| {
            let place = &places[self.owners[index]];
            let size = match self.visits.get_mut(index) {
                None => self.sizes[self.owners[index]],
                Some(visits) => {
                    let own = std::mem::replace(visits, *visits + 1);
                    let count =
                        leader.filter(|_| place.is_number() && index < main.start).unwrap_or(own);
                    place.step(self.settings.time(count))
                }
            };
            self.x[index] += size * value;
            if let Some(lag) = self.lag.get_mut(index) {
                *lag += self.steps as f64 * (size * value);
            }
        });
    }

    fn project(&mut self, radius: f64) {
        let first = self.layout.carried();
        if let shrink @ ..1.0 = radius / vector::norm(&self.x[first..]) {
            for index in first..self.x.len() {
                let change = (shrink - 1.0) * self.x[index];
                self.x[index] += change;
                if let Some(lag) = self.lag.get_mut(index) {
                    *lag += self.steps as f64 * change;
                }
            }
        }
    }

    /// Takes steps until there have been this many.
    pub fn step_until(&mut self, steps: u64) {
        (self.steps..steps).for_each(|_| self.step());
    }

    /// The iterate, as its [`Layout`] has it.
    pub fn x(&self) -> &[f64] {
        &self.x
    }

    /// On a local clock, how often each weight has been updated.
    pub fn visits(&self) -> &[u64] {
        &self.visits
    }

    /// The noise of the last step.
    pub fn noise(&self) -> &R::Noise {
        &self.noise
    }

    /// What it has earned.
    pub fn tally(&self) -> Tally {
        self.recursion.tally(&self.noise)
    }

    pub(crate) fn last_if_averaged(&self) -> Option<Vec<f64>> {
        self.settings.average.then(|| self.x[self.layout.main()].to_vec())
    }

    /// The main weights, or their average if the settings ask for it.
    pub fn reported(&self) -> Vec<f64> {
        let mut x = self.x.clone();
        vector::add_scaled(&mut x, -1.0 / self.steps.max(1) as f64, &self.lag);
        x.split_off(self.layout.main().start)
    }
}
