"""Confidence columns, other tools' exports and pasted incident logs. All data is invented."""

import datetime
from pathlib import Path

import pytest
from pytest import approx

from tests.support.register_files import (
    compute_lognormal_mean,
    get_error_message,
    read,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)

CASES = Path(__file__).parents[1] / "data" / "reading"


@pytest.mark.parametrize(
    "header", ["Confidence", "Confidence level (%)", "Loss confidence (%)", "CI", "Konfidenzniveau"]
)
def test_confidence_level_applies_row_by_row(tmp_path, header):
    levels = {"A": ("80%", 0.9), "B": ("0.95", 0.975), "C": ("50", 0.75), "D": ("", 0.95)}
    rows = "".join(f"{key},1,1000,9000,{text}\n" for key, (text, _) in levels.items())
    path = write_text_file(tmp_path, f"ID,Frequency,Loss low,Loss high,{header}\n{rows}")
    expected = {key: compute_lognormal_mean(1000, 9000, p) for key, (_, p) in levels.items()}
    assert read_means(path) == approx(expected)
    assert "may affect the results" not in read_notes(path)


def test_repeated_gamma_columns_apply_to_the_factor_on_their_left(tmp_path):
    header = "ID,TEF min,TEF ML,TEF max,Gamma,Loss min,Loss ML,Loss max,Gamma"
    path = write_text_file(tmp_path, f"{header}\nA,1,2,9,2,1000,2000,9000,8\n")
    assert read_means(path) == approx({"A": (1 + 2 * 2 + 9) / 4 * (1000 + 8 * 2000 + 9000) / 10})


def test_confidence_label_beside_an_interval_is_reported(tmp_path):
    path = write_text_file(tmp_path, "ID,Frequency,Low,High,Confidence\nA,1,1000,9000,Medium\n")
    assert 'may affect the results: "Confidence"' in read_notes(path)
    path.write_text(path.read_text() + "B,1,1000,9000,80%\n")
    assert "is not a confidence level" in get_error_message(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "ID;Priority;Risk Description;Current Assessment;;;Risk Response Cost;Status\n"
            ";;;Likelihood;Impact;Exposure Rating;;\n1;2;Theft;25%;$200,000;$50,000;$10,000;Open",
            50_000,
        ),
        (
            "ID;Status;Subject;Current Likelihood;Current Impact\n1;Mgmt Reviewed;A;20%;50000",
            10_000,
        ),
        (
            "Código;Estado;Frecuencia anual;Pérdida;Pérdida secundaria;"
            "Probabilidad de pérdida secundaria\nR1;Abierto;0,5;30.000 €;100.000 €;10%",
            20_000,
        ),
        (
            "Código;Probabilidade;Impacto financeiro (R$ mil);Suscetibilidade\nR1;2,5%;1.200;50%",
            15_000,
        ),
    ],
)
def test_exports_need_no_options(tmp_path, text, expected):
    assert sum(read_means(write_text_file(tmp_path, text)).values()) == approx(expected)


def test_foreign_secondary_loss_is_not_dropped(tmp_path):
    path = write_text_file(tmp_path, "Nr.;Häufigkeit;Schaden;Folgeschaden\n1;2;10000;5000\n")
    assert "no Secondary chance" in get_error_message(path)


def test_incidents_have_their_own_decimal_mark_and_date_order(tmp_path):
    sheets = {
        "Risks": [["ID", "Frequency", "Loss"], ["A", "0,5", "10.000"]],
        "Settings": [["As of", "31/12/2026"]],
        "Incidents": [["Date", "Risk ID", "Loss"], ["03/04/2026", "A", "2,500"]],
    }
    assert "the day or the month could come first" in get_error_message(
        write_workbook(tmp_path, sheets)
    )
    for order, expected in ("dmy", (4, 3)), ("mdy", (3, 4)):
        settings = {"Settings": [["As of", "2026-12-31"], ["Date order", order]]}
        sheets["Incidents"][1][2] = 2500
        (incident,) = read(write_workbook(tmp_path, sheets | settings)).incidents
        assert incident.date == datetime.date(2026, *expected)
    sheets["Incidents"][1][2] = "2,500"
    sheets["Incidents"].append(["03/25/2026", "A", "1,200.50"])
    register = read(write_workbook(tmp_path, sheets))
    assert register.risks[0].annual_loss.mean == approx(5000)
    assert [(incident.date, incident.loss) for incident in register.incidents] == [
        (datetime.date(2026, 3, 4), 2500),
        (datetime.date(2026, 3, 25), 1200.5),
    ]


def test_compare_attributes_a_rate_change_of_forms_of_loss(cli, tmp_path):
    risks = [
        ["ID", "Frequency", "Response loss", "Reputation loss", "Replacement loss"],
        ["A", 2, "EUR 5000", "EUR 1000", 0],
    ]
    paths = [
        write_workbook(
            tmp_path,
            {"Risks": risks, "Settings": [["Currency", "USD"], ["Exchange rate: EUR", rate]]},
        ).rename(tmp_path / f"{name}.xlsx")
        for name, rate in (("old", 1.1), ("new", 1.2))
    ]
    (change,) = cli("compare", *paths, "--json").json["changes"]
    assert "exchange rate" in change["cause"]
    assert change["amount"] == approx(1200)


def test_compare_matches_renamed_risks_by_ref_id(cli):
    result = cli("compare", CASES / "ref_id_before.csv", CASES / "ref_id_after.csv", "--json").json
    assert (result["before"], result["after"], result["changes"]) == (60_000, 60_000, [])


def test_ignored_threat_capability_is_reported(tmp_path):
    path = write_text_file(tmp_path, "ID,TEF,TC,Loss\nA,2,60%,5000\n")
    assert "If every event that the frequency counts causes a loss" in get_error_message(path)
    assert "so Vulnerability is 100%" in read_notes(path, maps=["TC=ignore"])
