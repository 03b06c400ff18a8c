"""The report as a web page, opened and printed by headless Chromium."""

import os
import re
import shutil
import subprocess

import lxml.html
import pytest

from riskxl.reports.content import BarChart
from riskxl.workflows.report import write_report
from tests.support.model_registers import HOSTILE, LONG_NAME

A4_WIDTH, MARGIN = 595.3, 34  # In points.


def find_program(*names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def run_command(*command):
    process = subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=120, check=True
    )
    return process.stdout


@pytest.fixture(scope="module")
def page(report, tmp_path_factory):
    write_report(report, out := tmp_path_factory.mktemp("page") / "report.html")
    return out


@pytest.fixture(scope="module")
def chromium(page):
    """Opens the page with no name resolving, as on a machine with no network."""
    command = [
        find_program("chromium", "chromium-browser", "google-chrome"),
        *("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'profile'}"),
    ]
    return lambda *options: run_command(*command, *options, page.as_uri())


@pytest.fixture(scope="module")
def dom(chromium):
    return lxml.html.fromstring(chromium("--dump-dom"))


@pytest.fixture(scope="module")
def printed_pages(chromium, page):
    """For each printed page, its tokens with their left and right coordinates."""
    pdf = page.with_suffix(".pdf")
    chromium("--no-pdf-header-footer", f"--print-to-pdf={pdf}")
    pages = lxml.html.fromstring(
        run_command(find_program("pdftotext"), "-raw", "-bbox", pdf, "-").encode()
    )
    return [
        [(w.text, float(w.get("xmin")), float(w.get("xmax"))) for w in each.iter("word")]
        for each in pages.iter("page")
    ]


def join_tokens(tokens):
    return " ".join(" ".join(token for token, _, _ in tokens).split())


def test_page_has_no_scripts_or_external_resources(dom, page):
    assert dom.xpath("//script | //img | //link | //iframe | //@src | //@onerror") == []
    assert dom.xpath("//@href") == [f"#{name}" for name in dom.xpath("//section/@id")]
    assert not re.search(r"url\(|@import", page.read_text(encoding="utf-8"))
    assert dom.findtext(".//title").startswith("Risk report")


def test_user_text_is_escaped(dom):
    for section in ("results", "drivers", "inputs"):
        assert {*HOSTILE, LONG_NAME} <= set(dom.xpath(f"//*[@id='{section}']//td/text()"))


def test_every_amount_has_the_currency_and_three_digits(dom):
    for text in dom.xpath("//td[contains(@class, 'number')]/text() | //strong/text()"):
        if re.search(r"\d[kM]$", text):
            for amount in text.split(" to "):
                assert re.fullmatch(r"[-+]?CHF (\d{3}|\d\d\.\d|\d\.\d\d)[kM]", amount)
    ticks = [text for text in dom.xpath("//svg/text/text()") if re.search(r"\d[kM]$", text)]
    assert len(ticks) > 10
    assert all(tick.startswith("CHF ") for tick in ticks)


def test_lines_stay_inside_their_charts(dom):
    assert len(dom.xpath("//figure/svg")) == 10
    for chart in dom.xpath("//figure/svg"):
        width, height = map(float, chart.get("viewbox").split()[2:])
        for point in " ".join(chart.xpath("polyline/@points")).split():
            x, y = map(float, point.split(","))
            assert 0 <= x <= width and 0 <= y <= height


def test_similar_period_labels_have_distinct_positions(dom):
    x_positions = dom.xpath("//svg[@aria-label='Trend']/text[starts-with(., 'Quart')]/@x")
    assert len(set(x_positions)) == len(x_positions) == 3


def test_the_summary_prints_on_one_page(printed_pages):
    first = join_tokens(printed_pages[0])
    for tokens in (
        *("Expected loss", "1-in-20 year", "1-in-100 year", "Tolerance is breached", "Trend"),
        *("How likely is a year", "The top 5 of 12 risks", "What moved expected loss"),
        *("New risks", "Retired risks", "Re-estimates", "Evidence", "Controls"),
        *("rank correlation 0.5", "After insurance"),
    ):
        assert tokens in first
    assert not re.search("tvar|standard error|--", first, re.IGNORECASE)
    assert re.match(r"Page 2 of \d+ Movement", join_tokens(printed_pages[1]))


def test_printed_text_is_inside_the_margins(printed_pages, report):
    tokens = [token for page in printed_pages for token in page]
    assert [w for w in tokens if w[1] < MARGIN - 1 or w[2] > A4_WIDTH - MARGIN + 1] == []
    charts = [b for section in report.sections for b in section.blocks if isinstance(b, BarChart)]
    assert len(charts) == 2
    assert all(bar.caption in join_tokens(tokens) for chart in charts for bar in chart.bars)
