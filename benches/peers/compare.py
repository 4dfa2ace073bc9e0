"""Usage: compare.py PROGRAMS PAGE

Times the programs in the folder PROGRAMS in turn with NumPy, Numba, JAX and POT, checks that the
answers agree, and rewrites the table in the Markdown file PAGE.
"""

import dataclasses
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import gymnasium
import numpy as np
import ot
import with_arrays
import with_numba
import with_numba_rules
import with_pot
from workloads import MAIN, OTHER_RULES, OTHER_WIDTHS, Workload

T = TypeVar("T")
PAIRS = 3
CUSTOM_GTD = {
    "name": '"custom"',
    "decay": '"lambda * gamma * rho"',
    "increment": '"rho * dot(e, nu) * (phi - gamma * next_phi)"',
    "secondary_increment": '"rho * delta * e - dot(phi, nu) * phi"',
}


def clocked(go: Callable[[], T]) -> tuple[T, float]:
    began = time.perf_counter()
    return go(), time.perf_counter() - began


class Program:
    """Our side, timed as a whole process."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch

    def call(self, name: str, *arguments: Any) -> tuple[str, float]:
        command = [self.folder / name, *map(str, arguments)]
        return clocked(
            lambda: subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        )

    def simulate(self, experiment: str) -> tuple[np.ndarray, float]:
        """The mean weights by weight and case, and the seconds."""
        file = self.scratch / "workload.toml"
        file.write_text(experiment)
        printed, seconds = self.call("meanpath", "simulate", file, "--json")
        return np.array(
            [case["simulation"]["mean"] for case in json.loads(printed)["cases"]]
        ).T, seconds


def check_agreement(
    peer: str, ours: np.ndarray, theirs: np.ndarray, has_rare_entries: bool = False
) -> None:
    """Holds our mean weights against the peer's weights by run."""
    spread = theirs.std(0, ddof=1) * np.sqrt(2 / len(theirs)) + 1e-12
    if has_rare_entries:
        # An action that turns greedy in one run of hundreds can show no spread in the peer's runs.
        spread = np.maximum(spread, np.median(spread))
    errors = np.abs(ours - theirs.mean(0)) / spread
    if not errors.max() < 7:
        sys.exit(f"the mean weights differ from {peer}'s by {errors.max():.0f} standard errors")


def shortened(work: Workload, steps: int) -> str:
    return Workload(dataclasses.replace(work.shape, steps=steps)).experiment()


def array_peers(program: Program, work: Workload, rate: float) -> list[str]:
    """Our rate over JAX's and over NumPy's, which are measured on a part of the work."""
    steps = work.shape.steps // 20
    weights, jax_seconds = clocked(with_arrays.jax_runs(work, steps))
    check_agreement("JAX", program.simulate(shortened(work, steps))[0], weights)
    runs, numpy_seconds = clocked(
        lambda: [with_arrays.numpy_run(work, 30_000, seed) for seed in range(40)]
    )
    check_agreement("NumPy", program.simulate(shortened(work, 30_000))[0][:, 0], np.array(runs))
    return [
        f"{rate * jax_seconds / (work.updates / 20):.0f}",
        f"{rate * numpy_seconds / 1_200_000:.0f}",
    ]


def engine_rows(program: Program, peak: float) -> Iterator[list[str]]:
    for name, shape in (MAIN | OTHER_RULES | OTHER_WIDTHS).items():
        work, peer = Workload(shape), with_numba_rules if name in OTHER_RULES else with_numba
        peer.last_weights(work, 2)
        times = []
        for _ in range(PAIRS):
            means, ours = program.simulate(work.experiment())
            weights, theirs = clocked(partial(peer.last_weights, work, shape.steps))
            times.append((ours, theirs / ours))
        check_agreement("Numba", means, weights, has_rare_entries=name == "explore")
        seconds, ratio = np.median(times, axis=0)
        others = array_peers(program, work, work.updates / seconds) if name in MAIN else ["", ""]
        share = f"{work.operations() / seconds / peak:.0%}" if work.operations() and peak else ""
        yield [
            name,
            f"{work.updates / seconds / 1e6:.0f} M updates/s",
            f"{ratio:.1f}",
            *others,
            "",
            share,
        ]


