"""The recognised headers of each sheet's columns. An earlier synonym takes precedence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from riskxl.register.model import Factor, LossForm

LOSS_EVENT_FREQUENCY = "Loss event frequency"
GAMMA = "Gamma"
# The two columns that together give each factor.
COMPONENT_PAIRS = {
    Factor.FREQUENCY: ("Contact frequency", "Probability of action"),
    Factor.VULNERABILITY: ("Threat capability", "Resistance strength"),
    Factor.LOSS: ("Asset value", "Exposure factor"),
}
# The columns whose sum is each factor.
LOSS_FORMS = {
    Factor.LOSS: {f"{form} loss": form for form in LossForm},
    Factor.SECONDARY_LOSS: {f"Secondary {form.lower()} loss": form for form in LossForm},
}
# The factor that each estimated column gives, alone or as a component.
FACTORS_BY_COLUMN: dict[str, Factor] = {
    **{factor: factor for factor in Factor},
    **{name: factor for factor, pair in COMPONENT_PAIRS.items() for name in pair},
    **{name: factor for factor, forms in LOSS_FORMS.items() for name in forms},
}
AMOUNT_COLUMNS = frozenset(
    name
    for name, factor in FACTORS_BY_COLUMN.items()
    if factor in LOSS_FORMS and name != "Exposure factor"
)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The columns of one input sheet."""

    names: Mapping[str, str]  # Comma-separated synonyms, by column name.
    required: Sequence[Sequence[str]]  # A table has one column from each of these sets.
    ranged: Sequence[str] = ()  # Columns that may be split into low, most likely and high.
    exclusive: Sequence[str] = ()  # Other columns for which two synonyms are ambiguous.

    @property
    def map_prefix(self) -> str:
        """The prefix by which a column map selects this sheet, such as "Controls!"."""
        title = next(title for title, vocabulary in VOCABULARIES.items() if vocabulary is self)
        return "" if self is RISKS else f"{title}!"

    @cached_property
    def amounts(self) -> frozenset[str]:
        """The columns that hold money."""
        endings = ("cost", "Premium", "retention", "limit")
        return frozenset(n for n in self.names if n in AMOUNT_COLUMNS or n.endswith(endings))

    @cached_property
    def phrases(self) -> dict[str, tuple[str, int]]:
        return {
            phrase.replace(" ", ""): (name, rank)
            for name, phrases in self.names.items()
            for rank, phrase in enumerate([name.casefold(), *phrases.split(",")])
            if phrase.strip()
        }


_IDS = "ref, reference, identifier, no, nr, number, code, key, #"
_CURRENCY = "ccy, loss currency, currency code"
_BUSINESS_UNIT = "bu, business area, business line, line of business, division"
_FORM_SYNONYMS = {
    LossForm.PRODUCTIVITY: "productivity, lost productivity",
    LossForm.RESPONSE: "response, incident response",
    LossForm.REPLACEMENT: "replacement",
    LossForm.FINES: "fines and judgments, fines and judgements, fines judgments, fines judgements, "
    "fines per judgments, fines per judgements, fines and penalties, fines",
    LossForm.COMPETITIVE_ADVANTAGE: "competitive advantage, comp adv",
    LossForm.REPUTATION: "reputation, reputational",
}
_FORM_PATTERNS = ("{} loss", "{} losses", "loss {}", "{}", "{} cost", "{} costs", "{} damage")


def _list_form_synonyms(form: LossForm, factor: Factor) -> str:
    orders = ("{}", "primary {}", "{} primary", "pl {}", "plm {}")
    if factor is Factor.SECONDARY_LOSS:
        orders = ("secondary {}", "{} secondary", "sec {}", "sl {}", "slm {}")
    return ", ".join(
        order.format(pattern.format(word))
        for order in orders
        for pattern in _FORM_PATTERNS
        for word in _FORM_SYNONYMS[form].split(", ")
    )


