/// Why an integration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It reached the requested time.
    Finished,
    /// The event function fell below zero.
    Event,
    /// The solution blew up, or left the field's domain.
    Escaped,
    /// The allowed steps ran out, as they do on a stiff problem.
    OutOfSteps,
}

/// A solution from time 0, which can be read at any time in between.
#[derive(Clone, Debug)]
pub struct Solution {
    /// Why it ends where it does.
    pub stop: Stop,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) end_time: f64,
    pub(crate) end: Vec<f64>,
}

impl Solution {
    /// The last time reached.
    pub fn end_time(&self) -> f64 {
        self.end_time
    }

    /// The first point.
    pub fn start(&self) -> &[f64] {
        self.pieces.first().map_or(&self.end, |piece| &piece.ends[0])
    }

    /// The last point reached.
    pub fn end(&self) -> &[f64] {
        &self.end
    }

    /// The time at which each accepted step began.
    pub fn times(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        self.pieces.iter().map(|piece| piece.time)
    }

    /// The point at `time`, or the nearer end for a time outside the solution.
    pub fn at(&self, time: f64) -> Vec<f64> {
        let later = self.pieces.partition_point(|piece| piece.time <= time);
        match self.pieces.get(later.saturating_sub(1)) {
            Some(piece) if time < self.end_time => piece.at(time.max(0.0)),
            _ => self.end.clone(),
        }
    }
}

/// One step's interpolant: the cubic through its ends and their slopes, plus a quartic bump.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) time: f64,
    pub(crate) step: f64,
    pub(crate) ends: [Vec<f64>; 2],
    pub(crate) slopes: [Vec<f64>; 2],
    pub(crate) bump: Vec<f64>,
}

impl Piece {
    pub(crate) fn at(&self, time: f64) -> Vec<f64> {
        let done = (time - self.time) / self.step;
        let left = 1.0 - done;
        let entry = |i: usize| {
            let chord = self.ends[1][i] - self.ends[0][i];
            let leaving = self.step * self.slopes[0][i] - chord;
            let arriving = chord - self.step * self.slopes[1][i];
            let bend = left * leaving + done * arriving + done * left * self.bump[i];
            self.ends[0][i] + done * (chord + left * bend)
        };
        (0..self.bump.len()).map(entry).collect()
    }
}
