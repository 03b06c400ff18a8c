"""Whatever a register states is applied or refused, with no options given."""

import datetime
import re
import zipfile
from math import inf
from pathlib import Path

import pytest
from pytest import approx

from riskxl.register.model import Factor
from tests.support.libreoffice import convert
from tests.support.register_files import (
    get_error_message,
    read,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)

CASES = Path(__file__).parents[1] / "data" / "defaults"
RISKS = [["ID", "Frequency", "Loss"], ["R1", 2, 500]]
CONTROL_HEADER = ["ID", "Risk ID", "Factor", "Reduction", "Status", "In place since"]
EVIDENCE_HEADER = ["ID", "Risk ID", "Factor", "Events", "Years", "Date"]


def write_csv(directory, *lines):
    return write_text_file(directory, "\n".join(lines) + "\n")


def write_dated_register(directory, start=None, end=None, settings=()):
    sheets = {
        "Risks": RISKS,
        "Controls": [CONTROL_HEADER, ["C1", "R1", "Loss", 0.5, "In place", start]],
        "Evidence": [EVIDENCE_HEADER, ["E1", "R1", "Frequency", 1, 1, end]],
        "Settings": list(settings),
    }
    return write_workbook(directory, sheets)


@pytest.mark.parametrize(
    ("cell", "first", "last"),
    [
        (2026, "2026-01-01", "2026-12-31"),
        ("Q2 2026", "2026-04-01", "2026-06-30"),
        ("2026-H2", "2026-07-01", "2026-12-31"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        (46023, "2026-01-01", "2026-01-01"),
        (datetime.datetime(2026, 3, 4, 9), "2026-03-04", "2026-03-04"),
    ],
)
def test_period_starts_a_control_and_ends_evidence(tmp_path, cell, first, last):
    register = read(write_dated_register(tmp_path, cell, cell))
    assert (str(register.controls[0].start_date), str(register.evidence[0].date)) == (first, last)


@pytest.mark.parametrize("cell", ["soon", "2026/27", 12, datetime.date(1905, 7, 18), 2026.5])
def test_invalid_start_date_is_refused(tmp_path, cell):
    assert get_error_message(write_dated_register(tmp_path, cell)).startswith("Controls!F2: ")


def test_date_order_is_shared_between_sheets(tmp_path):
    (control,) = read(write_dated_register(tmp_path, "01/02/2026", "31/12/2026")).controls
    assert (str(control.start_date), str(control.start_date_cell)) == ("2026-02-01", "Controls!F2")


def test_evidence_after_as_of_is_refused(tmp_path):
    path = write_dated_register(tmp_path, "always", "2026-Q3", [["As of", "2026-08-15"]])
    assert get_error_message(path).startswith(
        "Evidence!F2: the evidence ends on 2026-09-30, after As of"
    )


@pytest.mark.parametrize(
    ("cell", "years"),
    [(2, 2), ("6 months", 0.5), ("2 quarters", 0.5), ("90 days", 90 / 365.25), ("Never", inf)],
)
def test_half_life_is_in_years(tmp_path, cell, years):
    settings = [["Evidence half-life", cell], ["Organisation", "Example Ltd"]]
    found = read(write_dated_register(tmp_path, settings=settings)).settings
    assert (found.evidence_half_life, found.organisation) == (approx(years), "Example Ltd")


@pytest.mark.parametrize(
    "setting",
    [["Evidence half-life", 0], ["Evidence half-life", "2 moons"], ["Deductible", 5000]],
)
def test_invalid_setting_is_refused(tmp_path, setting):
    assert re.match(
        "Settings![AB]1: ", get_error_message(write_dated_register(tmp_path, settings=[setting]))
    )


def test_one_event_fits_in_a_quarter():
    evidence = read(CASES / "probability_by_quarter.xlsx").evidence
    assert (1, 0.25) in [(row.events, row.years) for row in evidence]


def test_each_expert_is_a_complete_model():
    (risk,) = read(CASES / "experts.csv").risks
    assert risk.annual_loss.mean == approx(200_000)
    assert [str(expert.cells[Factor.LOSS]) for expert in risk.experts] == ["Risks!E2", "Risks!E3"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["A,3,1,,100,x", "B,1,1,,500,y"], 200),
        (["A,0,1,,100,", "B,2,1,,500,"], 500),
        (["A,,2,,100,", "B,,,50%,1000,", "C,,,,,Abstained"], 350),
    ],
)
def test_experts_are_weighted(tmp_path, rows, expected):
    header = "ID,Expert,Weight,Frequency,Probability,Loss,Rationale"
    assert read_means(write_csv(tmp_path, header, *(f"R1,{r}" for r in rows))) == {
        "R1": approx(expected)
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["A,3,1,100", "B,,1,500"], "C3: Weight is blank"),
        (["A,0,1,100", "B,0,1,500"], "C2: every Weight of this risk is 0"),
        (["A,-1,1,100", "B,2,1,500"], "C2: -1 is negative"),
        (["A,0,1,100", "B,2,1,"], "the loss is missing"),
        ([",0.5,1,100"], "C2: Weight is 0.5, but the row names no Expert"),
    ],
)
def test_invalid_weights_are_refused(tmp_path, rows, message):
    path = write_csv(tmp_path, "ID,Expert,Weight,Frequency,Loss", *(f"R1,{r}" for r in rows))
    assert message in get_error_message(path)