RISKS = Vocabulary(
    {
        "ID": "risk id, scenario id, risk ref, risk reference, risk no, risk number, risk #, "
        f"risk code, risk identifier, scenario no, scenario number, ref no, id no, ref id, "
        f"id risk, reference id, issue key, tracking id, {_IDS}",
        "Risk": "risk name, risk title, name, title, scenario, risk scenario, scenario name, "
        "loss scenario, risk event, event name, loss event, event, label, risk statement, "
        "risk description, scenario description, risk scenario description, description, "
        "name risk, "
        "description risk, subject, summary, threat",
        "Category": "risk category, category risk, risk type, type, domain",
        "Owner": "risk owner, owner risk, responsible",
        "Status": "risk status, state, risikostatus, statut, état, etat, estado, estatus, situação",
        "Group": "correlation group, dependence group",
        "Expert": "sme, expert name, subject matter expert, estimator",
        "Weight": "expert weight, sme weight, weighting, weights, expert weighting",
        "Shared event": "shared event id, shared event name, common event, common cause",
        "Business unit": _BUSINESS_UNIT,
        "Rationale": "justification, reasoning, basis of estimate, estimate rationale",
        "Currency": _CURRENCY,
        GAMMA: "",
        "Distribution": "loss distribution, impact distribution, cost distribution, "
        "distribution type, dist",
        **{f"{factor} unit": "" for factor in Factor},
        Factor.FREQUENCY: "tef, threat event frequency, threat frequency, freq, event frequency, "
        "events, occurrences, incidents, times, rate, event rate, rate occurrence, aro, lambda, "
        "frequency occurrence, frequency events, number events, risk frequency, "
        "expected frequency, expected events, mean frequency, average frequency, how often",
        LOSS_EVENT_FREQUENCY: "lef, loss frequency, loss events, primary loss event frequency",
        Factor.PROBABILITY: "prob, proba, likelihood, chance, probability occurrence, "
        "probability loss, "
        "likelihood occurrence, chance occurrence, event probability, loss probability, "
        "probability event, risk probability, risk likelihood, probability occurring, "
        "likelihood occurring, chance occurring, occurrence probability, "
        "prob event will happen, probability event will happen, p",
        Factor.VULNERABILITY: "vuln, susceptibility",
        Factor.LOSS: "primary loss, loss magnitude, primary loss magnitude, lm, plm, pl, losses, "
        "loss event magnitude, loss size, single loss expectancy, sle, financial loss, magnitude, "
        "financial impact, cost impact, impact cost, loss impact, impact, imp, risk impact, "
        "consequence, consequences, severity, cost, damage, amount",
        Factor.SECONDARY_CHANCE: "slef, secondary loss event frequency, secondary probability, "
        "secondary prob, secondary likelihood, secondary loss chance, secondary loss probability, "
        "secondary loss likelihood, secondary loss frequency, secondary frequency, "
        "chance secondary loss, probability secondary loss, probability loss secondary",
        Factor.SECONDARY_LOSS: "slm, slem, sl, secondary loss magnitude, secondary losses, "
        "secondary loss event magnitude, secondary impact, secondary magnitude, secondary cost, "
        "loss secondary, impact secondary",
        "Contact frequency": "cf, contact rate, contacts",
        "Probability of action": "poa, probability action, prob action, action probability",
        "Threat capability": "tcap, tc, threat cap, attacker capability",
        "Resistance strength": "rs, control strength, resistance, resistive strength, difficulty, "
        "diff",
        "Asset value": "av, value of asset",
        "Exposure factor": "ef",
        **{
            name: _list_form_synonyms(form, factor)
            for factor, forms in LOSS_FORMS.items()
            for name, form in forms.items()
        },
    },
    required=(
        ("ID", "Risk"),
        (Factor.FREQUENCY, Factor.PROBABILITY, LOSS_EVENT_FREQUENCY, "Contact frequency"),
        (Factor.LOSS, *LOSS_FORMS[Factor.LOSS], "Asset value"),
    ),
    ranged=(*FACTORS_BY_COLUMN, LOSS_EVENT_FREQUENCY),
)

_RISK_ID = "risk, risk ref, risk ids, risks, risk no, risk name, scenario id"

EVIDENCE = Vocabulary(
    {
        "ID": f"evidence id, {_IDS}",
        "Risk ID": _RISK_ID,
        "Factor": "",
        "Date": "when, end date, period end, date observed, observation date, as of",
        "Events": "event, incidents, occurrences, successes",
        "Trials": "attempts, sample size",
        "Years": "years observed, exposure years",
        "Counts": "counted, counting",
        "Source": "",
    },
    required=(("ID",), ("Risk ID",), ("Factor",), ("Events",), ("Trials", "Years")),
)

