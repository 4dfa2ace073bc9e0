"""Results as Python objects: the keys of `results.json`, with NumPy arrays for lists of numbers."""

from __future__ import annotations

import html
import json
import math
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._experiment import to_source

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# Lists of sets, which stay lists even when they happen to be of one length.
_RAGGED = {"classes", "aggregated", "closed_classes", "optimal_actions"}

# Where `null` stands for a value that a policy lacks, and where, within those, for ∞ again.
_NULLS = {"scores": -math.inf, "actor": -math.inf, "long_run": -math.inf} | dict.fromkeys(
    ("standard_error", "root_mean_square", "error"), math.inf
)

# Other code needs these methods to treat a record as a dict, and no key of ours has their names.
_METHODS = {"get", "items", "keys"}


class Record(dict[str, Any]):
    """A dict whose keys are attributes too, also `values` and `update`.

    In an attribute, `markov_noise` stands for `markov-noise`, and `lambda_` for `lambda`.
    """

    def __getattribute__(self, name: str) -> Any:
        if name in self and name not in _METHODS and not name.startswith("__"):
            return self[name]
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        for key in (name.replace("_", "-"), name.removesuffix("_")):
            if key in self:
                return self[key]
        raise AttributeError(f"there is no `{name}` here, only {', '.join(self)}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def to_record(parsed: dict[str, Any], null: float) -> Record:
    """Converts a JSON object, in which `null` stands for that number."""
    return Record(
        (key, value if key in _RAGGED else _convert(value, _NULLS.get(key, null)))
        for key, value in parsed.items()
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

    @cached_property
    def _record(self) -> Record:
        found = to_record(json.loads(self._native.json()), null=math.inf)
        for index, case in enumerate(found["cases"]):
            if "limit_interval" in case:
                case.limit_interval[np.isinf(case.limit_interval[:, 0]), 0] = -math.inf
            if weights := self._native.weights(index):
                runs = case.simulation
                runs["weights"] = np.frombuffer(weights).reshape(
                    runs.runs, len(runs.checkpoints), -1
                )
        return found

    @cached_property
    def format(self) -> int:
        return int(self._record["format"])

    @cached_property
    def title(self) -> str | None:
        return self._record.get("title")

    @cached_property
    def notes(self) -> list[str]:
        return list(self._record.get("notes", []))

    @cached_property
    def cases(self) -> list[Record]:
        return list(self._record["cases"])

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Results:
        """Opens a folder of results or its `results.json`, with the curves and any kept weights."""
        return cls(_native.Results.load(path))

    def __getstate__(self) -> bytes:
        return self._native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._native = _native.Results.from_bytes(state)

    def to_json(self) -> str:
        """All but the kept weights as one JSON object, as the program prints it."""
        return self._native.json()

    def to_html(self) -> str:
        """The report, as one page that needs no network."""
        return self._native.html()

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the report, the results, the curves and the figures into a folder."""
        self._native.save(folder)

    def to_frame(self) -> pandas.DataFrame:
        """A row for each case: its settings, its verdict, and each curve's area and end."""
        import pandas

        return pandas.json_normalize([_row(case) for case in self.cases])

    def curves(self) -> pandas.DataFrame:
        """A row for each case, error or score, and checkpoint: the columns of `curves.csv`, and
        the algorithm and the swept settings."""
        import pandas

        columns: dict[str, list[Any]] = {}
        count = 0
        for index, (case, label) in enumerate(zip(self.cases, self._native.labels(), strict=True)):
            keys = {"case": index, "label": label, "algorithm": case.algorithm}
            for rows in _curve_rows(keys, case):
                for key, values in rows.items():
                    # A column that earlier curves lacked, or that ended early, has a gap.
                    column = columns.setdefault(key, [])
                    column += [math.nan] * (count - len(column)) + values
                count += len(rows["step"])
        if not count:
            raise _native.InputError("these results have no curves; they come from `check`")
        return pandas.DataFrame({key: pandas.Series(own) for key, own in columns.items()})

    def plot(self, *, ax: Axes | None = None, **figure: Any) -> Axes:
        """Draws a figure with matplotlib, given the keys of a `[[figure]]`, and returns its axes."""
        from . import _plotting

        spellings = {"lambda_": "lambda", "step_size": "step"}
        for key in figure.keys() & {"x", "lines"}:
            figure[key] = spellings.get(figure[key], figure[key])
        if isinstance(wanted := figure.get("cases"), dict):
            figure["cases"] = {spellings.get(key, key): own for key, own in wanted.items()}
        source = to_source({"figure": [{"name": "figure", **figure}]})
        return _plotting.draw(json.loads(self._native.plot(source)), ax)

    def to_text(self) -> str:
        """Every case, theorem and assumption, as the program prints them with `-v`."""
        return self._native.text(in_full=True)

    def __repr__(self) -> str:
        return self._native.text(in_full=False)

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        style = "width: 100%; height: 48rem; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _curve_rows(keys: dict[str, Any], case: Record) -> Iterator[dict[str, list[Any]]]:
    """The columns of each curve. A swept `step` is `step_size`, since `step` counts the steps."""
    runs, swept = case.get("simulation", {}), dict(case.get("swept", {}))
    if "step" in swept:
        swept["step_size"] = swept.pop("step")
    for name, curves in {**runs.get("errors", {}), **runs.get("scores", {})}.items():
        steps = runs.checkpoints.tolist()
        rows = {key: [own] * len(steps) for key, own in (keys | swept | {"error": name}).items()}
        statistics = {key: list(curve) for key, curve in curves.items() if key != "area"}
        yield rows | {"step": steps} | statistics


def _row(case: Record) -> dict[str, Any]:
    label = {"label": case["label"]} if "label" in case else {}
    row = {"algorithm": case.algorithm, **label, **case.parameters}
    row |= {key: case[key] for key in ("verdict", "basis", "limit") if key in case}
    for section, key in (("ode", "abscissa"), ("rate", "exponent"), ("simulation", "diverged")):
        if key in case.get(section, {}):
            row[key] = case[section][key]
    for name, error in case.get("limiting_errors", {}).items():
        row[f"{name}.limit"] = error
    for name, curves in case.get("simulation", {}).get("errors", {}).items():
        row |= {f"{name}.area": curves.area, f"{name}.last": curves.median[-1]}
    for name, curves in case.get("simulation", {}).get("scores", {}).items():
        row |= {f"{name}.area": curves.area, f"{name}.last": curves.mean[-1]}
        if "missing" in curves:
            row[f"{name}.missing"] = curves.missing[-1]
    return row
