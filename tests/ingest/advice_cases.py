"""Invented registers that get a remedy, and the total mean that following it must give."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tests.support.register_files import compute_lognormal_mean


@dataclass(frozen=True)
class OptionCase:
    """`totals` has the expected total mean for each choice that the remedy offers.

    A choice is one option's value, or several joined by " & ". The name of an option stands for
    one with no value. `placeholders` has what the user types for that, or for "Its header".
    """

    sheets: str | Mapping[str, str]  # CSV text, or sheets with "|" after rows and ";" after cells.
    totals: Mapping[str, float]
    options: Mapping[str, object] = field(default_factory=dict)
    placeholders: Mapping[str, object] = field(default_factory=dict)
    number_formats: Mapping[str, str] = field(default_factory=dict)


INTERVAL_MEAN = compute_lognormal_mean(1000, 9000)
RISKS = "ID;Frequency;Loss|A;2;5000"
PERT = "ID;Frequency;Loss min;Loss most likely;Loss max"
VARIANTS = "ID;Plan;Frequency;Loss|A;Old;2;5000|A;New;1;5000"

OPTION_CASES = {
    "stages": OptionCase(
        "ID;Inherent ARO;Inherent SLE;Residual ARO;Residual SLE|A;2;5000;1;3000",
        {"inherent": 10_000, "residual": 3000},
    ),
    "stage in rows": OptionCase(
        VARIANTS,
        {"stage & where": 5000},
        {"stage": "residual"},
        {"stage": None, "where": ["Plan=New"]},
    ),
    "units of one stage": OptionCase(
        "Amounts in millions|ID;Inherent ARO;Inherent SLE;Residual ARO;Residual SLE|A;2;50;1;30",
        {"Residual SLE=Loss (millions)": 30e6},
        {"stage": "residual"},
    ),
    "duplicate column": OptionCase(
        "ID;Frequency;Loss;SLE|A;2;5000;7000", {"SLE=ignore": 10_000, "Loss=ignore": 14_000}
    ),
    "missing column": OptionCase(
        "ID;Frequency;Bill|A;2;5000",
        {"Its header=Loss": 10_000},
        placeholders={"Its header=Loss": ["Bill=Loss"]},
    ),
    "header with a factor's word": OptionCase(
        "ID;Outages frequency per month;Loss|A;2;5000",
        {"Outages frequency per month=Frequency": 120_000},
    ),
    "bare ends": OptionCase(
        "ID;Frequency;Loss low;Loss high;Low|A;2;1000;9000;7", {"Low=ignore": 2 * INTERVAL_MEAN}
    ),
    "bare end of the frequency": OptionCase(
        "ID;Min;Frequency max;Loss min;Loss max|A;1;3;1000;9000",
        {"Min=Frequency min": 10_000},
        {"ends": "bounds"},
    ),
    "stated mean": OptionCase(
        "ID;Frequency;Loss p5;Mean loss;Loss p95|A;2;1000;4000;9000",
        {"Mean loss=ignore": 2 * INTERVAL_MEAN},
    ),
    "seventh form": OptionCase(
        "ID;Frequency;Response loss;Reputation loss;Audit fees|A;2;5000;1000;700",
        {"Audit fees=ignore": 12_000},
    ),
    "unknown vulnerability": OptionCase(
        "ID;Frequency;Loss;Erfolgswahrscheinlichkeit|A;2;5000;20%",
        {
            "Erfolgswahrscheinlichkeit=Vulnerability": 2000,
            "Erfolgswahrscheinlichkeit=ignore": 10_000,
        },
    ),
    "unknown vulnerability with ends": OptionCase(
        "ID;Frequency;Loss;Success min;Success most likely;Success max|A;2;5000;10%;20%;90%",
        {
            "Success min=Vulnerability min & Success most likely=Vulnerability most likely & "
            "Success max=Vulnerability max": 3000
        },
    ),
    "unused column": OptionCase(
        "ID;Frequency;Loss;Breach chance|A;2;5000;20%",
        {"Its header=Our column": 2000, "Its header=ignore": 10_000},
        placeholders={
            "Its header=Our column": ["Breach chance=Vulnerability"],
            "Its header=ignore": ["Breach chance=ignore"],
        },
    ),
    "mode and median": OptionCase(
        "ID;Frequency;Loss min;Loss most likely;Loss median;Loss max|A;2;1000;2000;5000;9000",
        {"Loss most likely=ignore": 10_000},
    ),
    "unpaired end": OptionCase(
        "ID;Frequency;Floor;Loss most likely;Loss max|A;2;1000;2000;9000",
        {"Its header=Loss min": 6000},
        placeholders={"Its header=Loss min": ["Floor=Loss min"]},
    ),
    "unpaired end beside a loss": OptionCase(
        "ID;Frequency;Loss;Loss max|A;2;5000;9000", {"Loss max=ignore": 10_000}
    ),
    "ambiguous ends": OptionCase(
        "ID;Frequency;Loss min;Loss max|A;2;1000;9000",
        {"bounds": 10_000, "percentiles": 2 * INTERVAL_MEAN},
    ),
    "low of zero": OptionCase("ID;Frequency;Loss low;Loss high|A;2;0;9000", {"bounds": 9000}),
    "several sheets": OptionCase(
        {"East": RISKS, "West": "ID;Frequency;Loss|B;1;3000"}, {"East": 10_000, "West": 3000}
    ),
    "no known sheet": OptionCase(
        {"East": "ID;Pace;Bill|A;2;5000", "West": "ID;Colour|B;Red"},
        {"sheet & Their header=Our column": 10_000},
        placeholders={"sheet": "East", "Their header=Our column": ["Pace=Frequency", "Bill=Loss"]},
    ),
    "no header": OptionCase(
        "A;2;5000|B;1;3000",
        {"A=ID": 13_000},
        placeholders={"A=ID": ["A=ID", "B=Frequency", "C=Loss"]},
    ),
    "unknown headers": OptionCase(
        "Tag;Pace;Bill|A;2;5000",
        {"Their header=Our column": 10_000},
        placeholders={"Their header=Our column": ["Tag=ID", "Pace=Frequency", "Bill=Loss"]},
    ),
    "decimal mark": OptionCase("ID;Frequency;Loss|A;1,250;4000", {"point": 5e6, "comma": 5000}),
    "three decimals": OptionCase("ID;Frequency;Loss|A;0.5;250.500", {"point": 125.25}),
    "date order": OptionCase(
        {"Risks": RISKS, "Incidents": "Date;Risk ID;Loss|01/02/2026;Z;900"},
        {"dmy": 10_000, "mdy": 10_000},
    ),
    "opportunity": OptionCase(f"{RISKS}|B;1;-3000", {"ID!=B": 10_000}),
    "factor given twice": OptionCase(
        "ID;Frequency;Loss;Loss low;Loss high|A;2;5000;1000;9000",
        {"Loss=ignore": 2 * INTERVAL_MEAN},
    ),
    "descriptive vulnerability": OptionCase(
        "ID;Frequency;Vulnerability;Loss|A;2;Weak passwords;5000", {"Vulnerability=ignore": 10_000}
    ),
    "small amounts": OptionCase("ID;Frequency;Impact|A;0.5;4", {"Impact=Loss (units)": 2}),
    "mode between percentiles": OptionCase(
        "ID;Frequency;Loss p5;Loss most likely;Loss p95|A;2;1000;3000;9000",
        {
            "Loss most likely=Loss median": 2 * INTERVAL_MEAN,
            "Loss most likely=ignore": 2 * INTERVAL_MEAN,
        },
    ),
    "unknown status": OptionCase(
        "ID;Status;Frequency;Loss|A;Open;2;5000|B;Mitigated;1;3000",
        {"open_statuses:Mitigated": 13_000, "closed_statuses:Mitigated": 10_000},
    ),
    "unread status": OptionCase(
        "ID;Lifecycle;Frequency;Loss|A;Live;2;5000|B;Retired;1;3000",
        {"Lifecycle!=Retired": 10_000, "Lifecycle=ignore": 13_000},
    ),
    "unknown unit": OptionCase(
        "ID;Frequency;Loss;Loss unit|A;2;5000;gross", {"Loss unit=ignore": 10_000}
    ),
    "unnamed units": OptionCase(
        "ID;Frequency;Cadence;Loss|A;2;per month;5000",
        {"Cadence=Frequency unit": 120_000, "Cadence=ignore": 10_000},
    ),
    "probability above 1": OptionCase(
        "riskId;riskLikelihood;riskImpact;riskResponseCost|A;25;200000;9000",
        {"riskLikelihood=Probability (percent)": 50_000, "riskLikelihood=Frequency": 5e6},
    ),
    "probability range above 1": OptionCase(
        "ID;Chance min;Chance most likely;Chance max;Loss|A;0.5;12;17.5;5000",
        {
            "Chance min=Frequency min & Chance most likely=Frequency most likely & "
            "Chance max=Frequency max": 55_000,
            "Chance min=Probability min (percent) & "
            "Chance most likely=Probability most likely (percent) & "
            "Chance max=Probability max (percent)": 550,
        },
    ),
    "percent or fraction": OptionCase(
        "ID;Probability (%);Loss|A;0.5;5000",
        {
            "Probability (%)=Probability (percent)": 25,
            "Probability (%)=Probability (fraction)": 2500,
        },
    ),
    "rate in percent": OptionCase(
        "Number;State;Inherent SLE;Inherent ARO;Inherent ALE|A;Attest;100000;50;50000",
        {"Inherent ARO=Frequency (percent)": 50_000, "Inherent ALE=ignore": 5e6},
    ),
    "frequency and probability": OptionCase(
        "ID;Frequency;Chance min;Chance most likely;Chance max;Loss|A;2;10%;20%;90%;5000",
        {
            "Chance min=Vulnerability min & Chance most likely=Vulnerability most likely & "
            "Chance max=Vulnerability max": 3000
        },
    ),
    "variants": OptionCase(VARIANTS, {"Plan=Old": 10_000, "Plan=New": 5000}),
    "variants of one risk only": OptionCase(
        f"{VARIANTS}|B;;1;3000", {"Plan!=New": 13_000, "Plan!=Old": 8000}
    ),
    "variants among experts": OptionCase(
        "ID;Expert;Plan;Frequency;Loss|A;X;Old;2;5000|A;Y;New;1;5000|B;X;Other;1;3000",
        {"Plan!=New": 13_000, "Plan=ignore": 10_500},
    ),
    "weight with no expert": OptionCase(
        "ID;Weight;Frequency;Loss|A;3;2;5000", {"Weight=ignore": 10_000}
    ),
    "no distribution": OptionCase(
        "ID;Distribution;Frequency;Loss|A;Board;2;5000", {"Distribution=ignore": 10_000}
    ),
    "unpaired component": OptionCase("ID;TEF;TC;Loss|A;2;60%;5000", {"TC=ignore": 10_000}),
    "title in thousands": OptionCase(
        "Amounts in $000|ID;Frequency;Bill|A;2;50",
        {"Bill=Loss (thousands)": 100_000},
        {"maps": ["Bill=Loss"]},
    ),
    "title in millions": OptionCase(
        "All in $M|ID;Frequency;Loss|A;2;50", {"Loss=Loss (millions)": 100e6}
    ),
    "other span": OptionCase(
        "ID;Rate over 3 years;Loss|A;2;5000",
        {"Rate over 3 years=Frequency (per year)": 10_000},
        {"maps": ["Rate over 3 years=Frequency"]},
    ),
    "annual amount": OptionCase(
        "ID;Frequency;Annual bill|A;2;5000",
        {"Annual bill=Loss (per event)": 10_000},
        {"maps": ["Annual bill=Loss"]},
    ),
    "unknown multiple": OptionCase(
        "ID;Frequency;Bill mil|A;2;50",
        {"Bill mil=Loss (thousands)": 100_000, "Bill mil=Loss (millions)": 100e6},
        {"maps": ["Bill mil=Loss"]},
    ),
    "number format": OptionCase(
        "ID;Frequency;Loss|A;2;500", {"Loss=Loss (thousands)": 1e6}, number_formats={"C2": '0"k"'}
    ),
    "split number": OptionCase(
        "ID,Frequency,Loss,Site\nA,2,250,100\nB,1,3000,North", {"Site=ignore": 3500}
    ),
    "total incident loss": OptionCase(
        {"Risks": RISKS, "Incidents": "Date;Risk ID;Total loss;Secondary loss|2026-01-05;Z;900;50"},
        {"Incidents!Total loss=Loss": 10_000},
    ),
    "near miss": OptionCase(
        {"Risks": RISKS, "Incidents": "Date;Risk ID;Loss;Kind|2026-01-05;Z;900;Near miss"},
        {"Incidents!Kind=ignore": 10_000},
    ),
    "unknown policy term": OptionCase(
        {"Risks": RISKS, "Insurance": "Policy;Status;Event limit;Broker limit|P;Quote;4000;70"},
        {"Insurance!Broker limit=ignore": 10_000},
    ),
    "confidence score": OptionCase(
        "ID;Frequency;Loss low;Loss high;Confidence|A;2;1000;9000;3",
        {"Confidence=ignore": 2 * INTERVAL_MEAN},
    ),
    "confidence against headers": OptionCase(
        "ID;Frequency;Loss p5;Loss p95;Confidence|A;2;1000;9000;80%",
        {"Confidence=ignore": 2 * INTERVAL_MEAN},
    ),
    "confidence of bounds": OptionCase(
        "ID;Frequency;Loss min;Loss max;Confidence|A;2;1000;9000;80%",
        {"Confidence=ignore": 10_000},
        {"ends": "bounds"},
    ),
    "confidence of a PERT": OptionCase(
        f"{PERT};Conf|A;2;1000;2000;9000;8", {"Conf=Gamma": 5200, "Conf=ignore": 6000}
    ),
}

# The register, part of its remedy, the replacements that follow it, and the total mean.
EDIT_CASES = [
    ("ID;Frequency;Loss;Gamma|A;2;pert(1k, 2k, 9k);8", "gamma=8", {"9k)": "9k, gamma=8)"}, 5200),
    (
        f"{PERT};Confidence|A;2;1000;2000;9000;High",
        "Head the column Gamma",
        {"Confidence": "Gamma", "High": "8"},
        5200,
    ),
    (
        "ID;Frequency;Loss;Confidence|A;2;1000 to 9000;80%",
        "a low and a high column",
        {"Loss": "Loss low;Loss high", " to ": ";"},
        2 * compute_lognormal_mean(1000, 9000, 0.9),
    ),
    (
        "ID;Frequency;Loss p5;Loss p95;Confidence|A;2;1000;9000;80%",
        "Take the percentiles out",
        {"p5": "low", "p95": "high"},
        2 * compute_lognormal_mean(1000, 9000, 0.9),
    ),
    (
        "ID;Frequency;Loss low;Loss high|A;2;9000;1000",
        "Swap them",
        {"9000;1000": "1000;9000"},
        2 * INTERVAL_MEAN,
    ),
    ("ID;Probability;Loss|A;25;5000", "Write 25%", {";25": ";25%"}, 1250),
    ("ID;Frequency;Loss|A;0.5;250.000", "Type 250000", {"250.000": "250000"}, 125_000),
    (
        "Amounts in thousands|ID;Frequency;Loss|A;2;50",
        "Add (thousands)",
        {"Loss": "Loss (thousands)"},
        100_000,
    ),
    (
        "ID;Frequency;Response loss;Reputation loss;Audit fees|A;2;5000;1000;700",
        '"50k + 20k"',
        {";Audit fees": "", "1000;700": "1000 + 700"},
        13_400,
    ),
    (
        "ID;Frequency;Loss;Response loss;Reputation loss|A;2;6000;5000;1000",
        "Clear the total",
        {"6000": ""},
        12_000,
    ),
    (
        "ID;TEF;TC;Loss|A;2;uniform(0, 1);5000",
        "Add that column",
        {"TC": "TC;Resistance strength", "1);": "1);70%;"},
        3000,
    ),
    (
        "ID;Frequency;Loss|A;2;5000|A;1;5000",
        "add an Expert column",
        {"ID": "Expert;ID", "A;2": "X;A;2", "A;1": "Y;A;1"},
        7500,
    ),
    (
        "ID;Distribution;Frequency;Loss|A;Triangular;2;5000",
        "triangular(10k, 50k, 2M)",
        {"5000": "triangular(1k, 2k, 9k)"},
        8000,
    ),
    (f"{RISKS}|B;;", "start it with #", {"|B": "|# B"}, 10_000),
]
