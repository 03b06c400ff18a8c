"""The joint posterior of a few rates and probabilities, from counts that depend on several.

One unknown, the pivot, is integrated by Gauss-Legendre quadrature around its conditional peak.
A second is integrated likewise around its marginal posterior; more by adaptive quasi-Monte Carlo.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, log, prod
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr
lazy from scipy.stats import qmc

from riskxl.distributions import Distribution
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.errors import AccuracyError, InputError
from riskxl.inference.smoothing import build_smooth_distribution, interpolate_sf
from riskxl.inference.updating import Observation
from riskxl.numerics.discrete_measure import EMPTY_MEASURE, Array, DiscreteMeasure
from riskxl.numerics.threads import map_in_threads

type Values = Mapping[Hashable, Array]

_NODES, _WEIGHTS = legendre.leggauss(8)
# From a panel's node masses to the Legendre coefficients of the mass below a point in it.
_TO_MASS_BELOW = legendre.legint(
    (legendre.legvander(_NODES, len(_NODES) - 1) * (np.arange(len(_NODES)) + 0.5)).T, lbnd=-1
).T
# Tuned: panel edges, in standard errors from a likelihood's peak and as posterior quantiles.
_PEAK_OFFSETS = np.array([-16, -8, -5, -3, -1.5, 0, 1.5, 3, 5, 8, 13, 24, 48])
_LEVELS = ndtr(np.array([-6.5, -5, -3.5, -2, -1, 0, 1, 2, 3.5, 5, 6.5]))
_PROPOSAL_LEVELS = ndtr(np.arange(-3.0, 3.1, 0.5))
_PRIOR_FRACTION = 0.1  # Tuned: the part of the proposal that stays the prior, to cover the tails.
# Tuned: quasi-random points in successive passes, and in the last one for three unknowns.
_POINT_COUNTS, _FINE_POINT_COUNT = (2**8, 2**9, 2**10, 2**12), 2**14
_MAX_SORTED_POINTS, _LOG2_BIN_COUNT = 2**16, 15  # Tuned: more points are binned, not sorted.
_MIN_EFFECTIVE_POINTS = 200  # Tuned: with fewer, means are no longer within 1%.
_BLOCK_ROW_COUNT = 256  # Tuned: a block's arrays stay in the processor's cache.
_NEGLIGIBLE_MASS = 1e-14
_MAX_LISTED_ATOMS = 64  # Tuned: more are reduced to a Gauss rule.


class Term(NamedTuple):
    """The likelihood of `observation` at `compute_value(unknowns)`, to the power `power`.

    `compute_value` is linear in each unknown. The observation's multiplier is 1.
    """

    observation: Observation
    compute_value: Callable[[Values], Array | float]
    power: float = 1.0


class JointRule(NamedTuple):
    """A row for each point of the other unknowns, and a column for each node of `pivot`."""

    pivot: Hashable
    values: Values
    weights: Array
    edges: Array  # Of each row's panels. Columns past the panels' nodes are atoms.
    log_marginal: float

    def get_marginal(self, key: Hashable) -> DiscreteMeasure:
        return self.get_points(self.values[key])

    def get_points(self, values: Array) -> DiscreteMeasure:
        """`values`, given at each node or for each row, sorted and with their weights."""
        weights = self.weights if values.shape[1] > 1 else self.weights.sum(axis=1)
        points = DiscreteMeasure(np.resize(values, weights.size), weights.ravel())
        points = points.select(points.weights > _NEGLIGIBLE_MASS / 1e4)
        if len(points) > _MAX_SORTED_POINTS and self.edges.shape[1] > 1:
            return _bin_points(points)
        return points.select(np.argsort(points.values))


def _bin_points(points: DiscreteMeasure) -> DiscreteMeasure:
    """The mass and mean of non-negative `points` in fine bins on a logarithmic scale."""
    is_positive = points.values > 0
    bits = points.values.view(np.int64)  # Nearly linear in the logarithm.
    offsets = bits - bits.min(where=is_positive, initial=bits.max())
    shift = max(int(offsets.max()).bit_length() - _LOG2_BIN_COUNT, 0)
    bins = ((offsets >> shift) + 1) * is_positive
    masses, moments = (np.bincount(bins, points.weights * x) for x in (1.0, points.values))
    return DiscreteMeasure(moments[masses > 0] / masses[masses > 0], masses[masses > 0])


@dataclass(frozen=True, eq=False)
class JointPosterior:
    """Unknowns with independent `priors`, given `groups` of terms, each of one count type."""

    priors: Mapping[Hashable, Distribution]
    groups: tuple[tuple[Term, ...], ...]

    @property
    def log_marginal(self) -> float:
        """On the scale of `update_prior`. Raises `InputError` if the counts are impossible."""
        return self.rule.log_marginal

    def compute_mean(self, keys: Collection[Hashable], power: int = 1) -> float:
        """The mean of the product of the unknowns `keys`, to the power `power`."""
        rule = self.rule
        if (pivot_power := power * (rule.pivot in keys)) not in self._row_moments:
            moments = np.vecdot(rule.weights, rule.values[rule.pivot] ** pivot_power)
            self._row_moments[pivot_power] = moments[:, None]
        scales = self._multiply([key for key in keys if key != rule.pivot])
        return float((self._row_moments[pivot_power] * scales**power).sum())

    def compute_sum_square(self, terms: Sequence[Collection[Hashable]]) -> float:
        """The mean square of the sum of `terms`, each a product of unknowns."""
        return float((self.rule.weights * sum(map(self._multiply, terms)) ** 2).sum())

    def build_product(self, keys: Collection[Hashable]) -> Distribution:
        """The distribution of the product of the unknowns `keys`."""
        if (key := frozenset(keys)) not in self._products:
            self._products[key] = self._build_product(keys)
        return self._products[key]

    def sample(self, rng: np.random.Generator, size: int) -> dict[Hashable, Array]:
        """Draws of the quadrature's nodes. That of the pivot is spread over the node's cell."""
        rule = self.rule
        indices = rng.choice(rule.weights.size, size, p=rule.weights.ravel())
        rows, columns = np.divmod(indices, rule.weights.shape[1])
        draws = {
            key: np.broadcast_to(values, rule.weights.shape)[rows, columns]
            for key, values in rule.values.items()
        }
        panels, nodes = np.divmod(columns, len(_NODES))
        widths = np.diff(rule.edges, append=rule.edges[:, -1:])
        widths = widths[rows, np.minimum(panels, widths.shape[1] - 1)]
        # The smallest cells would reach past the panel's edges without the clip.
        spans = np.minimum(_WEIGHTS / 2, 1 - np.abs(_NODES))[nodes] * widths
        draws[rule.pivot] = draws[rule.pivot] + spans * (rng.random(size) - 0.5)
        return draws

    @cached_property
    def _products(self) -> dict[frozenset[Hashable], Distribution]:
        return {}

    @cached_property
    def _row_moments(self) -> dict[int, Array]:
        """By power, each row's part of that moment of the pivot."""
        return {}

    def _multiply(self, keys: Collection[Hashable]) -> Array:
        return prod((self.rule.values[key] for key in keys), start=np.ones((1, 1)))

    def _build_product(self, keys: Collection[Hashable]) -> Distribution:
        rule, priors = self.rule, [self.priors[key] for key in keys]
        points = rule.get_points(self._multiply(keys))
        maximum = prod(prior.support[1] for prior in priors if prior.support[1])
        if not any(prior.continuous_components for prior in priors) or not points.values[-1]:
            return assemble_distribution(points.merge_ties(), ())
        if rule.pivot not in keys or rule.edges.shape[1] == 1:
            return build_smooth_distribution(points, interpolate_sf(points), maximum)
        scales = np.resize(self._multiply(set(keys) - {rule.pivot}), (len(rule.weights), 1))
        values, node_count = rule.values[rule.pivot] * scales, rule.edges[0, 1:].size * len(_NODES)
        is_atom = (np.arange(values.shape[1]) >= node_count) | (scales == 0)
        atoms, components = EMPTY_MEASURE, []
        if is_atom.any():
            atoms = DiscreteMeasure(values[is_atom], rule.weights[is_atom]).merge_ties()
            atoms = atoms.reduce_to_gauss_rule(_MAX_LISTED_ATOMS)
            atoms = DiscreteMeasure(
                atoms.values.clip(0), atoms.weights * rule.weights[is_atom].sum() / atoms.mass
            )
        weights = np.where(is_atom, 0.0, rule.weights)
        if (mass := float(weights.sum())) > _NEGLIGIBLE_MASS:
            weights /= mass
            if is_atom.any():
                points = rule._replace(weights=weights).get_points(values)
            sf = build_conditional_sf(rule.edges * scales, weights[:, :node_count])
            components = [(mass, build_smooth_distribution(points, sf, maximum))]
        return assemble_distribution(atoms, components)

    @cached_property
    def rule(self) -> JointRule:
        """The pivot is the unknown with the widest relative spread: it smooths any product."""
        candidates = [key for key, prior in self.priors.items() if not len(prior.atoms)]
        candidates = candidates or [k for k, p in self.priors.items() if p.continuous_components]
        pivot = (candidates or list(self.priors))[0]
        uncertain = [key for key, prior in self.priors.items() if not _is_fixed(prior)]
        rule = self._integrate(pivot, [k for k in uncertain if k != pivot], None, _POINT_COUNTS[0])

        def compute_spread(key: Hashable) -> float:
            mean, square = ((rule.weights * rule.values[key] ** n).sum() for n in (1, 2))
            return float(square / mean**2) if mean else 0.0

        pivot = max(candidates, key=compute_spread, default=pivot)
        others = [key for key in uncertain if key != pivot]
        last_count = _FINE_POINT_COUNT if len(others) == 2 else _POINT_COUNTS[-1]
        for point_count in (*_POINT_COUNTS[1:-1], last_count) if len(others) > 1 else (0, 0):
            pilot, rule = rule, self._integrate(pivot, others, rule, point_count)
            if len(others) < 2 and np.allclose(
                _list_means(pilot), _list_means(rule), rtol=1e-4, atol=0
            ):
                break
        if len(others) > 1 and 1 / (rule.weights.sum(axis=1) ** 2).sum() < _MIN_EFFECTIVE_POINTS:
            raise AccuracyError(
                f"the counts tie {len(uncertain)} uncertain estimates too tightly to compute.",
                "Give one of the reductions as a single number.",
            )
        return rule

    def _integrate(
        self, pivot: Hashable, others: Sequence[Hashable], pilot: JointRule | None, point_count: int
    ) -> JointRule:
        """A rule that is refined around the posterior in `pilot`."""
        outer, row_weights = self._build_outer_points(others, pilot, point_count)
        values = {key: np.full((1, 1), prior.mean) for key, prior in self.priors.items()} | outer
        edges = self._build_edges(pivot, values, len(row_weights), pilot)

        def evaluate_block(start: int) -> tuple[Array, Array]:
            rows = slice(start, start + _BLOCK_ROW_COUNT)
            block = values | {key: points[rows] for key, points in outer.items()}
            return self._evaluate_rows(pivot, block, edges[rows], row_weights[rows])

        blocks = map_in_threads(evaluate_block, range(0, len(edges), _BLOCK_ROW_COUNT))
        values[pivot], logs = map(np.vstack, zip(*blocks, strict=True))
        if (peak := logs.max()) == -inf:
            raise InputError(
                "the estimate rules it out.", "Correct the count, or widen the estimate."
            )
        logs -= peak
        weights = np.exp(logs, out=logs)
        total = weights.sum()
        weights /= total
        return JointRule(pivot, values, weights, edges, peak + log(total))

    def _evaluate_rows(
        self, pivot: Hashable, values: dict[Hashable, Array], edges: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        """The nodes of `pivot` between each row's `edges`, and their unnormalised log weights."""
        prior = self.priors[pivot]
        half_widths = np.diff(edges)[..., None] / 2
        nodes = edges[:, :-1, None] + half_widths * (_NODES + 1)
        masses = np.nan_to_num(prior.pdf(nodes), posinf=0.0) * half_widths * _WEIGHTS
        # A density may be infinite at a bound, so the panels there get their exact mass.
        if prior.has_closed_form and not len(prior.atoms):
            for bound, compute_mass, inner in (
                (edges[:, :-1] == prior.support[0], prior.cdf, edges[:, 1:]),
                (edges[:, 1:] == prior.support[1], prior.sf, edges[:, :-1]),
            ):
                totals = masses.sum(axis=2)
                bound &= totals > 0
                masses[bound] *= (compute_mass(inner[bound]) / totals[bound])[:, None]
        shape = len(row_weights), len(prior.atoms)
        values[pivot], masses = (
            np.hstack([part.reshape(shape[0], -1), np.broadcast_to(atoms, shape)])
            for part, atoms in ((nodes, prior.atoms.values), (masses, prior.atoms.weights))
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(masses * row_weights[:, None])
            for observation, compute_value, power in (t for group in self.groups for t in group):
                logs += power * observation.log_likelihood(np.asarray(compute_value(values)))
        logs[np.isnan(logs)] = -inf
        return values[pivot], logs

    def _build_outer_points(
        self, keys: Sequence[Hashable], pilot: JointRule | None, point_count: int
    ) -> tuple[dict[Hashable, Array], Array]:
        """Points of the unknowns `keys`, as columns, with weights that integrate their priors."""
        if not keys:
            return {}, np.ones(1)
        marginals = [pilot and pilot.get_marginal(key) for key in keys]
        rules = [
            self.priors[key].build_quadrature(_list_breakpoints(marginal) if marginal else ())
            for key, marginal in zip(keys, marginals, strict=True)
        ]
        rules = [rule.select(rule.weights > 0) for rule in rules]
        if len(keys) == 1:
            rule = rules[0]
            if marginal := marginals[0]:
                low, high = marginal.values[[0, -1]]
                rule = rule.select((rule.values >= low / 2) & (rule.values <= 2 * high))
            return {keys[0]: rule.values[:, None]}, rule.weights
        uniforms = qmc.Sobol(len(keys), rng=0).random(point_count).T
        points, weights = {}, np.full(point_count, 1 / point_count)
        for key, unsorted, marginal, uniform in zip(keys, rules, marginals, uniforms, strict=True):
            rule = unsorted.select(np.argsort(unsorted.values))
            proposal = _build_proposal(rule, marginal) if marginal else rule.weights
            indices = np.cumsum(proposal).searchsorted(uniform * proposal.sum())
            points[key] = rule.values[indices, None]
            weights *= rule.weights[indices] / proposal[indices] * proposal.sum()
        return points, weights

    def _build_edges(
        self, pivot: Hashable, values: Values, row_count: int, pilot: JointRule | None
    ) -> Array:
        """Each row's panel edges: the prior's, the posterior's and each likelihood's."""
        prior = self.priors[pivot]
        if not prior.continuous_components:
            return np.zeros((row_count, 1))
        common = np.concatenate([part.panel_edges for _, part in prior.continuous_components])
        low, high = prior.support
        if pilot:
            marginal = pilot.get_marginal(pivot)
            low, high = max(low, marginal.values[0] / 2), min(high, 2 * marginal.values[-1])
            common = np.concatenate([common, _list_breakpoints(marginal), [low, high]])
        common = np.unique(common.clip(low, high))
        parts = [np.broadcast_to(common, (row_count, len(common)))]
        for group in self.groups:
            terms = [term for term in group if term.power > 0]
            offsets, slopes, informative = np.zeros((row_count, 1)), np.zeros((row_count, 1)), []
            for observation, compute_value, _ in terms:
                at_zero, at_one = (
                    compute_value({**values, pivot: np.array(x)}) for x in (0.0, 1.0)
                )
                if np.any(at_one != at_zero):
                    offsets += observation.exposure * at_zero
                    slopes += observation.exposure * (at_one - at_zero)
                    informative.append(observation)
            if informative:
                pooled = informative[0].pool(informative)
                counts = pooled.events + pooled.standard_error * pooled.exposure * _PEAK_OFFSETS
                peaks = (counts - offsets) / np.maximum(slopes, 1e-100)
                parts.append(peaks.clip(low, min(high, 1e100)))
        edges = np.sort(np.hstack(parts))
        # Clipping leaves empty panels. Move each row's to its end, and drop those of all rows.
        is_repeat = np.diff(edges, prepend=-inf) == 0
        edge_count = max(edges.shape[1] - is_repeat.sum(axis=1).min(), 2)
        return np.sort(np.where(is_repeat, edges[:, -1:], edges))[:, :edge_count]


def _list_means(rule: JointRule) -> list[float]:
    return [(rule.weights * values).sum() for values in rule.values.values()]


def _is_fixed(prior: Distribution) -> bool:
    return prior.support[0] == prior.support[1]


def _list_breakpoints(marginal: DiscreteMeasure) -> Array:
    """Quantiles of `marginal`, with the neighbours of a point that holds most of its mass."""
    indices = np.cumsum(marginal.weights).searchsorted(_LEVELS * marginal.mass)
    indices = np.append(indices, [indices[0] - 1, indices[-1] + 1])
    return np.unique(marginal.values[indices.clip(0, len(marginal) - 1)])


def _build_proposal(rule: DiscreteMeasure, marginal: DiscreteMeasure) -> Array:
    """The weights of `rule`, rescaled between quantiles of `marginal` to its mass there."""
    knots = np.unique([marginal.quantile(level) for level in _PROPOSAL_LEVELS])
    bins = knots.searchsorted(rule.values)
    target = np.bincount(knots.searchsorted(marginal.values), marginal.weights, len(knots) + 1)
    rescaled = rule.weights * target[bins] / np.bincount(bins, rule.weights)[bins]
    return (1 - _PRIOR_FRACTION) * rescaled + _PRIOR_FRACTION * rule.weights


def build_conditional_sf(edges: Array, weights: Array) -> Callable[[Array], Array]:
    """The survival function of rows of Gauss-Legendre panels with these `edges` and `weights`."""
    is_kept = weights.sum(axis=1) > _NEGLIGIBLE_MASS
    edges, panels = edges[is_kept], weights[is_kept].reshape(is_kept.sum(), -1, len(_NODES))
    tails = np.cumsum(panels.sum(axis=2)[:, ::-1], axis=1)[:, ::-1]
    rows = np.arange(len(edges))[:, None]

    def compute_sf(x: Array) -> Array:
        # Count each row's inner edges up to each of x, by locating them among the sorted x.
        order = np.argsort(x)
        cells = x[order].searchsorted(edges[:, 1:-1]) + rows * (len(x) + 1)
        counts = np.bincount(cells.ravel(), minlength=len(edges) * (len(x) + 1))
        indices = counts.reshape(len(edges), -1).cumsum(axis=1)[:, np.argsort(order)]
        starts, stops = edges[rows, indices], edges[rows, indices + 1]
        positions = (2 * (x - starts) / np.maximum(stops - starts, 1e-200) - 1).clip(-1, 1)
        coefficients = np.tensordot(_TO_MASS_BELOW.T, panels[rows, indices], (1, 2))
        below = legendre.legval(positions, coefficients, tensor=False)
        return (tails[rows, indices] - below).sum(axis=0)

    return compute_sf
