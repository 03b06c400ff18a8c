"""Registers in other people's layouts, and the figures that riskxl's advice leads to."""

from pathlib import Path

import pytest
from pytest import approx

from riskxl.ingest import RegisterReadError
from riskxl.ingest.survey import survey_book
from riskxl.io.readers import open_book
from tests.support.register_files import (
    get_error_message,
    read,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)

CASES = Path(__file__).parents[1] / "data" / "reading"


def follow_advice(path):
    """The total mean under each option that the errors suggest, by the option's value."""
    with pytest.raises(RegisterReadError) as caught:
        read(path)
    options = [option for error in caught.value.diagnostics for option in error.remedy.options]
    return {
        value: sum(read_means(path, **{name: value if name == "stage" else [value]}).values())
        for name, value in options
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("control_strength.csv", 30_622),
        ("exposure_factor.csv", 50_000),
        ("triangular.csv", 85_000),
        ("loss_forms.csv", 75_000),
        ("own_scales_sheet.xlsx", 165_000),
    ],
)
def test_common_layouts_need_no_options(name, expected):
    assert sum(read_means(CASES / name).values()) == approx(expected, abs=0.5)


def test_suggested_options_give_the_right_figures():
    expected = {"inherent": 500_000, "current": 60_000, "residual": 5_000}
    assert follow_advice(CASES / "stages.csv") == approx(expected)
    assert follow_advice(CASES / "opportunity.csv") == approx({"ID!=2": 20_000})


@pytest.mark.parametrize(
    ("name", "advice", "edits", "expected"),
    [
        ("opportunity.csv", "##", {"2,Cheaper": "##2,Cheaper"}, 20_000),
        (
            "secondary_only.csv",
            '"Secondary chance": 100%',
            {",SL": ",SL,Secondary chance", ",30000": ",30000,100%"},
            230_000,
        ),
        (
            "family_columns.csv",
            "poisson(mean=1.5) and lognormal(mu=11, sigma=0.8)",
            {
                "SevParam2": "SevParam2,Frequency,Loss",
                ",0.8": ',0.8,poisson(mean=1.5),"lognormal(mu=11, sigma=0.8)"',
            },
            123_682,
        ),
    ],
)
def test_suggested_edits_give_the_right_figures(tmp_path, name, advice, edits, expected):
    assert advice in get_error_message(CASES / name)
    text = (CASES / name).read_text()
    for old, new in edits.items():
        text = text.replace(old, new)
    assert sum(read_means(write_text_file(tmp_path, text)).values()) == approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("header", "stages"),
    [
        ("ID,Probability 2026,Loss 2026,Probability 2027,Loss 2027", ("2026", "2027")),
        ("ID,Probability,Loss,Residual probability,Residual loss", ("unlabelled", "residual")),
        ("ID,Probability,Loss,Probability,Loss", ("1", "2")),
        (",Plan A,,Plan B,\nID,Probability,Loss,Probability,Loss", ("plan a", "plan b")),
        (
            "ID,Probabilité brute,Perte brute,Probabilité nette,Perte nette",
            ("inherent", "residual"),
        ),
    ],
)
def test_repeated_columns_are_chosen_as_a_set(tmp_path, header, stages):
    path = write_text_file(tmp_path, f"{header}\nR1,50%,9000,10%,7000\n")
    assert follow_advice(path) == approx(dict(zip(stages, (4500, 700), strict=True)))


def test_stages_are_never_mixed(tmp_path):
    path = write_text_file(tmp_path, "ID,Inherent probability,Residual loss\nR1,50%,9000\n")
    assert "no stage has both" in get_error_message(path)
    assert "no column is known as Loss" in get_error_message(path, stage="inherent")


@pytest.mark.parametrize(
    "header",
    [
        "Risiko;Eintrittswahrscheinlichkeit (%);Schadenshöhe in TEUR",
        "Nom du risque;Probabilité d'occurrence (%);Impact financier (k€)",
        "Riesgo;Probabilidad (%);Pérdida (miles de EUR)",
        "Risco;Probabilidade (%);Perda em milhares",
        "Risk Description;Current Assessment Likelihood (%);Current Assessment Impact ($k)",
    ],
)
def test_headers_in_other_languages(tmp_path, header):
    assert read_means(write_text_file(tmp_path, f"{header}\nA;20;300\n")) == approx({"A": 60_000})


def test_messages_for_other_cases():
    assert "Warning: Scales is not read" in read_notes(CASES / "own_scales_sheet.xlsx")
    assert get_error_message(CASES / "scores.csv").count("seems to hold scores") == 2
    assert "seems to be an incident log" in get_error_message(CASES / "incident_log.csv")
    assert "<stage: inherent> or <stage: residual>" in get_error_message(CASES / "empty_twin.csv")
    assert read_means(CASES / "ref_id_before.csv") == read_means(CASES / "ref_id_after.csv")


def test_survey_lists_the_labels_of_every_stage():
    survey = survey_book(open_book(CASES / "empty_twin.csv"))
    assert [q.choices for q in survey.questions] == [(("Stage", "inherent"), ("Stage", "residual"))]
    labels = {entry.label for entry in survey.scale_entries}
    assert labels == {"Likely", "Possible", "Unlikely", "Major", "Minor"}


def test_survey_takes_ranges_from_a_legend(tmp_path):
    sheets = {
        "Risks": [["ID", "Likelihood", "Impact"], ["A", 2, 4], ["B", 1, 5]],
        "Key": [[1, "Rare", "<10%"], [2, "Possible", "10-30%"], [4, "$1M - $5M"], [5, "> $5M"]],
    }
    entries = survey_book(open_book(write_workbook(tmp_path, sheets))).scale_entries
    assert entries[1].legend_text == "> $5M"
    sheets["Scales"] = [["Factor", "Label", "Value"]]
    sheets["Scales"] += [[str(e.factor), e.label, e.value or "8M"] for e in entries]
    assert read_means(write_workbook(tmp_path, sheets)) == approx({"A": 600_000, "B": 400_000})
