"""Each register function gives the figures of the command line's JSON for the same tables."""

import datetime

import openpyxl
import pytest

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from tests.support.register_files import write_workbook
from tests.support.register_ranges import build_tables, call_function

TABLES = build_tables()
MEASURE_KEYS = "mean", "p50", "p95", "p99", "tvar99"


@pytest.fixture
def path(tmp_path):
    return write_workbook(tmp_path, TABLES)


def assert_rows_match(table, columns, records, keys):
    """The `columns` of the rows below the header equal the `keys` of the JSON `records`."""
    assert records
    expected = [["" if record[key] is None else record[key] for key in keys] for record in records]
    actual = [[row[column] for column in columns] for row in table[1:]]
    assert actual == [pytest.approx(row) for row in expected]


def sort_by_mean(records):
    return sorted(records, key=lambda record: -record["mean"])


def test_totals_and_breakdowns_match_run(cli, path):
    document = cli("run", path, "--json", "--by", "Business unit").json
    risks, materiality = document["risks"], document["materiality"]
    summary = [value for _, value in call_function("SUMMARY", TABLES)]
    assert summary[6:11] == pytest.approx([document["portfolio"][key] for key in MEASURE_KEYS])
    assert (summary[1], summary[4], summary[5], summary[11]) == ("", "USD", 5, 0)
    assert_rows_match(call_function("ROWS", TABLES), (4, 1, 2), risks, ("id", "mean", "p99"))
    ranking = call_function("RANKING", TABLES)
    assert_rows_match(ranking, (0, 2, 3), sort_by_mean(risks), ("id", "mean", "p99"))
    subtotals = call_function("SUBTOTALS", TABLES, "business unit")
    assert_rows_match(
        subtotals, (0, 2, 3, 4), document["subtotals"], ("name", "mean", "p95", "p99")
    )
    forms = call_function("FORMS", TABLES)
    assert_rows_match(forms, range(4), document["forms"], ("name", "primary", "secondary", "mean"))
    assert {row[0]: row[2] for row in call_function("MATERIALITY", TABLES)[1:]} == pytest.approx(
        {"All": materiality["probability"]}
        | {each["id"]: each["probability"] for each in materiality["risks"]}
    )
    *updates, unmatched = call_function("EVIDENCE", TABLES)
    assert_rows_match(updates, range(3), document["evidence"], ("id", "factor", "seen"))
    assert unmatched[2] == "1 incident, costing USD 7.00k"
    assert call_function("ROWS", TABLES, "evidence")[1][1:3] == updates[1][6:8]
    assert "no open risk" in call_function("ROWS", TABLES, "incidents")[2][0]
    first_six = list(TABLES.values())[:6]
    assert CATALOGUE["REGISTER_ASSESS"](*first_six)[-1][2:] == summary[6:11]


def test_horizon_and_statistics_match_run(cli, path):
    options = "--years", 3, "--stat", "p80", "--by", "Business unit", "--material", "300k"
    document = cli("run", path, "--json", *options).json
    risks = sort_by_mean(document["risks"])
    assert_rows_match(call_function("RANKING", TABLES, 3, "p80"), (2, 5), risks, ("mean", "p80"))
    subtotals = call_function("SUBTOTALS", TABLES, "Business unit", 3, "p80")
    assert_rows_match(subtotals, (2, 5), document["subtotals"], ("mean", "p80"))
    assert call_function("STAT", TABLES, "p80", 3) == pytest.approx(document["portfolio"]["p80"])
    assert call_function("STAT", TABLES, "p80", 3, risks[0]["id"]) == pytest.approx(risks[0]["p80"])
    probability = call_function("MATERIALITY", TABLES, "300k", 3)[1][2]
    assert probability == pytest.approx(document["materiality"]["probability"])


def test_tolerance_and_insurance_match_run(cli, path):
    document = cli("run", path, "--json", "--show", "tolerance", "--show", "insurance").json
    tolerance, insurance = document["tolerance"], document["insurance"]
    points = [*tolerance["today"]["points"], *tolerance["business_units"][0]["points"]]
    keys = "loss", "acceptable", "chance"
    assert_rows_match(call_function("LIMITS", TABLES), (1, 2, 3), points, keys)
    assert_rows_match(call_function("ROWS", TABLES, "tolerance"), [1], points, ["chance"])
    net = call_function("LIMITS", TABLES, "net")[:2]
    assert_rows_match(net, (1, 2, 3), insurance["tolerance"]["points"], keys)
    existing, quote = insurance["policies"]
    policies = [existing, quote["as_replacement"]]
    keys = "recovery", "claim_probability", "retained_p99"
    assert_rows_match(call_function("INSURANCE", TABLES), (3, 4, 6), policies, keys)
    assert_rows_match(call_function("ROWS", TABLES, "insurance"), (1, 2, 3), policies, keys)
    assert call_function("INSURANCE", TABLES)[2][7] == "instead of P1"


