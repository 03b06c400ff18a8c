"""Treats recorded periods as forecasts."""

from collections.abc import Sequence

from riskxl.ingest.history.period import Period
from riskxl.register.attribution import is_same_currency
from riskxl.register.backtest import Backtest, Forecast, backtest_forecasts
from riskxl.register.model import Register


def backtest_periods(register: Register, periods: Sequence[Period]) -> Backtest | None:
    """Back-test the dated `periods` in the currency of `register`; None if there is no window."""
    if register.is_filtered or not register.settings.incident_log_start:
        return None
    forecasts = [
        Forecast(period.label, period.date, period.register)
        for period in periods
        if period.date and is_same_currency(period.currency, register.settings.currency)
    ]
    return backtest_forecasts(register, forecasts)
