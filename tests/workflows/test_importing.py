"""Importing a register, filling its marked cells, and the figures that follow."""

import csv
import datetime
import json
import os
import stat
from collections import defaultdict
from math import exp
from pathlib import Path
from statistics import fmean

import openpyxl
import pytest
from pytest import approx

import riskxl as api
from riskxl.ingest import ReadOptions, read_book
from riskxl.io.history import read_periods
from riskxl.io.readers import open_book
from riskxl.templates.register_sheets import MarkedCell
from riskxl.workflows.importing.drafting import build_draft
from tests.support import libreoffice
from tests.support.register_files import (
    compute_lognormal_mean,
    compute_pert_mean,
    get_error_message,
    read_means,
    write_text_file,
    write_workbook,
)

DATA = Path(__file__).parents[1] / "data"
CASES = DATA / "reading"
EXAMPLE = DATA.parents[1] / "workbooks" / "example_register.xlsx"


def import_file(path, directory, **options):
    return api.import_register(path, directory / "imported.xlsx", **options).path


def find_marked_cells(book):
    """Each marked cell, keyed by its setting, its factor and label, or its row's ID and header."""
    marked = {}
    for sheet in book:
        for row in sheet.iter_rows(min_row=2):
            for cell in (cell for cell in row if cell.comment):
                first, second = row[0].value, row[1].value
                keys = {"Settings": first or second, "Scales": f"{first}: {second}"}
                marked[keys.get(sheet.title, f"{first}: {sheet.cell(1, cell.column).value}")] = cell
    return marked


def list_choices(cell):
    (rule,) = (r for r in cell.parent.data_validations.dataValidation if cell.coordinate in r)
    return rule.formula1.strip('"').split(",")


def fill_marked_cells(path, answers):
    """Check that `path` is refused and that `answers` are its marked cells, then fill them."""
    assert get_error_message(path)
    book = openpyxl.load_workbook(path)
    marked = find_marked_cells(book)
    assert marked.keys() == answers.keys()
    for key, cell in marked.items():
        if cell.parent.title == "Settings" and answers[key]:
            assert answers[key] in list_choices(cell)
        cell.value = answers[key]
    book.save(path)
    return path


def compute_total(path):
    return sum(read_means(path).values())


SCORES = {"Probability: 2": "10%", "Probability: 3": "30%", "Loss: 3": "50k", "Loss: 4": "200k"}
LABELS = {"Probability: Likely": "60%", "Probability: Possible": "30%"}
LABELS |= {"Probability: Unlikely": "10%", "Loss: Major": "1M", "Loss: Minor": "10k"}
PARAMETERS = {"R1: Frequency": "poisson(mean=1.5)", "R1: Loss": "lognormal(mu=11, sigma=0.8)"}


@pytest.mark.parametrize(
    ("name", "answers", "expected"),
    [
        ("stages.csv", {"Stage": "current"}, 0.2 * 300_000),
        ("empty_twin.csv", {"Stage": "residual", **LABELS}, (0.1 + 0.3) * 10_000),
        ("scores.csv", SCORES, 4 * (0.3 * 200_000 + 0.1 * 50_000)),
        ("opportunity.csv", {"Where": "ID!=2"}, 20_000),
        ("secondary_only.csv", {"k1: Secondary chance": "100%"}, 230_000),
        ("family_columns.csv", PARAMETERS, 1.5 * exp(11 + 0.8**2 / 2)),
    ],
)
@pytest.mark.slow
def test_marked_cells_give_expected_mean(tmp_path, name, answers, expected):
    path = fill_marked_cells(import_file(CASES / name, tmp_path), answers)
    assert compute_total(path) == approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("control_strength.csv", 30_622),
        ("exposure_factor.csv", 50_000),
        ("triangular.csv", 85_000),
        ("loss_forms.csv", 75_000),
        ("own_scales_sheet.xlsx", 165_000),
        ("ref_id_before.csv", 60_000),
        ("ref_id_after.csv", 60_000),
    ],
)
def test_settled_file_needs_no_cell_filled(name, expected):
    result = build_draft(open_book(CASES / name), ReadOptions(), None)
    assert result.is_complete
    risks = read_book(result.draft.to_book(), ReadOptions()).risks
    assert sum(risk.annual_loss.mean for risk in risks) == approx(expected, abs=0.5)


