"""Numbers as typed, the forms of an estimate, labels and experts."""

import pytest
from pytest import approx

from riskxl.register.model import Factor
from tests.support.register_files import (
    compute_lognormal_mean,
    compute_pert_mean,
    get_error_message,
    read,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)


def write_table(tmp_path, header, *rows):
    """A register with IDs R1, R2..., in which "|" parts the cells."""
    lines = [f"ID|{header}", *(f"R{n}|{row}" for n, row in enumerate(rows, 1))]
    return write_text_file(tmp_path, "\n".join(lines).replace("|", "\t"), "register.tsv")


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("Probability|Loss", ["20%|$1.2M"], 240_000),
        ("Likelihood|Impact", ["1 in 10|300,000 CHF"], 30_000),
        ("Frequency|Loss", ["2|1,234", "1|$5,678"], 2468),
        ("Frequency|Loss", ["2|50,000", "1|20,000 to 900,000"], 100_000),
        ("Frequency|Loss", ["2|1.234,56"], 2469.12),
        ("Frequency|Loss", ["2|1\u00a0234"], 2468),
        ("Frequency|Loss", ["2|1,234", "0.5|70"], 2468),
        ("Frequency|Loss", ["2|1,25", "0,5|70"], 2.5),
        ("Frequency|Loss", ["2|250.000", "0,5|70"], 500_000),
        ("Frequency|Loss", ["1.125|80"], 90),
        ("Frequency|Loss", ["0,5|pert(10, 40.5, 68)"], 20),
        ("Frequency|Loss ($k)", ["2|3"], 6000),
        ("Frequency|Impact (£m)", ["2|1.2M"], 2_400_000),
        ("Frequency|Loss in MEUR", ["2|1.5"], 3_000_000),
        ("Frequency|Loss (thousands)", ["2|pert(1, 2, 9)"], 6000),
        ("Frequency per month|Loss", ["2|100"], 2400),
        ("Probability (%)|Loss", ["0.5|1000", "20|70"], 5),
        ("Probability (%)|Loss", ["0.5%|1000"], 5),
        ("Probability (%)|Loss", ["40 to 60|1000"], 500),
        ("Probability low|Probability high|Loss", ["40%|60%|1000"], 500),
        ("Probability|Loss", ["1|1000"], 1000),
        ("TEF|Vuln|LM|SLEF|SLM", ["4|50%|100|10%|1000"], 400),
        ("TEF|Vuln|LM|SLEF|SLM", ["4|n/a|100|0|"], 400),
        ("Frequency|Min|Most likely|Max", ["2|10|40|130"], 100),
        ("Freq min|Freq ML|Freq max|Loss", ["1|2|9|100"], 300),
        ("Frequency|Loss P10|Loss P90", ["1|100|900"], compute_lognormal_mean(100, 900, 0.9)),
        (
            "Frequency|Low (80% CI)|High (80% CI)",
            ["1|100|900"],
            compute_lognormal_mean(100, 900, 0.9),
        ),
        ("Frequency|Loss p2.5|Loss p97.5", ["1|100|900"], compute_lognormal_mean(100, 900, 0.975)),
        ("Frequency|Median loss|Loss p95", ["1|50000|2000000"], 618_210.24),
        (
            "Frequency|Low (5%)|Most likely|High (95%)",
            ["1|100||900"],
            compute_lognormal_mean(100, 900),
        ),
        ("Frequency|Distribution|Min|Mode|Max", ["2|Beta-PERT|10|40|130"], 100),
    ],
)
def test_estimates_as_typed(tmp_path, header, rows, expected):
    assert read_means(write_table(tmp_path, header, *rows))["R1"] == approx(expected)


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("Frequency|Loss", ["2|1,234"], 'C2: "1,234" is ambiguous'),
        ("Frequency|Loss ($M)", ["2|$2,000"], 'C2: "$2,000" is ambiguous'),
        ("Frequency|Loss", ["2|$1,250M"], 'C2: "$1,250M" is ambiguous'),
        ("Frequency|Loss", ["2|2,000", "1|1,234"], 'C2: "2,000" is ambiguous'),
        ("Frequency|Loss", ["2|250.000"], 'C2: "250.000" is ambiguous'),
        ("Frequency|Loss", ["0.5|70", "0.25|70", "0,5|70"], 'B4: "0,5" does not fit the decimal'),
        ("Frequency|Loss", ["1|$70", "1|70 USD", "1|€70", "1|$9"], "C4: is in €, but Risks!C2"),
        ("Frequency|Loss (EUR)", ["1|£70"], "C2: is in £, but Risks!C1 has EUR"),
        ("Frequency|Loss|Currency", ["1|70|USD", "1|70|CAD"], "D3: is in CAD"),
        ("Frequency|Low|High", ["1|900000|50000"], "C2: low (900,000) is above high (50,000)"),
        ("Frequency|Low|High", ["1|0|50000"], "C2: low is 0"),
        ("Frequency|Loss (80% CI)", ["1|100 to 900"], "C1: a range in one cell is a 90% interval"),
        ("Chance low|Chance high|Loss", ["0|20%|100"], "B2: no beta has a percentile of 0%"),
        ("Frequency|High|Loss low|Loss high", ["1|3|10|90"], "<maps: High=Frequency high>"),
        ("Frequency|Vulnerability|Loss", ["1|Weak passwords|90"], "<maps: Vulnerability=ignore>"),
        ("Frequency|Low|High", ["1|100|"], "D2: High is blank"),
        ("Frequency|Min|Most likely|Max", ["1|10|400|130"], "most likely (400) is not between"),
        ("Probability|Loss", ["20|100"], "B2: 20 is above 1"),
        ("Likelihood|Loss", ["2.5|100"], "<maps: Likelihood=Frequency>"),
        ("Probability (%)|Loss", ["0.5|100"], "0.5 could be 0.5% or 50%"),
        ("Probability per month|Loss", ["0.1|100"], "B2: a probability must be for a year"),
        ("Frequency|Loss", ["1|-100"], "C2: -100 is negative"),
        ("Frequency|Loss", ["1|normal(100, 50)"], "C2: "),
        ("Frequency|Loss", ["1|5%"], "C2: is a percentage"),
        ("Frequency|Loss", ["$100|70"], 'B2: "$100" is money'),
        ("Frequency|Loss", ["NaN|70"], 'B2: "NaN" is not a number'),
        ("Frequency|Loss", ["1|#DIV/0!"], "C2: holds the error #DIV/0!"),
        ("Frequency|Loss", ["1|=A1*2"], "never calculated"),
        ("Frequency|Loss", ["1|" + "sum(1, " * 21 + "1" + ")" * 21], "nested over 20 deep"),
        ("Frequency|Probability|Loss", ["2|0.5|100"], "C2: the risk has both"),
        ("Frequency|Loss|Loss low|Loss high", ["1|70|10|900"], "D2: Loss is given twice"),
        ("Frequency|Loss|Secondary loss", ["1|70|900"], "D2: the risk has a Secondary loss but no"),
        ("Frequency|Distribution|Min|Mode|Max", ["2|Lognormal|10|40|130"], 'says "Lognormal"'),
    ],
)
def test_refused_estimates(tmp_path, header, rows, message):
    assert message in get_error_message(write_table(tmp_path, header, *rows))


