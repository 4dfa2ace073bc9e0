"""DataFrames and rows of transitions, as tables that are read by the rule for files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._native import Frame, InputError


def is_frame(value: Any) -> bool:
    """A DataFrame of pandas or Polars, a table of Arrow, or a NumPy array with named fields."""
    has_fields = getattr(getattr(value, "dtype", None), "names", None) is not None
    return has_fields or hasattr(type(value), "columns")


def is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and not is_frame(value)


def are_rows(value: Any, few: int) -> bool:
    """Whether transitions are a table or an array, or a list that is too long to write out."""
    if isinstance(value, list | tuple):
        return len(value) > few
    return is_frame(value) or getattr(value, "ndim", 0) == 2


def without_labels(model: Mapping[str, Any]) -> Mapping[str, Any]:
    """Makes arrays of those parts of a model that meet each other by position."""
    matrices = model.get("probabilities")
    if isinstance(matrices, list | tuple) and any(hasattr(item, "iloc") for item in matrices):
        axes = (axis for item in matrices for axis in getattr(item, "axes", ()))
        if not all(np.array_equal(axis, np.arange(len(axis))) for axis in axes):
            raise InputError("the frames in `probabilities` have labels; give `transitions`")
        return {**model, "probabilities": [np.asarray(item) for item in matrices]}
    if model.get("s_indices") is None:
        return model
    keys = ("probabilities", "rewards", "s_indices", "a_indices")
    labeled = {key: model[key] for key in keys if hasattr(model.get(key), "iloc")}
    indexes = [part.index for part in labeled.values()]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(f"{' and '.join(labeled)} do not have the same rows in the same order")
    return {**model, **{key: part.to_numpy() for key, part in labeled.items()}}


def of_transitions(rows: Any) -> Frame:
    """Columns without headings are in the order of `transitions`."""
    if is_frame(rows):
        headings = list(getattr(rows, "columns", ["named"]))
        if not hasattr(rows, "iloc") or headings != list(range(len(headings))):
            return of_table(rows)
        rows = rows.to_numpy()
    frame = Frame(0)
    if not isinstance(rows, list | tuple):
        for column in range(rows.shape[1]):
            _add(frame, "", rows[:, column])
        return frame
    for number, row in enumerate(rows):
        if len(row) not in (5, 6):
            raise ValueError(f"row {number} has {len(row)} entries, not 5 or 6")
    for column in range(6):
        cells = (row[column] if column < len(row) else 0 for row in rows)
        frame.add_numbers("", np.fromiter(cells, np.float64, len(rows)).tobytes())
    return frame


def of_table(table: Any) -> Frame:
    """Each column under its heading, after the levels of an index that does more than count."""
    if isinstance(table, np.ndarray):
        index, columns = [], [(name, table[name]) for name in table.dtype.names or ()]
    elif hasattr(table, "iloc"):
        index, columns = _index(table.index), _columns(table)
    else:
        names = getattr(table, "column_names", table.columns)
        index, columns = [], [(name, table[name]) for name in names]
    frame = Frame(len(index))
    for heading, cells in [*index, *columns]:
        _add(frame, "" if heading is None else str(heading), cells)
    return frame


def _index(index: Any) -> list[tuple[Any, Any]]:
    if index.names == [None] and np.array_equal(index, np.arange(len(index))):
        return []
    return [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]


def _columns(table: Any) -> list[tuple[Any, Any]]:
    if is_series(table):
        return [("value", table)]
    # Of several levels of headings, the last tells the columns apart.
    headings = table.columns.get_level_values(-1)
    return [(heading, table.iloc[:, place]) for place, heading in enumerate(headings)]


def _add(frame: Frame, heading: str, column: Any) -> None:
    is_numeric = getattr(getattr(column, "dtype", None), "kind", "O") in "fiu"
    if hasattr(column, "factorize") and not is_numeric:
        codes, texts = column.factorize()
        frame.add_texts(heading, [str(text) for text in texts], codes.astype(np.uint32).tobytes())
        return
    if hasattr(column, "factorize"):
        column = column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = np.ma.asarray(column).ravel()
    if cells.dtype.kind in "fiub":
        frame.add_numbers(
            heading, np.ma.filled(cells.astype(np.float64, copy=False), np.nan).tobytes()
        )
        return
    places: dict[str, int] = {}
    words = ("" if cell is None else str(cell) for cell in cells.tolist())
    codes = np.fromiter((places.setdefault(word, len(places)) for word in words), np.uint32)
    frame.add_texts(heading, list(places), codes.tobytes())
