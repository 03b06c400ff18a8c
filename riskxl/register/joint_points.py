"""Parameters that evidence made dependent, as the weighted points of a quadrature rule."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import fsum, prod
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from riskxl.distributions import Distribution
from riskxl.inference.joint import JointPosterior, build_conditional_sf
from riskxl.numerics.discrete_measure import Array, Reals

_DEGREE = 5  # Tuned: of the polynomials in a parameter's cdf that fit a conditional mean.
_NEGLIGIBLE_MASS, _MIN_ROW_MASS = 1e-16, 1e-12  # Tuned: for a point, and for a row of points.
_RANK_TOLERANCE = 1e-11  # Tuned: for the normal equations, which are singular with few atoms.


@dataclass(frozen=True, eq=False)
class JointPoints[Name: Hashable]:
    """A mixture of weighted `posteriors`. `names` gives each parameter's key in them."""

    posteriors: tuple[tuple[float, JointPosterior], ...]
    names: Mapping[Name, Hashable]
    marginals: Mapping[Name, Distribution]
    complements: frozenset[Name]  # The reductions, whose unknown is the multiplier 1 - value.
    _fits: dict[tuple[frozenset[Name], Name], Callable[[Reals], Array]] = field(
        default_factory=dict, init=False
    )

    @cached_property
    def _points(self) -> Array:
        """A row of weights, then one for each parameter. Columns ascend in the first parameter."""
        tables = []
        for weight, posterior in self.posteriors:
            rule = posterior.rule
            is_kept = rule.weights > _NEGLIGIBLE_MASS
            values = np.broadcast_arrays(weight * rule.weights, *self._read(rule.values).values())
            tables.append([each[is_kept] for each in values])
        points = np.hstack(tables)
        return points[:, np.argsort(points[1], kind="stable")]

    @property
    def weights(self) -> Array:
        return self._points[0]

    @property
    def values(self) -> dict[Name, Array]:
        return dict(zip(self.names, self._points[1:], strict=True))

    def _read(self, unknowns: Mapping[Hashable, Any]) -> dict[Name, Any]:
        return {
            name: 1 - unknowns[key] if name in self.complements else unknowns[key]
            for name, key in self.names.items()
        }

    @property
    def is_integrable(self) -> bool:
        """Whether `compute_positive_probability` applies: two unknowns, both with a density."""
        priors = [
            prior
            for prior in self.posteriors[0][1].priors.values()
            if prior.support[0] < prior.support[1]
        ]
        is_continuous = not any(len(prior.atoms) for prior in priors)
        return len(self.posteriors) == 1 and len(priors) == 2 and is_continuous

    def compute_positive_probability(self, function: Callable[[Mapping[Name, Any]], Any]) -> float:
        """P(function(parameters) > 0), for a `function` that is linear in each parameter."""
        rule = self.posteriors[0][1].rule
        at_zero, at_one = (
            np.broadcast_to(
                function(self._read({**rule.values, rule.pivot: x})), (len(rule.weights), 1)
            )
            for x in (0.0, 1.0)
        )
        slopes, masses = (at_one - at_zero).ravel(), rule.weights.sum(axis=1)
        probability = masses[(slopes < 0) | ((slopes == 0) & (at_zero.ravel() > 0))].sum()
        for sign in (-1, 1):
            if (rows := (sign * slopes > 0) & (masses > _MIN_ROW_MASS)).any():
                edges = rule.edges[rows] + at_zero[rows] / slopes[rows, None]  # Less the root.
                probability += (
                    sign * build_conditional_sf(edges, rule.weights[rows])(np.zeros(1))[0]
                )
        return float(probability)

    def compute_product(self, names: frozenset[Name], given: Mapping[Name, Any]) -> Any:
        """The expected product of `names`, `given` none, one or all of the parameters."""
        known = [name for name in self.names if name in given]
        if names <= set(known):
            return self._multiply(names, given)
        if not known:
            keys = [key for name, key in self.names.items() if name in names]
            return fsum(weight * each.compute_mean(keys) for weight, each in self.posteriors)
        (name,) = known
        if (names, name) not in self._fits:
            self._fits[names, name] = self._fit_conditional_mean(names, name)
        return self._fits[names, name](given[name])

    def _multiply(self, names: frozenset[Name], values: Mapping[Name, Any]) -> Any:
        return prod(
            1 - values[name] if name in self.complements else values[name]
            for name in self.names
            if name in names
        )

    def _fit_conditional_mean(
        self, names: frozenset[Name], given: Name
    ) -> Callable[[Reals], Array]:
        """A least-squares projection on a(F(x)) + x b(F(x)), for polynomials a and b and cdf F.

        It needs only integrals of smooth functions, for which the rule is accurate.
        """
        marginal = self.marginals[given]

        def build_basis(x: Reals) -> Array:
            polynomials = legvander(2 * np.ravel(marginal.cdf(x)) - 1, _DEGREE)
            scores = (np.ravel(x) - marginal.mean) / (marginal.sd or 1.0)
            return np.hstack([polynomials, polynomials * scores[:, None]])

        values, indices = np.unique(self.values[given], return_inverse=True)
        basis = build_basis(values)
        masses = np.bincount(indices, self.weights)
        totals = np.bincount(indices, self.weights * self._multiply(names, self.values))
        gram = (basis.T * masses) @ basis
        coefficients = np.linalg.lstsq(gram, basis.T @ totals, rcond=_RANK_TOLERANCE)[0]
        return lambda x: np.maximum(build_basis(x) @ coefficients, 0).reshape(np.shape(x))
