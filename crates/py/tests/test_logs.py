import gc
import tempfile
from types import SimpleNamespace

import meanpath
import numpy as np
import pandas
import pytest
import scipy.sparse

FEATURES = np.array([[1.0, 0.2], [0.3, 1.0], [-0.5, 0.6]])


def episodes():
    """Each has an observation after its last step. Every other one is cut off."""
    random = np.random.default_rng(0)
    for number in range(30):
        is_last = np.arange(5) == 4
        yield SimpleNamespace(
            observations=random.integers(3, size=6),
            actions=random.integers(2, size=5),
            rewards=random.normal(size=5),
            terminations=is_last & (number % 2 == 0),
            truncations=is_last & (number % 4 == 1),
        )


def expected(drops_last_if_cut=False):
    matrix, offset = np.zeros((2, 2)), np.zeros(2)
    for episode in episodes():
        trace, phi = np.zeros(2), FEATURES[episode.observations]
        for t in range(5 - (drops_last_if_cut and not episode.terminations[-1])):
            trace = 0.45 * trace + phi[t]
            matrix += np.outer(trace, phi[t] - 0.9 * (1 - episode.terminations[t]) * phi[t + 1])
            offset += episode.rewards[t] * trace
    return np.linalg.solve(matrix, offset)


def limit(log, **sections):
    algorithm = {"name": "td", "lambda": 0.5, "step": {"scale": 1, "offset": 10}}
    model = {"log": log, "discount": 0.9}
    return meanpath.check({"model": model, "algorithm": [algorithm], **sections}).cases[0].limit


def test_minari_keeps_the_observation_after_the_last_step():
    dataset = SimpleNamespace(iterate_episodes=episodes)
    np.testing.assert_allclose(limit(dataset, features={"states": FEATURES}), expected())
    np.testing.assert_allclose(
        limit(meanpath.log(dataset, features=lambda states: FEATURES[states])), expected()
    )
    frame = pandas.DataFrame(meanpath.log(dataset))
    np.testing.assert_allclose(limit(frame, features={"states": FEATURES}), expected())


def test_d3rlpy_loses_the_last_step_of_an_episode_that_is_cut_off():
    own = [
        SimpleNamespace(
            observations=FEATURES[episode.observations[:-1]],
            actions=episode.actions[:, None],
            rewards=episode.rewards[:, None],
            terminated=episode.terminations[-1],
        )
        for episode in episodes()
    ]
    arrays = {
        key: np.concatenate([getattr(episode, key) for episode in own])
        for key in ("observations", "actions", "rewards")
    }
    arrays["terminals"] = np.concatenate([episode.terminations for episode in episodes()])
    arrays["timeouts"] = (np.arange(150) % 5 == 4) & ~arrays["terminals"]
    for log in (SimpleNamespace(episodes=own), arrays):
        np.testing.assert_allclose(limit(log), expected(drops_last_if_cut=True))
    with pytest.raises(meanpath.InputError, match="`terminals` is missing"):
        limit({key: arrays[key] for key in ("observations", "actions", "rewards")})


@pytest.mark.parametrize("form", [np.asfortranarray, scipy.sparse.csr_array, pandas.DataFrame])
def test_features_may_come_in_any_form_and_leave_no_file(form, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    log = meanpath.log(SimpleNamespace(iterate_episodes=episodes), features=FEATURES.__getitem__)
    log["next_features"][log["terminated"]] = np.nan
    log |= {"features": form(log["features"]), "rewards": pandas.Series(log["rewards"])}
    np.testing.assert_allclose(limit(log), expected())
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_states_may_be_floats_and_a_space_tells_how_many_there_are():
    space = SimpleNamespace(n=7, start=0)
    assert len(limit(SimpleNamespace(iterate_episodes=episodes, observation_space=space))) == 7
    table = meanpath.log(SimpleNamespace(iterate_episodes=episodes))
    arrays = {
        "observations": table["state"].astype("f4")[:, None],
        "next_observations": table["next_state"].astype("f4")[:, None],
        "actions": table["action"],
        "rewards": table["reward"],
        "terminals": table["terminated"],
        "timeouts": table["truncated"],
    }
    np.testing.assert_allclose(limit(arrays, features={"states": FEATURES}), expected())
    arrays |= {
        key: FEATURES[table[column]]
        for key, column in [("observations", "state"), ("next_observations", "next_state")]
    }
    np.testing.assert_allclose(limit(arrays), expected())
