"""`riskxl backtest`: holds each recorded period's forecast against the incidents that followed."""

from riskxl.cli.console import print_stdout, print_table
from riskxl.cli.messages import format_cli_option, print_diagnostics
from riskxl.cli.options import AsJson, RegisterFile, add_read_options, create_loader
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.io.backtest_document import serialize_backtest
lazy from riskxl.io.json_documents import format_json
lazy from riskxl.notation.formatting import format_compact
lazy from riskxl.register.backtest import Backtest, ExpertScore, RiskScore, WindowScore
lazy from riskxl.workflows.backtest import backtest_register

_TOTAL_HEADERS = ("Expected events", "Events", "Expected loss", "Loss")


@add_read_options
def run_backtest_command(
    file: RegisterFile, as_json: AsJson = False, *, options: ReadOptions
) -> None:
    """Hold each recorded period's forecast against the incidents that followed it."""
    result = backtest_register(file, create_loader(options))
    backtest = result.backtest
    print_diagnostics(result.diagnostics)
    if as_json:
        diagnostics = (*backtest.register.diagnostics, *result.diagnostics)
        print_stdout(format_json(serialize_backtest(backtest, diagnostics, format_cli_option)))
        return
    currency = backtest.register.settings.currency
    print_stdout(backtest.summary)
    print_stdout()
    _print_periods(backtest, currency)
    print_stdout()
    rows = [(each.id, each.name, *_format_totals(each, currency)) for each in backtest.risks]
    print_table(("ID", "Risk", *_TOTAL_HEADERS), rows, text_columns=2)
    if backtest.experts:
        print_stdout()
        rows = [(each.name, *_format_totals(each, currency)) for each in backtest.experts]
        print_table(("Expert", *_TOTAL_HEADERS), rows)


def _print_periods(backtest: Backtest, currency: str) -> None:
    def format_row(score: WindowScore) -> list[str]:
        amounts = (score.expected, score.low, score.high, score.actual, score.unmatched_loss)
        expected, low, high, actual, unmatched = (format_compact(x, currency) for x in amounts)
        return [
            score.label,
            f"{score.start} to {score.end}",
            expected,
            f"{low} to {high}",
            actual,
            f"{score.percentile:.1%}",
            f"{unmatched} in {len(score.unmatched):,}" if score.unmatched else "",
        ]

    header = ("Period", "Forecast for", "Expected", "90% interval", "Actual", "Percentile")
    print_table((*header, "Unmatched"), map(format_row, backtest.periods), text_columns=2)
    print_stdout()
    print_stdout(f"The 90% interval held in {backtest.held_count} of {len(backtest.periods)}.")
    if backtest.last_year:
        label, _, _, interval, actual, *_ = format_row(backtest.last_year)
        position = "outside" if backtest.last_year.is_outside else "within"
        print_stdout(
            f"The last twelve months cost {actual}, {position} the {interval} forecast in {label}."
        )
    if threshold := backtest.register.settings.incident_threshold:
        print_stdout(f"All figures are for losses above {format_compact(threshold, currency)}.")


def _format_totals(score: RiskScore | ExpertScore, currency: str) -> list[str]:
    losses = (format_compact(amount, currency) for amount in (score.expected_loss, score.loss))
    return [format_compact(score.expected_events), f"{score.events:,}", *losses]
