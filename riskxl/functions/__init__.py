"""The worksheet functions. `CATALOGUE` is lazy, so that a command does not load them all."""

lazy from riskxl.functions.catalogue import Argument, Example, WorksheetFunction
lazy from riskxl.functions.registry import CATALOGUE

__all__ = ["CATALOGUE", "Argument", "Example", "WorksheetFunction"]
