"""Number formatting for display."""

from math import floor, inf, log10

_SUFFIXES = ("", "k", "M", "B", "T")


def _format_significant(value: float) -> str:
    """Three significant digits of a positive number that is already rounded to them."""
    return f"{value:,.{max(2 - floor(log10(value)), 0)}f}"


def format_compact(value: float, currency: str = "") -> str:
    """Three significant digits: 1.23M, $40.4k, CHF 512."""
    sign, size = "-" * (value < 0), float(f"{abs(value):.3g}")
    if size == inf:
        return f"{sign}infinite"
    prefix = sign + currency + " " * currency[-1:].isalpha()
    if not 1e-4 <= size < 1e15:
        return f"{prefix}{size:.3g}"
    thousands = max(floor(log10(size)) // 3, 0)
    return prefix + _format_significant(size / 1000**thousands) + _SUFFIXES[thousands]


def format_full(value: float) -> str:
    """1,252,404; a value under 1,000 keeps four significant digits."""
    if abs(value) == inf:
        return format_compact(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e18 else f"{value + 0.0:,.4g}"


def format_percent(probability: float) -> str:
    """Up to three significant digits: 26.9%, 5%."""
    if abs(probability) == inf:
        return format_compact(probability)
    return f"{float(f'{100 * probability:.3g}') + 0.0:,.12g}%"
