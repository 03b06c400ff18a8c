"""A report's content model: the summary, the trend and the waterfall."""

import pytest
from scipy import stats

from riskxl import __version__
from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.register.analysis import RegisterAnalysis
from riskxl.reports.assembly import build_full_report
from riskxl.reports.content import Axis, LineChart, Percentage, SideBySide, Table
from tests.support.model_registers import CONTROL_COLUMNS, save_workbook
from tests.support.register_workbooks import edit_cells


def build_report_for(path):
    return build_full_report(RegisterAnalysis(load_register(path)), path.name, read_periods(path))


def find_blocks(report, kind):
    return [b for section in report.sections for b in section.blocks if isinstance(b, kind)]


@pytest.fixture
def two_periods(cli, tmp_path):
    """Every loss is 1,000, so a year's loss is 1,000 times a Poisson count: of mean 15, then 12."""
    risks = [["A", 2, 1000], ["B", 10, 1000], ["C", 3, 1000]]
    path = save_workbook(
        tmp_path / "register.xlsx",
        Risks=[["ID", "Frequency", "Loss"], *risks],
        Controls=[CONTROL_COLUMNS, ["K", "Lock", "B", "Frequency", 0.5, 100, "Proposed"]],
    )
    cli("update", path, "--period", "Q1")
    edit_cells(path, "Risks", B2=6, A4="D", B4=1)
    edit_cells(path, "Controls", G2="In place")
    cli("update", path, "--period", "Q2")
    return path


def test_tiles_and_trend_match_poisson_quantiles(two_periods):
    report = build_report_for(two_periods)
    counts = [[15, 12], *(stats.poisson.ppf(p, [15, 12]) for p in (0.95, 0.99))]
    trend, _ = find_blocks(report, SideBySide)[0].charts
    assert trend.x == ["Q1", "Q2"]
    tiles = report.sections[0].blocks[0].tiles
    for tile, series, (before, after) in zip(tiles, trend.series, counts, strict=True):
        assert [value for _, value in series.points] == pytest.approx([1000 * before, 1000 * after])
        assert (tile.label, str(tile.amount)) == (series.name, f"{after:.1f}k")
        assert tile.caption.endswith(f"{before:.1f}k in Q1")


def test_the_waterfall_steps_from_one_expected_loss_to_the_next(two_periods):
    _, waterfall = find_blocks(build_report_for(two_periods), SideBySide)[0].charts
    assert [(bar.label, bar.start, bar.end, bar.caption) for bar in waterfall.bars] == [
        ("Q1", 0, 15_000, "15.0k"),
        ("Re-estimates", 15_000, 19_000, "+4.00k"),
        ("New risks", 19_000, 20_000, "+1.00k"),
        ("Retired risks", 17_000, 20_000, "-3.00k"),
        ("Controls", 12_000, 17_000, "-5.00k"),
        ("Q2", 0, 12_000, "12.0k"),
    ]


def test_unrecorded_edits_are_labelled_now(two_periods):
    edit_cells(two_periods, "Risks", B2=7)
    trend, waterfall = find_blocks(build_report_for(two_periods), SideBySide)[0].charts
    assert trend.x == ["Q1", "Q2", "Now"]
    assert [bar.caption for bar in waterfall.bars] == ["12.0k", "+1.00k", "13.0k"]


def test_minimal_register_has_no_empty_section_or_id_column(tmp_path):
    (path := tmp_path / "risks.csv").write_text("Risk,Frequency,Loss\nFlood,1,1400\nFire,1,8600\n")
    report = build_report_for(path)
    names = [section.name for section in report.sections]
    assert names == [
        *("Summary", "Risk map", "Uncertainty", "Top risks"),
        *("Drivers", "Results", "Inputs", "Method"),
    ]
    top = find_blocks(report, Table)[0]
    assert [list(map(str, row[:3])) for row in top.rows] == [
        ["Fire", "8.60k", "86.0%"],
        ["Flood", "1.40k", "14.0%"],
    ]
    assert ["Made with", f"riskxl {__version__}"] in find_blocks(report, Table)[-1].rows
    assert ["Seed", "1"] in find_blocks(report, Table)[-1].rows


def test_narrow_log_axis_has_intermediate_ticks():
    assert Axis.build_logarithmic("", 150, 2500, "").ticks == [100, 200, 500, 1000, 2000]
    assert Axis.build_logarithmic("", 1, 2500, "").ticks == [1, 10, 100, 1000]


@pytest.mark.parametrize(("first_point", "expected_start"), [(20_000, 10_000), (5_000, 1_000)])
def test_exceedance_chart_skips_a_flat_decade_without_tolerance_points(
    tmp_path, first_point, expected_start
):
    assert stats.poisson.sf(10, 16) > 0.9  # The curve is nearly flat up to 10,000.
    path = save_workbook(
        tmp_path / "register.xlsx",
        Risks=[["ID", "Frequency", "Loss"], ["A", 16, 1000]],
        Tolerance=[["Loss", "Probability"], [first_point, 0.5], [200_000, 0.01]],
    )
    chart = find_blocks(build_report_for(path), LineChart)[0]
    assert chart.x.ticks[0] == expected_start


def test_tiny_probability_is_not_rounded_to_zero():
    assert [str(Percentage(p)) for p in (0, 1e-9, 0.012345)] == ["0%", "under 0.001%", "1.23%"]
