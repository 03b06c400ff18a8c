"""Attribution, against values derived by hand and against every permutation of steps."""

from itertools import permutations
from math import fsum, inf, isnan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from riskxl.register.attribution import attribute_change
from riskxl.register.evidence import apply_evidence
from tests.support.register_workbooks import (
    make_control_row,
    make_evidence_row,
    make_register,
    make_risk_row,
    write_workbook,
)


def compare_registers(old, new):
    return attribute_change(apply_evidence(old), apply_evidence(new))


def compute_amounts(old, new):
    return {
        (change.id, change.label): change.amount for change in compare_registers(old, new).changes
    }


def test_new_and_retired_risks():
    old, new = (
        make_register([make_risk_row("A", 2), make_risk_row("B", 3)]),
        make_register([make_risk_row("C", 0.5), make_risk_row("a", 2)]),
    )
    assert compute_amounts(old, new) == {("B", "retired"): -3000, ("C", "new"): 500}


def test_single_changed_factor_gets_full_attribution():
    rest = [make_evidence_row("Frequency", 3, years=1)], [make_control_row("Loss", 0.5)]
    old, new = (make_register([make_risk_row(frequency=f"gamma({a}, 1)")], *rest) for a in (2, 4))
    assert compute_amounts(old, new) == {("A", "re-estimated frequency"): approx((3.5 - 2.5) * 500)}


def test_attribution_is_shapley_value():
    old = make_register([make_risk_row(frequency="gamma(2, 1)", loss=1000)])
    new = make_register(
        [make_risk_row(frequency="gamma(3, 1)", loss=1800)],
        [make_evidence_row("Frequency", 7, years=2)],
        [make_control_row("Frequency", 0.6)],
    )
    steps = ["re-estimated frequency", "re-estimated loss", "evidence", "controls"]

    def mean(taken):
        shape = (3 if steps[0] in taken else 2) + (7 if "evidence" in taken else 0)
        rate = 1 / (0.4 if "controls" in taken else 1) + (2 if "evidence" in taken else 0)
        return shape / rate * (1800 if steps[1] in taken else 1000)

    expected = dict.fromkeys(steps, 0.0)
    for order in permutations(steps):
        for index, step in enumerate(order):
            expected[step] += (mean(order[: index + 1]) - mean(order[:index])) / 24
    assert compute_amounts(old, new) == approx(
        {("A", step): each for step, each in expected.items()}
    )


def test_constant_changes_to_range_with_evidence():
    old = make_register([make_risk_row(frequency=2)])
    new = make_register(
        [make_risk_row(frequency="gamma(2, 1)")], [make_evidence_row("Frequency", 8, years=1)]
    )
    actual = compute_amounts(old, new)
    assert actual == approx({("A", "re-estimated frequency"): 1500, ("A", "evidence"): 1500})


def test_frequency_changes_to_probability_under_control():
    old = make_register([make_risk_row(frequency=0.2)], (), [make_control_row("Frequency", 0.5)])
    new = make_register([make_risk_row(p=0.3)], (), [make_control_row("Probability", 0.5)])
    assert compute_amounts(old, new) == approx({("A", "re-estimated probability"): 50})


def test_attribution_ignores_names_proposals_and_row_order():
    risks = [
        make_risk_row("A", "1 to 4", v="5% to 30%"),
        make_risk_row("B", "pert(1, 2, 5)", "1k to 90k"),
    ]
    rows = [
        make_evidence_row("Frequency", n, years=0.1 * n, counts="Threat events", key=f"E{n}")
        for n in (1, 2, 3)
    ]
    controls = [make_control_row("Loss", 0.1 * n, key=f"C{n}") for n in (1, 2, 3)]
    old = make_register(risks, rows, controls)
    risks[0][1] = "Renamed"
    controls.append(make_control_row("Loss", 0.5, key="C9", status="Proposed"))
    attribution = compare_registers(old, make_register(risks[::-1], rows[::-1], controls[::-1]))
    assert (attribution.changes, attribution.after) == ((), attribution.before)


def test_infinite_mean_is_attributed_to_its_cause_only():
    old = make_register([make_risk_row("A", 1, "pareto(2, 1000)"), make_risk_row("B", 1)])
    new = make_register([make_risk_row("A", 2, "pareto(0.9, 1000)"), make_risk_row("B", 3)])
    actual = compute_amounts(old, new)
    assert isnan(actual.pop(("A", "re-estimated frequency")))
    assert actual == {("A", "re-estimated loss"): inf, ("B", "re-estimated frequency"): 2000}
    assert compute_amounts(new, old)["A", "re-estimated loss"] == -inf
    assert compute_amounts(new, new) == {}


@st.composite
def draw_register(draw):
    risks, rows, controls = [], [], []
    for key in draw(st.sets(st.sampled_from("AB"), min_size=1)):
        frequency = draw(st.sampled_from([0.7, "gamma(2, 1)", "pert(0.5, 1, 4)", None]))
        v = draw(st.sampled_from([None, 0.3, "beta(2, 6)"]))
        secondary = draw(st.sampled_from([(None, None), (0.2, 9000), ("beta(1, 4)", "1k to 8k")]))
        loss = draw(st.sampled_from([1000, "500 to 70k"]))
        p = None if frequency else "beta(2, 8)"
        risks.append(make_risk_row(key, frequency, loss, p=p, v=v, secondary=secondary))
        occurrence = "Frequency" if frequency else "Probability"
        if frequency != 0.7 and draw(st.booleans()):
            counts = draw(st.sampled_from(["Threat events", "Loss events"]))
            rows.append(
                make_evidence_row(occurrence, 2, years=3, counts=counts, on=key, key=f"E{key}")
            )
        factors = [occurrence, "Vulnerability", "Loss", *["Secondary loss"] * all(secondary)]
        for factor in draw(st.sets(st.sampled_from(factors), max_size=2)):
            controls.append(make_control_row(factor, 0.4, on=key, key=key + factor))
    return make_register(risks, rows, controls)


