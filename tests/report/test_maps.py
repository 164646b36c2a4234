import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from civicflow.errors import InputError
from civicflow.report import outlines

STUDY = """
name = "towns"
sources.towns = { kind = "file", path = "towns.csv", key = "town" }
sources.boundaries = { kind = "file", url = "http://127.0.0.1:PORT/areas.geojson", optional = true }
[analyses.groups]
kind = "cluster"
source = "towns"
max_k = 3
methods = "kmeans"
tsne = "none"
map = { boundaries = "boundaries", place = "side" }
"""


def square(x, y=0, size=1):
    return [[x, y], [x + size, y], [x + size, y + size], [x, y + size], [x, y]]


def write_areas(*properties):
    features = [
        {"type": "Feature", "properties": own, "geometry": {"type": "Polygon", "coordinates": [square(n)]}}
        for n, own in enumerate(properties)
    ]
    Path("areas.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return "areas.geojson"


def results(out="out"):
    return json.loads(Path(out, "results.json").read_text())


def test_an_area_takes_its_commonest_cluster_and_an_absent_one_is_named(verb, towns, opened):
    towns["ward"] = ["01"] * 20 + ["02"] * 5 + ["03"] * 10 + ["02"] * 24 + ["99"]
    areas = write_areas(*({"code": code} for code in (1, 2, 3, 4)))
    figures = verb("cluster", towns, "--boundaries", areas, "--place", "ward", "--tsne", "none")["map"]
    poor, rich = pd.read_csv("out/tables/cluster.csv")["cluster"].iloc[[0, -1]]
    assert [tuple(area.values()) for area in figures["by_k"]["2"]] == [
        ("01", poor, 20, 20),
        ("02", rich, 24, 29),
        ("03", None, 5, 10),
    ]
    page = opened()
    assert page.find_element(By.CSS_SELECTOR, "p.warning").text.endswith("lack them: 99.")
    map = page.find_element(By.XPATH, "//figure[contains(h4, 'on the map')]")
    assert len(map.find_elements(By.CSS_SELECTOR, ".js-fill")) == 4
    Select(map.find_element(By.TAG_NAME, "select")).select_by_visible_text("3")
    assert map.find_element(By.TAG_NAME, "h4").text.startswith("With k = 3")

    members = page.find_element(By.XPATH, "//figure[contains(h4, 'Every row')]")

    def search(words):
        members.find_element(By.TAG_NAME, "input").clear()
        members.find_element(By.TAG_NAME, "input").send_keys(words)
        return int(members.find_element(By.TAG_NAME, "output").text.split()[2])

    sizes = json.loads(Path("out/results.json").read_text())["analyses"]["cluster"]["kmeans"]["3"]["sizes"]
    assert search("Cluster 3") == sizes[2]
    Select(map.find_element(By.TAG_NAME, "select")).select_by_visible_text("2")
    assert search("cluster 2") == 30


def test_points_without_true_coordinates_are_named(verb, towns):
    towns = towns.assign(lat=np.linspace(41, 42, 60), lon=np.linspace(-88, -87, 60))
    towns.loc[[1, 2, 3], ["lat", "lon"]] = [[np.nan, -88], [0, 0], [410, -88]]
    options = ["--columns", "income,rent", "--latitude", "lat", "--longitude", "lon", "--tsne", "none"]
    figures = verb("cluster", towns, *options)["map"]
    assert (figures["drawn"], figures["not_drawn"]) == (57, ["Town 1", "Town 2", "Town 3"])
    assert sorted(figures["by_k"]["2"].values()) == [27, 30]


def test_numbered_places_that_fit_two_properties_are_not_guessed():
    boundaries = pd.DataFrame({"row": [1, 2], "ward": [2, 1], "geometry": ["", ""]})
    with pytest.raises(InputError, match="row and ward equally well"):
        outlines.match(["1", "2"], boundaries, {}, None)
    assert outlines.match(["1", "2"], boundaries, {}, "ward").features == {"1": [1], "2": [0]}


@pytest.mark.parametrize(
    "geometry", ["null", "[1]", '{"type": "Polygon", "coordinates": [[["a", 1]]]}', "POINT(1 2)"]
)
def test_what_is_no_area_is_refused(geometry):
    with pytest.raises(InputError, match="GeoJSON"):
        outlines.read_rings(pd.DataFrame({"geometry": [geometry]}))


def test_a_hole_runs_against_its_outline_however_the_file_has_it():
    geometry = {"type": "Polygon", "coordinates": [square(0, 0, 4)[::-1], square(1, 1)]}
    (rings,) = outlines.read_rings(pd.DataFrame({"geometry": [json.dumps(geometry)]}))
    assert [outlines.area(ring) for ring in rings] == [16, -1]


def test_boundaries_out_of_reach_cost_the_map_alone_and_never_the_analysis(civicflow, towns, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port, connect, tries = closed.getsockname()[1], socket.socket.connect, []
        monkeypatch.setattr(socket.socket, "connect", lambda own, to: tries.append(to[1]) or connect(own, to))
        towns.to_csv("towns.csv", index=False)
        Path("study.toml").write_text(STUDY.replace("PORT", str(port)))
        assert civicflow("run", "study.toml", "--out", "out").status == 0
    assert tries.count(port) == 2
    assert list(results()["skipped"]) == ["boundaries", "the map of groups"]
    assert results()["analyses"]["groups"]["k"] == 2

    areas = write_areas({"name": "West"}, {"name": "East"})
    Path("study.toml").write_text(
        Path("study.toml").read_text().replace('"side"', '"side", property = "name"')
    )
    called = civicflow("run", "study.toml", "--out", "out", "--input", f"boundaries={areas}")
    assert "groups: analysed (reused)" in called.err
    assert [area["rows"] for area in results()["analyses"]["groups"]["map"]["by_k"]["2"]] == [30, 30]


def test_former_states_are_drawn_as_their_successors(civicflow, real_data):
    inputs = [
        f"jobs={real_data}/europe/european_jobs.csv",
        f"boundaries={real_data}/europe/countries.geojson",
    ]
    assert (
        civicflow("run", "european-jobs", "--input", inputs[0], "--input", inputs[1], "--out", "out").status
        == 0
    )
    figures = results()["analyses"]["groups"]["map"]
    assert (figures["not_drawn"], figures["areas_lacking"], list(figures["by_k"])) == ({}, {}, list("234567"))
    drawn = {area["place"]: area["cluster"] for area in figures["by_k"]["3"]}
    clusters = pd.read_csv("out/tables/groups.csv").set_index("Country")["cluster"]
    assert drawn == clusters.drop(["W. Germany", "E. Germany"]).to_dict() | {
        "W. Germany and E. Germany": None
    }


def test_the_portal_has_boundaries_for_its_own_countries(civicflow, portal):
    inputs = ["--input", f"jobs={portal.url}", "--input", f"boundaries={portal.url}"]
    assert civicflow("run", "european-jobs", *inputs, "--out", "out").status == 0
    assert len(results()["analyses"]["groups"]["map"]["by_k"]["3"]) == 26
    assert "Generated data." in Path("out/public.html").read_text()
