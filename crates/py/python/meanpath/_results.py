"""Results as Python objects: the keys of `results.json`, with NumPy arrays for lists of numbers."""

from __future__ import annotations

import html
import json
import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native

if TYPE_CHECKING:
    import pandas

# Lists of sets, which stay lists even when they happen to be of one length.
_RAGGED = {"classes", "aggregated", "closed_classes", "optimal_actions"}


class Record(dict[str, Any]):
    """A dict whose keys are attributes too. A key such as `update` needs brackets."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"there is no `{key}` here, only {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def to_record(parsed: dict[str, Any], null: float) -> Record:
    """Converts a JSON object, in which `null` stands for that number."""
    return Record(
        (key, value if key in _RAGGED else _convert(value, null)) for key, value in parsed.items()
    )


def _convert(value: Any, null: float) -> Any:
    if isinstance(value, dict):
        return to_record(value, null)
    if not isinstance(value, list):
        return null if value is None else value
    items = [_convert(item, null) for item in value]
    are_numbers = all(isinstance(item, int | float | np.ndarray) for item in items)
    if items and are_numbers and len({getattr(item, "shape", ()) for item in items}) == 1:
        return np.array(items)
    return items


class Results:
    """What `check`, `simulate` or `run` found. In a notebook it shows as its report."""

    def __init__(self, native: _native.Results) -> None:
        self._native = native
        found = to_record(json.loads(native.json()), null=math.inf)
        self.title: str | None = found.get("title")
        self.notes: list[str] = found.get("notes", [])
        self.cases: list[Record] = found["cases"]
        for index, case in enumerate(self.cases):
            if weights := native.weights(index):
                runs = case.simulation
                runs["weights"] = np.frombuffer(weights).reshape(
                    runs.runs, len(runs.checkpoints), -1
                )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Results:
        """Opens a `results.json`."""
        return cls(_native.Results.from_json(Path(path).read_text(encoding="utf-8")))

    def to_json(self) -> str:
        """The text of `results.json`."""
        return self._native.json()

    def to_html(self) -> str:
        """The report, as one page that needs no network."""
        return self._native.html()

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the report, the results, the curves and the figures into a folder."""
        self._native.save(folder)

    def to_frame(self) -> pandas.DataFrame:
        """A row for each case: its settings, its verdict and each error's area and last median."""
        import pandas

        return pandas.json_normalize([_row(case) for case in self.cases])

    def __repr__(self) -> str:
        return self._native.text()

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


def _row(case: Record) -> dict[str, Any]:
    row = {"algorithm": case.algorithm, **case.parameters}
    row |= {key: case[key] for key in ("verdict", "basis", "limit") if key in case}
    for section, key in (("ode", "abscissa"), ("rate", "exponent"), ("simulation", "diverged")):
        if key in case.get(section, {}):
            row[key] = case[section][key]
    for name, error in case.get("limiting_errors", {}).items():
        row[f"{name}.limit"] = error
    for name, curves in case.get("simulation", {}).get("errors", {}).items():
        row |= {f"{name}.area": curves.area, f"{name}.last": curves.median[-1]}
    return row
