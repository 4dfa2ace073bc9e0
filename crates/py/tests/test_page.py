"""The report in a browser."""

import os
import shutil

import meanpath
import pytest
from playwright.sync_api import sync_playwright

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!--<script> & $x$'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs Chromium")


@pytest.fixture(scope="module")
def results():
    steps = [0.001, 0.01, 0.0125, 3]
    return meanpath.run(
        {
            "title": HOSTILE,
            "model": {"builtin": "five-state"},
            "algorithm": [
                {"name": "td", "lambda": [0, 0.5], "step": steps},
                {"name": "tdc", "label": HOSTILE, "step": steps},
            ],
            "simulation": {"runs": 10, "steps": 300, "checkpoints": 8},
        }
    )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, which must neither fail nor ask for anything."""
    faults, path = [], tmp_path / "report.html"

    def open_page(results, **options):
        path.write_text(results.to_html(), encoding="utf-8")
        page = browser.new_page(**options)
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert not faults


def column(page, number):
    return page.locator(f"#explorer tbody td:nth-child({number})").all_inner_texts()


def test_cases_are_filtered_and_sorted(opened, results):
    page = opened(results)
    page.fill("#filter", "td step = 0.01")
    assert column(page, 1) == ["1", "5"]
    page.fill("#filter", "td too-large")
    assert column(page, 1) == ["3", "7"]
    page.fill("#filter", "")
    page.select_option("#verdicts", "step-too-large")
    assert column(page, 1) == ["3", "7", "11"]

    page.select_option("#verdicts", "fluctuates")
    settled = [number for number, case in enumerate(results.cases) if case.verdict == "fluctuates"]
    settled.sort(key=lambda number: results.cases[number].simulation.errors.value.area)
    page.click("#explorer th >> text=mean error")
    assert column(page, 1)[0] == str(settled[0])
    page.click("#explorer th >> text=mean error")
    assert column(page, 1)[-1] == str(settled[0])


def test_a_chosen_case_shows_its_verdict_and_its_values_under_the_pointer(opened, results):
    page, case = opened(results), results.cases[5]
    page.click("#explorer tbody tr:nth-child(6)")
    assert page.inner_text("#sentence") == case.sentence
    linear = page.get_attribute("#median", "points")
    page.check("#log-x")
    assert page.get_attribute("#median", "points") != linear

    page.select_option("#curve", "distance to the limit")
    page.hover("#chart", position={"x": 630, "y": 100})
    last = case.simulation.errors.distance.median[-1]
    assert f"At 300 steps: median {last:.4g};" in page.inner_text("#readout")


def test_names_stay_text_and_the_page_fits_a_phone(opened, results):
    page = opened(results, viewport={"width": 375, "height": 700})
    page.click("#explorer tbody tr:nth-child(9) td")
    assert page.inner_text("h1") == HOSTILE
    assert HOSTILE in page.inner_text("#chosen")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_it_reads_with_no_script(opened, results):
    page = opened(results, java_script_enabled=False)
    assert page.locator("#all-cases td >> visible=true").count() > 12
    assert page.locator("#sensitivity svg").is_visible()
    assert not page.locator("#explorer").is_visible()


def test_of_many_cases_only_the_first_rows_are_laid_out(opened):
    steps = [(1 + number) / 1e5 for number in range(2000)]
    sweep = {
        "model": {"builtin": "five-state"},
        "algorithm": [{"name": "td", "step": steps}],
        "simulation": {"runs": 2, "steps": 20},
    }
    page = opened(meanpath.simulate(sweep))
    assert len(column(page, 1)) == 100
    page.fill("#filter", "step=0.02")
    assert column(page, 1) == ["1999"]
