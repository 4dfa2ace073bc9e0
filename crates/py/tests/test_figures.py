import matplotlib
import meanpath
import numpy as np
import pandas
import pytest

matplotlib.use("agg")

SWEEP = {
    "model": {"builtin": "five-state"},
    "algorithm": [{"name": ["td", "tdc"], "step": [0.001, 0.01, 3]}],
    "simulation": {"runs": 10, "steps": 300, "checkpoints": 5},
    "figure": [{"name": "steps", "x": "step"}],
}


@pytest.fixture(scope="module")
def results():
    return meanpath.run(SWEEP)


def test_the_long_frame_is_the_saved_table_with_the_settings(results, tmp_path):
    results.save(tmp_path)
    saved, curves = pandas.read_csv(tmp_path / "curves.csv"), results.curves()
    for column in ("case", "label", "error", "step"):
        assert list(curves[column]) == list(saved[column])
    np.testing.assert_allclose(curves["median"], saved["median"])
    assert set(curves[curves.case == 4].step_size) == {0.01}
    assert (tmp_path / "steps.pdf").read_bytes().startswith(b"%PDF")


def test_a_plot_takes_a_figures_keys(results):
    axes = results.plot(x="step_size", y="value", title="$1 or $\\bad")
    assert [line.get_label() for line in axes.lines] == ["td", "tdc"]
    areas = [case.simulation.errors.value.area for case in results.cases[3:5]]
    np.testing.assert_array_equal(axes.lines[1].get_ydata()[:2], areas)
    assert axes.get_xscale() == "log" and axes.get_ylim()[1] < 2 * max(areas)
    axes.figure.canvas.draw()

    axes.clear()
    assert results.plot(ax=axes, cases={"algorithm": "td"}, band="quantiles") is axes
    assert len(axes.lines) == len(axes.patches) == 3
    axes.figure.canvas.draw()
    with pytest.raises(meanpath.InputError, match="no `return`"):
        results.plot(y="return")
