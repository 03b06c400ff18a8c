"""The catalogue of worksheet functions, from which every host and the reference are derived."""

from riskxl.functions import (
    bayes,
    builders,
    checks,
    estimates,
    fair,
    fitting,
    insurance,
    register,
    register_breakdowns,
    register_decisions,
    register_history,
    register_rows,
    register_tolerance,
    shortcut,
    statistics,
)
from riskxl.functions.catalogue import collect_functions

CATALOGUE = collect_functions(
    [
        fair,
        shortcut,
        estimates,
        checks,
        builders,
        statistics,
        bayes,
        fitting,
        insurance,
        register,
        register_rows,
        register_tolerance,
        register_decisions,
        register_breakdowns,
        register_history,
    ]
)
