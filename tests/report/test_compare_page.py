import numpy as np
import pandas as pd

from tests.report.test_fit import FAULTS
from tests.report.test_maps import write_areas

MARKUP = "<img src=x onerror=alert(1)> and a very long name for a ward"


def test_a_comparisons_charts_fit_a_phone_and_its_names_stay_text(verb, opened, reader):
    """Generated: twelve wards over fourteen months."""
    wards, people = [MARKUP, *(f"Ward {n}" for n in range(11))], np.geomspace(900_000, 2000, 12).round()
    rows = pd.DataFrame({"ward": wards, "people": people, "risk": [6e-4, *[2e-4] * 11]})
    rows = rows.merge(pd.Series(pd.date_range("2020-01", periods=14, freq="MS"), name="month"), how="cross")
    rows["fires"] = np.random.default_rng(0).poisson(rows["people"] * rows.pop("risk"))
    options = ["--by", "ward", "--value", "fires", "--per", "people", "--period", "month", "--boundaries"]
    figures = verb("compare", rows, *options, write_areas(*({"name": ward} for ward in wards)))
    assert figures["standings"]["leaders"][0]["name"] == MARKUP and figures["map"]["drawn"] == 12

    screen = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    reader.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page = opened()
    labels, faults = page.execute_script(FAULTS, "td")
    assert labels > 50 and faults == []
    count = "return document.querySelectorAll(arguments[0]).length"
    assert page.execute_script(count, ".chart") == 5 and page.execute_script(count, "img") == 0
