"""The workloads in NumPy, as most published code has them, and in JAX."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import ALPHA, GAMMA, LAMBDA, Workload

os.environ.setdefault("XLA_FLAGS", f"--xla_force_host_platform_device_count={os.cpu_count()}")

# The state, γρ of the last step, the follow-on trace, θ, ν and e.
Carry = tuple[Any, Any, Any, Any, Any, Any]


def linear_step(
    algorithm: str, carry: Carry, outcome: tuple[Any, Any, Any], phi: Any, trace: Any, alpha: Any
) -> Carry:
    (s, decay, follow, x, v, e), (t, ratio, reward) = carry, outcome
    follow = decay * follow + 1
    e = decay * trace * e + phi[s] * (trace + (1 - trace) * follow if algorithm == "etd" else 1)
    gap = GAMMA * phi[t] - phi[s]
    delta = reward + gap @ x
    if algorithm == "gtd":
        x, v = (
            x - alpha * ratio * (e @ v) * gap,
            v + alpha * (ratio * delta * e - (phi[s] @ v) * phi[s]),
        )
    else:
        x = x + alpha * ratio * delta * e
    return t, GAMMA * ratio, follow, x, v, e


def numpy_run(work: Workload, steps: int, seed: int = 0) -> np.ndarray:
    """One run of one case, with a NumPy call for each vector operation."""
    shape, cumulative = work.shape, (work.chance / work.shape.actions).cumsum(1)
    zero, q = np.zeros(shape.features), np.zeros((shape.states, shape.actions))
    carry: Carry = (0, 0.0, 0.0, zero, zero, zero)
    trace, alpha = work.grid[0] if shape.is_sweep else (LAMBDA, ALPHA)
    for u in np.random.default_rng(seed).random(steps) * (1 - 1e-12):
        s = carry[0]
        k = cumulative[s].searchsorted(u)
        t, a, reward = work.next[s, k], work.action[s, k], work.reward[s, k]
        if shape.features:
            carry = linear_step(
                shape.algorithm, carry, (t, work.rho[s, k], reward), work.phi, trace, alpha
            )
        else:
            q[s, a] += ALPHA * (reward + GAMMA * q[t].max() - q[s, a])
            carry = (t, *carry[1:])
    return carry[3] if shape.features else q.ravel()


def jax_runs(work: Workload, steps: int) -> Callable[[], np.ndarray]:
    """A compiled function for the weights by run, weight and case, on all cores."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    tables = (work.cut, work.alias, work.next, work.reward, work.rho, work.phi, work.action)
    cut, alias, nxt, reward, rho, phi, action = map(jnp.array, tables)
    shape, width = work.shape, work.cut.shape[1]

    def one(key: Any, trace: Any, alpha: Any) -> Any:
        def step(carry: Carry, u: Any) -> tuple[Carry, None]:
            s, x, k = carry[0], carry[3], (u * width).astype(int)
            k = jnp.where(u * width - k < cut[s, k], k, alias[s, k])
            t, a = nxt[s, k], action[s, k]
            if shape.features:
                return linear_step(
                    shape.algorithm, carry, (t, rho[s, k], reward[s, k]), phi, trace, alpha
                ), None
            x = x.at[s, a].add(alpha * (reward[s, k] + GAMMA * x[t].max() - x[s, a]))
            return (t, *carry[1:3], x, *carry[4:]), None

        zero = jnp.zeros(shape.features)
        first = (
            0,
            0.0,
            0.0,
            zero if shape.features else jnp.zeros((shape.states, shape.actions)),
            zero,
            zero,
        )
        return jax.lax.scan(step, first, jax.random.uniform(key, (steps,)))[0][3].ravel()

    cores = max(n for n in range(1, jax.local_device_count() + 1) if shape.runs % n == 0)
    keys = jax.random.split(jax.random.key(0), shape.runs).reshape(cores, -1)
    go = jax.pmap(
        jax.vmap(lambda key: jax.vmap(lambda case: one(key, *case), out_axes=1)(work.grid))
    )
    go(keys).block_until_ready()
    return lambda: np.asarray(go(keys)).reshape(shape.runs, -1, len(work.grid))
