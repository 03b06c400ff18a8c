"""The tolerance verdict as text, shared by reports, commands and worksheet functions."""

from collections.abc import Sequence

from riskxl.notation.formatting import format_compact, format_percent
from riskxl.register.model import Register
from riskxl.register.tolerance import ToleranceCheck, UnitTolerance

_MAX_LISTED_LOCATIONS = 6  # Tuned for readability.
_MIN_DISPLAYED_PROBABILITY = 1e-5


def describe_register_verdict(
    register: Register, checks: Sequence[ToleranceCheck], units: Sequence[UnitTolerance]
) -> str:
    """The verdict on the portfolio's `checks`, and then on the business `units`."""
    currency, sentences = register.settings.currency, []
    if register.is_filtered and register.get_tolerance(""):
        sentences.append(
            "A filter leaves out some risks, so the total is not held against the whole "
            "portfolio's tolerance."
        )
    elif checks or not register.tolerance:
        verdict = describe_verdict(checks, currency)
        sentences.append(f"As a whole: {verdict[0].lower()}{verdict[1:]}" if units else verdict)
    elif not units:
        sentences.append("No tolerance applies to the risks that the filter selects.")
    for unit in units:
        if unit.breached or any(check.is_inconclusive for check in unit.checks):
            verdict = describe_verdict(unit.checks, currency)
            sentences.append(f"{unit.name}: {verdict[0].lower()}{verdict[1:]}")
    within = [
        unit.name
        for unit in units
        if unit.checks and all(classify_check(check) == "Within" for check in unit.checks)
    ]
    if within:
        predicate = "is within its" if len(within) == 1 else "are within their"
        names = _format_list(within, _MAX_LISTED_LOCATIONS)
        sentences.append(f"{names} {predicate} own tolerance.")
    if partial := [unit.name for unit in units if unit.is_partial]:
        subject = "it is not held against its" if len(partial) == 1 else "none is held against its"
        names = _format_list(partial, _MAX_LISTED_LOCATIONS)
        sentences.append(f"The filter leaves out part of {names}, so {subject} own tolerance.")
    return " ".join(sentences)


def describe_verdict(checks: Sequence[ToleranceCheck], currency: str) -> str:
    """State whether `checks` breach the tolerance, where, and by how much."""
    if not checks:
        return "The register sets no tolerance, so the losses are not held against one."
    if breaches := [check for check in checks if check.breached]:
        worst = max(breaches, key=lambda check: check.ratio)
        text = (
            f"Tolerance is breached {describe_locations(breaches, currency)}. The chance of a "
            f"year worse than {format_compact(worst.loss, currency)} is "
            f"{_format_probability(worst.probability)}, against "
            f"{_format_probability(worst.acceptable)} acceptable."
        )
    else:
        first, last = (format_compact(checks[index].loss, currency) for index in (0, -1))
        extent = f"from {first} to {last}" if len(checks) > 1 else f"at {first}"
        text = f"Risk is within tolerance {extent}."
    if inconclusive := [check for check in checks if check.is_inconclusive]:
        locations = describe_locations(inconclusive, currency)
        text += (
            f" {locations[0].upper()}{locations[1:]} the margin is within the simulation's error."
        )
    return text


def describe_locations(checks: Sequence[ToleranceCheck], currency: str) -> str:
    """The losses of `checks`, as in "at 1.00M and 2.00M, and between 5.00M and 10.0M"."""
    points = [format_compact(check.loss, currency) for check in checks if not check.segment]
    phrases = [f"at {_format_list(points, _MAX_LISTED_LOCATIONS)}"] if points else []
    ranges: list[tuple[float, float]] = []
    for start, end in (check.segment for check in checks if check.segment):
        is_adjacent = ranges and ranges[-1][1] == start
        ranges.append((ranges.pop()[0] if is_adjacent else start, end))
    phrases += [
        f"between {format_compact(start, currency)} and {format_compact(end, currency)}"
        for start, end in ranges
    ]
    return ", and ".join(phrases)


def classify_check(check: ToleranceCheck) -> str:
    if check.is_inconclusive:
        return "Too close"
    return "Breached" if check.breached else "Within"


def _format_probability(probability: float) -> str:
    if 0 < probability < _MIN_DISPLAYED_PROBABILITY:
        return f"under {format_percent(_MIN_DISPLAYED_PROBABILITY)}"
    return format_percent(probability)


def _format_list(items: Sequence[str], max_count: int) -> str:
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1:,} others"]
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
