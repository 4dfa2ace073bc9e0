import _thread
import pickle
import re
import threading
import time
from fractions import Fraction
from pathlib import Path

import meanpath
import numpy as np
import pandas
import pytest
import scipy.sparse

ROOT = Path(__file__).parents[3]
STEP = {"scale": 10, "offset": 100}
KEEPING = {
    "model": {"builtin": "five-state"},
    "algorithm": [{"name": "td", "lambda": 0.5, "step": STEP}],
    "simulation": {"runs": 4, "steps": 200, "keep_weights": True},
}


def is_busy():
    used = time.process_time()
    time.sleep(0.2)
    return time.process_time() - used > 0.05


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


@pytest.mark.parametrize(
    "endless",
    [
        lambda out: meanpath.run({**KEEPING, "simulation": {"steps": 10**13}}, out=out),
        lambda _: meanpath.check(meanpath.example("collision")),
        lambda _: meanpath.bisim({"model": {"builtin": {"name": "garnet", "states": 1000}}}),
    ],
)
def test_ctrl_c_stops_all_work_and_frees_the_folder(endless, tmp_path):
    # The timer needs the GIL to fire, so this never returns unless the call releases it.
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        endless(tmp_path)
    deadline = time.monotonic() + 10
    while is_busy():
        assert time.monotonic() < deadline
    meanpath.run(KEEPING, out=tmp_path)


def test_every_key_is_an_attribute_and_results_pickle_with_their_weights():
    results = meanpath.run(KEEPING)
    case = pickle.loads(pickle.dumps(results)).cases[0]
    np.testing.assert_array_equal(case.simulation.weights, results.cases[0].simulation.weights)
    assert case.update == case["update"] and case.parameters.lambda_ == 0.5
    assert case.theorems.markov_noise.status == "holds"
    found = pickle.loads(pickle.dumps(meanpath.inspect(KEEPING)))
    assert found.values.shape == (5,) and dict(found).keys() == found.keys()


def test_loading_and_saving_keeps_the_weights(tmp_path):
    meanpath.run(KEEPING, out=tmp_path)
    saved = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    loaded = meanpath.Results.load(tmp_path / "results.json")
    loaded.save(tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == saved
    assert loaded.cases[0].simulation.weights.shape == (4, 100, 3)
    with pytest.raises(FileNotFoundError):
        meanpath.Results.load(tmp_path / "missing.json")


def test_a_folder_that_cannot_be_written_is_found_before_the_run(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OSError, match="in the way"):
        meanpath.run({**KEEPING, "simulation": {"steps": 10**13}}, out=tmp_path / "file" / "out")


def test_pandas_opens_the_curves_of_a_large_sweep(tmp_path):
    experiment = {
        "model": {"builtin": "five-state"},
        "algorithm": [{"name": "td", "step": {"scale": np.linspace(0.1, 1, 60)}}],
        "simulation": {"runs": 2, "steps": 2000, "checkpoints": 2000},
        "analysis": {"effort": 1e-6},
    }
    case = meanpath.run(experiment, out=tmp_path).cases[7]
    curve = pandas.read_parquet(tmp_path / "curves.parquet").query("case == 7 and error == 'value'")
    np.testing.assert_array_equal(curve["median"], case.simulation.errors.value.median)
    np.testing.assert_array_equal(curve["step"], case.simulation.checkpoints)
    assert curve["label"].iloc[0].startswith("td (step.scale = ")


@pytest.mark.parametrize(
    "page", ["docs/python.md", "docs/tutorial.md", "docs/logs.md", "crates/py/README.md"]
)
def test_the_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_a_policy_that_never_ends_is_worth_minus_infinity():
    model = {"discount": 1, "transitions": [[0, 0, 0, 1, -1, True], [0, 1, 0, 1, -1]]}
    algorithm = {"name": "q-learning", "step": 1e-6, "initial": [0, 5]}
    results = meanpath.simulate({"model": model, "algorithm": [algorithm]})
    assert results.cases[0].simulation.scores.greedy_value.median[-1] == -np.inf
    row = results.to_frame().iloc[0]
    assert (row["greedy_value.last"], row["greedy_value.missing"]) == (-np.inf, 1)
    assert row["behavior_value.last"] == pytest.approx(-2)


def test_a_built_in_comes_as_a_rule_to_edit():
    table = meanpath.rule("tdc") | {"lambda": 0.5, "label": "Mine"}
    experiment = {"model": {"builtin": "five-state"}, "algorithm": [table]}
    own = meanpath.check(experiment).cases[0]
    known = {"name": "tdc", "lambda": 0.5, "step": table["step"]}
    built_in = meanpath.check(experiment | {"algorithm": [known]}).cases[0]
    assert (own.label, own.verdict) == ("Mine", "converges")
    assert list(own.limit) == pytest.approx(list(built_in.limit))
    assert list(own.blocks.nu.limit) == pytest.approx([0, 0, 0], abs=1e-9)

    table["rule"] = table["rule"].replace("dot(phi, nu)", "dot(phi, nuu)")
    with pytest.raises(meanpath.InputError, match=r"did you mean `nu`\?(.|\n)* \^\^\^$"):
        meanpath.check(experiment)


def test_a_counterexample_comes_with_a_certificate_that_is_checked(tmp_path):
    search = {"search": {"states": 2}, "algorithm": [{"name": "td"}]}
    case = meanpath.refute(search, out=tmp_path).cases[0]
    assert (case.found, case.states, case.certified) == (True, 2, True)
    assert meanpath.check(tmp_path / "case-0.toml").cases[0].verdict == "diverges"

    certificate = tmp_path / "case-0.certificate.json"
    assert "grow exponentially" in meanpath.verify(certificate)
    certificate.write_text(certificate.read_text().replace("diverges", "converges"))
    with pytest.raises(meanpath.InputError, match="fails at this step"):
        meanpath.verify(certificate)


def test_a_fraction_stays_exact_and_a_range_finds_the_edge():
    def doubling(discount):
        transitions = [[state, action, action, 1, 0] for state in (0, 1) for action in (0, 1)]
        experiment = {
            "model": {"transitions": transitions, "discount": discount},
            "features": {"states": [[1], [2]]},
            "policy": {"target": [1, 1]},
            "algorithm": [{"name": "td", "step": STEP}],
        }
        return meanpath.check(experiment).cases[0]

    edge, dust = Fraction(5, 6), Fraction(1, 10**20)
    assert [doubling(edge + side * dust).verdict for side in (-1, 1)] == ["converges", "diverges"]
    assert doubling({"between": [0, 0.99]}).boundaries[0].at == pytest.approx(5 / 6, abs=1e-7)
