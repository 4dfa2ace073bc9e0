import _thread
import threading
import time

import meanpath
import numpy as np
import pytest
from distributed import Client, LocalCluster

EXPERIMENT = {
    "model": {"builtin": {"name": "garnet", "states": 12}},
    "features": {"states": np.random.default_rng(0).normal(size=(12, 4)) / 2},
    "algorithm": [{"name": ["td", "gtd"], "lambda": 0.5, "step": [0.01, 0.1, 5.0]}],
    "simulation": {"runs": 250, "steps": 100_000},
}


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def local():
    return meanpath.run(EXPERIMENT).to_json()


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def interrupt_when(holds):
    threading.Thread(target=lambda: (wait_until(holds), _thread.interrupt_main())).start()


def executing(client):
    tasks = client.run(lambda dask_worker: [task.key for task in dask_worker.state.executing])
    return [address for address, keys in tasks.items() if any("simulate" in key for key in keys)]


def test_workers_get_the_model_and_never_open_its_file(client, tmp_path, monkeypatch):
    model = tmp_path / "m.csv"
    model.write_text("s,sp,p,r\n0,1,1,1\n1,0,1,0\n")
    experiment = {
        "model": {"file": model, "discount": 0.5},
        "algorithm": [{"name": "td", "step": 0.1}],
        "simulation": {"runs": 16, "steps": 100},
    }
    expected, submit = meanpath.simulate(experiment).to_json(), client.submit

    def replace_the_file_and_submit(*arguments, **options):
        model.write_text("s,sp,p,r\n0,1,1,100\n1,0,1,0\n")
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", replace_the_file_and_submit)
    assert meanpath.simulate(experiment, client=client).to_json() == expected
    assert "100" in model.read_text()


def test_workers_get_transitions_that_are_an_array(client):
    experiment = {
        "model": {"transitions": np.array([[0, 0, 1, 1, 1], [1, 0, 0, 1, 0]]), "discount": 0.5},
        "algorithm": [{"name": "td", "step": 0.1}],
        "simulation": {"runs": 16, "steps": 100},
    }
    spread = meanpath.simulate(experiment, client=client)
    assert spread.to_json() == meanpath.simulate(experiment).to_json()


def test_a_worker_of_another_version_is_refused(client):
    def pretend(version):
        import meanpath

        meanpath.__version__ = version

    client.run(pretend, "0.0.1")
    try:
        with pytest.raises(RuntimeError, match=r"has version 0\.0\.1 of meanpath"):
            meanpath.simulate(EXPERIMENT, client=client)
    finally:
        client.run(pretend, meanpath.__version__)


def test_ctrl_c_stops_the_jobs_that_are_running(client):
    # A job of the test before would set off the interrupt too early.
    wait_until(lambda: not any(client.processing().values()) and not executing(client))
    with pytest.raises(KeyboardInterrupt):
        interrupt_when(lambda: executing(client))
        meanpath.simulate({**EXPERIMENT, "simulation": {"steps": 10**13}}, client=client)
    wait_until(lambda: not executing(client))


def test_a_run_that_workers_began_is_finished_here(client, local, tmp_path):
    interrupt_when(lambda: len(list(tmp_path.glob(".meanpath-unfinished/*/runs-*/*"))) >= 2)
    with pytest.raises(KeyboardInterrupt):
        meanpath.run(EXPERIMENT, client=client, out=tmp_path)
    assert not (tmp_path / "results.json").exists()
    meanpath.run(EXPERIMENT, out=tmp_path)
    assert (tmp_path / "results.json").read_text(encoding="utf-8") == local
    assert [file.name for file in tmp_path.glob(".*")] == [".meanpath"]


def test_a_cluster_gives_the_local_results_even_if_a_worker_dies(client, local):
    killed = []

    def kill_a_busy_worker():
        address = wait_until(lambda: executing(client))[0]
        nanny = next(n for n in client.cluster.workers.values() if n.worker_address == address)
        nanny.process.process._process.kill()
        killed.append(address)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    spread = meanpath.run(EXPERIMENT, client=client)
    killer.join()
    assert killed
    assert spread.to_json() == local
