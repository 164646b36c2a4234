"""Files that the built-in studies download: jobs by sector, a survey of interests, and map outlines."""

import csv
import io
import json
import math
import random

from civicflow.practice.schools import ZIP_CODES

JOBS_PATH = "/Iagomv1/unsupervised-analysis/f668572bc0969d9fc15338e5c4ca7e013e651a0f/dataset/eurojobs.csv"
JOBS_HEADER = "Country,Agr,Min,Man,PS,Con,SI,Fin,SPS,TC"
SERVICES = (8, 0.7, 27, 0.9, 8.5, 17, 5.5, 25, 7)
INDUSTRY = (23, 2.6, 32, 1.3, 8.5, 8, 1, 17, 7.5)
FARMING = (52, 0.9, 13, 0.4, 4, 6.5, 4, 10, 4)
ECONOMIES = [SERVICES] * 15 + [INDUSTRY] * 7 + [FARMING] * 4
COUNTRIES = [f"Generated country {number:02}" for number in range(1, len(ECONOMIES) + 1)]


def jobs_file(seed: int) -> bytes:
    """A CSV file of employment shares by sector, shaped like the European jobs file."""
    dice = random.Random(seed)
    lines = [JOBS_HEADER]
    for country, economy in zip(COUNTRIES, dice.sample(ECONOMIES, len(ECONOMIES)), strict=True):
        jobs = [share * dice.lognormvariate(0, 0.12) for share in economy]
        lines.append(",".join([country, *(f"{100 * x / sum(jobs):.1f}" for x in jobs)]))
    return "\n".join([*lines, ""]).encode()


HOBBIES_PATH = "/sunitdev/young-people-survey/b5a07e6b393ac5bbdbfe2dba7b1066fe64d677d1/dataset/responses.csv"
TASTES = [
    ["History", "Geography", "Religion"],
    ["Politics", "Economy Management", "Law"],
    ["Mathematics", "Physics", "Internet", "PC", "Science and technology"],
    ["Biology", "Chemistry", "Medicine"],
    [
        "Psychology",
        "Reading",
        "Foreign languages",
        "Art exhibitions",
        "Musical instruments",
        "Writing",
        "Theatre",
    ],
    ["Cars", "Passive sport", "Active sport", "Adrenaline sports"],
    ["Countryside, outdoors", "Dancing", "Gardening", "Pets"],
    ["Celebrities", "Shopping", "Fun with friends"],
]
"""The interests that each hidden taste drives."""
INTERESTS = [interest for interests in TASTES for interest in interests]
OTHER_RATINGS = [f"Generated question {number}" for number in range(1, 117)]
"""With age and gender, these bring the file to the real one's 150 columns."""
GAP_SHARE = 0.005


def hobbies_file(seed: int, people: int = 1010) -> bytes:
    """A CSV file of ratings of interests, shaped like that of the Young People Survey."""
    dice = random.Random(seed)
    popularity = {name: dice.uniform(2, 4) for name in [*INTERESTS, *OTHER_RATINGS]}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*popularity, "Age", "Gender"])
    for _ in range(people):
        gender = dice.choice(["female", "male"])
        tastes = [dice.gauss(0, 0.7) for _ in TASTES]
        tastes[2] += 0.4 if gender == "male" else -0.4
        # Each taste leans on the one before it, so that the groups have neighbours on the map.
        leanings = [tastes[n] + tastes[n - 1] / 2 for n, interests in enumerate(TASTES) for _ in interests]
        ratings = [
            "" if dice.random() < GAP_SHARE else min(max(round(dice.gauss(mean + leaning, 0.9)), 1), 5)
            for mean, leaning in zip(popularity.values(), leanings + [0] * len(OTHER_RATINGS), strict=True)
        ]
        writer.writerow([*ratings, dice.randint(15, 30), gender])
    return text.getvalue().encode()


ZIP_PATH = "/resource/unjd-c2ca.geojson"
COUNTRIES_PATH = "/nvkelso/natural-earth-vector/master/geojson/ne_110m_admin_0_countries.geojson"


def zip_areas() -> bytes:
    return _honeycomb([{"zip": code} for code in ZIP_CODES], across=5, radius=0.02)


def countries() -> bytes:
    named = [{"ADM0_A3": f"G{n:02}", "NAME": name} for n, name in enumerate(COUNTRIES, 1)]
    return _honeycomb(named, across=7, radius=1)


def _honeycomb(places: list[dict[str, str]], across: int, radius: float) -> bytes:
    """GeoJSON with a hexagon for each place. It lies in the open Atlantic, so it matches no real map."""
    features = []
    for number, properties in enumerate(places):
        row, column = divmod(number, across)
        x, y = math.sqrt(3) * (column + row % 2 / 2), -1.5 * row
        turns = [math.radians(30 + 60 * (corner % 6)) for corner in range(7)]
        ring = [
            [round(radius * (x + math.cos(turn)) - 40, 5), round(radius * (y + math.sin(turn)) + 20, 5)]
            for turn in turns
        ]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()
