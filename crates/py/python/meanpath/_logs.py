"""Datasets of Minari and d3rlpy, as the columns of a log."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._native import InputError

Array = NDArray[Any]
FeatureMap = Callable[[Array], Any]


_ARRAYS = ("observations", "actions", "rewards", "terminals", "timeouts", "next_observations")


class _Steps(NamedTuple):
    """Some steps. Without `next_observations`, they follow each other, and one observation more."""

    observations: Array
    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array
    next_observations: Array | None = None


def is_dataset(value: Any) -> bool:
    if isinstance(value, Mapping):
        is_table = "next_observations" in value and any(key not in _ARRAYS for key in value)
        return "observations" in value and not is_table
    return hasattr(value, "iterate_episodes") or hasattr(value, "episodes")


def completed(model: Mapping[str, Any]) -> Mapping[str, Any]:
    """A model with any dataset as columns, and with the sizes of that dataset's discrete spaces."""
    dataset = model.get("log")
    if not is_dataset(dataset):
        return model
    columns = log(dataset)
    sizes = {}
    for key, column, name in (("states", "state", "observation"), ("actions", "action", "action")):
        space = getattr(dataset, f"{name}_space", None)
        if column in columns and space is not None and getattr(space, "start", None) == 0:
            sizes[key] = int(space.n)
    return {**sizes, **model, "log": columns}


def log(dataset: Any, *, features: FeatureMap | None = None) -> dict[str, Array]:
    """A dataset as a log, to put under `model`.

    It is a Minari dataset, a buffer of d3rlpy, or a dict of d3rlpy's arrays: `observations`,
    `actions`, `rewards`, `terminals`, and perhaps `timeouts` and `next_observations`. Observations
    that are one whole number each are states, and others are features. `features` maps an array
    of them to a row for each.
    """
    if not (is_dataset(dataset) or isinstance(dataset, Mapping)):
        raise InputError(f"a {type(dataset).__name__} is no dataset of Minari or d3rlpy")
    parts = [part for part in _steps(dataset) if len(part.rewards)]
    if not parts:
        raise InputError("the dataset has no step with a next observation")
    sides = [_before_and_after(part, features) for part in parts]
    before, after = (np.concatenate(side) for side in zip(*sides, strict=True))
    rewards = np.concatenate([np.ravel(part.rewards) for part in parts])
    flags = {
        "terminated": np.concatenate([part.terminated for part in parts]),
        "truncated": np.concatenate([part.truncated for part in parts]),
    }
    if features is not None or before.shape[1] > 1 or not _are_whole(before):
        return {"features": before, "next_features": after, "rewards": rewards, **flags}
    table = {"state": before.ravel(), "reward": rewards, "next_state": after.ravel(), **flags}
    actions = np.concatenate([np.ravel(part.actions) for part in parts])
    if len(actions) == len(rewards) and _are_whole(actions):
        table["action"] = actions
    return table


def _are_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def _before_and_after(part: _Steps, features: FeatureMap | None) -> tuple[Array, Array]:
    seen = _seen(part.observations, features)
    if part.next_observations is None:
        return seen[:-1], seen[1:]
    return seen, _seen(part.next_observations, features)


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
    for key in arrays:
        if key not in _ARRAYS:
            raise InputError(f"unknown array `{key}`; those of a dataset are {', '.join(_ARRAYS)}")
    for key in _ARRAYS[:4]:
        if arrays.get(key) is None:
            raise InputError(f"`{key}` is missing from the arrays of d3rlpy")
    observations = _one_array(arrays["observations"])
    given = {key: np.asarray(arrays[key]) for key in _ARRAYS[1:] if arrays.get(key) is not None}
    for key, array in given.items():
        if len(array) != len(observations):
            raise InputError(f"`{key}` has {len(array)} rows, for {len(observations)} observations")
    terminals = given["terminals"].ravel() != 0
    stops = terminals | (np.ravel(given.get("timeouts", 0)) != 0)
    if "next_observations" in given:
        steps = (given["actions"], given["rewards"], terminals, stops & ~terminals)
        yield _Steps(observations, *steps, given["next_observations"])
        return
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
