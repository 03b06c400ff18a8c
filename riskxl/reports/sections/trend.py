"""The measures of recorded periods, and the attribution of the change since the latest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from math import isfinite

from riskxl.io.history import Period
from riskxl.losses.measures import MEAN, P95, P99, Measure, RiskMeasures
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.attribution import (
    Attribution,
    Cause,
    Change,
    attribute_change,
    is_same_currency,
)
from riskxl.register.evidence import apply_evidence
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    Bar,
    BarChart,
    Block,
    Cell,
    LineChart,
    Marker,
    Series,
    SideBySide,
    Table,
    Text,
    truncate_label,
    truncate_period_label,
)
from riskxl.reports.sections.results import HEADLINES, MEASURE_LABELS, build_measures_row

_STYLES: dict[Measure, tuple[str, Marker]] = {
    MEAN: (style.NAVY, "circle"),
    P95: (style.BLUE, "square"),
    P99: (style.AMBER, "diamond"),
}
_CAUSES = {
    Cause.NEW: "New risks",
    Cause.RETIRED: "Retired risks",
    Cause.REESTIMATED: "Re-estimates",
}
_MAX_PERIODS = 8
_MAX_CHANGES = 15
_MAX_RATIONALE_LENGTH = 160


@dataclass(frozen=True)
class Trend:
    """The current assessment beside the periods recorded since the last change of currency.

    If the latest period records the current assessment, `earlier` omits it and `recorded_label`
    is its label.
    """

    analysis: RegisterAnalysis
    earlier: Sequence[Period]
    recorded_label: str | None

    @classmethod
    def from_periods(cls, analysis: RegisterAnalysis, periods: Sequence[Period]) -> Trend:
        if analysis.register.is_filtered:  # History records the whole portfolio.
            return cls(analysis, (), None)
        same_currency = takewhile(
            lambda each: is_same_currency(each.currency, analysis.currency), periods[::-1]
        )
        periods = list(same_currency)[::-1]
        if periods and periods[-1].is_record_of(analysis.annual_assessment):
            return cls(analysis, periods[:-1], periods[-1].label)
        return cls(analysis, periods, None)

    @property
    def now(self) -> str:
        return self.recorded_label or "Now"

    @cached_property
    def measures(self) -> list[tuple[str, RiskMeasures]]:
        past = [(period.label, period.portfolio) for period in self.earlier]
        return [*past, (self.now, self.analysis.annual_assessment.portfolio)]

    @cached_property
    def attribution(self) -> Attribution:
        return attribute_change(apply_evidence(self.earlier[-1].register), self.analysis.updated)

    def iter_charts(self) -> Iterator[Block]:
        if not self.earlier:
            return
        if isfinite(self.attribution.before + self.attribution.after):
            yield SideBySide((self._build_line_chart(), self._build_waterfall()))
        else:
            yield self._build_line_chart()

    def iter_movement_blocks(self) -> Iterator[Block]:
        """Yield the measures by period and the largest changes, if there is an earlier period."""
        if not self.earlier:
            return
        rows = [
            build_measures_row(self.analysis, measures, label) for label, measures in self.measures
        ]
        yield Table("The portfolio by period", ("Period", *MEASURE_LABELS), rows)
        to_amount = partial(Amount, currency=self.analysis.currency)
        changes = self.attribution.changes
        has_values = any(map(_describe_values, changes[:_MAX_CHANGES]))
        change_rows: list[list[Cell]] = [
            [
                change.id,
                change.name,
                change.label.capitalize(),
                *[_describe_values(change)] * has_values,
                to_amount(change.amount, signed=True),
            ]
            for change in changes[:_MAX_CHANGES]
        ]
        if change_rows:
            subject = f"The {_MAX_CHANGES} largest changes" if changes[_MAX_CHANGES:] else "Changes"
            title = f"{subject} since {self.earlier[-1].label}"
            header = ("ID", "Risk", "Cause", *["Old and new value"] * has_values, MEAN.label)
            yield Table.from_risk_rows(title, header, change_rows, len(header) - 1)
        yield from (
            Text(str(warning), "note") for warning in self.attribution.warnings[:_MAX_CHANGES]
        )

    def _build_line_chart(self) -> LineChart:
        labels, measures = zip(*self.measures[-_MAX_PERIODS:], strict=True)
        series = []
        for measure, name in HEADLINES.items():
            values = enumerate(each.to_dict()[measure.key] for each in measures)
            if points := [(index, value) for index, value in values if isfinite(value)]:
                colour, marker = _STYLES[measure]
                series.append(Series(name, points, colour, "solid", marker))
        y_max = max(value for each in series for _, value in each.points)
        y = Axis.build_linear("Loss in a year", 0, y_max, self.analysis.currency)
        return LineChart("Trend", list(map(truncate_period_label, labels)), y, series)

    def _build_waterfall(self) -> BarChart:
        attribution = self.attribution
        to_amount = partial(Amount, currency=self.analysis.currency)

        def build_total_bar(label: str, mean: float) -> Bar:
            return Bar(truncate_period_label(label), 0, mean, style.NAVY, str(to_amount(mean)))

        bars, running_total = (
            [build_total_bar(self.earlier[-1].label, attribution.before)],
            attribution.before,
        )
        # Increases come first, so that no running total is negative.
        for cause, amount in sorted(attribution.sum_by_cause().items(), key=lambda item: -item[1]):
            if amount:
                start, end = sorted((running_total, max(running_total + amount, 0)))
                colour = style.RED if amount > 0 else style.TEAL
                bars.append(
                    Bar(
                        _CAUSES.get(cause, cause.capitalize()),
                        start,
                        end,
                        colour,
                        str(to_amount(amount, signed=True)),
                    )
                )
                running_total += amount
        bars.append(build_total_bar(self.now, attribution.after))
        return BarChart("What moved expected loss", bars, self.analysis.currency)


def _describe_values(change: Change) -> str:
    if not (change.old_value or change.new_value):
        return ""
    lines = f"Was {change.old_value or 'blank'}", f"Now {change.new_value or 'blank'}"
    return "\n".join(
        filter(None, (*lines, truncate_label(change.rationale, _MAX_RATIONALE_LENGTH)))
    )
