"""The figures and wording of the report's sections, against closed forms."""

import datetime
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.backtest import Forecast, backtest_forecasts
from riskxl.register.model import Incident
from riskxl.reports.assembly import build_full_report
from riskxl.reports.content import BarChart, LineChart, Table, Text
from riskxl.reports.sections import breakdowns, controls, results, uncertainty
from riskxl.reports.sections.risk_map import build_risk_map_section, choose_label_sides
from riskxl.reports.sections.risk_sheets import build_top_risks_section
from tests.support.model_registers import analyze_risks, make_control, make_risk
from tests.support.report_registers import save_feature_register

RISK = make_risk("A", frequency=2, loss=1000)


def filter_blocks(blocks, block_type):
    return [block for block in blocks if isinstance(block, block_type)]


def join_summary_text(report):
    return " ".join(map(str, filter_blocks(report.sections[0].blocks, Text)))


def test_title_and_commentary_come_from_settings():
    analysis = analyze_risks(
        RISK,
        organisation="Example Ltd",
        prepared_by="The risk team",
        commentary="A quiet quarter.",
        as_of=datetime.date(2020, 3, 31),
    )
    report = build_full_report(analysis, "register.xlsx")
    assert report.title == "Risk report: Example Ltd, 31 March 2020"
    assert report.subtitle == "Prepared by The risk team  ·  register.xlsx  ·  1 risk"
    assert join_summary_text(report).startswith("A quiet quarter.")


def test_summary_has_no_technical_terms_and_distinct_strokes(report):
    assert report.title == "Risk report: Quarter ending 6"
    assert not re.search("tvar|standard error|--", join_summary_text(report), re.IGNORECASE)
    assert "After insurance" in join_summary_text(report)
    (chart,) = filter_blocks(report.sections[0].blocks, LineChart)
    assert len({series.stroke for series in chart.series}) == len(chart.series) == 4


def test_horizon_is_named_and_the_summary_stays_annual():
    analysis = RegisterAnalysis(analyze_risks(RISK).register, years=5, statistics=("p80",))
    table = results.build_ranking_table(analysis)
    assert (table.title, table.header[-1]) == ("Risks by expected loss over 5 years", "p80")
    assert table.total[-1].value == pytest.approx(1000 * stats.poisson.ppf(0.8, 10))
    report = build_full_report(analysis, "")
    assert report.sections[0].blocks[0].tiles[0].amount.value == pytest.approx(2000)
    assert "Over 5 years, expected loss is 10.0k" in join_summary_text(report)


def test_materiality_matches_a_poisson_count():
    analysis = analyze_risks(RISK, make_risk("B", frequency=9, loss=10), materiality_threshold=500)
    table, _ = breakdowns.iter_materiality_blocks(analysis, analysis.materiality)
    assert [row[2].value for row in table.rows] == pytest.approx([1 - np.exp(-2), 0])
    assert "is 86.5% within a year" in join_summary_text(build_full_report(analysis, ""))


def test_risk_map_plots_loss_events_against_their_mean_loss():
    risk = make_risk(
        "A", frequency="1 to 4", vulnerability=0.5, loss=1000, secondary_chance=0.2,
        secondary_loss=5000,
    )  # fmt: skip
    chart, _, table = build_risk_map_section(analyze_risks(risk)).blocks
    frequency = risk.estimates["Frequency"].mean
    assert chart.series[-1].points == [pytest.approx((frequency / 2, 2000))]
    assert (table.rows[0][3], table.rows[0][5]) == ("0.500 to 2.00", "1.00k to 6.00k")
    contours = [series for series in chart.series if series.stroke == "dotted"]
    assert contours
    for series in contours:
        products = [rate * loss for rate, loss in series.points]
        assert products == pytest.approx([products[0]] * len(products))


def test_risk_map_counts_omitted_risks_and_replaces_formula_like_ids():
    risks = make_risk("=A!B1", frequency=1, loss=10), make_risk("B", frequency=0, loss=10)
    chart, note, _ = build_risk_map_section(analyze_risks(*risks)).blocks
    assert chart.series[-1].label.text == "1"
    assert "Left out: 1 risk" in note.text


