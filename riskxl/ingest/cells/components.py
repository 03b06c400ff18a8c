"""Combines the components of a factor, such as the forms of a loss, into its estimate."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import fsum, isclose, isfinite

from riskxl.distributions import Constant, Distribution, Product, Sum, thin_count
from riskxl.errors import InputError, format_number
from riskxl.inference.vulnerability import compute_vulnerability
from riskxl.ingest.cells.estimates import Estimate
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.layout.vocabulary import COMPONENT_PAIRS, LOSS_FORMS
from riskxl.numerics.cache import memoize
from riskxl.register.model import Factor

_ROUNDING_TOLERANCE = 0.01  # Tuned: of a factor that a file computes from its components.


def _multiply_contacts(contacts: Distribution, action: Distribution) -> Distribution:
    return (
        thin_count(contacts, action)
        if contacts.is_count
        else Product.from_factors(contacts, action)
    )


@memoize
def _compare_strengths(capability: Distribution, strength: Distribution) -> Distribution:
    return Constant(compute_vulnerability(capability, strength))


_COMBINERS: dict[Factor, Callable[[Distribution, Distribution], Distribution]] = {
    Factor.FREQUENCY: _multiply_contacts,
    Factor.VULNERABILITY: _compare_strengths,
    Factor.LOSS: Product.from_factors,
}


def combine_components(
    estimates: Mapping[str, Estimate], diagnostics: DiagnosticCollector
) -> dict[str, Estimate]:
    """Replace the components in one row's `estimates`, by column name, with their factors."""
    combined: dict[str, Estimate] = {
        name: found for name, found in estimates.items() if isinstance(name, Factor)
    }
    if len(combined) == len(estimates):
        return combined
    groups = [(factor, tuple(pair), _combine_pair) for factor, pair in COMPONENT_PAIRS.items()]
    groups += [(factor, tuple(forms), _sum_forms) for factor, forms in LOSS_FORMS.items()]
    for factor, names, combine in groups:
        parts = {name: estimates[name] for name in names if name in estimates}
        if not parts:
            continue
        first = next(iter(parts.values()))
        invalid = Estimate(factor, None, first.address)
        if any(part.distribution is None for part in parts.values()):
            combined[factor] = invalid
            continue
        rates = {
            part.exchange_rate
            for name, part in parts.items()
            if name != "Exposure factor" and part.distribution != Constant(0.0)
        }
        merged = replace(
            invalid,
            typed="; ".join(f"{name}: {part.typed}" for name, part in parts.items()),
            exchange_rate=rates.pop() if len(rates) == 1 else None,
        )
        try:
            distributions = {n: p.distribution for n, p in parts.items() if p.distribution}
            combined[factor] = combine(merged, distributions, combined.get(factor))
        except InputError as error:
            diagnostics.add_exception(first.address, error)
            combined[factor] = invalid
    return combined


def _combine_pair(
    merged: Estimate, parts: Mapping[str, Distribution], stated: Estimate | None
) -> Estimate:
    """The factor from its two `parts`. One that is also `stated` must agree with them."""
    factor, names = merged.factor, COMPONENT_PAIRS[Factor(merged.factor)]
    if missing := [name for name in names if name not in parts]:
        if stated:
            return stated
        raise InputError(
            f"the risk has {next(iter(parts))} but no {missing[0]}.",
            f"Give both, or give the {factor} itself.",
        )
    distribution = _COMBINERS[Factor(factor)](*parts.values())
    if stated is None:
        return replace(merged, distribution=distribution)
    if stated.distribution and not isclose(
        stated.distribution.mean, distribution.mean, rel_tol=_ROUNDING_TOLERANCE
    ):
        raise InputError(
            f"{' and '.join(names)} give a mean {factor} of "
            f"{format_number(float(f'{distribution.mean:.4g}'))}, but {stated.address} has "
            f'"{stated.typed}".',
            f"Clear either the {factor} or its two components.",
        )
    return stated


def _sum_forms(
    merged: Estimate, parts: Mapping[str, Distribution], stated: Estimate | None
) -> Estimate:
    if stated:
        raise InputError(
            f'{merged.factor} is given both in total ("{stated.typed}" in {stated.address}) and '
            f"by form ({merged.typed}).",
            "Clear the total, or clear its forms.",
        )
    forms = LOSS_FORMS[Factor(merged.factor)]
    summands = tuple(part for part in parts.values() if part != Constant(0.0))
    total = fsum(part.mean for part in summands)
    distribution: Distribution
    if all(isinstance(part, Constant) for part in summands):
        distribution = Constant(total)
    else:
        distribution = Sum(summands) if len(summands) > 1 else summands[0]
    means = {forms[name]: part.mean for name, part in parts.items() if part.mean}
    if not isfinite(total):  # The forms with an infinite mean make up all of it.
        means = {form: 1.0 for form, mean in means.items() if not isfinite(mean)}
        total = len(means)
    shares = {form: mean / total for form, mean in means.items()}
    return replace(merged, distribution=distribution, form_shares=shares)