def test_legend_fills_scales_but_needs_confirmation(tmp_path):
    sheets = {
        "Register": [
            ["Invented example"],
            ["Owner", "Risk ID", "Risk Description", "Likelihood", "Impact", "Score", "Status"],
            ["IT", "R-1", "Outage", "2 - Unlikely", "4 - Major", 8, "Open"],
            ["HR", "R-2", "Strike", "3 - Possible", "2 - Minor", 6, "Mitigated"],
        ],
        "Key": [
            ["Unlikely", "5% - 15%"],
            ["Possible", "15% - 45%"],
            ["Minor", "$10,000 - $50,000"],
            ["Major", "$1M - $3M"],
        ],
    }
    path = import_file(write_workbook(tmp_path, sheets), tmp_path)
    assert "not confirmed" in get_error_message(path)
    marked = find_marked_cells(openpyxl.load_workbook(path))
    assert marked["Probability: 2 - Unlikely"].value == "uniform(5%, 15%)"
    answers = {key: cell.value for key, cell in marked.items()}
    answers |= {"Scales confirmed": "yes", "Mitigated": "Open statuses"}
    expected = {"R-1": 0.1 * 2_000_000, "R-2": 0.3 * 30_000}
    assert read_means(fill_marked_cells(path, answers)) == approx(expected)


@pytest.mark.parametrize(
    ("text", "answers", "expected"),
    [
        (
            "Risk ID,Risk Description,Likelihood (H/M/L),Impact (H/M/L),Risk Score,Risk Owner\n"
            "A,Leak,High,Low,3,IT\n",
            ["8k", "50%", "Likelihood (H/M/L)=Probability", "Impact (H/M/L)=Loss"],
            4000,
        ),
        (
            "Risk,Probability,Loss low,Loss most likely,Loss high\nFire,10%,1000,4000,13000\n",
            ["bounds"],
            0.1 * compute_pert_mean(1000, 4000, 13_000),
        ),
        ("ID;Risk;Frequency;Loss\nA;Fire;2;12,500\n", ["point"], 25_000),
        ("Risk,ID,Frequency,Loss,Loss\nFire,A,2,100000,300000\n", ["D=ignore"], 600_000),
        ("ID,Risk,Frequency,Loss\nA,Fire,2,\nB,Flood,0.5,1000\n", ["3k"], 6500),
        (
            "All amounts in millions\nID,Risk,Frequency,Loss low,Loss high\nA,Fire,0.5,20,300\n",
            ["Loss low=Loss low (millions)", "Loss high=Loss high (millions)"],
            0.5 * compute_lognormal_mean(20e6, 300e6),
        ),
    ],
)
def test_each_marked_cell_is_needed(tmp_path, text, answers, expected):
    draft = build_draft(open_book(write_text_file(tmp_path, text)), ReadOptions(), None).draft
    draft.settings = [list(row) for row in draft.settings]
    cells = [(row, key) for table in draft.tables.values() for row in table.rows for key in row]
    cells += [(row, index) for row in draft.settings for index in (0, 1)]
    marked = [(row, key) for row, key in cells if isinstance(row[key], MarkedCell)]
    for (row, key), answer in zip(marked, answers, strict=True):
        with pytest.raises(api.InputError):
            read_book(draft.to_book(), ReadOptions())
        assert answer in (row[key].choices or [answer])
        row[key] = answer
    risks = read_book(draft.to_book(), ReadOptions()).risks
    assert sum(risk.annual_loss.mean for risk in risks) == approx(expected)


def test_error_that_the_copy_would_hide_is_raised(tmp_path):
    path = write_text_file(tmp_path, "ID,Risk,Frequency,Loss\nA,Fire,0.5,250,000\n")
    with pytest.raises(api.InputError, match="more cells than the header"):
        import_file(path, tmp_path)
    assert list(tmp_path.iterdir()) == [path]


