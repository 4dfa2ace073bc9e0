"""A dict becomes the text of an experiment file, so that one reader checks both."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ._native import InputError, Source


@runtime_checkable
class Environment(Protocol):
    """A Gymnasium environment whose `unwrapped.P` holds its transitions."""

    @property
    def unwrapped(self) -> Any: ...


Experiment: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Environment | Source"
_Entries: TypeAlias = tuple[tuple[int, ...], NDArray[np.uint64], NDArray[np.float64]]


def to_source(experiment: Experiment, discount: float | None = None) -> Source:
    if isinstance(experiment, Environment):
        return to_source({"model": {"gymnasium": experiment, "discount": discount}})
    if isinstance(experiment, str | os.PathLike):
        return (
            Source.read(experiment) if discount is None else Source.of_model(experiment, discount)
        )
    if discount is not None:
        raise InputError("`discount` is for a model by itself; an experiment has its own")
    if isinstance(experiment, Source):
        return experiment
    if not isinstance(experiment, Mapping):
        raise InputError(f"an experiment is a path or a dict, not a {type(experiment).__name__}")
    writer = _Writer()
    return Source(writer.document(experiment), writer.arrays)


class _Writer:
    """Writes TOML. A matrix is not written out, but handed over under a name."""

    def __init__(self) -> None:
        self.arrays: dict[str, tuple[tuple[int, ...], bytes, bytes]] = {}

    def document(self, experiment: Mapping[str, Any]) -> str:
        plain, sections = [], []
        for key, value in _given(experiment):
            if key == "model":
                value = _with_environment(value)
            if isinstance(value, Mapping):
                sections += [f"[{_key(key)}]", *self.lines(value)]
            elif key == "algorithm" and all(isinstance(table, Mapping) for table in value):
                for table in value:
                    sections += ["[[algorithm]]", *self.lines(table)]
            else:
                plain += self.lines({key: value})
        return "\n".join(plain + sections)

    def lines(self, table: Mapping[str, Any]) -> list[str]:
        return [f"{_key(key)} = {self.value(key, value)}" for key, value in _given(table)]

    def value(self, key: str, value: Any) -> str:
        if key != "transitions" and _is_matrix(value):
            return self.array(key, value)
        if hasattr(value, "__array__"):
            value = np.asarray(value).tolist()
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, bool | str):
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, int | float):
            return repr(value)
        if isinstance(value, Mapping):
            return "{ " + ", ".join(self.lines(value)) + " }"
        if isinstance(value, list | tuple | range):
            separator = ",\n  " if key == "transitions" and _is_nested(value) else ", "
            return "[" + separator.join(self.value(key, item) for item in value) + "]"
        raise InputError(f"`{key}` holds a {type(value).__name__}, which an experiment cannot")

    def array(self, key: str, value: Any) -> str:
        try:
            shape, positions, values = _entries(value)
        except (TypeError, ValueError) as cause:
            raise InputError(f"`{key}` is not an array of numbers: {cause}") from cause
        name = f"<{key}, array {len(self.arrays)}>"
        self.arrays[name] = (shape, positions.tobytes(), values.tobytes())
        return json.dumps(name)


def _given(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(str(key), value) for key, value in table.items() if value is not None]


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def _is_nested(items: Any) -> bool:
    return any(isinstance(item, list | tuple) for item in items)


def _is_matrix(value: Any) -> bool:
    """An array of two axes or more, or a list of them with one for each action."""
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return len(value) > 0 and all(getattr(item, "ndim", 0) >= 2 for item in value)
    return getattr(value, "ndim", 0) >= 2


def _entries(value: Any) -> _Entries:
    """The shape of an array, and the positions and values of its nonzero entries."""
    if hasattr(value, "tocoo"):
        sparse = value.tocoo()
        positions = np.ravel_multi_index(sparse.coords, sparse.shape)
        return sparse.shape, positions.astype(np.uint64), sparse.data.astype(np.float64)
    if getattr(value, "ndim", 1) == 1:
        shapes, places, values = zip(*map(_entries, value), strict=True)
        if len(set(shapes)) > 1:
            raise ValueError(f"its matrices have the shapes {shapes}")
        size = int(np.prod(shapes[0]))
        shifted = [place + np.uint64(index * size) for index, place in enumerate(places)]
        return (len(shapes), *shapes[0]), np.concatenate(shifted), np.concatenate(values)
    dense = np.asarray(value, dtype=np.float64)
    nonzero = np.flatnonzero(dense)
    return dense.shape, nonzero.astype(np.uint64), dense.ravel()[nonzero]


def _with_environment(model: Any) -> Any:
    """Replaces an environment by its transitions, and by its start unless one is given."""
    if isinstance(model, Environment):
        model = {"gymnasium": model}
    if not isinstance(model, Mapping) or not isinstance(model.get("gymnasium"), Environment):
        return model
    environment = model["gymnasium"].unwrapped
    if not hasattr(environment, "P"):
        raise InputError(f"{environment} has no table of transitions, `unwrapped.P`")
    transitions = {
        int(state): {int(action): outcomes for action, outcomes in actions.items()}
        for state, actions in environment.P.items()
    }
    return {
        "start": getattr(environment, "initial_state_distrib", None),
        **model,
        "gymnasium": json.dumps(transitions, default=lambda scalar: scalar.item()),
    }
