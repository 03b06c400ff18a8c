"""Invented risks with experts or a shared event, for the tests of decisions about controls."""

from dataclasses import replace

from tests.support.model_registers import make_risk


def make_expert_risk(key, *rows):
    """A risk with an expert for each (weight, frequency, loss) in `rows`."""
    experts = tuple(
        replace(make_risk(key, frequency=frequency, loss=loss).experts[0], weight=weight)
        for weight, frequency, loss in rows
    )
    return replace(make_risk(key), experts=experts)


def make_shared_risks(frequency, **losses):
    return [
        replace(make_risk(key, frequency=frequency, loss=loss), shared_event="Outage")
        for key, loss in losses.items()
    ]
