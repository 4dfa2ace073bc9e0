"""NumPy and SciPy arrays, and nested lists, as their nonzero entries."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _frames

_Entries: TypeAlias = tuple[tuple[int, ...], NDArray[np.uint64], NDArray[np.float64]]


def is_matrix(value: Any) -> bool:
    """An array of two axes or more, or a list of them: one for each action, or for each draw."""
    if _is_list(value):
        return len(value) > 0 and all(_is_bare_matrix(item) for item in value)
    return _is_bare_matrix(value)


def count(value: Any) -> int:
    """How many numbers an array or a nested list holds, if its rows are all like the first."""
    if _is_list(value):
        return len(value) * count(value[0]) if len(value) else 0
    return int(getattr(value, "size", isinstance(value, int | float)))


def doubles(value: Any) -> NDArray[np.float64]:
    """The numbers, with NaN for those that are masked. What lies under a mask means nothing."""
    if np.iscomplexobj(value):
        raise TypeError("its entries are complex")
    filled: NDArray[np.float64] = np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan)
    return np.asarray(filled)


def nonzero_entries(value: Any) -> tuple[tuple[int, ...], bytes, bytes]:
    """The shape, and the row-major positions and the values of the entries that are not 0."""
    shape, positions, values = _entries(value)
    return shape, positions.tobytes(), values.tobytes()


def _entries(value: Any) -> _Entries:
    if hasattr(value, "tocoo"):
        sparse = value.tocoo()
        coordinates = sparse.coords if hasattr(sparse, "coords") else (sparse.row, sparse.col)
        positions = np.ravel_multi_index(coordinates, sparse.shape)
        return sparse.shape, positions.astype(np.uint64), doubles(sparse.data)
    if _is_list(value) and is_matrix(value):
        shapes, places, values = zip(*map(_entries, value), strict=True)
        if len(set(shapes)) > 1:
            raise ValueError(f"its matrices have the shapes {sorted(set(shapes))}")
        size = int(np.prod(shapes[0]))
        shifted = [place + np.uint64(index * size) for index, place in enumerate(places)]
        return (len(shapes), *shapes[0]), np.concatenate(shifted), np.concatenate(values)
    dense = doubles(value)
    nonzero = np.flatnonzero(dense)
    return dense.shape, nonzero.astype(np.uint64), dense.ravel()[nonzero]


def _is_bare_matrix(value: Any) -> bool:
    return getattr(value, "ndim", 0) >= 2 and not _frames.is_frame(value)


def _is_list(value: Any) -> bool:
    """pymdptoolbox keeps its matrices in an array of objects."""
    is_of_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    return is_of_objects or isinstance(value, list | tuple)