CONTROLS = Vocabulary(
    {
        "ID": f"control id, control ref, {_IDS}",
        "Control": "control name, name, title, mitigation, description",
        "Risk ID": _RISK_ID,
        "Factor": "",
        "Reduction": "risk reduction, reduces by",
        "Annual cost": "cost, control cost, recurring cost, running cost, operating cost, opex",
        "One-off cost": "one off cost, one off, one time cost, upfront cost, initial cost, "
        "implementation cost, setup cost, capital cost, capex, initial investment",
        "Currency": _CURRENCY,
        "Status": "control status, state",
        "Start date": "start, started, date started, in place since, in place from, in place date, "
        "date in place, since, effective date, effective from, effective since, implemented on, "
        "implementation date, date implemented, implemented date, go live, go live date, "
        "live since, live date, deployment date, date deployed, control start date",
    },
    required=(("ID", "Control"), ("Risk ID",), ("Factor",), ("Reduction",), ("Status",)),
)

TOLERANCE = Vocabulary(
    {
        "Loss": "amount, loss threshold, threshold",
        "Chance": "probability, prob, likelihood, acceptable chance, highest acceptable chance, "
        "exceedance probability, tolerance",
        "Business unit": _BUSINESS_UNIT,
        "Currency": _CURRENCY,
    },
    required=(("Loss",), ("Chance",)),
)

INCIDENTS = Vocabulary(
    {
        "ID": "incident id, incident number, incident no, incident ref, incident reference, "
        "incident #, event id, event ref, loss event id, loss id, issue key, ticket, ticket id, "
        f"ticket number, ticket no, ticket #, case id, case number, {_IDS}, tracking id",
        "Date": "incident date, date of incident, occurrence date, date of occurrence, "
        "date occurred, occurred, occurred on, occurred at, event date, date of event, loss date, "
        "date of loss, date time, date per time, timestamp, when, start date, start time, started, "
        "detected, detected on, detected at, date detected, detection date, discovered, "
        "date discovered, discovery date, date of discovery, reported, reported on, reported at, "
        "date reported, reported date, opened, opened at, opened on, date opened, open date, "
        "created, created on, created at, created date, date created, created time, sys created on",
        "Risk ID": f"{_RISK_ID}, risk reference, related risk, related risks, related risk id, "
        "linked risk, linked risks, linked risk id, associated risk, risk register id, "
        "risk register ref, risk scenario, scenario",
        "Loss": "primary loss, gross loss, gross loss amount, loss amount, actual loss, "
        "financial loss, financial impact, direct loss, incident cost, actual cost, losses, cost, "
        "costs, amount, damage",
        "Secondary loss": "secondary losses, secondary loss amount, secondary cost",
        "Description": "incident description, short description, summary, title, subject, "
        "incident name, name, incident, details",
        "Currency": _CURRENCY,
    },
    required=(("Date",), ("Risk ID",), ("Loss",)),
    exclusive=("Loss", "Secondary loss"),
)


def _list_term_synonyms(words: str, patterns: str) -> str:
    return ", ".join(p.format(word) for word in words.split(", ") for p in patterns.split(", "))


_RETENTION = "retention, deductible, excess"
_PER_EVENT = (
    "event {}, per event {}, {} per event, occurrence {}, per occurrence {}, {} per occurrence, "
    "per claim {}, {} per claim, each claim {}, {} each claim, {} per incident"
)
_PER_YEAR = "annual {}, aggregate {}, annual aggregate {}, {} per year, {} aggregate"

INSURANCE = Vocabulary(
    {
        "Policy": "policy name, policy id, policy number, policy no, id, name, layer",
        "Status": "policy status, state",
        "Covers": "covered risks, risks covered, risk ids, risk id, risks, categories, category, "
        "applies to, scope",
        "Premium": "annual premium, cost",
        "Event retention": _list_term_synonyms(_RETENTION, _PER_EVENT),
        "Event limit": _list_term_synonyms("limit", _PER_EVENT),
        "Annual retention": _list_term_synonyms(_RETENTION, _PER_YEAR),
        "Annual limit": _list_term_synonyms("limit", _PER_YEAR),
        "Currency": _CURRENCY,
    },
    required=(
        ("Policy",),
        ("Status",),
        ("Event limit", "Annual limit", "Event retention", "Annual retention"),
    ),
    exclusive=("Covers", "Event retention", "Event limit", "Annual retention", "Annual limit"),
)

SCALES = Vocabulary(
    {
        "Factor": "column, scale, type",
        "Label": "score, level, rating, name",
        "Value": "stands for, estimate, distribution, means, range",
        GAMMA: "",
    },
    required=(("Factor",), ("Label",), ("Value",)),
    ranged=("Value",),
)

VOCABULARIES = {
    "Risks": RISKS,
    "Evidence": EVIDENCE,
    "Controls": CONTROLS,
    "Tolerance": TOLERANCE,
    "Incidents": INCIDENTS,
    "Insurance": INSURANCE,
    "Scales": SCALES,
}
