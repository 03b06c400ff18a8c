"""Files that would give a plausible wrong result if read literally."""

import re

import pytest

from tests.support.libreoffice import convert
from tests.support.register_files import (
    get_error_message,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)


def extract_suggested_map(message):
    return re.findall(r"<maps: ([^>]*)>", message)[-1:]


def write_formatted_register(tmp_path, kind, header, cells, codes):
    def edit(book):
        for cell, code in codes.items():
            book["Risks"][cell].number_format = code

    path = write_workbook(tmp_path, {"Risks": [["ID", *header], ["R1", *cells]]}, edit)
    return convert(path, kind) if kind else path


@pytest.mark.parametrize("kind", [None, "ods", "xls"])
@pytest.mark.parametrize(
    ("header", "cells", "cell", "code", "mean"),
    [
        (["Frequency", "Loss"], [2, 500], "C2", '"£"#,##0"k"', 1e6),
        (["Frequency", "Loss"], [2, 12.5], "C2", r"0.0\ \M", 25e6),
        (["Frequency", "Loss (£k)"], [2, 500_000], "C2", "#,##0,", 1e6),
        (["Probability", "Loss"], [0.5, 1000], "B2", '0.0"%"', 5),
        (["Frequency", "Loss"], [2, 1000], "B2", '0" per month"', 24_000),
    ],
)
def test_rescaling_number_format_is_refused_until_mapped(
    tmp_path, kind, header, cells, cell, code, mean
):
    path = write_formatted_register(tmp_path, kind, header, cells, {cell: code})
    message = get_error_message(path)
    assert message.startswith(f"Risks!{cell}: its number format shows a value other")
    assert read_means(path, maps=extract_suggested_map(message)) == {"R1": pytest.approx(mean)}


def test_odds_number_format_is_refused(tmp_path):
    path = write_formatted_register(
        tmp_path, None, ["Frequency", "Loss"], [10, 500], {"B2": '"1 in "0'}
    )
    assert get_error_message(path).startswith("Risks!B2: its number format")


@pytest.mark.parametrize("kind", [None, "ods", "xls"])
@pytest.mark.parametrize(
    ("header", "loss", "code"),
    [
        ("Loss", 1_234_000, '#,##0,"k"'),
        ("Loss", 1_234_000, '[>=1000000]0.0,,"M";[>=1000]0,"k";0'),
        ("Loss", 1_234_000, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_)'),
        ("Loss", 1_234_000, "0.00E+00"),
        ("Loss (thousands)", 1234, '#,##0"k"'),
        ("Loss (thousands)", 1234, "#,##0"),
    ],
)
def test_consistent_number_format_is_accepted(tmp_path, kind, header, loss, code):
    path = write_formatted_register(tmp_path, kind, ["Frequency", header], [2, loss], {"C2": code})
    assert read_means(path) == {"R1": 2_468_000}


@pytest.mark.parametrize(
    ("header", "target", "expected"),
    [
        ("Frequency (1 in X years)", "Frequency", "years between events"),
        ("Return period", "Frequency", "years between events"),
        ("Once every ... years", "Frequency", "years between events"),
        ("Probability (5 years)", "Probability", "other than a year"),
        ("3-yr likelihood", "Probability", "other than a year"),
    ],
)
def test_map_does_not_override_header_period(tmp_path, header, target, expected):
    path = write_text_file(tmp_path, f"ID,{header},Loss\nR1,0.5,1000\n")
    message = get_error_message(path, maps=[f"{header}={target}"])
    assert expected in message
    assert read_means(path, maps=extract_suggested_map(message)) == {"R1": 500}


@pytest.mark.parametrize("header", ["Odds (1 in X)", "Seen in the next 12 months", "Every year"])
def test_mapped_header_consistent_with_cells_is_accepted(tmp_path, header):
    path = write_text_file(tmp_path, f"ID,{header},Loss\nR1,1 in 10,1000\n")
    assert read_means(path, maps=[f"{header}=Frequency"]) == {"R1": 100}


def test_map_does_not_override_header_amount_units(tmp_path):
    def write_register(header, occurrence="Frequency"):
        return write_text_file(tmp_path, f"ID,{occurrence},{header}\nR1,0.5,1000\n")

    assert read_means(write_register("Schaden (TEUR)"), maps=["Schaden (TEUR)=Loss"]) == {
        "R1": 500_000
    }
    assert read_means(write_register("Loss (TEUR)")) == {"R1": 500_000}
    assert '"lakh", that riskxl does not' in get_error_message(
        write_register("Hit (lakh)"), maps=["C=Loss"]
    )
    for header in ("Annual loss", "Loss per month"):
        message = get_error_message(write_register(header), maps=["C=Loss"])
        assert "total of a period" in message
        assert read_means(write_register(header), maps=extract_suggested_map(message)) == {
            "R1": 500
        }
    assert read_means(write_register("Annual loss", "Probability"), maps=["C=Loss"]) == {"R1": 500}