def test_a_units_tolerance_is_not_part_of_the_portfolios_line(cli, path):
    arguments = [*list(TABLES.values())[:5], TABLES["Tolerance"]]
    verdict, line = (
        CATALOGUE["REGISTER_TOLERANCE"](*arguments, output, TABLES["Incidents"])
        for output in ("verdict", "line")
    )
    assert verdict in " ".join(cli("run", path).out.split())
    assert "Bank" in verdict
    assert set(map(tuple, line[1:])) == {(500_000, 0.05)}
    assert [row[2:] for row in call_function("CHART", TABLES)[1:]] == line[1:]


def test_controls_match_the_controls_command(cli, path):
    values = cli("controls", path, "--json").json["controls"]
    keys = "id", "mean_removed", "npv", "payback_years", "p99_removed", "payoff_probability"
    assert_rows_match(call_function("CONTROLS", TABLES), (0, 4, 6, 7, 9, 10), values, keys)
    assert_rows_match(call_function("ROWS", TABLES, "controls")[:3], (5, 1, 3, 4), values, keys[:4])
    for budget, options in ("55k", ["--budget", "55k"]), ("Tolerance", ["--tolerance"]):
        plan = cli("controls", path, "--json", *options).json
        _, total, *chosen = call_function("PLAN", TABLES, budget)
        assert [row[0] for row in chosen] == plan["chosen"] != []
        assert total[2:] == pytest.approx([plan["cost"], plan["mean_before"] - plan["mean_after"]])


def test_drivers_and_information_match_run(cli, path):
    document = cli("run", path, "--json", "--show", "drivers", "--show", "information").json
    information, drivers = call_function("INFORMATION", TABLES), document["drivers"]
    assert_rows_match(information, range(3), document["information"], ("id", "factor", "value"))
    assert_rows_match(call_function("DRIVERS", TABLES), (0, 3), drivers["risks"], ("id", "tail"))
    keys = "id", "subject", "kind", "low", "high", "change_at_low", "change_at_high"
    tornado = call_function("DRIVERS", TABLES, "tornado")
    assert_rows_match(tornado, range(7), drivers["tornado"], keys)


def test_history_functions_match_compare_and_backtest(cli, tmp_path):
    earlier = build_tables()
    earlier["Risks"][5][5] = "8k to 40k"
    del earlier["Settings"][2:4], earlier["Incidents"]
    path = write_workbook(tmp_path, earlier)
    cli("update", path, "--period", "2025-Q4")
    book = openpyxl.load_workbook(path)
    sheet = next(each for each in book if "History" in each.title)
    history = [["" if cell is None else cell for cell in row] for row in sheet.values]
    book["Risks"]["F6"] = TABLES["Risks"][5][5]
    for row in TABLES["Settings"][2:4]:
        book["Settings"].append(row)
    book.create_sheet("Incidents")
    for row in TABLES["Incidents"]:
        book["Incidents"].append(row)
    book.save(path)

    comparison = cli("compare", f"{path}@2025-Q4", path, "--json").json
    header, total, *changes = call_function("CHANGE", TABLES, history)
    assert total[3] == pytest.approx(comparison["after"] - comparison["before"])
    assert_rows_match([header, *changes], (0, 3), comparison["changes"], ("id", "amount"))
    trend = CATALOGUE["REGISTER_TREND"](history)
    recorded = [comparison["portfolio"]["before"]]
    assert_rows_match(trend, (2, 3, 4), recorded, ("mean", "p95", "p99"))
    assert trend[1][1] == (datetime.date(2025, 12, 31) - datetime.date(1899, 12, 30)).days
    backtest = cli("backtest", path, "--json").json
    keys = "period", "years", "expected", "p5", "p95", "actual", "percentile", "unmatched_loss"
    assert_rows_match(
        call_function("BACKTEST", TABLES, history), range(8), backtest["periods"], keys
    )
    risks = call_function("BACKTEST", TABLES, history, "risks")
    assert_rows_match(risks, (0, 1, 4), backtest["risks"], ("name", "expected_events", "loss"))
    assert call_function("BACKTEST", TABLES, history, "summary")[1] == [backtest["summary"]]

    for truncated in history[:-1], [row[:30] for row in history]:
        with pytest.raises(InputError, match=r"^history: "):
            CATALOGUE["REGISTER_TREND"](truncated)


@pytest.mark.parametrize("history", [None, [["riskxl History, format 2"], ["A note."]], [["x"]]])
def test_an_empty_history_gives_an_empty_row(history):
    assert set(CATALOGUE["REGISTER_TREND"](history)[1]) == {""}
    assert set(call_function("CHANGE", TABLES, history)[1]) == {""}
    assert set(call_function("BACKTEST", TABLES, history)[1]) == {""}
