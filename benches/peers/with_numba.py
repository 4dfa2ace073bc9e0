"""The workloads as a capable researcher would write them in Numba."""

import numpy as np
from numba import njit, prange, uint64
from numpy import ndarray
from workloads import ALPHA, GAMMA, LAMBDA, Workload

Tables = tuple[ndarray, ndarray, ndarray, ndarray]


@njit(inline="always")
def first_seed(run: int) -> int:
    return uint64(run) * uint64(0x2545F4914F6CDD1D)


@njit(inline="always")
def uniform(seed: int) -> tuple[int, float]:
    seed += uint64(0x9E3779B97F4A7C15)
    z = (seed ^ (seed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return seed, np.int64(z >> uint64(11)) * 2.0**-53


@njit(inline="always")
def draw(seed: int, s: int, cut: ndarray, alias: ndarray) -> tuple[int, int]:
    seed, u = uniform(seed)
    u *= cut.shape[1]
    k = int(u)
    return seed, k + (alias[s, k] - k) * (u - k >= cut[s, k])


@njit(parallel=True, fastmath=True)
def linear(
    gradient: bool,
    emphatic: bool,
    runs: int,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    rho: ndarray,
    phi: ndarray,
) -> ndarray:
    d = phi.shape[1]
    out = np.zeros((runs, d, 1))
    for run in prange(runs):
        w, v, e = np.zeros(d), np.zeros(d), np.zeros(d)
        seed, s, carry, follow = first_seed(run), 0, 0.0, 0.0
        for _ in range(steps):
            seed, k = draw(seed, s, cut, alias)
            t, ratio, delta, decay = nxt[s, k], rho[s, k], reward[s, k], LAMBDA * carry
            x, y = phi[s], phi[t]
            if gradient:
                ev = xv = 0.0
                for i in range(d):
                    e[i] = decay * e[i] + x[i]
                    delta += (GAMMA * y[i] - x[i]) * w[i]
                    ev += e[i] * v[i]
                    xv += x[i] * v[i]
                for i in range(d):
                    v[i] += ALPHA * (ratio * delta * e[i] - xv * x[i])
                    w[i] += ALPHA * ratio * ev * (x[i] - GAMMA * y[i])
            else:
                follow = carry * follow + 1
                emphasis = LAMBDA + (1 - LAMBDA) * follow if emphatic else 1.0
                for i in range(d):
                    delta += (GAMMA * y[i] - x[i]) * w[i]
                for i in range(d):
                    e[i] = decay * e[i] + emphasis * x[i]
                    w[i] += ALPHA * ratio * delta * e[i]
            s, carry = t, GAMMA * ratio
        out[run, :, 0] = w
    return out


@njit(parallel=True, fastmath=True)
def sweep(
    runs: int,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    rho: ndarray,
    phi: ndarray,
    lambdas: ndarray,
    alphas: ndarray,
) -> ndarray:
    """The cases are the inner loop, so that the compiler vectorizes across them."""
    d, n = phi.shape[1], len(lambdas)
    out = np.zeros((runs, d, n))
    for run in prange(runs):
        w, e, delta = np.zeros((d, n)), np.zeros((d, n)), np.zeros(n)
        seed, s, decay, follow = first_seed(run), 0, 0.0, 0.0
        for _ in range(steps):
            seed, k = draw(seed, s, cut, alias)
            t, ratio, r = nxt[s, k], rho[s, k], reward[s, k]
            follow = decay * follow + 1
            for c in range(n):
                delta[c] = r
            for i in range(d):
                u = GAMMA * phi[t, i] - phi[s, i]
                for c in range(n):
                    delta[c] += u * w[i, c]
            for c in range(n):
                delta[c] *= ratio * alphas[c]
            for i in range(d):
                x = phi[s, i]
                for c in range(n):
                    emphasis = lambdas[c] + (1 - lambdas[c]) * follow
                    e[i, c] = decay * lambdas[c] * e[i, c] + emphasis * x
                    w[i, c] += delta[c] * e[i, c]
            s, decay = t, GAMMA * ratio
        out[run] = w
    return out


@njit(parallel=True, fastmath=True)
def tabular(
    runs: int,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    action: ndarray,
    actions: int,
) -> ndarray:
    out = np.zeros((runs, cut.shape[0], actions))
    for run in prange(runs):
        q = out[run]
        seed, s = first_seed(run), 0
        for _ in range(steps):
            seed, k = draw(seed, s, cut, alias)
            t, a = nxt[s, k], action[s, k]
            best = q[t, 0]
            for b in range(1, actions):
                best = max(best, q[t, b])
            q[s, a] += ALPHA * (reward[s, k] + GAMMA * best - q[s, a])
            s = t
    return out.reshape(runs, -1, 1)


def last_weights(work: Workload, steps: int) -> ndarray:
    """The weights by run, weight and case."""
    shape, tables = work.shape, (work.cut, work.alias, work.next, work.reward)
    if shape.algorithm == "q-learning":
        return tabular(shape.runs, steps, *tables, work.action, shape.actions)
    if shape.is_sweep:
        return sweep(shape.runs, steps, *tables, work.rho, work.phi, *work.grid.T.copy())
    kind = (shape.algorithm == "gtd", shape.algorithm == "etd")
    return linear(*kind, shape.runs, steps, *tables, work.rho, work.phi)
