"""Annual loss models, risk measures, portfolios, dependence, simulation and insurance."""

from riskxl.losses.annual import AnnualLoss
from riskxl.losses.events import list_scenarios
from riskxl.losses.simulation.sampling import simulate

__all__ = ["AnnualLoss", "list_scenarios", "simulate"]
