import pytest

from civicflow.errors import InputError
from civicflow.tables.layout import lay_out

HEAD = "town,people,share\n"
BODY = "Ayr,10,1.5\nBude,20,2.5\nCrewe,45,3.25\n"
CLEAN = {"town": ["Ayr", "Bude", "Crewe"], "people": [10, 20, 45], "share": [1.5, 2.5, 3.25]}


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("Towns of 2024\n\n" + HEAD + BODY, "line 3"),
        ('"Towns, 2024",,\n,,\n' + HEAD + BODY, "line 3"),
        ("Exported by:,Census\nYear:,2024\n\n" + HEAD + BODY, "line 4"),
        ("Exported by,Census\nYear,2024\n" + HEAD + BODY, "line 3"),
        ("# one, two\n" + HEAD + BODY, "line 2"),
        (",Population,\n" + HEAD + BODY, "line 2"),
        ("Place,Population,Population\n" + HEAD + BODY, "line 2"),
        (HEAD + ",persons,%\n" + BODY, "units"),
        (HEAD + "----,------,-----\n" + BODY, "units"),
        (HEAD + BODY + "Total,75,2.4\n", "total"),
        (HEAD + BODY + "Нийт,,7\n", "total"),
        (HEAD + BODY + "All towns,75,\n", "total"),
        (HEAD + BODY + ",75,7.25\n", "total"),
        (HEAD + "Total,75,2.4\n" + BODY, "total"),
        (HEAD + BODY + "Source: Census,,\n", "footnotes"),
        (HEAD + BODY + "Source: Census, table 4\n", "footnotes"),
        (HEAD + BODY + "TOTAL:,75,\n\nFigures are rounded\n* Provisional\n", "line 7"),
        ("Towns\n" + HEAD + BODY + "\n" + "A footnote\n" * 12, "footnotes"),
        (HEAD + BODY.replace("Bude", HEAD + "Bude"), "repeats the header"),
    ],
)
def test_what_stands_around_a_table_is_left_out_with_a_note(read, text, noted):
    table = read(text)
    assert table == CLEAN
    assert noted in table.notes


def test_empty_rows_and_columns_go_without_a_note(read):
    table = read(
        "\n,,,,\n,town,,people,share,\n,Ayr,,10,1.5,\n,,,,\n,Bude,,20,2.5,\n  \n,Crewe,,45,3.25,\n,,,\n"
    )
    assert table == CLEAN and not table.notes


@pytest.mark.parametrize("last", ["Deal,,", "Total Wine & More,7,1.0", "Notting Hill,,", ",7,1.0"])
def test_a_last_row_that_is_a_record_is_kept(read, last):
    assert len(read(HEAD + BODY + last)["town"]) == 4


def test_a_first_row_with_gaps_or_a_stray_word_is_not_taken_for_the_header(read):
    assert read(HEAD + "Deal,,\n" + BODY)["town"][0] == "Deal"
    with pytest.raises(InputError, match="line 2, column 'people'"):
        read(",people,share\nDeal,withheld,withheld\n" + BODY)


def test_a_mostly_empty_table_keeps_its_header_and_rows(read):
    table = read("name,note\n" + "Bat,\n" * 30 + "Dorj,new\nSaran,\n")
    assert len(table["name"]) == 32 and not table.notes


def test_a_firm_named_total_is_kept(read):
    table = read("firm,seat,sales\nShell,London,380\nBP,London,241\nTotal,Paris,263\n")
    assert table["firm"][-1] == "Total" and "line 4" in table.notes


def test_a_total_in_a_column_of_years_leaves_it_numeric(read):
    assert read("year,n\n2019,1\n2020,2\nTotal,3\n") == {"year": [2019, 2020], "n": [1, 2]}


def test_totals_among_the_rows_are_kept_with_a_note(read):
    table = read("year,sex,n\n2019,f,1\n2019,m,2\n2019,Total,3\n2020,f,2\n2020,m,2\n2020,Total,4\n")
    assert len(table["n"]) == 6 and "line 4" in table.notes


def test_a_named_row_that_sums_the_others_is_kept_with_a_note(read):
    table = read(HEAD + "Britain,75,7.25\n" + BODY)
    assert len(table["town"]) == 4 and "line 2 is the sum" in table.notes


