"""Back-testing: holds each period's forecast against the incidents that followed it."""

from riskxl.register.backtest.scores import (
    Backtest,
    ExpertScore,
    RiskScore,
    WindowScore,
    backtest_forecasts,
)
from riskxl.register.backtest.windows import Forecast

__all__ = ["Backtest", "ExpertScore", "Forecast", "RiskScore", "WindowScore", "backtest_forecasts"]
