"""An oracle for registers of single-event risks: exact scenarios, and nested quadrature in each."""

from collections import defaultdict
from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
from scipy import special

_nodes, _weights = np.polynomial.legendre.leggauss(32)
# The substitution u -> sin^2 flattens the integrand at both ends of a panel.
NODES = np.sin(np.pi / 4 * (_nodes + 1)) ** 2
WEIGHTS = _weights * np.pi / 4 * np.sin(np.pi / 2 * (_nodes + 1))


def compute_beta_sum_cdf(betas, t):
    """P(sum of width x Beta(a, b) <= t), for `betas` of (width, a, b), narrowest first."""
    (width, a, b), *rest = betas
    if not rest:
        return special.betainc(a, b, np.clip(t / width, 0, 1))
    corners = sorted({sum(c) for c in product(*((0, w) for w, _, _ in rest))}, reverse=True)
    edges = np.clip((t[..., None] - np.array([np.inf, *corners])) / width, 0, 1)
    spans = np.diff(edges)[..., None]
    u = edges[..., :-1, None] + spans * NODES
    density = u ** (a - 1) * (1 - u) ** (b - 1) / special.beta(a, b)
    inner = compute_beta_sum_cdf(rest, t[..., None, None] - width * u)
    return (density * inner * spans * WEIGHTS).sum(axis=(-1, -2))


class Enumeration:
    """`risks` holds (Fraction probability, (min, mode, max)). A fixed loss has min == max."""

    def __init__(self, risks):
        self.scenarios = defaultdict(Fraction)
        for choice in product(*([(p, loss), (1 - p, (0, 0, 0))] for p, loss in risks)):
            losses = [loss for _, loss in choice]
            betas = sorted(
                (
                    high - low,
                    1 + 4 * (mode - low) / (high - low),
                    1 + 4 * (high - mode) / (high - low),
                )
                for low, mode, high in losses
                if low < high
            )
            key = sum(loss[0] for loss in losses), tuple(betas)
            self.scenarios[key] += prod(p for p, _ in choice)

    def compute_excess(self, x, tail=0):
        """P(X > x) - `tail`. Each scenario contributes its nearer tail, so nothing cancels."""
        exact, tails = -Fraction(tail), 0.0
        for (low, betas), weight in self.scenarios.items():
            high = low + sum(width for width, _, _ in betas)
            if x < low:
                exact += weight
            elif x < (low + high) / 2:
                exact += weight
                tails -= weight * float(compute_beta_sum_cdf(betas, np.array(x - low)))
            elif x < high:
                reflected = [(width, b, a) for width, a, b in betas]
                tails += weight * float(compute_beta_sum_cdf(reflected, np.array(high - x)))
        return float(exact) + tails

    def compute_stop_loss(self, x):
        """E[(X - x)+], as the mean less x plus E[(x - X)+], by size-biasing each beta."""
        total = 0.0
        for (low, betas), weight in self.scenarios.items():
            means = [width * a / (a + b) for width, a, b in betas]
            value = low + sum(means) - x
            if x >= low + sum(width for width, _, _ in betas):
                continue
            if x > low:
                t = np.array(x - low)
                value += t * compute_beta_sum_cdf(betas, t)
                for index, (width, a, b) in enumerate(betas):
                    biased = [*betas[:index], (width, a + 1, b), *betas[index + 1 :]]
                    value -= means[index] * compute_beta_sum_cdf(biased, t)
            total += weight * float(value)
        return total