def test_the_options_overrule_what_is_found(read):
    assert len(read(HEAD + BODY + "Total,75,2.4\n", last_row=5)["town"]) == 4
    assert read("a,b,c\n" + HEAD + "x,y,z\n" + BODY + "u,v,w", header_row=2, first_row=4, last_row=6) == CLEAN
    with pytest.raises(InputError, match="line 9 is empty"):
        read(HEAD + BODY, header_row=9)


def test_a_second_header_is_refused_with_both_remedies(read):
    with pytest.raises(InputError, match=r"(?s)line 2 .*header_row to 2.*first_row to 3"):
        read("q1,q2,q3\nWhere?,How many?,What share?\n" + BODY)


def test_a_file_with_no_header_does_not_lose_its_first_row(read):
    with pytest.raises(InputError, match=r"(?s)line 1 .* looks like data.*header_row"):
        read(BODY)
    assert list(read(BODY, header_row=0).values()) == list(CLEAN.values())


@pytest.mark.parametrize("names", [["town", "2019", "2020"], ["0", "1", "2"], ["town", "10", "all"]])
def test_years_and_numbers_can_be_names(read, names):
    assert list(read(",".join(names) + "\n" + BODY)) == names


def test_group_names_tell_repeated_names_apart(read):
    table = read("town,2019,,2020,\n,men,women,men,women\nAyr,1,2,3,4\nBude,5,6,7,8\n")
    assert list(table) == ["town", "2019 men", "2019 women", "2020 men", "2020 women"]


def test_blank_and_repeated_names_lose_no_column(read):
    table = read(",n,N ,n_2\na,1,2,3\n")
    assert table == {"column_1": ["a"], "n": [1], "N_3": [2], "n_2": [3]}
    assert "'N_3'" in table.notes


def test_a_table_of_words_has_its_header_under_the_title(read):
    words = "name,post,town\nBat,judge,Ayr\nDorj,clerk,Bude\n"
    assert read("Staff list\nOffice,Courts\n\n" + words) == read(words)
    assert list(read(words)) == ["name", "post", "town"]


def test_a_header_alone_is_a_table_with_no_rows(read):
    assert read(HEAD) == {"town": [], "people": [], "share": []}


def test_short_rows_are_filled_with_gaps_and_noted(read):
    table = read(HEAD + "Deal,5\n" + BODY)
    assert table["share"] == [None, 1.5, 2.5, 3.25] and "line 2" in table.notes


def test_a_row_with_a_cell_too_many_is_refused(read):
    with pytest.raises(InputError, match=r"line 5 .* has 4 cells where the header has 3"):
        read(HEAD + BODY + "Deal, Kent,5,1.5\n" + BODY)


def test_a_file_cut_short_is_refused(read):
    with pytest.raises(InputError, match=r"line 5 .* cut short"):
        read(HEAD + BODY + "Deal,5")


@pytest.mark.parametrize("sales", [263, 900])
def test_a_firm_named_total_is_kept_in_a_table_of_two_columns(read, sales):
    table = read(f"firm,sales\nShell,380\nBP,241\nTotal,{sales}\n")
    assert table["firm"][-1] == "Total" and "may be a total" in table.notes


@pytest.mark.parametrize(
    "text",
    [
        "ward,n\nNorth,120\nSouth,45\nEast,300\nCitywide,465\n",
        'ward,n,a,b\nNorth,"1,200",1.5,7\nSouth,45,2.5,9\nEast,300,4,3\nCitywide,"1,545",2.1,6\n',
        "ward,n\n" + "".join(f"w{n},{n - 40}\n" for n in range(300)) + f"Citywide,{sum(range(-40, 260))}\n",
    ],
    ids=range(3),
)
def test_a_last_row_that_is_the_sum_is_noted_whatever_its_name(read, text):
    assert "is the sum of the other rows ('Citywide')" in read(text).notes


def test_a_total_over_withheld_cells_is_left_out(read):
    assert read("town,n\nAyr,10\nBude,..\nCrewe,45\nDeal,20\nTotal,79\n")["town"][-1] == "Deal"


