"""The rules beyond the linear core in Numba: exploration, an actor, a clip, a target and a window."""

import numpy as np
from numba import njit, prange
from numpy import ndarray
from with_numba import draw, first_seed, uniform
from workloads import ACTOR_STEP, ALPHA, EPSILON, GAMMA, WINDOW, Workload


@njit(inline="always")
def inner(x: ndarray, y: ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@njit(inline="always")
def td_error(reward: float, here: ndarray, there: ndarray, w: ndarray) -> float:
    for i in range(len(w)):
        reward += (GAMMA * there[i] - here[i]) * w[i]
    return reward


@njit(parallel=True, fastmath=True)
def explore(
    tables: ndarray, steps: int, cut: ndarray, alias: ndarray, nxt: ndarray, reward: ndarray
) -> None:
    actions = tables.shape[2]
    for run in prange(len(tables)):
        q, seed, s = tables[run], first_seed(run), 0
        for _ in range(steps):
            seed, u = uniform(seed)
            a = 0
            for other in range(1, actions):
                a = other if q[s, other] > q[s, a] else a
            a = int(u * (actions / EPSILON)) if u < EPSILON else a
            row = s * actions + a
            seed, k = draw(seed, row, cut, alias)
            t = nxt[row, k]
            highest = q[t, 0]
            for other in range(1, actions):
                highest = max(highest, q[t, other])
            q[s, a] += ALPHA * (reward[row, k] + GAMMA * highest - q[s, a])
            s = t


@njit(inline="always")
def choose(u: float, phi: ndarray, s: int, w: ndarray) -> int:
    if u < EPSILON:
        return int(u * (phi.shape[1] / EPSILON))
    chosen, highest = 0, inner(phi[s, 0], w)
    for a in range(1, phi.shape[1]):
        value = inner(phi[s, a], w)
        chosen, highest = (a, value) if value > highest else (chosen, highest)
    return chosen


@njit(parallel=True, fastmath=True)
def sarsa(
    weights: ndarray,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    phi: ndarray,
) -> None:
    for run in prange(len(weights)):
        w, s = weights[run].copy(), 0
        seed, u = uniform(first_seed(run))
        a = choose(u, phi, s, w)
        for _ in range(steps):
            row = s * phi.shape[1] + a
            seed, k = draw(seed, row, cut, alias)
            seed, u = uniform(seed)
            t = nxt[row, k]
            onward = choose(u, phi, t, w)
            move = ALPHA * td_error(reward[row, k], phi[s, a], phi[t, onward], w)
            for i in range(len(w)):
                w[i] += move * phi[s, a, i]
            s, a = t, onward
        weights[run] = w


@njit(parallel=True, fastmath=True)
def actor_critic(
    weights: ndarray,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    phi: ndarray,
    x: ndarray,
) -> None:
    actions = x.shape[1]
    for run in prange(len(weights)):
        w, seed, s = weights[run].copy(), first_seed(run), 0
        actor, chances = np.zeros(x.shape[2]), np.zeros(actions)
        for _ in range(steps):
            total = 0.0
            for b in range(actions):
                chances[b] = np.exp(inner(x[s, b], actor))
                total += chances[b]
            seed, u = uniform(seed)
            a, below = 0, 0.0
            for b in range(actions - 1):
                below += chances[b]
                a += below <= u * total
            row = s * actions + a
            seed, k = draw(seed, row, cut, alias)
            delta = td_error(reward[row, k], phi[s], phi[nxt[row, k]], w)
            for b in range(actions):
                move = ACTOR_STEP * delta * ((a == b) - chances[b] / total)
                for i in range(len(actor)):
                    actor[i] += move * x[s, b, i]
            for i in range(len(w)):
                w[i] += ALPHA * delta * phi[s, i]
            s = nxt[row, k]
        weights[run] = w


@njit(parallel=True, fastmath=True)
def clipped(
    weights: ndarray,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    rho: ndarray,
    phi: ndarray,
) -> None:
    for run in prange(len(weights)):
        w, seed, s = weights[run].copy(), first_seed(run), 0
        for _ in range(steps):
            seed, k = draw(seed, s, cut, alias)
            delta = td_error(reward[s, k], phi[s], phi[nxt[s, k]], w)
            move = ALPHA * rho[s, k] * min(max(delta, -1.0), 1.0)
            for i in range(len(w)):
                w[i] += move * phi[s, i]
            s = nxt[s, k]
        weights[run] = w


@njit(parallel=True, fastmath=True)
def target(
    weights: ndarray,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    rho: ndarray,
    phi: ndarray,
) -> None:
    for run in prange(len(weights)):
        w, seed, s = weights[run].copy(), first_seed(run), 0
        slow = np.zeros(len(w))
        for _ in range(steps):
            seed, k = draw(seed, s, cut, alias)
            t, error = nxt[s, k], reward[s, k]
            for i in range(len(w)):
                error += GAMMA * slow[i] * phi[t, i] - w[i] * phi[s, i]
            move = ALPHA * rho[s, k] * error
            for i in range(len(w)):
                slow[i] += ALPHA * (w[i] - slow[i])
                w[i] += move * phi[s, i]
            s = t
        weights[run] = w


@njit(parallel=True, fastmath=True)
def n_step(
    weights: ndarray,
    steps: int,
    cut: ndarray,
    alias: ndarray,
    nxt: ndarray,
    reward: ndarray,
    rho: ndarray,
    phi: ndarray,
) -> None:
    """A ring holds the last states, with what is left of each in the trace."""
    for run in prange(len(weights)):
        w, seed, s, carry = weights[run].copy(), first_seed(run), 0, 0.0
        e, ring, left = np.zeros(len(w)), np.zeros(WINDOW, np.int64), np.zeros(WINDOW)
        for step in range(steps):
            seed, k = draw(seed, s, cut, alias)
            t, delta, oldest = nxt[s, k], reward[s, k], step % WINDOW
            for place in range(WINDOW):
                left[place] *= carry
            gone, weight = ring[oldest], left[oldest]
            for i in range(len(w)):
                delta += (GAMMA * phi[t, i] - phi[s, i]) * w[i]
                e[i] = carry * e[i] - weight * phi[gone, i] + phi[s, i]
            move = ALPHA * rho[s, k] * delta
            for i in range(len(w)):
                w[i] += move * e[i]
            ring[oldest], left[oldest] = s, 1.0
            s, carry = t, GAMMA * rho[s, k]
        weights[run] = w


def last_weights(work: Workload, steps: int) -> ndarray:
    """The weights by run, weight and case."""
    shape, weights = work.shape, np.tile(work.initial, (work.shape.runs, 1))
    if shape.algorithm == "explore":
        explore(weights.reshape(shape.runs, shape.states, -1), steps, *work.by_pair())
    elif shape.algorithm == "sarsa":
        sarsa(weights, steps, *work.by_pair(), work.pair_phi)
    elif shape.algorithm == "actor-critic":
        actor_critic(weights, steps, *work.by_pair(), work.phi, work.pair_phi)
    else:
        kernel = {"clipped": clipped, "target": target, "n-step": n_step}[shape.algorithm]
        kernel(weights, steps, work.cut, work.alias, work.next, work.reward, work.rho, work.phi)
    return weights[:, :, None]