def variant_rows(program: Program) -> Iterator[list[str]]:
    work = Workload(MAIN["ensemble"])
    variants = {
        "ensemble, with a decreasing step": {"step": "{ scale = 1, offset = 1000, power = 0.7 }"},
        "ensemble, typed as `custom`": CUSTOM_GTD,
    }
    for name, keys in variants.items():
        ratios = [
            program.simulate(work.experiment(**keys))[1] / program.simulate(work.experiment())[1]
            for _ in range(5)
        ]
        yield [name, f"{np.median(ratios) - 1:+.0%} time", "", "", "", "", ""]


def transport_rows(program: Program) -> Iterator[list[str]]:
    random, weights = np.random.default_rng(0), np.full(1000, 1e-3)
    costs = ot.dist(random.normal(size=(1000, 2)), random.normal(size=(1000, 2)) + 1)
    np.save(program.scratch / "costs.npy", costs)
    times = []
    for _ in range(PAIRS):
        cost, ours = map(
            float, program.call("time-transport", program.scratch / "costs.npy")[0].split()
        )
        their_cost, theirs = clocked(lambda: ot.emd2(weights, weights, costs, numItermax=10**7))
        np.testing.assert_allclose(cost, their_cost, rtol=1e-9)
        times.append((ours, theirs / ours))
    seconds, ratio = np.median(times, axis=0)
    yield ["transport, 1000 points", f"{1e3 * seconds:.0f} ms", "", "", "", f"{ratio:.1f}", ""]

    lake = gymnasium.make("FrozenLake8x8-v1").unwrapped.P
    (program.scratch / "lake.json").write_text(
        json.dumps(lake, default=lambda scalar: scalar.item())
    )
    printed, ours = program.call(
        "meanpath", "bisim", program.scratch / "lake.json", "--discount", 0.9, "--json"
    )
    metric, theirs = clocked(lambda: with_pot.metric(lake, 0.9, 1e-9))
    np.testing.assert_allclose(json.loads(printed)["metric"], metric, atol=2e-9, rtol=0)
    yield [
        "bisimulation, FrozenLake 8×8",
        f"{1e3 * ours:.0f} ms",
        "",
        "",
        "",
        f"{theirs / ours:.0f}",
        "",
    ]


def hardware() -> tuple[str, float]:
    """A description, and the peak in operations a second: two fused multiply-adds a cycle and lane."""
    cpuinfo, cores = Path("/proc/cpuinfo"), os.cpu_count() or 1
    facts = dict(
        re.findall(r"^(.+?)\s*: (.*)$", cpuinfo.read_text() if cpuinfo.exists() else "", re.M)
    )
    path, lanes = ("AVX-512", 8) if "avx512f" in facts.get("flags", "") else ("AVX2", 4)
    hertz = 1e6 * float(facts.get("cpu MHz", 0))
    if not hertz:
        return f"{platform.machine()}, {cores} cores", 0
    peak = cores * hertz * lanes * 4
    return (
        f"{facts['model name']}, {cores} cores at a nominal {hertz / 1e9:.2f} GHz, {path}, peak {peak / 1e9:.0f} GFLOP/s",
        peak,
    )


def main(programs: Path, page: Path) -> None:
    description, peak = hardware()
    lines = [
        f"Measured on {description}.",
        "",
        "| Workload | meanpath | × Numba | × JAX | × NumPy | × POT | Share of peak |",
        "|---" * 7 + "|",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        program = Program(programs, Path(scratch))
        for rows in (engine_rows(program, peak), variant_rows(program), transport_rows(program)):
            for row in rows:
                lines.append(f"| {' | '.join(row)} |")
                print(lines[-1], flush=True)
    before, _, after = re.split(r"<!-- (?:begin|end) table -->", page.read_text(encoding="utf-8"))
    table = "\n".join(["<!-- begin table -->", *lines, "<!-- end table -->"])
    page.write_text(before + table + after, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