def test_number_formats_keep_their_meaning(tmp_path):
    def set_formats(book):
        book["Risks"]["C2"].number_format = "0.0%"
        book["Risks"]["D2"].number_format = '"€"#,##0'

    sheets = {
        "Risks": [["ID", "Risk", "Probability (%)", "Loss"], ["A", "Fire", 0.125, 8000.5]],
        "Settings": [["Currency", "USD"], ["Exchange rate: EUR", 2]],
    }
    path = import_file(write_workbook(tmp_path, sheets, set_formats), tmp_path)
    assert compute_total(path) == approx(0.125 * 8000.5 * 2)


@pytest.mark.slow
def test_units_in_a_number_format_need_a_choice(tmp_path):
    def set_format(book):
        book["Risks"]["D2"].number_format = '#,##0"k"'

    sheets = {"Risks": [["ID", "Risk", "Frequency", "Loss"], ["A", "Fire", 0.5, 300]]}
    path = import_file(write_workbook(tmp_path, sheets, set_format), tmp_path)
    assert compute_total(fill_marked_cells(path, {"Map": "Loss=Loss (thousands)"})) == 150_000


def test_options_are_saved_and_column_letters_follow_their_columns(tmp_path):
    text = "Foo,Bar,Risk,Team\n0.5,1000,Fire,IT\n0.5,9000,Flood,HR\n"
    options = {"maps": ["A=Frequency", "Bar=Loss"], "where": "Team=IT"}
    path = import_file(write_text_file(tmp_path, text), tmp_path, **options)
    assert read_means(path) == {"Fire": 500}


def test_columns_are_kept_and_text_stays_text(tmp_path):
    def store_as_text(book):
        book["Risks"]["B2"].data_type = book["Risks"]["F1"].data_type = "s"

    rows = [
        ["ID", "Risk", "TEF", "Loss", "Reviewed", "=2+2"],
        ["007", "=1+1", 0.5, 1000, datetime.date(2026, 1, 2), "first\nsecond"],
        ["Total", None, None, 1000],
    ]
    path = import_file(write_workbook(tmp_path, {"Risks": rows}, store_as_text), tmp_path)
    sheet = openpyxl.load_workbook(path)["Risks"]
    assert [[cell.value for cell in row] for row in sheet["A1:F2"]] == [
        rows[0],
        ["007", "=1+1", 0.5, 1000, "2026-01-02", "first\nsecond"],
    ]
    assert (sheet["B2"].data_type, sheet["F1"].data_type) == ("s", "s")
    assert read_means(path) == {"007": 500}


@pytest.mark.slow
def test_command_keeps_files_and_permissions(tmp_path, riskxl):
    source = write_text_file(tmp_path, (CASES / "stages.csv").read_text())
    source.chmod(0o600)
    original, output_path = source.read_bytes(), tmp_path / "out.xlsx"
    done = riskxl("import", source, "--out", output_path, "--stage", "residual")
    assert "Nothing is left to fill" in done.stdout
    assert compute_total(output_path) == approx(5000)
    assert source.read_bytes() == original
    assert os.name == "nt" or stat.S_IMODE(output_path.stat().st_mode) == 0o600
    content = output_path.read_bytes()
    with pytest.raises(api.InputError, match="already exists"):
        api.import_register(source, output_path)
    assert output_path.read_bytes() == content


def test_file_that_is_no_register(tmp_path):
    with pytest.raises(api.InputError, match="not a risk register, but seems to be an incident"):
        import_file(CASES / "incident_log.csv", tmp_path)


@pytest.mark.parametrize("name", ["history_format_1.xlsx", "history_two_quarters.xlsx"])
@pytest.mark.slow
def test_history_lines_are_preserved(tmp_path, name):
    path = import_file(DATA / name, tmp_path)
    before, after = read_periods(DATA / name), read_periods(path)
    assert len(before) == 2
    for old, new in zip(before, after, strict=True):
        assert list(new.to_stored_lines()) == list(old.to_stored_lines())
        assert new.register.risks
    api.record_period(path, "Next")
    assert [period.label for period in read_periods(path)] == [*(p.label for p in before), "Next"]


