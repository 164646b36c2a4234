import pkgutil
import subprocess
import sys

import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

import civicflow
import civicflow.report
from civicflow.report.blocks import Chart, Listing, Section
from civicflow.report.contents import Entry, Report
from civicflow.report.listings import MOST_BYTES, printed
from civicflow.report.write import write_report
from civicflow.tables.write import write_table

MARKUP = "</script><img src=x onerror=alert(1)><a href='http://127.0.0.1:9/'>&amp;"


def figure(page, words):
    return page.find_element(By.XPATH, f"//figure[contains(h4, '{words}')]")


def write(out, *blocks):
    write_report(out, Report("Title", [Entry("analyses", "a", Section(["Found."], list(blocks)))], "call"))
    return out / "report.html"


def test_a_reader_can_search_choose_turn_and_save_on_a_phone(verb, towns, opened, downloaded, reader):
    towns.loc[59, "town"] = MARKUP
    verb("cluster", towns.rename(columns={"rain": MARKUP}))
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    reader.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page = opened()
    chapters = [heading.text for heading in page.find_elements(By.TAG_NAME, "h2")]
    assert chapters == ["Findings", "How far to trust them", "Evidence", "Method and sources"]
    assert page.execute_script("return document.documentElement.scrollWidth") == 390
    assert page.execute_script("return [...document.links].every(a => document.querySelector(a.hash))")
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    page = opened()

    members = figure(page, "Every row")
    members.find_element(By.TAG_NAME, "input").send_keys("ONERROR east")
    assert members.find_element(By.TAG_NAME, "output").text == "1 of 1 matching rows"
    assert members.find_element(By.CSS_SELECTOR, "tbody td").text == MARKUP
    assert pd.read_csv(downloaded(members, "data"))["Town"].tolist() == towns["town"].tolist()

    diagram = figure(page, "With k = 2, the mean silhouette")
    Select(diagram.find_element(By.TAG_NAME, "select")).select_by_visible_text("4")
    assert diagram.find_element(By.TAG_NAME, "h4").text.startswith("With k = 4")
    assert set(pd.read_csv(downloaded(diagram, "data"))["Cluster"]) == {1, 2, 3, 4}
    assert downloaded(diagram, "picture").read_bytes().startswith(b"\x89PNG")

    count = "return document.querySelectorAll(arguments[0]).length"
    assert page.execute_script(count, "canvas") == 0
    for words in ("Three components", "t-SNE in 3-D"):
        figure(page, words).find_element(By.CSS_SELECTOR, "button.turn").click()
        figure(page, words).find_element(By.CSS_SELECTOR, ".gl-container canvas")
        assert page.execute_script(count, ".gl-container canvas") == 1
    assert page.execute_script(count, "img, .chart a") == 0


def test_a_figure_is_found_as_it_is_shown_and_as_it_is_stored(tmp_path, reader):
    table = pd.DataFrame({"amount": [101_511_350.0, 2.0], "group": ["Part 1", "Part 10"]})
    reader.get(write(tmp_path / "out", Listing("Sums", table, searchable=True)).as_uri())
    for words in ("101,511,350", "101511350", "part 1", "(part"):
        reader.find_element(By.TAG_NAME, "input").clear()
        reader.find_element(By.TAG_NAME, "input").send_keys(words)
        assert reader.find_element(By.TAG_NAME, "output").text.startswith("0" if "(" in words else "1 of 1")


def test_without_webgl_a_chart_in_space_is_still_shown(tmp_path, opened, reader):
    reader.execute_cdp_cmd(
        "Page.addScriptToEvaluateOnNewDocument",
        {"source": "HTMLCanvasElement.prototype.getContext = () => null"},
    )
    trace = {
        "type": "scatter3d",
        "x": [0, 1],
        "y": [0, 2],
        "z": [1, 0],
        "mode": "markers",
        "marker": {"size": 4},
    }
    scene = {f"{axis}axis": {"title": {"text": axis}} for axis in "xyz"}
    page = opened(write(tmp_path, Chart("Space", [trace], "", "", {"scene": scene})))
    (button := page.find_element(By.CSS_SELECTOR, "button.turn")).click()
    assert button.text == "Turning needs WebGL"
    assert len(page.find_elements(By.CSS_SELECTOR, ".scatterlayer .point")) == 2


def test_a_chart_s_data_is_guarded_as_the_tables_are(tmp_path, opened, downloaded):
    names = ["=1+1", "@x", "+1", "-5", "-a", "a;=b", "'=c", "\t=d", 'say "a, b"', "<b>&amp;", "Улаанбаатар"]
    values = list(range(-3, len(names) - 3))
    page = opened(
        write(tmp_path, Chart("Bars", [{"type": "bar", "x": names, "y": values}], "=name", "value"))
    )
    saved = downloaded(figure(page, "Bars"), "data")
    write_table(pd.DataFrame({"=name": names, "value": values}), tmp_path / "expected.csv")
    assert saved.read_bytes().startswith(b"\xef\xbb\xbf'=name,value\r\n'=1+1,-3\r\n")
    pd.testing.assert_frame_equal(pd.read_csv(saved), pd.read_csv(tmp_path / "expected.csv"))


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.3, 0.23, 1.0], ["0.30", "0.23", "1.00"]),
        ([0.295, 0.30041234, None], ["0.2950", "0.3004", ""]),
        ([1234567.891, 2500.0], ["1,234,568", "2,500"]),
        ([-0.000001, 12.5], ["0.0000", "12.5000"]),
        ([0.00000012345], ["0.0000001235"]),
        ([2018, 60601], ["2018", "60601"]),
    ],
)
def test_the_numbers_of_a_column_share_their_decimals(values, shown):
    assert [cell for (cell,) in printed(Listing("", pd.DataFrame({"x": values}))).rows] == shown


def test_a_listing_too_heavy_for_the_page_says_how_much_of_it_is_there(tmp_path):
    listing = Listing("Long", pd.DataFrame({"text": ["x" * 1000] * 20_000}))
    page = write(tmp_path, listing).read_text()
    assert len(page) < 1.1 * MOST_BYTES
    assert f"Only the first {printed(listing).held:,} of 20,000 rows" in page


def test_a_result_shows_its_report_in_a_notebook(towns, tmp_path, reader):
    result = civicflow.cluster(
        towns.assign(town=MARKUP + towns["town"]), max_k=3, methods="kmeans", tsne="none"
    )
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}")
    reader.get((tmp_path / "notebook.html").as_uri())
    reader.switch_to.frame(0)
    assert "form at least 2 distinct groups" in reader.find_element(By.CSS_SELECTOR, ".findings").text
    assert reader.find_element(By.CSS_SELECTOR, ".chart .point")


def test_writing_a_report_loads_no_numerical_library():
    modules = [
        module.name for module in pkgutil.walk_packages(civicflow.report.__path__, "civicflow.report.")
    ]
    check = f"import sys, {', '.join(modules)}; print({{'numba', 'scipy', 'sklearn'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
