"""On a phone and on paper, no label covers another or is cut, and no table hides a figure."""

import pandas as pd
import pytest

FAULTS = """
const faults = [];
// A label may be turned, so its four corners are compared. Its box is trimmed to about the ink.
function corners(text) {
  const { x, y, width, height } = text.getBBox();
  const [top, bottom] = [y + 2.5, y + height - 2.5];
  return [[x, top], [x + width, top], [x + width, bottom], [x, bottom]].map(([x, y]) =>
    new DOMPoint(x, y).matrixTransform(text.getScreenCTM()));
}
const parts = (a, b) => [0, 1].some((n) => {
  const along = (points) => points.map((p) => p.x * (a[n + 1].x - a[n].x) + p.y * (a[n + 1].y - a[n].y));
  const [own, other] = [along(a), along(b)];
  return Math.max(...own) <= Math.min(...other) || Math.max(...other) <= Math.min(...own);
});
let labels = 0;
for (const chart of document.querySelectorAll(".chart")) {
  const { left, right, top, bottom } = chart.getBoundingClientRect();
  const texts = [...chart.querySelectorAll("text")].filter((text) => text.getBBox().width);
  const boxes = texts.map(corners);
  labels += texts.length;
  texts.forEach((text, n) => {
    const box = text.getBoundingClientRect();
    const beyond = [left - box.left, box.right - right, top - box.top, box.bottom - bottom];
    if (Math.max(...beyond) > 1) faults.push(`cut: ${text.textContent}`);
    const other = boxes.findIndex((b, m) => m < n && !parts(b, boxes[n]) && !parts(boxes[n], b));
    if (other >= 0) faults.push(`${text.textContent} covers ${texts[other].textContent}`);
  });
}
for (const each of document.querySelectorAll(arguments[0])) {
  const figure = each.closest("figure");
  const beyond = each.getBoundingClientRect().right - figure.getBoundingClientRect().right;
  if (beyond > 1 && !figure.querySelector("input"))
    faults.push(`hidden: ${figure.querySelector("h4").textContent}`);
}
return [labels, faults];
"""
A4 = 688
"""This is its width between the margins, in pixels."""


@pytest.fixture
def hobbies(verb, real_data):
    table = pd.read_csv(real_data / "hobbies" / "young_people_responses.csv")
    interests = table.loc[:, "History":"Pets"].assign(Gender=table["Gender"])
    verb("relate", interests, "--by", "Gender", "--k", "8", "--dimensions", "3", "--starts", "1")


def test_the_hobbies_fit_a_phone_and_a_printed_page(hobbies, opened, reader):
    def resize(width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": True}
        reader.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    resize(390)
    labels, faults = opened().execute_script(FAULTS, "td")
    assert labels > 400 and faults == []

    resize(1200)
    page = opened()
    page.execute_script("dispatchEvent(new Event('beforeprint'))")
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    resize(A4)
    assert page.execute_script(FAULTS, "td, .chart")[1] == []