def test_treatments_are_not_experts():
    path = CASES / "treatments.csv"
    assert "<where: Treatment=None>" in get_error_message(path)
    assert read_means(path, where=["Treatment=None"]) == {
        "Account takeover": approx(105e3, rel=0.01)
    }


@pytest.mark.parametrize(("header", "cell"), [("Year", "2026"), ("Stage", ""), ("Site", "Leeds")])
def test_variants_are_not_experts(tmp_path, header, cell):
    path = write_csv(tmp_path, f"ID,SME,{header},Rate,Loss", f"R1,A,{cell},1,70", "R1,B,b,1,90")
    assert f"<where: {header}={cell}>" in get_error_message(path)
    assert read_means(path, maps=[f"{header}=ignore"]) == {"R1": approx(80)}


def test_frequency_unit_is_applied():
    assert sum(read_means(CASES / "frequency_unit.csv").values()) == approx(325_000)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Frequency,Per,Loss", "2,quarter,100", 800),
        ("Frequency,Loss,Unit", "2,100,events/month", 2400),
        ("Frequency,,Loss", "2,pro Monat,100", 2400),
        ("Frequency,Unit,Loss,Unit", "2,monthly,3,$k", 72_000),
        ("Frequency,Loss,Loss units", "2,3,millions", 6e6),
        ("Frequency,Loss ($k),Loss unit", "2,3,thousands", 6000),
        ("Frequency,Min,Mode,Max,Unit", "2,10,40,130,thousands", 100_000),
        ("Probability,Probability unit,Loss", "20,%,1000", 200),
        ("Frequency,Loss,Review frequency", "2,100,Monthly", 200),
        ("Unit,Frequency,Loss,Business unit", "Finance,2,100,Retail", 200),
        ("Frequency,Frequency basis,Loss", "2,Incident log,100", 200),
    ],
)
def test_unit_columns(tmp_path, header, row, expected):
    assert read_means(write_csv(tmp_path, f"ID,{header}", f"R1,{row}")) == {"R1": approx(expected)}


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("Frequency,Frequency unit,Loss", ["2,per sprint,100"], "not a unit of Frequency"),
        ("Frequency,Unit,Loss", ["10,years,100"], "not a unit of Frequency"),
        ("Frequency,Loss,Loss unit", ["2,100,per month"], "not a unit of Loss"),
        ("Frequency,Unit,Loss", ["2,per month,100", "2,,100"], "Risks!C3 is blank"),
        ("Frequency per year,Unit,Loss", ["2,per month,100"], "contradicts"),
        ("Probability,Period,Loss", ["20%,per month,100"], "must be for a year"),
        ("Probability,Loss,Time horizon", ["20%,100,5 years"], "not a unit of Probability"),
        ("Frequency,Loss,Loss multiplier", ["2,100,1.5"], "not a unit of Loss"),
        ("Frequency,Loss", ['2,"pert(50.000, 90.000, 800.000)"'], "is ambiguous"),
        ("Rate,Loss,SLEF,SLM ($k)", ["0.2,250.000,10%,70"], "is ambiguous"),
        ("Frequency,Takt,Loss", ["2,per month,100"], "<maps: Takt=Frequency unit>"),
        ("Rate,Loss,Loss unit,SLEF,SLM", ["2,10,thousands,10%,50"], "secondary loss has none"),
        ("Frequency,Loss P5,Loss mode,Loss P95", ["1,100,200,900"], "cannot be fitted"),
        ("Frequency,Loss P5,Loss P95,Loss mean", ["1,100,900,200"], "states a mean"),
        ("Frequency,P10,P50,P90", ["1,100,950,900"], "is not above"),
        ("Frequency,Loss", ["0.2,50.000 € to 800.000 €"], "is ambiguous"),
        ("Frequency,Loss", ["0.2,250.000"], "is ambiguous"),
        ("Frequency,Loss", ['"0,2","$250,000"'], "is ambiguous"),
        ("Frequency,Loss,Active?", ["2,100,Yes", "2,100,No"], "<where: Active?!=No>"),
        ("Frequency,Loss,Lifecycle", ["2,100,Retired"], "<where: Lifecycle!=Retired>"),
    ],
)
def test_inconsistent_input_is_refused(tmp_path, header, rows, message):
    path = write_csv(tmp_path, f"ID,{header}", *(f"R{n},{row}" for n, row in enumerate(rows)))
    assert message in get_error_message(path)


def test_three_percentiles_are_fitted():
    loss = read(CASES / "three_percentiles.csv").risks[0].estimates[Factor.LOSS]
    assert [loss.ppf(p) for p in (0.1, 0.5, 0.9)] == approx([10_000, 200_000, 300_000])