def test_units_beside_the_headers_or_in_the_sheets_name(tmp_path):
    rows = [["ID", "Frequency", "Loss"], ["R1", 2, 500]]
    assert 'says "£000"' in get_error_message(write_workbook(tmp_path, {"Risks (£000)": rows}))
    beside = write_text_file(tmp_path, "ID,Frequency,Loss,Amounts in thousands\nR1,2,500,\n")
    assert get_error_message(beside).startswith('Risks!D1: says "in thousands"')
    unrelated = write_text_file(tmp_path, "ID,Frequency,Loss,Budget ($k)\nR1,2,500,12\n")
    assert read_means(unrelated) == {"R1": 1000}


@pytest.mark.parametrize(
    "rows",
    [
        'R1,"Fire,2,500,a\nR2,Flood,2,500,b\nR3,Pipe 12",2,500,c\n',
        'R1,Fire,2,500,"a\nR2,Flood,2,500,b\nR3,Pipe,2,500,c"\n',
    ],
)
def test_stray_quotes_do_not_merge_rows(tmp_path, rows):
    path = write_text_file(tmp_path, "ID,Risk,Frequency,Loss,Notes\n" + rows)
    assert "one cell of 3 lines" in get_error_message(path)


def test_a_note_of_several_lines_is_one_cell(tmp_path):
    text = 'ID,Frequency,Loss,Notes\nR1,2,500,"Seen in 2024, 2025, 2026, 2027.\nAsk, 2 weeks on"\n'
    assert read_means(write_text_file(tmp_path, text)) == {"R1": 1000}


@pytest.mark.parametrize("loss", ["150,000", "$150,500"])
def test_a_number_split_into_the_next_column(tmp_path, loss):
    path = write_text_file(tmp_path, f"ID,Frequency,Loss,Notes\nR1,2,{loss}\nR2,2,900,Checked\n")
    assert re.match(
        r"Risks!C2: \$?150 and the \d00 after it seem to be one", get_error_message(path)
    )


def test_adjacent_small_numbers_are_separate(tmp_path):
    path = write_text_file(tmp_path, "ID,Frequency,Loss,Staff\nR1,2,150,500\nR2,2,900,12\n")
    assert read_means(path) == {"R1": 300, "R2": 1800}


def write_status_register(tmp_path, status):
    return write_text_file(
        tmp_path, f"ID,Status,Frequency,Loss\nR1,Open,2,500\nR2,{status},2,900\n"
    )


@pytest.mark.parametrize(
    "status",
    ["Closed in error - reopened", "Resolved partly", "Closed?", "Clsoed", "Duplicate", "Rejected"],
)
def test_ambiguous_status_is_refused(tmp_path, status):
    path = write_status_register(tmp_path, status)
    assert get_error_message(path).startswith(f'Risks!B3: "{status}" could be open or closed.')
    assert read_means(path, where=["Status=Open"]) == {"R1": 1000}


@pytest.mark.parametrize("status", ["Active", "Unresolved", "Accepted", "Reviewed", "Not closed"])
def test_open_statuses_are_listed(tmp_path, status):
    assert f"Open, {status} counted as open" in read_notes(write_status_register(tmp_path, status))


def test_a_section_of_closed_risks(tmp_path):
    text = "ID,Risk,Frequency,Loss,Status\nR1,Fire,2,500,\nClosed risks\nR2,Fax,2,900,{}\n"
    assert get_error_message(write_text_file(tmp_path, text.format(""))).startswith(
        "Risks!A3: heads a section"
    )
    assert read_means(write_text_file(tmp_path, text.format("Closed (2026)"))) == {"R1": 1000}


def test_blank_marker_under_vulnerability_warns(tmp_path):
    path = write_text_file(tmp_path, "ID,Frequency,Vulnerability,Loss\nR1,2,-,500\nR2,2,,500\n")
    assert "vulnerability of 100%: Risks!C2. " in read_notes(path)


def test_an_empty_evidence_sheet_counts_as_read(tmp_path):
    sheets = {
        "Risks": [["ID", "Frequency", "Loss"], ["R1", 2, 500]],
        "Evidence": [["ID", "Risk ID", "Factor", "Events", "Years"]],
    }
    assert "not read" not in read_notes(write_workbook(tmp_path, sheets))
