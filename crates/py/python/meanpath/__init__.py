"""Will this learning rule converge, to what, and how fast?

An experiment is the path of an experiment file, a dict with the same keys, or `example(name)`.
"""

from __future__ import annotations

import json
import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._cluster import Cluster
from ._experiment import Experiment, to_source
from ._logs import log
from ._native import InputError
from ._results import Record, Results, to_record

if TYPE_CHECKING:
    from distributed import Client

__version__ = _native.VERSION

__all__ = [
    "Experiment",
    "InputError",
    "Record",
    "Results",
    "bisim",
    "check",
    "example",
    "inspect",
    "log",
    "refute",
    "rule",
    "run",
    "simulate",
    "verify",
]


def example(name: str) -> Experiment:
    """One of the bundled experiments."""
    return _native.Source.bundled(name)


def rule(name: str) -> dict[str, Any]:
    """A built-in algorithm as a typed rule with its settings, to edit and put under `algorithm`."""
    table: dict[str, Any] = json.loads(_native.rule_table(name))
    return table


def check(experiment: Experiment, *, threads: int | None = None) -> Results:
    """The verdict, the limit and the rate of each case, without running the ensemble."""
    return _execute(experiment, "check", threads, None)


def simulate(
    experiment: Experiment, *, threads: int | None = None, client: Client | None = None
) -> Results:
    """The ensemble alone. With a Dask `client`, its workers do the runs."""
    return _execute(experiment, "simulate", threads, client)


def run(
    experiment: Experiment,
    *,
    out: str | PathLike[str] | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Results:
    """The analysis, the ensemble and their comparison. The report is saved in `out`, if given.

    Finished work is kept in `out` as it comes, so after an interruption the same call goes on from
    there. If saving fails, the `OSError` has the results as its attribute `results`.

    With a Dask `client`, its workers do the runs, and the results are exactly the local ones.
    """
    return _execute(experiment, "run", threads, client, out)


def inspect(experiment: Experiment, *, discount: float | None = None) -> Record:
    """The model's chain, values and optimal policy.

    With a `discount`, the experiment may be just a model: a file, a DataFrame of transitions,
    or a Gymnasium environment or its table.
    """
    found = _native.inspect(_native.Experiment(to_source(experiment, discount)))
    return to_record(json.loads(found), null=math.nan)


def bisim(
    experiment: Experiment,
    *,
    discount: float | None = None,
    radius: float | None = None,
    out: str | PathLike[str] | None = None,
) -> Record:
    """The bisimulation classes and metric, and the blocks of states within a `radius`.

    The heat map, the smaller model and its indicator features are saved in `out`, if given.
    """
    found = _native.bisim(_native.Experiment(to_source(experiment, discount)), radius, out)
    return to_record(json.loads(found), null=math.inf)


def refute(
    search: Experiment, *, out: str | PathLike[str] | None = None, threads: int | None = None
) -> Record:
    """For each algorithm beside a `search`, the smallest model found on which it diverges.

    Each counterexample's file, certificate, drawing and LaTeX table are saved in `out`, if given.
    """
    found = _native.refute(to_source(search), threads or 0, out)
    return to_record(json.loads(found), null=math.inf)


def verify(certificate: str | PathLike[str]) -> str:
    """What the certificate in a file assumes and proves. If it does not hold, an `InputError`."""
    return _native.verify(Path(certificate).read_text("utf-8"))


def _execute(
    experiment: Experiment,
    command: str,
    threads: int | None,
    client: Client | None,
    out: str | PathLike[str] | None = None,
) -> Results:
    read = _native.Experiment(to_source(experiment), for_workers=client is not None)
    cluster = None if client is None else Cluster(client)
    try:
        native, unsaved = _native.execute(read, command, threads or 0, cluster, out)
    finally:
        if cluster is not None:
            cluster.close()
    results = Results(native)
    if unsaved is not None:
        vars(unsaved)["results"] = results
        raise unsaved
    return results