@pytest.mark.slow
def test_history_of_a_text_file_is_copied(tmp_path):
    source = write_text_file(tmp_path, "ID,Risk,Frequency,Loss\nA,Fire,0.5,1000\n")
    api.record_period(source, "2026Q1")
    (period,) = read_periods(import_file(source, tmp_path))
    assert (period.label, period.portfolio.mean) == ("2026Q1", 500)


@pytest.mark.slow
@pytest.mark.parametrize("source", [DATA / "risk_register_first_release.xlsx", EXAMPLE])
def test_full_register_gives_identical_results(tmp_path, riskxl, source):
    before, after = (
        json.loads(riskxl("run", path, "--json").stdout)
        for path in (source, import_file(source, tmp_path))
    )
    assert before["risks"]
    assert after == before


@pytest.mark.slow
def test_sheet_calculates_after_confirmation(tmp_path):
    sheets = {
        "Log": [["Risk", "Likelihood", "Impact"], ["Outage", "Rare", "Major"]],
        "Key": [["Rare", "5% - 15%"], ["Major", "$1M - $3M"]],
    }
    path = import_file(write_workbook(tmp_path, sheets), tmp_path)
    cell = find_marked_cells(openpyxl.load_workbook(path))["Scales confirmed"]
    with libreoffice.open_workbook(path) as book:
        assert book.get("Overview!B5") == "Incomplete"
        assert book.get("Risks!F2") == ""
        book.set({f"Settings!{cell.coordinate}": "yes"})
        assert book.get("Overview!B5") == approx(200_000)
        assert book.get("Risks!F2") == approx(200_000)


@pytest.mark.slow
def test_riskquant(samples, tmp_path):
    with (source := samples / "riskquant_input.csv").open() as lines:
        expected = {
            risk_id: float(rate) * compute_lognormal_mean(float(low), float(high))
            for risk_id, _, rate, low, high in csv.reader(lines)
        }
    assert read_means(import_file(source, tmp_path)) == approx(expected)


@pytest.mark.slow
def test_quantrr(samples, tmp_path):
    source, estimates = samples / "quantrr_widgetsys.xlsx", defaultdict(list)
    for plan, risk, _, rate, _, high, low in openpyxl.load_workbook(source)["Estimates"].values:
        if plan == "Replace" and (rate or low):
            estimates[risk].append((rate, low and compute_lognormal_mean(low, high)))
    expected = {}
    for risk, pairs in estimates.items():
        mean_rate, mean_loss = (fmean(filter(None, column)) for column in zip(*pairs, strict=True))
        expected[risk] = fmean((rate or mean_rate) * (loss or mean_loss) for rate, loss in pairs)
    answers = {"Where": "Treatment=Replace", "Map": "Most Likely=ignore"}
    assert read_means(fill_marked_cells(import_file(source, tmp_path), answers)) == approx(expected)


@pytest.mark.slow
def test_collector(samples, tmp_path):
    path = import_file(samples / "collector_scenario_answers.csv", tmp_path)
    expected = {f"RS-{number:02}": 25 * 1_500_000 for number in range(1, 57)}
    expected["RS-01"] = (4 * 25 + 20) / 5 * 1_500_000
    assert read_means(fill_marked_cells(path, {"Ends": "bounds"})) == approx(expected)


@pytest.mark.slow
def test_evaluator_sheets_are_assessed_together(samples, tmp_path):
    source = samples / "evaluator_survey.xlsx"
    with (samples / "evaluator_qualitative_mappings.csv").open() as lines:
        scales = {(kind, label): ends[:3] for kind, label, *ends in csv.reader(lines)}
    answers = {"Where": None, "Map": "TC=ignore"} | {
        f"{factor}: {label.title()}": f"pert({', '.join(ends)})"
        for (kind, label), ends in scales.items()
        if (factor := {"tef": "Frequency", "lm": "Loss"}.get(kind))
    }
    expected = {
        row[5]: compute_pert_mean(*map(float, scales["tef", row[2].lower()]))
        * compute_pert_mean(*map(float, scales["lm", row[4].lower()]))
        for sheet in openpyxl.load_workbook(source).worksheets[3:]
        for row in sheet.values
        if str(row[5]).startswith("RS-")
    }
    assert len(expected) == 56
    assert read_means(fill_marked_cells(import_file(source, tmp_path), answers)) == approx(expected)
