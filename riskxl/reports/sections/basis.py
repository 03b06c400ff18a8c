"""The Inputs, Warnings and Method sections."""

import datetime
from collections.abc import Iterator, Sequence

from riskxl.diagnostics import Diagnostic, OptionFormatter, Severity
from riskxl.distributions import Distribution
from riskxl.notation.formatting import format_compact
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import Control, Factor, Risk
from riskxl.reports.content import (
    Amount,
    Block,
    Percentage,
    Section,
    Table,
    Text,
    truncate_label,
)
from riskxl.reports.sections.results import describe_dependence
from riskxl.reports.unavailable import format_cell, guard_section
from riskxl.version import __version__

_METHOD = (
    "A year's loss from a risk is the sum over its loss events, each with a loss of its own. An "
    "uncertain frequency, vulnerability, secondary chance or reduction is one unknown value, drawn "
    "once for the whole horizon. Where several experts estimate a risk, their whole models are "
    "mixed by weight: one holds throughout. Risks that share an event have the same occurrences.",
    "The register's estimates are before any listed control. Evidence and the counts of incidents "
    "update them by Bayes' rule, allowing for the controls in effect at the time; older evidence "
    "may be discounted, and says so. The amounts of incidents are blended with the estimate of the "
    "loss. The controls now in place then reduce the updated estimates.",
    "Each risk's percentiles, and those of the total of independent risks, are computed by "
    "numerical inversion of the loss distribution's transform, to an estimated relative error of 1 "
    "in 10,000, unless they are said to be simulated. "
    "The portfolio's percentiles come from the distribution of "
    "the year's total, never from adding percentiles.",
    "Risks in a group are tied by a Gaussian copula, which leaves each risk's own distribution as "
    "it is. Their total, and the contributions to the worst years, come from Monte Carlo "
    "simulation and carry standard errors. It draws each risk's annual loss from that risk's "
    "annual distribution, not event by event, so the correlation is between annual losses. A "
    "risk's draws depend on the seed and its ID alone.",
    "Standard errors measure the simulation only. The results are as good as the estimates, and "
    "risks that the register does not list are not counted.",
)


@guard_section("Inputs")
def build_inputs_section(analysis: RegisterAnalysis) -> Section:
    """Build the tables of estimates and controls."""
    risks = analysis.register.risks
    factors = [factor for factor in Factor if any(factor in risk.estimates for risk in risks)]
    rows = [
        [
            risk.id,
            risk.name,
            *(format_cell(_format_estimate, analysis, risk, factor) for factor in factors),
        ]
        for risk in risks
    ]
    header = ("ID", "Risk", *map(str, factors))
    blocks: list[Block] = [
        Text(
            "The estimates before listed controls and evidence. An uncertain one is shown as its "
            "mean, then its 5th to 95th percentile. Frequency is in events a year."
            + " A risk with several experts shows each factor pooled; its results mix whole models."
            * any(len(risk.models) > 1 for risk in risks),
            "note",
        ),
        Table.from_risk_rows("Estimates", header, rows, len(header)),
    ]
    # A workbook repeats only the header of its last table on each page.
    return Section("Inputs", [*_iter_control_tables(analysis), *blocks])


def iter_warning_sections(
    warnings: Sequence[Diagnostic], format_option: OptionFormatter
) -> Iterator[Section]:
    """Yield one section that lists `warnings`, unless there are none."""
    if warnings:
        yield Section(
            "Warnings", [Text(f"Warning: {each.format(format_option)}", "bad") for each in warnings]
        )


def build_method_section(analysis: RegisterAnalysis, format_option: OptionFormatter) -> Section:
    """Build the description of the method, the settings and how the register was read."""
    register, groups = analysis.register, analysis.assessment.model.groups
    rows = [
        ["Made with", f"riskxl {__version__}"],
        ["Seed", str(register.settings.seed)],
        ["Currency", analysis.currency or "Not given"],
        ["Open risks", f"{len(register.risks):,}"],
        ["Closed risks, left out", f"{len(register.closed):,}"],
    ]
    members: dict[str, list[str]] = {group: [] for group in groups}
    for risk in register.risks:
        members.get(risk.group, []).append(risk.id)
    rows += [
        [
            f"Group {group}",
            f"Rank correlation {register.settings.correlations[group]:.3g}: {', '.join(ids)}",
        ]
        for group, ids in members.items()
    ]
    if notes := [
        each.format(format_option)
        for each in register.diagnostics
        if each.severity is Severity.INFO
    ]:
        rows.append(["How the register was read", "\n".join(notes)])
    table = Table("This report", ("Item", "Value"), rows, 2)
    return Section("Method", [*map(Text, _METHOD), *describe_dependence(analysis), table])


def _format_estimate(analysis: RegisterAnalysis, risk: Risk, factor: Factor) -> str:
    if (estimate := risk.estimates.get(factor)) is None:
        return ""

    def format_value(value: float) -> str:
        if factor is Factor.FREQUENCY:
            return format_compact(value)
        return str(Percentage(value) if factor.is_probability else Amount(value, analysis.currency))

    low, high = estimate.support
    if low == high:
        return format_value(low)
    low, high = estimate.quantile(0.05), estimate.quantile(0.95)
    return f"{format_value(estimate.mean)}\n{format_value(low)} to {format_value(high)}"


def _iter_control_tables(analysis: RegisterAnalysis) -> Iterator[Table]:
    rows = [
        [
            control.id,
            control.name,
            "In place" if control.in_place else "Proposed",
            _format_start_date(control),
            truncate_label(effect.risk_id, 32),
            str(effect.factor),
            format_reduction(effect.reduction),
        ]
        for control in analysis.register.controls
        for effect in control.effects
    ]
    if rows:
        header = ("ID", "Control", "Status", "Start date", "Risk", "Factor", "Reduction")
        yield Table("Controls", header, rows, 6)


def format_reduction(reduction: Distribution) -> Percentage | str:
    """A fixed reduction, or the mean of an uncertain one with its 5th to 95th percentile."""
    mean = Percentage(reduction.mean)
    if reduction.support[0] == reduction.support[1]:
        return mean
    low, high = (Percentage(reduction.quantile(level)) for level in (0.05, 0.95))
    return f"{mean} ({low} to {high})"


def _format_start_date(control: Control) -> str:
    if control.start_date == datetime.date.min:
        return "Before all evidence"
    return control.start_date.isoformat() if control.start_date else ""
