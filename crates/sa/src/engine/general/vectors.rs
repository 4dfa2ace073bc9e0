//! What the operations of a rule ask of the vectors that the lanes keep.

use super::plan::Addition;
use crate::engine::columns::{Column, Indices};

/// Some vectors with an entry for each feature, by their *slots*. Each lane has its own.
pub(super) trait Vectors {
    /// Makes a slot these rows of the features.
    fn look_up(&mut self, slot: usize, rows: &Indices);

    /// The same, where slot `old` may hold these very rows and is about to be replaced.
    fn take_over(&mut self, slot: usize, rows: &Indices, _old: usize) {
        self.look_up(slot, rows);
    }

    /// Makes a slot the mean features of these states, given the chance of each action.
    fn mix(&mut self, slot: usize, states: &Indices, chances: &[Column]);

    /// For each action in these states, the product of its features with the sum of some slots.
    /// The number of `values` is a whole number of quads.
    fn value_actions(&self, states: &Indices, weights: &[usize], values: &mut [Column]);

    fn dot(&self, x: usize, y: usize, product: &mut Column);

    fn add(&mut self, additions: &[Addition], registers: &[Column]);

    /// One entry in every lane.
    fn entry(&self, slot: usize, index: usize) -> Column;

    fn set_entry(&mut self, slot: usize, index: usize, values: &Column);

    /// Every entry in one lane, of a slot that is not made of rows.
    fn read(&self, slot: usize, lane: usize, entries: &mut [f64]);

    fn write(&mut self, slot: usize, lane: usize, entries: &[f64]);
}