def test_all_errors_are_reported_and_repeats_merged(tmp_path):
    path = write_table(
        tmp_path, "Probability|Low|High", "20|900|50", "#N/A|10|90", *["0.1|0|90"] * 20
    )
    addresses = [line.split(": ")[0] for line in get_error_message(path).splitlines()]
    assert addresses == ["Risks!B2", "Risks!C2", "Risks!B3", "Risks!C4:C23"]


def test_option_resolves_ambiguity(tmp_path):
    path = write_table(tmp_path, "Frequency|Loss", "2|1,234")
    assert read_means(path, decimal_mark="point") == {"R1": 2468}
    assert read_means(path, decimal_mark="comma") == {"R1": 2.468}
    path = write_table(tmp_path, "Chance (%)|Loss", "0.5|1000")
    assert read_means(path, maps=["Chance (%)=Probability (percent)"]) == {"R1": 5}
    assert read_means(path, maps=["Chance (%)=Probability (fraction)"]) == {"R1": 500}


def test_ambiguous_bounds_require_ends_option(tmp_path):
    rows = [["ID", "Frequency", "Low", "Most likely", "High"], ["R1", 1, 100, 200, 900]]
    path = write_workbook(tmp_path, {"Risks": rows})
    assert "Risks!C1: nothing says whether" in get_error_message(path)
    assert "cannot be fitted" in get_error_message(path, ends="percentiles")
    ends_only = read_means(path, maps=["Most likely=ignore"])
    assert ends_only["R1"] == approx(compute_lognormal_mean(100, 900))
    (risk,) = read(path, ends="percentiles", maps=["Most likely=Loss median"]).risks
    assert risk.estimates[Factor.LOSS].ppf(0.5) == approx(200)
    path = write_workbook(tmp_path, {"Risks": rows, "Settings": [["Ends", "Bounds"]]})
    assert read_means(path)["R1"] == approx(compute_pert_mean(100, 200, 900))
    path = write_table(tmp_path, "Frequency|Loss min|Loss max", "1|0|900")
    assert "<ends: bounds>" in get_error_message(path)
    assert read_means(path, ends="bounds") == {"R1": 450}


def test_units_in_title_are_refused(tmp_path):
    path = write_text_file(tmp_path, "All amounts in $ thousands\nID,Frequency,Loss\nR1,2,70\n")
    assert 'Risks!A1: says "in $ thousands"' in get_error_message(path)
    assert read_means(path, maps=["Loss=Loss (thousands)"]) == {"R1": 140_000}