def test_the_header_of_a_second_table_is_pointed_out(read):
    table = read("who,day\nBat,2024-01-05\nDorj,2024-01-06\n\nGifts,\ngiver,gift\nAcme,pen\nBeta,ink\n")
    assert "line 6 ('giver gift') may be the header of another table" in table.notes


def test_the_row_names_that_r_writes_get_a_column_of_their_own(read):
    assert read('"a","b"\n"r1",1,2\n"r2",3,4\n') == {"column_1": ["r1", "r2"], "a": [1, 3], "b": [2, 4]}


def test_a_remark_after_the_last_number_gets_a_column_of_its_own(read):
    table = read(HEAD + BODY + "Deal,5,1.5,revised\n")
    assert table["column_4"] == [None, None, None, "revised"] and table["share"][-1] == 1.5


TOWNS = [["Adams", "10"], ["Brown", "25"], ["Clark", "45"]]


def test_a_grid_from_a_page_loses_no_row_without_a_note():
    head = [["County", "Cases"], ["County", "2024"]]
    rows = [["Cases", "Cases"], *head, *TOWNS[:2], head[1], ["East", "East"], TOWNS[2], ["Total", "80"]]
    table = lay_out(rows, header_rows=3, banners=[0, 6])
    assert (table.names, table.rows, table.positions) == (["County", "Cases 2024"], TOWNS, [3, 4, 7])
    for cause in ("row 1 ('Cases') spans", "1 more", "row 6 ('County 2024') repeats", "row 9 ('Total 80')"):
        assert cause in " ".join(table.notes)


@pytest.mark.parametrize(
    "rows",
    [
        TOWNS,
        TOWNS[:1],
        [["Adams", "Open"], ["Brown", "Closed"]],
        [["21-CV-1", "State v. Doe"], ["21-CV-2", "Roe v. Poe"]],
        [["Adams", "May 1, 2024"], ["Brown", "May 2, 2024"]],
    ],
)
def test_a_grid_without_a_header_keeps_its_first_record(rows):
    table = lay_out(rows)
    assert (table.names, table.rows) == (["column_1", "column_2"], rows) and table.notes
    assert lay_out(rows, names=["a", "b"]).names == ["a", "b"]


def test_an_unmarked_header_is_known_by_its_cells_or_by_the_study():
    assert lay_out([["Kreis", "Fälle"], *TOWNS]).rows == TOWNS
    assert lay_out([["Name", "Post"], ["Bat", "judge"]]).names == ["Name", "Post"]
    assert lay_out([["Нэр", "Алба"], ["Бат", "шүүгч"]], expected=["нэр"]).names == ["Нэр", "Алба"]
    assert lay_out([]).rows == lay_out([["Name", "n"]], header_rows=1).rows == []


def test_a_total_in_a_marked_footer_goes_even_if_it_counts_other_pages():
    assert lay_out([["County", "n"], *TOWNS, ["Total", "9,000"]], header_rows=1, footer_rows=1).rows == TOWNS


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("North,10 South,20 Citywide,30", 4),
        ("Adams,11 Baker,23 Chicago,131 Dale,35 Erie,47 Ford,15", 4),
        ("A,10 B,20 C,35 All,65 A,1 B,2 C,4 All,7", 5),
        ("All,65 A,10 B,20 C,35 All,7 A,1 B,2 C,4", 2),
        ("A,10 Citywide,12 B,20 C,35 Citywide,9 D,3", None),
    ],
)
def test_a_sum_among_the_rows_is_kept_and_noted(read, rows, line):
    table = read("ward,n\n" + rows.replace(" ", "\n"))
    assert len(table["n"]) == len(rows.split())
    assert f"line {line} is the sum" in table.notes if line else not table.notes