@settings(max_examples=40)
@given(draw_register(), draw_register())
def test_attribution_is_additive_and_antisymmetric(old, new):
    there, back = compare_registers(old, new), compare_registers(new, old)
    close = {"abs": 1e-12 * max(there.before, there.after), "rel": 0}
    assert fsum(c.amount for c in there.changes) == approx(there.after - there.before, **close)
    assert sorted(c.amount for c in there.changes) == approx(
        sorted(-c.amount for c in back.changes), **close
    )


def test_compare_prints_json_with_the_tails(cli, tmp_path):
    old = write_workbook(tmp_path / "old.xlsx", [make_risk_row("A", 0.1, 1_000_000)])
    new = write_workbook(tmp_path / "new.xlsx", [make_risk_row("A", 0.1, 2_000_000)])
    result = cli("compare", old, new, "--json").json
    assert (result["before"], result["after"]) == approx((100_000, 200_000))
    (change,) = result["changes"]
    assert (change["id"], change["cause"], change["factor"]) == ("A", "re-estimated loss", "Loss")
    assert change["amount"] == approx(100_000)
    assert [result["portfolio"][side]["p95"] for side in ("before", "after")] == [1e6, 2e6]


def test_printed_changes_sum_to_total(cli, tmp_path):
    old = write_workbook(tmp_path / "old.xlsx", [make_risk_row(key, 1, 10_000) for key in "ABCDE"])
    new = write_workbook(
        tmp_path / "new.xlsx", [make_risk_row(key, 1, 10_010.4) for key in "ABCDE"]
    )
    lines = cli("compare", old, new).out.splitlines()
    printed = [int(line.split()[-1]) for line in lines if "re-estimated loss" in line]
    assert sorted(printed) == [10, 10, 10, 11, 11]
    assert lines[-1] == "By cause: re-estimated +52"


def test_compare_with_an_infinite_mean(cli, tmp_path):
    old = write_workbook(tmp_path / "old.xlsx", [make_risk_row("A", 1, "pareto(2, 1000)")])
    new = write_workbook(tmp_path / "new.xlsx", [make_risk_row("A", 2, "pareto(0.9, 1000)")])
    result = cli("compare", old, new, "--json").json
    assert (result["after"], [c["amount"] for c in result["changes"]]) == (
        "Infinity",
        ["Infinity", None],
    )
    assert "+infinite" in cli("compare", old, new).out


@pytest.mark.parametrize(
    ("side", "fragments"),
    [
        ("2027-Q1", "register.xlsx@2027-Q1"),
        ("old.xlsx@2027-Q1", 'old.xlsx: has no period "2027-Q1"'),
        ("gone.xlsx@2027-Q1", "gone.xlsx: cannot be opened"),
        ("euros.xlsx", "in EUR and the new ones in USD"),
    ],
)
def test_compare_error_messages(cli, tmp_path, monkeypatch, side, fragments):
    monkeypatch.chdir(tmp_path)
    for name, currency in (("old.xlsx", "USD"), ("euros.xlsx", "EUR")):
        write_workbook(
            name, [make_risk_row("A", 1)], Settings=[["Setting", "Value"], ["Currency", currency]]
        )
    assert fragments in cli("compare", side, "old.xlsx", code=1).err


def test_renumbered_risks_are_matched_by_name():
    old = make_register([make_risk_row("1", 1, name="Fraud"), make_risk_row("2", 5, name="Outage")])
    new = make_register(
        [
            make_risk_row("1", 9, name="Flood"),
            make_risk_row("2", 1, name="fraud"),
            make_risk_row("3", 7, name="Outage"),
        ]
    )
    assert compute_amounts(old, new) == {("1", "new"): 9000, ("3", "re-estimated frequency"): 2000}
    assert "1 is now 2, 2 is now 3" in compare_registers(old, new).warnings[0].message


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (make_risk_row("1", 3, name="Renamed"), {("1", "re-estimated frequency"): 2000}),
        (make_risk_row("2", 3, name="Fraud"), {("1", "retired"): -1000, ("2", "new"): 3000}),
    ],
)
def test_risks_match_by_id_unless_reassigned(later, expected):
    old, new = make_register([make_risk_row("1", 1, name="Fraud")]), make_register([later])
    assert compute_amounts(old, new) == expected
    assert compare_registers(old, new).warnings == ()


def test_control_after_evidence_removes_its_full_reduction():
    rows = [make_risk_row(frequency="gamma(2, 1)")], [make_evidence_row("Frequency", 4, years=1)]
    new = make_register(*rows, [make_control_row("Frequency", 0.6, start="2027-01-01")])
    assert compute_amounts(make_register(*rows), new) == approx({("A", "controls"): -0.6 * 3000})
