"""The report, opened in Chromium."""

import hashlib
import shutil
import sys
from importlib.metadata import version
from xml.etree import ElementTree

import numpy as np
import pytest
import pyvista as pv
import xarray as xr
from known import burgers, motion, noisy, sound, steps

import tonti

NAME = "</script><img src=x onerror=document.title='run'> $\\input{a}$ & \"q\""
PIXELS = "document.getElementById('scene').toDataURL()"
COLOURED = """() => {
    const canvas = document.getElementById("scene");
    const { data } = canvas.getContext("2d").getImageData(0, 0, 760, canvas.height);
    return data.filter((red, i) => i % 4 == 0 && Math.abs(red - data[i + 2]) > 20).length;
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Open a file. It must ask for nothing else, and cause no error."""
    context, requests, errors = browser.new_context(offline=True), [], []

    def open(path):
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(path.as_uri())
        requests.remove(path.as_uri())
        return page

    yield open
    context.close()
    assert not [url for url in requests if not url.startswith(("data:", "about:"))]
    assert not errors


def test_the_report_of_a_scan(command, visit, tmp_path):
    noisy(sound(), 0.01).to_netcdf(tmp_path / "scan.nc")
    assert command("discover", tmp_path / "scan.nc", "--out", tmp_path / "out")[0] == 0
    alone = shutil.copy(tmp_path / "out" / "report.html", tmp_path / "alone.html")
    page = visit(alone)
    text = page.inner_text("body").replace("\u00a0", " ")
    digest = hashlib.sha256((tmp_path / "scan.nc").read_bytes()).hexdigest()
    for phrase in ("The data obeys this law.", "utt = 2.2", "wave speed", "Ranking", digest):
        assert phrase in text
    assert version("tonti") in text
    assert page.inner_text("#command") == "tonti discover scan.nc --out out"
    assert str(tmp_path) not in alone.read_text("utf-8")
    assert page.get_by_role("img", name="Tonti diagram").is_visible()
    assert page.get_by_role("img", name="Search graph").is_visible()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 300)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def changes(act):
        page.wait_for_timeout(400)
        before = page.evaluate(PIXELS)
        act()
        page.wait_for_timeout(400)
        return page.evaluate(PIXELS) != before

    def drag():
        page.hover("#scene")
        page.mouse.down()
        page.mouse.move(300, 300, steps=2)
        page.mouse.up()

    assert changes(drag)
    assert changes(lambda: page.fill("#layer", "20"))
    assert page.inner_text("#caption").startswith("t = ")
    assert changes(lambda: page.select_option("#menu", index=1))


def heat_on_a_sphere():
    sphere = pv.Icosphere(nsub=3)
    x, y, z = sphere.points.T
    t = steps(40, 0.01)[:, None]
    values = z * np.exp(-2 * t) + x * y * np.exp(-6 * t) + x * y * z * np.exp(-12 * t)
    return tonti.fit(sphere, "heat", values=values, spacing={"t": 0.01})


def white_noise():
    values = np.random.default_rng(0).standard_normal((60, 50))
    return tonti.discover(xr.DataArray(values, dims=("t", "x")))


@pytest.mark.parametrize(
    "make", [lambda: tonti.fit(noisy(burgers(), 0.01), "burgers"), heat_on_a_sphere, white_noise]
)
def test_other_results_have_a_view(visit, tmp_path, make):
    result = make()
    tonti.report(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert f"Verdict: {result.verdict}" in page.inner_text(".verdict")
    assert page.evaluate(COLOURED) > 10_000


def test_names_stay_text(visit, tmp_path):
    series = noisy(motion(lambda q, v: -9 * q - 0.3 * v, 1, 20), 0.01).rename(NAME)
    source = tmp_path / ("a & b.csv" if sys.platform == "win32" else "<b>&'.csv")
    series.to_dataframe().to_csv(source)
    result = tonti.discover(source)
    result.save(tmp_path / "out")
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}", "utf-8")
    page = visit(tmp_path / "out" / "report.html")
    assert page.inner_text("h1") == source.name
    assert NAME in page.inner_text("body")
    assert "\\input" not in page.inner_text("pre:not(#command)")
    assert page.evaluate(COLOURED) > 1000
    for each in (page, visit(tmp_path / "cell.html")):
        assert each.title() != "run"
        assert not each.query_selector("[onerror]")
    for drawing in (tmp_path / "out").glob("*.svg"):
        tags = {element.tag.partition("}")[2] for element in ElementTree.parse(drawing).iter()}
        assert tags <= {"svg", "g", "rect", "text", "tspan", "polyline", "polygon"}


def test_a_notebook_frames_the_report_with_its_view(visit, tmp_path):
    report = tonti.report(tonti.fit(noisy(burgers(), 0.01), "burgers"))
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    assert visit(tmp_path / "cell.html").frames[1].evaluate(COLOURED) > 10_000


def test_a_file_that_changed_after_the_run_is_not_vouched_for(tmp_path):
    series = motion(lambda q, v: -9 * q, 1, 20)
    series.to_dataframe().to_csv(tmp_path / "swing.csv")
    result = tonti.fit(tmp_path / "swing.csv", "oscillator")
    assert "SHA-256 of swing.csv" in tonti.report(result)
    (tmp_path / "swing.csv").write_text("other")
    assert "SHA-256 of swing.csv" not in tonti.report(result)
