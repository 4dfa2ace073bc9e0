"""The bisimulation metric as it is usually computed: one call of POT for each pair and action."""

import itertools
from typing import Any

import numpy as np
import ot


def metric(transitions: dict[int, Any], discount: float, tolerance: float) -> np.ndarray:
    """The metric of Gymnasium's `P`, where the end of an episode is one more, absorbing state."""
    end, actions = len(transitions), len(transitions[0])
    chances, rewards = np.zeros((end + 1, actions, end + 1)), np.zeros((end + 1, actions))
    chances[end, :, end] = 1
    for state, action in itertools.product(range(end), range(actions)):
        for chance, after, reward, ends in transitions[state][action]:
            chances[state, action, end if ends else after] += chance
            rewards[state, action] += chance * reward

    distances, change = np.zeros((end + 1, end + 1)), np.inf
    while discount / (1 - discount) * change > tolerance:
        updated = np.zeros_like(distances)
        for s, t in itertools.combinations(range(end + 1), 2):
            moved = [ot.emd2(chances[s, a], chances[t, a], distances) for a in range(actions)]
            updated[s, t] = updated[t, s] = np.max(
                np.abs(rewards[s] - rewards[t]) + discount * np.array(moved)
            )
        distances, change = updated, np.abs(updated - distances).max()
    return distances[:end, :end]