@pytest.mark.parametrize(
    ("header", "row", "quantiles"),
    [
        ("P5,P25,P50,P75,P95", "10,50,70,90,400", {0.05: 10, 0.25: 50, 0.75: 90, 0.95: 400}),
        ("Loss P99,Loss P50,Loss P90", "900,70,200", {0.5: 70, 0.9: 200, 0.99: 900}),
        ("Loss P10,Median,Loss P90", "10,80,90", {0.1: 10, 0.5: 80, 0.9: 90}),
        ("P10,P50,P90", "10,,90", {0.1: 10, 0.5: 30}),
        ("Min,Median,Max", "0,30,100", {0.5: 30}),
    ],
)
def test_every_stated_percentile_is_fitted(tmp_path, header, row, quantiles):
    (risk,) = read(write_csv(tmp_path, f"ID,Frequency,{header}", f"R1,1,{row}")).risks
    assert [risk.estimates[Factor.LOSS].cdf(x) for x in quantiles.values()] == approx([*quantiles])


def test_percentiles_of_a_probability(tmp_path):
    path = write_csv(tmp_path, "ID,Rate,Vuln P5,Vuln P50,Vuln P95,Loss", "R1,1,10%,80%,95%,100")
    vulnerability = read(path).risks[0].estimates[Factor.VULNERABILITY]
    assert (vulnerability.ppf(0.5), vulnerability.support[1]) == approx((0.8, 1))


@pytest.mark.parametrize("condition", ["ID!=R1", "ID <> r1", "A != R1"])
def test_where_excludes(condition):
    assert sum(read_means(CASES / "where_not.csv", where=[condition]).values()) == approx(200_000)


@pytest.mark.parametrize(
    "condition", ["Loss>=100000", "Loss<=100000", "Loss>1", "!ID=R1", "ID~=R1"]
)
def test_where_refuses_other_operators(condition):
    assert "no other operators" in get_error_message(CASES / "where_not.csv", where=[condition])


def test_hash_before_a_number(tmp_path):
    assert get_error_message(CASES / "hash_number.csv").startswith('Risks!A3: "#2" is ambiguous')
    path = write_csv(tmp_path, "ID,Rate,Loss", "#1,1,70", "##2,1,80", "#3,1,90")
    assert read_means(path) == {"#1": 70, "#3": 90}


def test_german_statuses():
    assert read_means(CASES / "status_german.csv", maps=["C=Probability", "D=Loss"]) == {
        "1": 20_000
    }


def test_statuses_in_other_languages(tmp_path):
    statuses = ["en cours", "Clôturé", "Cerrado", "3 - Fechado", "Open - in treatment"]
    path = write_csv(
        tmp_path, "ID,Statut,Rate,Loss", *(f"R{n},{s},1,70" for n, s in enumerate(statuses))
    )
    assert list(read_means(path)) == ["R0", "R4"]


@pytest.mark.parametrize("status", ["Gesloten", "Mitigated", "✅", "Open (duplicate)"])
def test_unknown_status_is_refused_until_classed(tmp_path, status):
    rows = [["ID", "Status", "Rate", "Loss"], ["R1", "Open", 1, 70], ["R2", status, 1, 90]]
    path = write_workbook(tmp_path, {"Risks": rows})
    assert "could be open or closed" in get_error_message(path)
    assert list(read_means(path, open_statuses=[status])) == ["R1", "R2"]
    path = write_workbook(
        tmp_path, {"Risks": rows, "Settings": [["Closed statuses", f"Done, {status}"]]}
    )
    assert list(read_means(path)) == ["R1"]


@pytest.mark.parametrize("kind", [None, "ods", "xls"])
def test_hidden_rows_are_counted_and_reported(tmp_path, kind):
    def hide_row(book):
        book["Risks"].row_dimensions[3].hidden = True

    path = write_workbook(tmp_path, {"Risks": [*RISKS, ["R2", 1, 70]]}, hide_row)
    path = convert(path, kind) if kind else path
    assert read_means(path) == {"R1": 1000, "R2": 70}
    assert re.search("^Warning: hidden .* row 3\\.", read_notes(path), re.MULTILINE)


def test_stale_formulas_are_refused(tmp_path):
    assert re.fullmatch(
        "Risks!C3: .* manual calculation.*", get_error_message(CASES / "stale_manual.xlsx")
    )
    path = tmp_path / "calculated_on_saving.xlsx"
    with zipfile.ZipFile(CASES / "stale_manual.xlsx") as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b' calcOnSave="0"', b""))
    assert sum(read_means(path).values()) == 200_000


def test_row_wider_than_a_spreadsheet_is_refused(tmp_path):
    assert "over 16,384 columns" in get_error_message(write_text_file(tmp_path, "," * 1_000_000))


def test_row_that_sums_the_others_is_refused(tmp_path):
    path = write_csv(tmp_path, "Risk,Rate,Loss", "Fire,1,70", "Flood,1,30", "Total perils,2,100")
    assert "would count them twice" in get_error_message(path)
