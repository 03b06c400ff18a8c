"""The JSON document of `riskxl backtest`. Every key is public, and is listed in docs/json.md."""

from collections.abc import Iterable

from riskxl.diagnostics import Diagnostic, OptionFormatter, Severity, format_python_option
from riskxl.io.json_documents import Document
from riskxl.register.backtest import Backtest, ExpertScore, RiskScore, WindowScore


def serialize_backtest(
    backtest: Backtest,
    diagnostics: Iterable[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
) -> Document:
    """Build the document, with the warnings among `diagnostics`."""
    return {
        "periods": list(map(_serialize_window, backtest.periods)),
        "risks": [{"id": each.id, **_serialize_totals(each)} for each in backtest.risks],
        "experts": list(map(_serialize_totals, backtest.experts)),
        "intervals_held": backtest.held_count,
        "last_year": _serialize_window(backtest.last_year) if backtest.last_year else None,
        "verdict": backtest.calibration.verdict.value,
        "p_value": backtest.calibration.p_value,
        "summary": backtest.summary,
        "warnings": [
            f"Warning: {each.format(format_option)}"
            for each in diagnostics
            if each.severity is Severity.WARNING
        ],
    }


def _serialize_window(score: WindowScore) -> Document:
    return {
        "period": score.label,
        "start": str(score.start),
        "end": str(score.end),
        "years": score.years,
        "expected": score.expected,
        "p5": score.low,
        "p95": score.high,
        "actual": score.actual,
        "percentile": score.percentile,
        "percentile_error": score.percentile_error,
        "held": not score.is_outside,
        "unmatched_events": len(score.unmatched),
        "unmatched_loss": score.unmatched_loss,
    }


def _serialize_totals(score: RiskScore | ExpertScore) -> Document:
    return {
        "name": score.name,
        "expected_events": score.expected_events,
        "events": score.events,
        "expected_loss": score.expected_loss,
        "loss": score.loss,
    }
