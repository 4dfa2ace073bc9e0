"""The speed workloads: random models as flat tables for the peers, and as experiment files."""

import json
from dataclasses import dataclass

import numpy as np

ALPHA, LAMBDA, GAMMA, BRANCHING = 0.01, 0.5, 0.9, 3
EPSILON, WINDOW, ACTOR_STEP = 0.1, 8, 0.001
SWEEP_LAMBDAS = [0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 0.875, 0.9, 0.9375, 0.96875, 0.984375, 1.0]
SWEEP_STEPS = [2.0**-k for k in range(8, 27)]
# The keys of each rule beyond the linear core.
RULES = {
    "explore": {"name": '"q-learning"', "exploration": f"{{ epsilon = {EPSILON} }}"},
    "sarsa": {"name": '"sarsa"', "exploration": f"{{ epsilon = {EPSILON} }}"},
    "clipped": {"name": '"custom"', "increment": '"rho * max(-1, min(1, delta)) * phi"'},
    "target": {
        "name": '"custom"',
        "increment": '"rho * (reward + gamma * dot(next_phi, nu) - dot(phi, theta)) * phi"',
        "secondary_increment": '"theta - nu"',
    },
    "n-step": {"name": '"n-step-td"', "n": str(WINDOW)},
    "actor-critic": {"name": '"actor-critic"', "actor_step": str(ACTOR_STEP)},
}


@dataclass(frozen=True)
class Shape:
    algorithm: str
    states: int
    actions: int
    features: int
    runs: int
    steps: int
    is_sweep: bool = False

    @property
    def explores(self) -> bool:
        return "exploration" in RULES.get(self.algorithm, {})


MAIN = {
    "ensemble": Shape("gtd", 30, 4, 8, 4096, 60_000),
    "sweep": Shape("etd", 30, 4, 8, 50, 200_000, is_sweep=True),
    "wide": Shape("td", 1000, 4, 128, 64, 1_200_000),
    "tabular": Shape("q-learning", 500, 6, 0, 256, 1_200_000),
}
OTHER_RULES = {
    "explore": Shape("explore", 500, 6, 0, 256, 300_000),
    "sarsa": Shape("sarsa", 30, 4, 8, 1024, 50_000),
    "clipped": Shape("clipped", 30, 4, 8, 2048, 60_000),
    "target": Shape("target", 30, 4, 8, 2048, 60_000),
    "n-step": Shape("n-step", 30, 4, 8, 2048, 50_000),
    "actor-critic": Shape("actor-critic", 30, 4, 8, 1024, 30_000),
}
OTHER_WIDTHS = {
    f"{algorithm}, {features} features": Shape(algorithm, 300, 4, features, runs, 400_000)
    for algorithm in ("td", "gtd", "etd")
    for features, runs in ((5, 512), (13, 256), (200, 48))
}


class Workload:
    """A random model under the uniform policy. Each table has a row of outcomes for each state."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        states, actions, random = shape.states, shape.actions, np.random.default_rng(2026)
        # The next state of a ring is always a successor, so that the chain is irreducible.
        skips = [
            [0, *1 + random.choice(states - 1, BRANCHING - 1, replace=False)]
            for _ in range(states * actions)
        ]
        self.next = (np.arange(states)[:, None] + 1 + np.reshape(skips, (states, -1))) % states
        self.action = np.tile(np.repeat(np.arange(actions), BRANCHING), (states, 1))
        self.chance = random.dirichlet(np.full(BRANCHING, 2.0), (states, actions)).reshape(
            states, -1
        )
        self.reward = random.normal(size=self.next.shape).round(3)
        self.target = random.dirichlet(np.full(actions, 30.0), states)
        self.rho = np.take_along_axis(self.target, self.action, 1) * actions
        scale = np.sqrt(max(shape.features, 1))
        self.phi = random.normal(size=(states, shape.features)) / scale
        self.pair_phi = random.normal(size=(states, actions, shape.features)) / scale
        # Random first weights leave no ties between actions.
        self.initial = random.normal(size=shape.features or states * actions).round(6)
        self.cut, self.alias = alias_tables(self.chance / actions)
        self.lambdas, self.steps = (
            (SWEEP_LAMBDAS, SWEEP_STEPS) if shape.is_sweep else ([LAMBDA], [ALPHA])
        )
        self.grid = np.array([(trace, step) for trace in self.lambdas for step in self.steps])
        self.updates = shape.runs * shape.steps * len(self.grid)

    def by_pair(self) -> tuple[np.ndarray, ...]:
        """The alias tables, next states and rewards, with a row for each state and action."""
        chance, nxt, reward = (
            table.reshape(-1, BRANCHING) for table in (self.chance, self.next, self.reward)
        )
        return *alias_tables(chance), nxt, reward

    def experiment(self, **replaced: str) -> str:
        """The same work as an experiment file, with some keys of its algorithm replaced."""
        state = np.indices(self.next.shape)[0]
        columns = (state, self.action, self.next, self.chance, self.reward)
        rows = json.dumps(list(zip(*(column.ravel().tolist() for column in columns), strict=True)))
        lines = ["[model]", f"discount = {GAMMA}", f"transitions = {rows}"]
        shape = self.shape
        if shape.algorithm in RULES:
            keys = RULES[shape.algorithm] | {"initial": str(self.initial.tolist())}
        else:
            keys = {"name": json.dumps(shape.algorithm)}
            keys |= {"lambda": str(self.lambdas)} if shape.features else {}
        pairs = self.pair_phi.reshape(shape.states * shape.actions, shape.features).tolist()
        if shape.algorithm == "actor-critic":
            lines += ["[features]", f"states = {self.phi.tolist()}", f"actor = {pairs}"]
        elif shape.features and shape.explores:
            lines += ["[features]", f"pairs = {pairs}"]
        elif shape.features:
            lines += ["[features]", f"states = {self.phi.tolist()}"]
            lines += ["[policy]", f"target = {self.target.tolist()}"]
        keys |= {"step": str(self.steps), **replaced}
        lines += ["[[algorithm]]", *(f"{key} = {value}" for key, value in keys.items())]
        return "\n".join([*lines, "[simulation]", f"runs = {shape.runs}", f"steps = {shape.steps}"])

    def operations(self) -> float:
        """The floating-point operations of all updates, in the leanest form of each."""
        traces = 2 / len(self.steps)
        each_feature = {"td": 4 + 2 * traces, "etd": 4 + 2.5 * traces, "gtd": 12 + 2 * traces}
        return self.updates * each_feature.get(self.shape.algorithm, 0) * self.shape.features


def alias_tables(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cuts, aliases = zip(*map(alias_table, rows), strict=True)
    return np.array(cuts), np.array(aliases)


def alias_table(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cut, alias = chances * len(chances), np.arange(len(chances))
    small, large = [i for i in alias if cut[i] < 1], [i for i in alias if cut[i] >= 1]
    while small and large:
        i, j = small.pop(), large.pop()
        alias[i], cut[j] = j, cut[j] + cut[i] - 1
        (small if cut[j] < 1 else large).append(j)
    return cut, alias
