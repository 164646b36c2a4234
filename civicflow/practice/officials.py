"""Generated officials: their names and posts, their wealth, and the cases planted in their filings.

Posts and institutions are composed from Mongolian words, and the names are nobody's. The amounts have the
margins and correlations of 501 real filings of 2021. Each field is zero or log-normal. Three factors, fitted
by principal axes to the sample's rank correlations, tie the fields together, and the planted groups lie apart
in the space of those factors. The planted cases let a search for leads be checked against the truth.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

YEARS = range(2020, 2028)
LETTERS = "абвгдеёжзийклмноөпрстуүфхцчшэюя"

# The sectors are in the genitive, so that any of them can stand before any post or body.
SECTORS = [
    *("татварын", "гаалийн", "санхүүгийн", "аудитын", "төсвийн", "эрүүл мэндийн", "боловсролын", "соёлын"),
    *("цагдаагийн", "онцгой байдлын", "хууль зүйн", "шүүхийн тамгын", "газрын харилцааны", "статистикийн"),
    *("байгаль орчны", "нийгмийн даатгалын", "хөдөлмөрийн", "мал эмнэлгийн", "хөдөө аж ахуйн", "архивын"),
    *("авто замын", "эрчим хүчний", "улсын бүртгэлийн", "хүний нөөцийн", "гадаад харилцааны", "уул уурхайн"),
    *("мэдээллийн технологийн", "худалдан авалтын", "дотоод хяналтын", "хот байгуулалтын"),
]
UNITS = ["", "хэлтсийн", "газрын", "албаны", "тасгийн", "төвийн"]
POSTS = [
    *("мэргэжилтэн", "ахлах мэргэжилтэн", "дарга", "улсын байцаагч", "нягтлан бодогч", "орлогч дарга"),
    *("улсын ахлах байцаагч", "шинжээч", "зөвлөх", "инженер", "хуульч", "нярав", "эдийн засагч", "менежер"),
]
COMMON_POSTS = [
    *("сумын ИТХ-ын төлөөлөгч", "багийн засаг дарга", "сургуулийн захирал", "цэцэрлэгийн эрхлэгч", "шүүгч"),
    *("ЗДТГ-ын дарга", "хяналтын прокурор", "их эмч", "мөрдөгч", "хэсгийн төлөөлөгч", "НДХ-ийн байцаагч"),
]
BODIES = ["газар", "хэлтэс", "алба", "төв"]

MOST_INSTITUTIONS = 1910
PEOPLE_PER_INSTITUTION = 23
LARGEST_SHARE = 0.06
"""One institution is so large that, in a register of the real size, a search for it hits the cap."""


@dataclass
class Official:
    id: int
    first_name: str
    last_name: str
    position: str
    institution: int
    years: list[int]
    amended: list[int]
    """The years that were filed twice."""


def institutions(people: int) -> dict[int, str]:
    """The institutions' names by id. In English they would read "Example province 3's tax office"."""
    names = {}
    for number in range(min(people // PEOPLE_PER_INSTITUTION + 1, MOST_INSTITUTIONS)):
        province, field = divmod(number, len(SECTORS))
        body = BODIES[(province + field) % len(BODIES)]
        names[100 + number] = f"Жишээ-{province + 1} аймгийн {SECTORS[field]} {body}"
    return names


def generate_officials(people: int, seed: int) -> list[Official]:
    dice = random.Random(seed)
    employers = list(institutions(people))
    officials: list[Official] = []
    for number in range(people):
        # "Аб-example" and "Invented-12". Every fiftieth person is the namesake of the one before.
        names = f"{''.join(dice.choices(LETTERS, k=2)).title()}-жишээ", f"Зохиомол-{number + 1}"
        if number % 50 == 49:
            names = officials[-1].first_name, officials[-1].last_name
        employer = employers[0] if dice.random() < LARGEST_SHARE else dice.choice(employers)
        joined = dice.randrange(1, 6) if dice.random() < 0.15 else 0
        years = list(YEARS[joined : dice.randint(joined + 2, 7) if dice.random() < 0.1 else None])
        amended = [dice.choice(years)] if dice.random() < 0.08 else []
        officials.append(Official(500_001 + number, *names, _position(dice), employer, years, amended))
    return officials


def _position(dice: random.Random) -> str:
    """Draw a job title. A few are common and thousands are rare, and each is typed in several ways."""

    def favouring_the_first(words: list[str]) -> str:
        return words[int(len(words) * dice.random() ** 2)]

    parts = [COMMON_POSTS] if dice.random() < 0.3 else [SECTORS, UNITS, POSTS]
    title = " ".join(filter(None, map(favouring_the_first, parts)))
    usual = title[0].upper() + title[1:]
    slips = [title, title.upper(), usual.replace(" ", "  ", 1), usual.replace("-", " "), f"{usual} "]
    return dice.choice(slips) if dice.random() < 0.15 else usual


class Shape(NamedTuple):
    zero_share: float
    log_mean: float
    log_deviation: float
    loadings: tuple[float, float, float]


# The sample's deviations for shares and for savings abroad (4.7 and 6.8) come from amounts typed in the
# wrong unit. They are cut to that of savings, so that the only such errors here are planted ones.
SHAPES = {
    "owner_total": Shape(0.004, 9.88, 1.00, (0.63, -0.10, 0.00)),
    "family_total": Shape(0.124, 9.52, 1.25, (0.49, 0.21, 0.17)),
    "count_apartment_building": Shape(0.443, 0.22, 0.37, (0.74, -0.45, -0.39)),
    "count_house_building": Shape(0.924, 0.05, 0.19, (0.02, 0.08, 0.08)),
    "count_cottage_building": Shape(0.938, 0.06, 0.23, (0.37, 0.02, 0.11)),
    "count_fence_house_building": Shape(0.743, 0.02, 0.10, (-0.22, 0.33, 0.19)),
    "count_service_building": Shape(0.946, 0.25, 0.45, (0.25, 0.19, 0.16)),
    "count_industrial_building": Shape(0.994, 0.00, 0.00, (0.12, 0.14, 0.05)),
    "count_office_building": Shape(0.996, 0.00, 0.00, (0.11, -0.02, 0.04)),
    "count_farm_building": Shape(1.000, 0.00, 0.00, (0.00, 0.00, 0.00)),
    "count_home_building": Shape(0.842, 0.00, 0.00, (-0.25, 0.29, -0.03)),
    "count_parking_building": Shape(0.962, 0.23, 0.40, (0.31, 0.00, -0.07)),
    "count_auto_parking_building": Shape(0.930, 0.08, 0.22, (0.28, 0.10, 0.15)),
    "count_other_building": Shape(0.972, 0.13, 0.33, (0.19, 0.12, 0.12)),
    "total_construction_value": Shape(0.100, 10.97, 1.55, (0.83, -0.09, -0.04)),
    "transport_total_value": Shape(0.245, 9.80, 1.18, (0.53, 0.17, 0.00)),
    "animal_total_value": Shape(0.507, 9.85, 1.42, (-0.04, 0.77, -0.55)),
    "land_total_value": Shape(0.357, 8.91, 1.64, (0.39, 0.33, 0.36)),
    "total_treasure_value": Shape(0.689, 9.04, 1.44, (0.39, 0.22, -0.21)),
    "savings_mon_total": Shape(0.154, 8.41, 2.10, (0.56, 0.07, 0.13)),
    "savings_other_total": Shape(0.990, 4.89, 2.10, (0.10, -0.05, 0.07)),
    "receivable_total": Shape(0.836, 9.85, 1.76, (0.46, 0.11, -0.02)),
    "stock_total_value": Shape(0.814, 6.57, 2.10, (0.35, 0.09, 0.04)),
    "loan_total_value": Shape(0.146, 10.42, 1.10, (0.37, -0.03, -0.09)),
}
IS_COUNT = np.array([name.startswith("count_") for name in SHAPES])

# A group's share of the people, and its centre on the factors: town property, livestock, land.
GROUPS = {
    "propertied": (0.33, (1.38, -0.10, 0.00)),
    "herding": (0.33, (-0.58, 1.22, -0.35)),
    "salaried": (0.34, (-0.78, -1.09, 0.34)),
}
SAMPLE_YEAR = 2021
YEARLY_GROWTH, YEARLY_SPREAD = 0.06, 0.05


def generate_wealth(
    people: int, years: range, dice: np.random.Generator
) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
    """Each person's group, and the amounts by person, year and field. Money is in thousands of tugrik."""
    shares, centres = (np.array(part) for part in zip(*GROUPS.values(), strict=True))
    group = dice.choice(len(GROUPS), people, p=shares)
    within_groups = np.sqrt(1 - shares @ centres**2)  # So that each factor has variance 1 over all.
    factors = centres[group] + dice.normal(size=(people, 3)) * within_groups

    first = np.empty((people, len(SHAPES)))
    for field, shape in enumerate(SHAPES.values()):
        loadings = np.array(shape.loadings)
        standing = factors @ loadings + dice.normal(size=people) * np.sqrt(1 - loadings @ loadings)
        values = np.exp(shape.log_mean + shape.log_deviation * dice.normal(size=people).clip(-3, 3))
        values[dice.random(people) < shape.zero_share] = 0
        # Dealing sorted values out by rank keeps the margin exact (Iman and Conover, 1982).
        first[standing.argsort(), field] = np.sort(values)

    amounts = dice.normal(YEARLY_GROWTH, YEARLY_SPREAD, (people, len(years), len(SHAPES))).cumsum(axis=1)
    amounts -= amounts[:, [years.index(SAMPLE_YEAR)]]
    np.exp(amounts, out=amounts)
    amounts *= first[:, None]
    amounts[:, :, IS_COUNT] = first[:, None, IS_COUNT].round()
    return np.array(list(GROUPS))[group], amounts.round(2, out=amounts)


CaseKind = Literal["jump", "unit error", "mortgage", "corrected typo", "new field"]
CASE_KINDS: tuple[CaseKind, ...] = get_args(CaseKind)
CASE_SHARE = 0.01
"""The share of the people who get a case of each kind."""
PLANTED_YEARS = range(2021, 2026)
NEW_FIELD, NEW_FIELD_YEAR = "savings_cash", 2024
"""The form asks for this field from that year on. In earlier years it is null."""
SMALLEST, LARGEST = 3, 60
"""The size of a case, in years of the household's income."""

FIELDS = list(SHAPES)
INCOME = [FIELDS.index("owner_total"), FIELDS.index("family_total")]
BUILDINGS, LOANS = FIELDS.index("total_construction_value"), FIELDS.index("loan_total_value")
ASSETS = [n for n in range(BUILDINGS, len(FIELDS)) if n != LOANS]


class Case(NamedTuple):
    kind: CaseKind
    year: int
    size: float
    """The size in years of the household's income. For a typo or a unit error, it is the factor."""


def plant_cases(
    people: Sequence[Official], amounts: NDArray[np.float64], dice: np.random.Generator
) -> tuple[dict[int, Case], NDArray[np.float64]]:
    """Write the cases into the amounts. Returns them by id, and the new field by person and year."""
    incomes = amounts[:, :, INCOME].sum(axis=2)
    cash = incomes * dice.lognormal(-3, 1.2, (len(people), 1))
    cases = {}
    for turn, number in enumerate(
        dice.permutation(len(people))[: round(CASE_SHARE * len(people)) * len(CASE_KINDS)]
    ):
        kind, own = CASE_KINDS[turn % len(CASE_KINDS)], amounts[number]
        years = _possible_years(kind, [year for year in people[number].years if year in PLANTED_YEARS])
        if not years or not incomes[number].all():
            continue
        year, size = int(dice.choice(years)), float(SMALLEST * (LARGEST / SMALLEST) ** dice.random())
        at = YEARS.index(year)
        worth = size * incomes[number, at]
        match kind:
            case "jump":
                fields = dice.choice(ASSETS, dice.integers(1, 4), replace=False)
                own[at:, fields] += worth * dice.dirichlet(np.ones(len(fields)))
            case "mortgage":
                own[at:, [BUILDINGS, LOANS]] += worth, worth - dice.uniform(0, 0.5) * incomes[number, at]
            case "new field":
                cash[number] = worth
            case "corrected typo":
                size = float(dice.choice([0.1, 10]))
                own[at, ASSETS[own[at, ASSETS].argmax()]] *= size
            case "unit error":
                size = float(dice.choice([1000, 0.001], p=[0.7, 0.3]))
                own[at, ~IS_COUNT] *= size
                cash[number, at] *= size
        own.round(2, out=own)
        cases[people[number].id] = Case(kind, year, size)
    return cases, cash.round(2)


def _possible_years(kind: CaseKind, filed: list[int]) -> list[int]:
    match kind:
        case "unit error":
            return filed
        case "corrected typo":
            return filed[:-1]
        case "new field":
            return [year for year in filed[1:] if year == NEW_FIELD_YEAR]
    return filed[1:]
