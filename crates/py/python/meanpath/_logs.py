"""Datasets of Minari and d3rlpy, as the columns of a log."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._native import InputError

Array = NDArray[Any]
FeatureMap = Callable[[Array], Any]


class _Steps(NamedTuple):
    """Consecutive steps, with an observation after the last of them."""

    observations: Array
    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array


def is_dataset(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "observations" in value and "next_observations" not in value
    return hasattr(value, "iterate_episodes") or hasattr(value, "episodes")


def log(dataset: Any, *, features: FeatureMap | None = None) -> dict[str, Array]:
    """A dataset as a log, to put under `model`.

    It is a Minari dataset, a buffer of d3rlpy, or a dict of d3rlpy's arrays: `observations`,
    `actions`, `rewards`, `terminals` and perhaps `timeouts`. Observations that are whole numbers
    are states, and others are features. `features` maps an array of them to a row for each.
    """
    if not is_dataset(dataset):
        raise InputError(f"a {type(dataset).__name__} is no dataset of Minari or d3rlpy")
    parts = [part for part in _steps(dataset) if len(part.rewards)]
    if not parts:
        raise InputError("the dataset has no step with a next observation")
    seen = [_seen(part.observations, features) for part in parts]
    before = np.concatenate([own[:-1] for own in seen])
    after = np.concatenate([own[1:] for own in seen])
    rewards = np.concatenate([np.ravel(part.rewards) for part in parts])
    flags = {
        "terminated": np.concatenate([part.terminated for part in parts]),
        "truncated": np.concatenate([part.truncated for part in parts]),
    }
    if features is not None or before.shape[1] > 1 or before.dtype.kind not in "iu":
        return {"features": before, "next_features": after, "rewards": rewards, **flags}
    table = {"state": before.ravel(), "reward": rewards, "next_state": after.ravel(), **flags}
    actions = np.concatenate([np.ravel(part.actions) for part in parts])
    if len(actions) == len(rewards) and np.all(actions == np.round(actions)):
        table["action"] = actions
    return table


def _seen(observations: Array, features: FeatureMap | None) -> Array:
    rows = np.asarray(observations if features is None else features(observations))
    if len(rows) != len(observations):
        raise InputError(f"`features` gave {len(rows)} rows for {len(observations)} observations")
    return rows.reshape(len(rows), -1)


def _steps(dataset: Any) -> Iterable[_Steps]:
    if isinstance(dataset, Mapping):
        return _of_arrays(dataset)
    if hasattr(dataset, "iterate_episodes"):
        return map(_of_minari, dataset.iterate_episodes())
    return (
        _of_d3rlpy(episode.observations, episode.actions, episode.rewards, episode.terminated)
        for episode in dataset.episodes
    )


def _of_minari(episode: Any) -> _Steps:
    """Minari keeps the observation after the last step. An episode that just stops is cut off."""
    truncated = np.array(episode.truncations, dtype=bool)
    terminated = np.asarray(episode.terminations, dtype=bool)
    truncated[-1:] |= ~terminated[-1:]
    observations = _one_array(episode.observations)
    return _Steps(observations, episode.actions, episode.rewards, terminated, truncated)


def _of_d3rlpy(observations: Any, actions: Array, rewards: Array, is_terminated: bool) -> _Steps:
    """d3rlpy does not keep it. So the last step counts only if nothing follows it."""
    observations = _one_array(observations)
    if is_terminated:
        observations = np.concatenate([observations, observations[-1:]])
    count = len(observations) - 1
    is_last = np.arange(count) == count - 1
    ends = is_last & bool(is_terminated)
    return _Steps(observations, actions[:count], rewards[:count], ends, is_last & ~ends)


def _of_arrays(arrays: Mapping[str, Any]) -> Iterable[_Steps]:
    known = ("observations", "actions", "rewards", "terminals", "timeouts")
    for key in arrays:
        if key not in known:
            raise InputError(f"unknown array `{key}`; those of d3rlpy are {', '.join(known)}")
    for key in known[:-1]:
        if arrays.get(key) is None:
            raise InputError(f"`{key}` is missing from the arrays of d3rlpy")
    observations = _one_array(arrays["observations"])
    given = {key: np.asarray(arrays[key]) for key in known[1:] if arrays.get(key) is not None}
    for key, array in given.items():
        if len(array) != len(observations):
            raise InputError(f"`{key}` has {len(array)} rows, for {len(observations)} observations")
    terminals = given["terminals"].ravel() != 0
    stops = terminals | (np.ravel(given.get("timeouts", 0)) != 0)
    stops[-1:] = True
    first = 0
    for last in np.flatnonzero(stops).tolist():
        own = slice(first, last + 1)
        actions, rewards = given["actions"][own], given["rewards"][own]
        yield _of_d3rlpy(observations[own], actions, rewards, terminals[last])
        first = last + 1


def _one_array(observations: Any) -> Array:
    """The parts of a composite observation, side by side."""
    if isinstance(observations, Mapping):
        observations = list(observations.values())
    if not isinstance(observations, list | tuple):
        return np.asarray(observations)
    if not all(isinstance(part, np.ndarray | Mapping | tuple) for part in observations):
        return np.asarray(observations)
    parts = [_one_array(part) for part in observations]
    return np.hstack([part.reshape(len(part), -1) for part in parts])
