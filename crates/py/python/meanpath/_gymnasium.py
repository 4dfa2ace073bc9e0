"""An environment as the text of a Gymnasium file, unless it does what its table does not say."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

from ._native import InputError

# These only watch. So does a wrapper with no `step` and no `reset` of its own.
_WATCHERS = {
    "Autoreset",
    "AutoResetWrapper",
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
}
_LIBRARIES = {"gym", "gymnasium", "stable_baselines3"}


@runtime_checkable
class Environment(Protocol):
    """A Gymnasium environment with a table of transitions, `P`."""

    @property
    def unwrapped(self) -> Any: ...


def is_model(value: Any) -> bool:
    """An environment, its table, or a dict with that under `P`."""
    if isinstance(value, Mapping):
        return "P" in value or (len(value) > 0 and all(isinstance(key, Integral) for key in value))
    is_table = isinstance(value, list) and all(isinstance(row, Mapping | list) for row in value)
    return is_table or isinstance(value, Environment)


def to_json(model: Any) -> str:
    if isinstance(model, Environment):
        document = _document(model)
    else:
        document = dict(model) if isinstance(model, Mapping) and "P" in model else {"P": model}
    document["P"] = {state: dict(_numbered(actions)) for state, actions in _numbered(document["P"])}
    return json.dumps(document, default=_plain)


def _document(environment: Environment) -> dict[str, Any]:
    layers: list[Any] = [environment]
    while layers[-1] is not environment.unwrapped and hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    depth = next(
        (depth for depth, layer in enumerate(layers) if _own(layer, "P") is not None), None
    )
    if depth is None:
        raise InputError(f"{environment} has no table of transitions, `P`")
    holder = layers[depth]
    document = {key: _own(holder, key) for key in ("P", "initial_state_distrib", "isd")}
    if _own(holder, "fickle_passenger"):
        raise InputError(
            "with `fickle_passenger`, the environment does what its table does not say"
        )
    for wrapper in layers[:depth]:
        name = type(wrapper).__name__
        if _is_from_library(wrapper, {"TimeLimit"}) and _has_registered_limit(wrapper):
            document["max_episode_steps"] = wrapper._max_episode_steps
        elif not _only_watches(wrapper):
            raise InputError(
                f"the wrapper {name} may change what the table `P` says. Give `env.unwrapped` to "
                "do without it, or give the wrapper a `P` that holds what it does"
            )
    return document


def _own(layer: Any, name: str) -> Any:
    """Older wrappers pass on the attributes of what they wrap, which are not their own."""
    is_own = name in getattr(layer, "__dict__", ()) or hasattr(type(layer), name)
    return getattr(layer, name) if is_own else None


def _is_from_library(wrapper: Any, names: set[str]) -> bool:
    return type(wrapper).__name__ in names and _library(wrapper) in _LIBRARIES


def _library(wrapper: Any) -> str:
    return type(wrapper).__module__.partition(".")[0]


def _has_registered_limit(wrapper: Any) -> bool:
    """Whether it is the limit that `make` adds unasked."""
    name = getattr(wrapper.unwrapped.spec, "id", None)
    registered = sys.modules[_library(wrapper)].envs.registry.get(name)
    return bool(getattr(registered, "max_episode_steps", None) == wrapper._max_episode_steps)


def _only_watches(wrapper: Any) -> bool:
    methods = (getattr(wrapper, name).__qualname__ for name in ("step", "reset"))
    return _is_from_library(wrapper, _WATCHERS) or all(m.startswith("Wrapper.") for m in methods)


def _numbered(items: Any) -> list[tuple[int | str, Any]]:
    """NumPy's integers cannot be keys in JSON. Any other key is left for the reader to refuse."""
    pairs = items.items() if isinstance(items, Mapping) else enumerate(items)
    return [(int(key) if isinstance(key, Integral) else str(key), item) for key, item in pairs]


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"the table `P` holds a {type(value).__name__}, which is no number")
    return value.tolist()