def test_a_map_keeps_the_units_of_their_header(tmp_path):
    path = write_table(tmp_path, "Outages per month|Repair bill ($k)", "2|30")
    maps = ["Outages per month=Frequency", "Repair bill ($k)=Loss"]
    assert read_means(path, maps=maps) == {"R1": 720_000}
    assert read(path, maps=maps).settings.currency == "$"


@pytest.mark.parametrize(
    ("header", "rows", "offered"),
    [
        ("Likelihood|Impact", ["3|4", "1|5"], "Probability,1,\nProbability,3,\nLoss,4,\nLoss,5,"),
        ("Frequency|Loss", ["3|4"], "Frequency,3,\nLoss,4,"),
        ("Frequency|Impact", ["0.5|8", "0.1|250000"], "Loss,8,"),
        ("Frequency score|Loss", ["3|900"], "Frequency,3,"),
        (
            "Likelihood|Impact",
            ["2 - Unlikely|Very high"],
            "Probability,2 - Unlikely,\nLoss,Very high,",
        ),
    ],
)
def test_undefined_labels_produce_scales_template(tmp_path, header, rows, offered):
    assert get_error_message(write_table(tmp_path, header, *rows)).endswith(
        f"Factor,Label,Value\n{offered}"
    )


def test_completed_scales_template_is_accepted(tmp_path):
    path = write_table(tmp_path, "Likelihood|Impact", "3|High", "1|900")
    header, *rows = get_error_message(path).split("<scales>:\n")[1].splitlines()
    filled = [row + value for row, value in zip(rows, ["1%", "20%", "50k to 2M"], strict=True)]
    scales = write_text_file(tmp_path, "\n".join([header, *filled]), "scales.csv")
    assert read_means(path, scales=scales) == approx(
        {"R1": 0.2 * compute_lognormal_mean(5e4, 2e6), "R2": 9}
    )


def test_mapped_units_disable_score_detection(tmp_path):
    assert read_means(
        write_table(tmp_path, "Frequency|Loss", "3|4"), maps=["Loss=Loss (units)"]
    ) == {"R1": 12}
    assert "read as events a year" in read_notes(
        write_table(tmp_path, "Frequency|Loss", "1|70", "3|70", "2|70")
    )


def test_scales_on_a_sheet(tmp_path):
    scales = [
        ["Factor", "Label", "Min", "Most likely", "Max"],
        ["Frequency", 2, 1, 2, 9],
        ["Impact", "High", 10, 40, 130],
    ]
    risks = [["ID", "Likelihood", "Impact"], ["R1", 2, " HIGH"]]
    assert read_means(write_workbook(tmp_path, {"Risks": risks, "Scales": scales})) == approx(
        {"R1": 150}
    )
    path = write_workbook(tmp_path, {"Risks": [*risks, ["R2", 4, "High"]], "Scales": scales})
    assert 'Risks!B3: "Likelihood" seems to hold scores' in get_error_message(path)
    path = write_workbook(tmp_path, {"Risks": [*risks, ["R2", 0.3, "High"]], "Scales": scales})
    assert "Risks!B2: 2 could be a score in Scales or a number" in get_error_message(path)
    path = write_workbook(tmp_path, {"Risks": risks, "Scales": [*scales, scales[2]]})
    assert 'Scales!B4: "High" is given twice' in get_error_message(path)


def test_blank_factors_come_from_the_other_experts(tmp_path):
    text = "Risk,Expert,Frequency,Loss\nFire,A,1,\n"
    text += "Flood,A,1,70\nFire,B,4,100\nFire,C,1,\nFire,D,,300\n"
    fire, flood = read(write_text_file(tmp_path, text)).risks
    assert (fire.annual_loss.mean, flood.annual_loss.mean) == approx(
        ((200 + 400 + 200 + 600) / 4, 70)
    )
    assert fire.estimates[Factor.LOSS].sf(200) == approx(0.5)  # Opinions are mixed, not averaged.
    assert not fire.estimates[Factor.FREQUENCY].is_count
    assert "B7: the same expert" in get_error_message(
        write_text_file(tmp_path, text + "Fire,A,2,\n")
    )
    assert "D7: the loss is missing" in get_error_message(
        write_text_file(tmp_path, text + "Theft,A,2,\n")
    )
    assert read_means(write_text_file(tmp_path, text + "Fire,E,poisson(2),\n"))["Fire"] == approx(
        360
    )


def test_risk_names_are_unicode_normalized(tmp_path):
    text = "Risk,SME,Frequency,Loss\nCafé,A,1,70\nCafe\u0301,B,3,70\nCafé.,C,1,70\n"
    assert read_means(write_text_file(tmp_path, text)) == {"Café": 140, "Café.": 70}
    assert "spelt differently: Café.." in read_notes(write_text_file(tmp_path, text))


def test_experts_rows_must_be_about_one_risk(tmp_path):
    text = "ID,Risk,SME,Frequency,Loss\nR1,Fire,A,1,70\nR1,Flood,B,1,70\n"
    assert 'B3: "Flood" differs from "Fire"' in get_error_message(write_text_file(tmp_path, text))
