import _thread
import re
import threading
import time
from pathlib import Path

import gymnasium
import meanpath
import numpy as np
import pytest
import scipy.sparse

ROOT = Path(__file__).parents[3]
STEP = {"scale": 10, "offset": 100}


def random_arrays():
    random = np.random.default_rng(0)
    return (
        random.dirichlet(np.ones(5), (5, 2)),
        random.normal(size=(5, 2)),
        random.normal(size=(5, 3)),
    )


def test_the_limit_of_td_is_that_of_the_closed_form():
    p, r, phi = random_arrays()
    case = meanpath.check(
        {
            "model": {"probabilities": p, "rewards": r, "discount": np.float32(0.5)},
            "features": {"states": phi},
            "algorithm": [{"name": "td", "step": STEP}],
        }
    ).cases[0]
    chain = p.mean(1)
    weighted = phi.T * np.linalg.matrix_power(chain, 200)[0]
    limit = np.linalg.solve(weighted @ (phi - 0.5 * chain @ phi), weighted @ r.mean(1))
    assert (case.verdict, case.basis) == ("converges", "proved")
    np.testing.assert_allclose(case.limit, limit)
    assert case.ode.matrix.shape == (3, 3)


def test_sparse_arrays_are_the_same_model():
    p, r, _ = random_arrays()

    def values(probabilities, **more):
        model = {"probabilities": probabilities, "rewards": r, "discount": 0.9, **more}
        return meanpath.inspect({"model": model}).optimal_values

    by_action = [scipy.sparse.csr_array(p[:, action]) for action in range(2)]
    by_pair = scipy.sparse.csc_matrix(p.reshape(10, 5))
    np.testing.assert_array_equal(values(by_action), values(p))
    np.testing.assert_array_equal(values(by_pair, axes="state-first"), values(p))


def test_an_environment_brings_its_transitions_and_its_start():
    cliff = meanpath.inspect(gymnasium.make("CliffWalking-v1"), discount=1)
    assert cliff.optimal_start_value == pytest.approx(-13)
    lake = meanpath.bisim(gymnasium.make("FrozenLake-v1"), discount=0.9)
    assert [5, 7, 11, 12, 15] in lake.classes
    assert lake.metric.shape == (16, 16)


def test_a_sweep_becomes_arrays_a_frame_and_a_report(tmp_path):
    experiment = {
        "title": "<b>bold</b>",
        "model": {"builtin": "five-state"},
        "algorithm": [{"name": "td", "lambda": [0, 0.5], "step": np.array([0.01, 0.1])}],
        "simulation": {"runs": 20, "steps": 100, "checkpoints": 5, "keep_weights": True},
    }
    results = meanpath.run(experiment, out=tmp_path)
    frame, runs = results.to_frame(), results.cases[3].simulation
    assert frame[["lambda", "step"]].values.tolist() == [
        [0, 0.01],
        [0, 0.1],
        [0.5, 0.01],
        [0.5, 0.1],
    ]
    assert frame["value.area"][3] == runs.errors.value.area
    np.testing.assert_allclose(runs.weights[:, -1].mean(0), runs.mean)
    np.testing.assert_array_equal(np.load(tmp_path / "case-3-weights.npy"), runs.weights)
    assert "<svg" in results.to_html() and "<b>bold" not in results.to_html()
    assert results._repr_html_().startswith("<iframe")
    assert meanpath.Results.load(tmp_path / "results.json").to_json() == results.to_json()


def test_bad_input_raises_the_programs_message():
    with pytest.raises(meanpath.InputError, match="unknown key `lamda`; did you mean `lambda`"):
        meanpath.check(
            {"model": {"builtin": "baird"}, "algorithm": [{"name": "td", "lamda": 1, "step": 1}]}
        )
    with pytest.raises(ValueError, match=r"nowhere\.toml"):
        meanpath.simulate("nowhere.toml")


def test_another_thread_can_run_and_interrupt():
    endless = {
        "model": {"builtin": "baird"},
        "algorithm": [{"name": "gtd", "step": 0.001}],
        "simulation": {"steps": 10**13},
    }
    # The timer needs the GIL to fire, so this never returns unless the call releases it.
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        meanpath.simulate(endless)


def test_a_cluster_gives_the_local_results_even_if_a_worker_dies():
    from distributed import Client, LocalCluster

    experiment = {
        "model": {"builtin": {"name": "garnet", "states": 12}},
        "features": {"states": np.random.default_rng(0).normal(size=(12, 4)) / 2},
        "algorithm": [{"name": ["td", "gtd"], "lambda": 0.5, "step": [0.01, 0.1, 5.0]}],
        "simulation": {"runs": 250, "steps": 200_000},
    }
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        killed = []

        def kill_a_busy_worker():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                for address, tasks in client.processing().items():
                    if not killed and any("simulate" in task for task in tasks):
                        nanny = next(
                            n for n in cluster.workers.values() if n.worker_address == address
                        )
                        nanny.process.process._process.kill()
                        killed.append(address)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        spread = meanpath.run(experiment, client=client)
        killer.join()
    assert killed
    assert spread.to_json() == meanpath.run(experiment).to_json()


@pytest.mark.parametrize("page", [ROOT / "docs/python.md", ROOT / "crates/py/README.md"])
def test_the_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
