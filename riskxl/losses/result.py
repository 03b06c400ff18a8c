"""One result type for an annual loss, whether it is computed or simulated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from math import nan
from typing import NamedTuple, Protocol

from riskxl.errors import AccuracyError
from riskxl.losses.measures import MEASURES, SD, LossStatistics, Measure, RiskMeasures
from riskxl.losses.simulation.simulated_loss import (
    MAX_P99_RELATIVE_ERROR,
    SimulatedLoss,
    compute_standard_error,
)
from riskxl.numerics.batching import Task, run_task
from riskxl.numerics.discrete_measure import Array, Reals

_MIN_TAIL_YEARS = 100  # Tuned: with fewer, the batches give no usable standard error.


class Estimate(NamedTuple):
    """A statistic's value, and its standard error if it is simulated."""

    value: float
    error: float | None = None


class Method(StrEnum):
    COMPUTED = "computed"  # By a closed form or numerical inversion, to four digits.
    SIMULATED = "simulated"  # By seeded Monte Carlo, with standard errors.


class LossDistribution(LossStatistics, Protocol):
    """What a `LossResult` reads of a distribution or a simulation."""

    def sf(self, x: Reals, /) -> Array: ...

    def limited_expected_value(self, x: float, /) -> Array | float: ...


@dataclass(frozen=True, eq=False)
class LossResult:
    """An annual loss, with the method that evaluates it and that method's standard errors.

    Every standard error, and `year_count`, is None unless the method is `Method.SIMULATED`.
    """

    distribution: LossDistribution
    simulation: SimulatedLoss | None = None
    # From a number of years, a standard deviation that is more accurate than the sample's.
    estimate_sd: Callable[[int], Estimate] | None = None

    @classmethod
    def from_simulation(cls, simulation: SimulatedLoss) -> LossResult:
        return cls(simulation, simulation)

    @property
    def method(self) -> Method:
        return Method.SIMULATED if self.simulation else Method.COMPUTED

    @property
    def is_simulated(self) -> bool:
        return self.method is Method.SIMULATED

    @property
    def year_count(self) -> int | None:
        """The number of simulated years."""
        return self.simulation.year_count if self.simulation else None

    @property
    def mean(self) -> float:
        return self.distribution.mean

    @property
    def sd(self) -> float:
        return self.evaluate(SD).value

    def quantile(self, p: float) -> float:
        return self.distribution.quantile(p)

    def tvar(self, p: float) -> float:
        return self.distribution.tvar(p)

    def sf(self, x: Reals) -> Array:
        return self.distribution.sf(x)

    def limited_expected_value(self, limit: float) -> float:
        return float(self.distribution.limited_expected_value(limit))

    def evaluate(self, measure: Measure) -> Estimate:
        """Any `measure`. Its value is nan if `find_measure_error` gives a cause."""
        outcome = self._evaluate_once(measure)
        return outcome if isinstance(outcome, Estimate) else Estimate(nan)

    def find_measure_error(self, measure: Measure) -> AccuracyError | None:
        outcome = self._evaluate_once(measure)
        return None if isinstance(outcome, Estimate) else outcome

    @cached_property
    def _outcomes(self) -> dict[Measure, Estimate | AccuracyError]:
        return {}

    def _evaluate_once(self, measure: Measure) -> Estimate | AccuracyError:
        return run_task(self._solve_once(measure))

    def _solve_once(self, measure: Measure) -> Task[Estimate | AccuracyError]:
        if measure not in self._outcomes:
            try:
                self._outcomes[measure] = yield from self._estimate_measure(measure)
            except AccuracyError as error:
                self._outcomes[measure] = error.with_traceback(None)
        return self._outcomes[measure]

    def _estimate_measure(self, measure: Measure) -> Task[Estimate]:
        if not self.simulation:
            return Estimate(float((yield from measure.solve(self.distribution))))
        year_count = self.simulation.year_count
        if measure == SD and self.estimate_sd:
            return self.estimate_sd(year_count)
        if measure.tail * year_count < _MIN_TAIL_YEARS:
            raise AccuracyError(
                f"It rests on under {_MIN_TAIL_YEARS} of the {year_count:,} simulated years.",
                "Ask for a less extreme level.",
            )
        error = self.simulation.estimate_standard_error(measure.evaluate)
        return Estimate(measure.evaluate(self.simulation), error)

    @property
    def measures(self) -> RiskMeasures:
        """The standard measures. `measure_errors` has the cause of each nan."""
        return self._evaluation[0]

    @property
    def measure_errors(self) -> Mapping[Measure, AccuracyError]:
        return self._evaluation[1]

    @cached_property
    def _evaluation(self) -> tuple[RiskMeasures, dict[Measure, AccuracyError]]:
        return run_task(self._solve_standard_measures())

    def _solve_standard_measures(self) -> Task[tuple[RiskMeasures, dict[Measure, AccuracyError]]]:
        values, errors = [], {}
        for measure in MEASURES:
            try:
                values.append((yield from measure.solve(self.distribution)))
            except AccuracyError as error:
                values.append(nan)
                errors[measure] = error.with_traceback(None)  # Its frames hold large arrays.
        return RiskMeasures(*values), errors

    def solve_measures(self, further_measures: Sequence[Measure] = ()) -> Task[LossResult]:
        """Compute and store `measures` and `further_measures`, and return this result."""
        vars(self)["_evaluation"] = yield from self._solve_standard_measures()
        for measure in further_measures:
            yield from self._solve_once(measure)
        return self

    @cached_property
    def standard_errors(self) -> RiskMeasures | None:
        """The standard error of each of `measures`."""
        if not self.simulation:
            return None
        rows = [LossResult(batch).measures.to_tuple() for batch in self.simulation.iter_batches()]
        return RiskMeasures(*map(compute_standard_error, zip(*rows, strict=True)))

    @property
    def p99_relative_error(self) -> float | None:
        """The standard error of p99, divided by p99."""
        return self.simulation.p99_relative_error if self.simulation else None

    @property
    def has_converged(self) -> bool:
        """False if the simulation stopped at its maximum size before p99 was within 1%."""
        return (self.p99_relative_error or 0.0) <= MAX_P99_RELATIVE_ERROR

    def estimate_standard_error(self, statistic: Callable[[LossResult], float]) -> float | None:
        """The standard error of `statistic`, from its value in each batch of years."""
        if not self.simulation:
            return None
        return self.simulation.estimate_standard_error(lambda batch: statistic(LossResult(batch)))

    def estimate_probability_error(self, probability: float) -> float | None:
        """The standard error of a `probability` that was read from this result."""
        return self.simulation.estimate_probability_error(probability) if self.simulation else None
