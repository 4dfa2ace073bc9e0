"""A dict becomes the text of an experiment file, so that one reader checks both.

Arrays, frames and environments do not pass through the text, which only names them.
"""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _frames, _gymnasium, _logs
from ._gymnasium import Environment
from ._native import InputError, Source

Experiment: TypeAlias = "str | os.PathLike[str] | Mapping[Any, Any] | Environment | Source"

# The keys under which a list of numbers is one value, and not a sweep.
_ARRAYS = {
    "model": {"probabilities", "rewards", "s_indices", "a_indices", "start", "state_discount"},
    "features": {"states", "pairs"},
    "aggregated": {"of_state"},
    "policy": {"behavior", "target"},
    "algorithm": {"initial", "coupled_with", "interest"},
    "lambda": {"per_state"},
    "recursion": {"chain"},
}

# Up to this many numbers are written out, so that an error can point at the one that is wrong.
_FEW = 1000


def to_source(experiment: Experiment, discount: float | None = None) -> Source:
    if isinstance(experiment, str | os.PathLike):
        return (
            Source.read(experiment) if discount is None else Source.of_model(experiment, discount)
        )
    if _gymnasium.is_model(experiment):
        return to_source({"model": {"gymnasium": experiment, "discount": discount}})
    if _frames.is_frame(experiment) or hasattr(experiment, "ndim"):
        return to_source({"model": {"file": experiment, "discount": discount}})
    if discount is not None:
        raise InputError("`discount` is for a model by itself; an experiment has its own")
    if isinstance(experiment, Source):
        return experiment
    if not isinstance(experiment, Mapping):
        raise InputError(f"an experiment is a path or a dict, not a {type(experiment).__name__}")
    return _Writer().source(experiment)


class _Writer:
    """Writes TOML, and collects what is handed over under a name."""

    def __init__(self) -> None:
        self._held: list[Callable[[Source], Source]] = []
        self._folders: list[TemporaryDirectory[str]] = []

    def source(self, experiment: Mapping[str, Any]) -> Source:
        if isinstance(model := experiment.get("model"), Mapping):
            experiment = {**experiment, "model": _logs.completed(model)}
        source = Source(self._document(experiment))
        for hand_over in self._held:
            source = hand_over(source)
        for folder in self._folders:
            weakref.finalize(source, folder.cleanup)
        return source

    def _document(self, experiment: Mapping[str, Any]) -> str:
        plain, sections = [], []
        for key, value in _given(experiment):
            if key == "model" and isinstance(value, Environment):
                value = {"gymnasium": value}
            if key == "model" and isinstance(value, Mapping):
                value = _frames.without_labels(value)
            if isinstance(value, Mapping):
                sections += [f"[{_key(key)}]", *self._lines(key, value)]
            elif key in ("algorithm", "figure") and _are_tables(value):
                for table in value:
                    sections += [f"[[{key}]]", *self._lines(key, table)]
            else:
                plain += self._lines("", {key: value})
        return "\n".join(plain + sections)

    def _lines(self, section: str, table: Mapping[str, Any]) -> list[str]:
        return [f"{_key(key)} = {self._value(section, key, value)}" for key, value in _given(table)]

    def _value(self, section: str, key: str, value: Any) -> str:
        try:
            name = self._hand_over(section, key, value)
        except InputError:
            raise
        except (TypeError, ValueError, LookupError) as cause:
            raise InputError(f"`{key}` is not an array of numbers: {cause}") from cause
        return self._text(key, value) if name is None else json.dumps(name)

    def _hand_over(self, section: str, key: str, value: Any) -> str | None:
        """The name of the value, unless it is to be written out."""
        number = len(self._held) + 1
        is_array = key in _ARRAYS.get(section, ()) or key == "table" or section == "log"
        if key == "gymnasium" and not isinstance(value, str):
            name, contents = "<environment>.json", _gymnasium.to_json(value).encode()
            self._held.append(lambda source: source.with_file(name, contents))
        elif key == "transitions" and _frames.are_rows(value, _FEW):
            name, to_frame = "<transitions>", partial(_frames.of_transitions, value)
            self._held.append(lambda source: source.with_transitions(name, to_frame))
        elif section == "log" and type(value) is np.ndarray and value.ndim == 2:
            name = f"<array {number}>.npy"
            self._hand_over_on_disk(name, value)
        elif section == "log" and hasattr(value, "iloc"):
            return self._hand_over(section, key, value.to_numpy(dtype=np.float64))
        elif _frames.is_frame(value) or (is_array and _frames.is_series(value)):
            name, frame = f"<frame {number}>", _frames.of_table(value)
            self._held.append(lambda source: source.with_frame(name, frame))
        elif _arrays.is_matrix(value) or (is_array and _arrays.count(value) > _FEW):
            name, entries = f"<array {number}>", _arrays.nonzero_entries(value)
            self._held.append(lambda source: source.with_array(name, *entries))
        else:
            return None
        return name

    def _hand_over_on_disk(self, name: str, array: NDArray[Any]) -> None:
        """A log's features can take much of the memory, and a file is read a row at a time."""
        folder = TemporaryDirectory()
        self._folders.append(folder)
        path = os.path.join(folder.name, "rows.npy")
        is_plain = array.dtype.kind in "iub" or array.dtype in (np.float32, np.float64)
        np.save(path, np.ascontiguousarray(array if is_plain else _arrays.doubles(array)))
        self._held.append(lambda source: source.with_path(name, path))

    def _text(self, key: str, value: Any) -> str:
        if np.ma.isMaskedArray(value):
            value = _arrays.doubles(value)
        if hasattr(value, "__array__"):
            value = np.asarray(value).tolist()
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, bool | str):
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, Fraction):
            return f'"{value.numerator}/{value.denominator}"'
        if isinstance(value, int | float):
            return repr(value)
        if isinstance(value, Mapping):
            return "{ " + ", ".join(self._lines(key, value)) + " }"
        if isinstance(value, list | tuple | range):
            has_rows = key == "transitions" and any(isinstance(row, list | tuple) for row in value)
            items = [self._item(key, item) for item in value]
            return "[" + (",\n  " if has_rows else ", ").join(items) + "]"
        raise InputError(f"`{key}` holds a {type(value).__name__}, which an experiment cannot")

    def _item(self, key: str, item: Any) -> str:
        """An element of a list. A table or a matrix there is one value of a sweep."""
        is_whole = _frames.is_frame(item) or getattr(item, "ndim", 0) >= 2
        return self._value("", key, item) if is_whole else self._text(key, item)


def _given(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(str(key), value) for key, value in table.items() if value is not None]


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def _are_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, Mapping) for item in value)
