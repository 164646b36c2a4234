"""Generated pages in the shapes of councils' meeting lists."""

import pytest

from tests.drafting.shapes import RECORDS, each, framed

TWELVE = RECORDS[:12]
DAYS = [record.day for record in TWELVE]
WEEK = "".join(f"<th>{day}" for day in ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"])


@pytest.mark.parametrize("labelled", [True, False])
def test_a_calendar_gives_a_row_for_each_entry_with_its_day(draft, labelled):
    days = [3, 3, 3, 9, 12, 12, 17, 24, 24, 30]
    entry = "<div class=entry><span>9:00 AM</span> <a href=/e/{r.n}>{r.name}</a></div>"

    def cell(day):
        entries = each([r for r, own in zip(RECORDS, days, strict=False) if own == day], entry)
        label = f" data-day=2024-09-{day:02}" * labelled
        return f"{'<tr>' * (day % 7 == 1)}<td{label}><div>{day}</div>{entries}"

    rows = draft(framed(f"<table><tr>{WEEK}{''.join(map(cell, range(1, 31)))}</table>")).collected()
    assert [int(str(day)[-2:]) for day in rows["day"]] == days
    assert rows["title"].tolist() == [record.name for record in RECORDS[:10]]


def test_the_cells_of_a_schedule_with_long_column_names_are_not_its_rows(draft):
    name = "<td>{} date, which falls on the second Tuesday of each month unless that day is a public holiday"
    head = "".join(map(name.format, ["Filing", "Meeting", "Testing"]))
    row = "<tr><td>{r.day:%B %d}, 2021<td>{r.day:%B %d}, 2022<td>{r.day:%B %d}, 2023"
    assert len(draft(framed(f"<table class=dates><tr>{head}{each(TWELVE, row)}</table>")).collected()) == 12


def test_an_event_in_microdata_is_one_row_though_it_is_shown_twice(draft):
    event = (
        "<li class=event itemscope itemtype=Event><div class=details>"
        "<div><b>{r.day:%b %d}</b><h4>{r.name}</h4><i>Room {r.n}</i></div>"
        "<div><b>{r.day:%B %d, %Y}</b><h4>{r.name}</h4><i>Room {r.n}</i></div></div></li>"
    )
    assert len(draft(framed(f"<ul>{each(TWELVE[:3], event)}</ul>")).collected()) == 3


def test_meetings_keep_the_heading_or_bold_line_above_them_and_blank_ones_are_passed_over(draft):
    line = "<li>{r.day:%B %d, %Y}, at noon</li>"
    heads = ["<h2>Board</h2>", "<p><b>Audit</b></p><p><b> </b></p>", "<p><b>Safety</b></p>"]
    parts = (f"{head}<ul>{each(TWELVE[4 * n : 4 * n + 4], line)}</ul>" for n, head in enumerate(heads))
    rows = draft(framed(f"<div class=schedule>{''.join(parts)}</div>")).collected()
    assert rows["heading"].tolist() == ["Board"] * 4 + ["Audit"] * 4 + ["Safety"] * 4


def test_a_paragraph_with_two_meetings_gets_a_check(draft):
    line = "{r.day:%B %d, %Y} <a href=/{r.n}.pdf>Agenda</a>"
    more = "<br>Handout: <a href=/h{r.n}.pdf>{r.name}</a>"
    both = f"<p>{each(RECORDS[12:14], line + '<br>')}</p>"
    assert "may hold several records" in draft(framed(each(TWELVE, f"<p>{line}{more}</p>") + both)).text


def test_documents_among_meetings_without_a_year_get_a_check(draft):
    meetings = each(TWELVE, "<p>{r.day:%m/%d} <a href=/{r.n}.pdf>{r.name}</a></p>")
    assert "'Bylaws'" in draft(framed(f"{meetings}<p><a href=/b.pdf>Bylaws</a></p>")).text


def test_blank_paragraphs_in_a_cell_add_nothing_to_its_value(draft):
    row = "<tr><td>{r.day}<td><p></p><p>{r.name}</p><p></p>"
    page = framed(f"<table class=m><tr><td>2023-12-01<td><p>First</p>{each(TWELVE, row)}</table>")
    assert draft(page).collected().iloc[-1].tolist() == [DAYS[-1], TWELVE[-1].name]


@pytest.mark.parametrize("heading", ["<h2>{}</h2>", "<div class=heading>{}</div>"])
def test_lines_get_the_heading_within_their_block_and_never_one_from_outside_it(draft, heading):
    line = "{r.day:%B %d, %Y} <a href=/{r.n}.pdf>Minutes</a><br>"
    parts = [heading.format(name) + each(TWELVE[n : n + 6], line) for n, name in [(0, "Board"), (6, "Audit")]]
    rows = draft(framed(f"{heading.format('Welcome')}<div id=past>{''.join(parts)}</div>")).collected()
    assert rows["date"].tolist() == DAYS
    if "h2" in heading or "heading" in rows:
        assert rows["heading"].tolist() == ["Board"] * 6 + ["Audit"] * 6