@pytest.mark.parametrize(
    "text",
    [
        'a,b,c\nA,"Open house,k\nB,x,l\nC,Pipe 12",m\nD,y,n\n',
        'a,b\n"A,red\nB,blue\nC,Pipe 12"\nD,y\n',
        'a,b,c\r\nA,"Open,NA\r\nB,x,2\r\nC,Pipe 12",\r\nD,y,4\r\n',
        'a,b,c\nA,"Open,1\nB,x,tbd\nC,Pipe 12",3\nD,y,4\n',
    ],
)
def test_stray_quotation_marks_round_lines_swallow_no_row(read, text):
    assert [name.strip('"') for name in read(text, needed=[])["a"]] == ["A", "B", "C", "D"]
    with pytest.raises(InputError, match="line 2: a quotation mark is not closed"):
        read(text)


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [
        ('a,b\nA,"red\nB,Pipe 12"\nD,y\n', True),
        ('a,b,c\nA,"One, two\nthree, four, five\nsix, seven",m\nD,y,n\n', True),
        ('a,b\nA,"12 Main St\nSpringfield, IL"\nD,y\n', False),
        ('a,b,c\r\nA,"Open house,k\nB,x,l\nC,Pipe 12",m\r\nD,y,n\r\n', False),
    ],
)
def test_a_quoted_cell_whose_lines_are_not_surely_rows_stays_one_cell(read, text, is_noted):
    table = read(text)
    assert table["a"] == ["A", "D"] and ("line 2 opens a quoted cell" in table.notes) == is_noted


def test_an_average_is_left_out_under_a_total_and_otherwise_noted(read):
    rows = "name,n\nA,10\nB,25\nC,31\n"
    assert read(rows + "Total,66\nAverage,22\n")["name"] == ["A", "B", "C"]
    table = read(rows + "Average,22\n")
    assert len(table["name"]) == 4 and "may sum up the other rows" in table.notes


def test_a_line_that_lacks_a_middle_cell_puts_no_number_under_the_wrong_name(read):
    table = read("name,city,n\nA,Nome,3\nB,4\nC,Sitka,5\nD,Homer\nE,Kenai,6\n", needed=[])
    assert table["city"] == ["Nome", None, "Sitka", "Homer", "Kenai"]
    assert table["(line as written)"] == [None, "B,4", None, None, None]


def test_a_quotation_mark_after_a_backslash_is_text(read):
    table = read('a,b,c\n1,"say \\"hi\\", ok",3\n2,y,4\n', needed=[])
    assert (table["b"], table["c"]) == (['say "hi", ok', "y"], [3, 4])


@pytest.mark.parametrize(
    "text",
    [
        "rank,firm,spills\n1,Shell,10\n2,BP,20\n3,Total,12\n",
        "firm,seat,fine\nShell,London,10\nBP,London,n/a\nEni,Rome,35\nTotal,Paris,60\n",
        "office,n\nParks,10\nRoads,..\nWater,20\nFire,5\nAll other offices,50\n",
        "plan,price\nBasic,10\nPlus,20\nAll inclusive,30\n",
    ],
)
def test_a_last_record_that_only_resembles_a_total_is_kept(read, text):
    assert len(read(text).frame) == text.count("\n") - 1


def test_a_subtotal_with_a_name_is_noted(read):
    assert "line 4" in read("office,n\na,1\nb,2\nSubtotal North,3\nc,4\nd,9\n").notes


def test_a_row_that_an_unquoted_line_break_cuts_in_two_puts_no_cell_under_a_wrong_name(read):
    text = "a,b,c,d,e,f\n" + "p,q,r,s,t,u\n" * 3 + "p,q,first\nsecond,s,t,u\np,q,r,s,t,u\n"
    table = read(text, needed=[])
    assert table["b"] == ["q", "q", "q", None, None, "q"]
    assert table["(line as written)"][3:5] == ["p,q,first", "second,s,t,u"]
    with pytest.raises(InputError, match=r"(?s)line 5 .* or a line break"):
        read(text)


def test_names_under_two_levels_of_groups_are_told_apart(read):
    text = "Town,2019,,,,2020,\n,men,,women,,men,\n,n,%,n,%,n,%\nAyr,1,2,3,4,5,6\nBude,7,8,9,10,11,12\n"
    names = list(read(text))
    assert names == [
        "Town",
        *(f"{group} {name}" for group in ("2019 men", "2019 women", "2020 men") for name in "n%"),
    ]


@pytest.mark.parametrize("label", ["Total net", "All items", ""])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_net_total_is_left_out_however_gains_and_losses_are_sorted(read, label, sign):
    amounts = [*[sign * 5003] * 1200, *[sign * -5000] * 1200]
    rows = "".join(f"item {n},{amount}\n" for n, amount in enumerate(amounts))
    assert read(f"item,amount\n{rows}{label},{sum(amounts)}\n")["amount"] == amounts
