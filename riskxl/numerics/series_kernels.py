"""The array operations of Laplace inversion, each for a batch of models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskxl.numerics.cache import memoize, memoize_rows
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure
from riskxl.numerics.fourier_series import (
    FourierSeries,
    build_series,
    evaluate_series,
    tabulate_sf,
)
from riskxl.numerics.laplace_grid import TILT, LaplaceGrid
from riskxl.numerics.protocols import Invertible

_SINGULAR_TERMS_FROM = 2**13  # Tuned: grids this fine evaluate density jumps in closed form.


class Crossing(NamedTuple):
    """A table cell in which the survival function crosses a probability, at about `amount`."""

    low: float
    high: float
    amount: float


@memoize_rows
def build_model_series(
    models: Sequence[Invertible], grids: Sequence[LaplaceGrid]
) -> list[FourierSeries]:
    """The series of each of `models`, shifted by its `effective_minimum`."""
    complements = models[0].transform_models(models, grids)
    atoms = [model.atoms for model in models]
    for row, (model, grid) in enumerate(zip(models, grids, strict=True)):
        if minimum := model.effective_minimum:
            shift_factor = np.exp(np.append(grid.s, TILT / grid.period) * minimum)
            complements[row] = 1 - shift_factor * (1 - complements[row])
            atoms[row] = atoms[row].apply_affine(1.0, -minimum)
    return build_series(grids, complements, atoms)


def evaluate_models(
    models: Sequence[Invertible], series: Sequence[FourierSeries], x: Array
) -> Array:
    """`evaluate_series`, with exact density jumps on fine grids, and with the lattice error."""
    estimates = evaluate_series(series, x)
    for row, (model, each) in enumerate(zip(models, series, strict=True)):
        is_fine = each.grid.terms >= _SINGULAR_TERMS_FROM
        if is_fine and not model.effective_minimum and model.singular_terms:
            regular = _build_regular_series(model, each.grid)
            estimates[row, :2] = evaluate_series([regular], x[row, None])[0, :2]
            estimates[row, 0] += sum(term.sf(x[row]) for term in model.singular_terms)
        if each.lattice_error:
            density = np.abs(estimates[row, 2])
            if each.lattice_error * density.max() >= 1e-13:
                shift = min(each.lattice_error, model.bound_lattice_error(each.grid))
                estimates[row, 1] += shift * density
    return estimates


def evaluate_windows(
    models: Sequence[Invertible], series: Sequence[FourierSeries], windows: Sequence[list[float]]
) -> list[list[list[float]]]:
    """`evaluate_models` at a few amounts each, as lists for scalar control flow."""
    return evaluate_models(models, series, np.array(windows)).tolist()


def find_crossings(
    series: Sequence[FourierSeries], loss_probabilities: Sequence[float], tails: Sequence[float]
) -> list[Crossing | None]:
    """Where each survival function falls to its tail probability; None if beyond the table."""
    tables = tabulate_sf(series)
    tables[:, 0] = loss_probabilities
    # Take the last crossing: Gibbs oscillation at a jump can cause spurious earlier ones.
    distances = (tables[:, ::-1] > np.array(tails)[:, None]).argmax(axis=1).tolist()
    return [
        _interpolate_crossing(each.grid, table, len(table) - 1 - distance, tail)
        if distance
        else None
        for each, table, distance, tail in zip(series, tables, distances, tails, strict=True)
    ]


def _interpolate_crossing(grid: LaplaceGrid, table: Array, index: int, tail: float) -> Crossing:
    """Linear interpolation in cell `index`, corrected for curvature where `table` is smooth."""
    before, after = table[index : index + 2].tolist()
    fraction = (before - tail) / (before - after)
    if 0 < index < len(table) - 2:
        curvature = (table.item(index - 1) - before - after + table.item(index + 2)) / 2
        if abs(curvature) < before - after:
            fraction -= fraction * (1 - fraction) * curvature / (2 * (before - after))
    width = grid.period / (2 * grid.terms)
    return Crossing(index * width, (index + 1) * width, (index + max(fraction, 1e-3)) * width)


@memoize
def _build_regular_series(model: Invertible, grid: LaplaceGrid) -> FourierSeries:
    """The series of `model` with the mass of its singular terms moved to 0."""
    terms = model.singular_terms
    complements = model.transform_models([model], [grid]) - sum(
        term.compute_laplace_complement(grid) for term in terms
    )
    moved = DiscreteMeasure.from_point(0.0, sum(term.offsets.mass for term in terms))
    atoms = DiscreteMeasure.from_weighted_parts([(1.0, moved), (1.0, model.atoms)])
    return build_series([grid], complements, [atoms])[0]