def test_labels_of_coincident_points_take_different_sides():
    assert len(set(choose_label_sides([(0.5, 0.5)] * 4, ["R01"] * 4))) == 4


def test_risk_sheet_curve_matches_a_poisson_count():
    control = make_control("C", 100, ("A", "frequency", 0.5), in_place=True)
    (panel,) = build_top_risks_section(analyze_risks(RISK, controls=(control,))).blocks
    losses, probabilities = np.transpose(panel.chart.series[0].points)
    assert probabilities == pytest.approx(stats.poisson.sf(losses // 1000, 1), abs=1e-6)
    assert dict(panel.fields)["Controls"].endswith("(in place): estimated to cut Frequency by 50%.")


def test_business_case_counts_the_one_off_cost():
    control = replace(make_control("C", 200, ("A", "frequency", 0.5)), one_off_cost=1200)
    section = controls.build_controls_section(analyze_risks(RISK, controls=(control,)))
    row = filter_blocks(section.blocks, Table)[-1].rows[0]
    # It removes 1,000 a year, so it nets 800: 2,400 over three years.
    assert list(map(str, row[2:])) == ["1.20k", "1.20k", "1.50 years", "100%"]


def test_tornado_omits_event_variability():
    risk = make_risk("A", frequency="1 to 4", loss="1k to 90k")
    blocks = uncertainty.build_uncertainty_section(analyze_risks(risk)).blocks
    assert [bar.label for bar in filter_blocks(blocks, BarChart)[0].bars] == ["Frequency: A Risk A"]
    assert [table.rows[0][2] for table in filter_blocks(blocks, Table)] == ["Frequency", "Loss"]


@pytest.mark.parametrize(("incident_count", "is_outside"), [(2, False), (9, True)])
def test_summary_reports_a_year_outside_its_forecast(incident_count, is_outside):
    dates = {"as_of": datetime.date(2020, 12, 31), "incident_log_start": datetime.date(2020, 1, 1)}
    incidents = [
        Incident(f"I{index}", datetime.date(2020, 5, 1 + index), "A", 1000)
        for index in range(incident_count)
    ]
    incidents.append(Incident("X", datetime.date(2020, 6, 1), None, 700))
    register = replace(analyze_risks(RISK, **dates).register, incidents=tuple(incidents))
    forecast = Forecast("2019", datetime.date(2019, 12, 31), analyze_risks(RISK).register)
    backtest = backtest_forecasts(register, [forecast])
    report = build_full_report(RegisterAnalysis(register), "", backtest=backtest)
    expected = "cost 9.00k, above the 90% range of 0 to 5.00k forecast in 2019"
    assert (expected in join_summary_text(report)) == is_outside
    sections = {section.name: section.blocks for section in report.sections}
    assert sections["Movement"][0].series[-1].points == [(0, 1000 * incident_count)]
    assert sections["Evidence"][-1].text.startswith("1 incident, costing 700, matched no")


@pytest.mark.slow
def test_register_with_every_feature_reports_typed_values(tmp_path):
    path = save_feature_register(tmp_path / "register.xlsx", 3)
    report = build_full_report(RegisterAnalysis(load_register(path)), "", read_periods(path))
    sections = {section.name: section.blocks for section in report.sections}
    assert report.title == "Risk report: Example Retail Group, 2026-Q4"
    assert (
        sections["Movement"][1].rows[0][3].startswith("Was Expert A: 3 to 7\nNow Expert A: 4 to 9")
    )
    assert (
        dict(sections["Top risks"][0].fields)["Frequency"] == "Expert A: 4 to 9\nExpert B: 1 to 3"
    )
    titles = [table.title for table in filter_blocks(sections["Breakdowns"], Table)]
    assert titles == ["By business unit", "By form of loss", "Material events"]
    # The pass rate fell from 45% to 9%, against an estimated reduction of 30% to 80%.
    assert filter_blocks(sections["Controls"], Table)[-1].rows[0][-1] == "Better than estimated"
