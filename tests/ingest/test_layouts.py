"""One register, laid out in the ways that people lay it out."""

import pytest
from pytest import approx

from tests.support.register_files import (
    compute_lognormal_mean,
    get_error_message,
    read,
    read_means,
    read_notes,
    write_text_file,
    write_workbook,
)

EXPECTED = approx(
    {"R1": 0.25 * compute_lognormal_mean(5e4, 2e6), "R2": 3 * compute_lognormal_mean(1250.5, 9e4)}
)
HEADER = "ID,Risk,Frequency,Loss low,Loss high\n"
ROWS = "R1,Café outage,0.25,50000,2000000\nR2,Fraud,3,1250.5,90000\n"
CELLS = [["R1", "Café outage", 0.25, 50_000, 2_000_000], ["R2", "Fraud", 3, 1250.5, 90_000]]
TABLE = [HEADER.strip().split(","), *CELLS]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_delimiters_and_encodings(tmp_path, delimiter, encoding):
    text = (HEADER + ROWS).replace(",", delimiter).replace("\n", "\r\n")
    path = write_text_file(tmp_path, text, encoding=encoding)
    assert read_means(path) == EXPECTED
    assert read(path).risks[0].name == "Café outage"


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "Risk register 2027\nOwner:,Security\n\n" + HEADER + ROWS,
        "Score,Description,Likelihood,Impact\n1,Rare,1%,10k\n5,Often,50%,5M\n\n" + HEADER + ROWS,
        "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
        HEADER + "\n# a remark, with commas, in it, twice\n,,,,\n" + ROWS + "Source: a workshop\n",
        HEADER + ",,-,-,-\nCyber\n" + ROWS + "Prepared by the team, in March\n",
        HEADER + ROWS + "#R3,Set aside,1,1000,5000\n",
        HEADER + ROWS + "R3,,,,\n",
        HEADER + ROWS + "Total,,3.25,51250.5,2090000\n",
        HEADER + ROWS + ",Grand total:,,,2090000\n",
        HEADER + ROWS + "3,TOTAL (2 risks),3.25,51250.5,2090000\n",
        HEADER + ROWS + ",Cyber total,,51250.5,2090000\n",
        HEADER + ROWS.replace("\nR2", "\n" + HEADER + "R2"),
        " risk id , RISK NAME ,tef,LOSS_LOW,lossHigh\n" + ROWS.replace(",", " , "),
        "Ref,Title,LEF,Lower bound,Upper bound\n" + ROWS,
        "No.,Scenario,Events per year,Low (5%),High (95%)\n" + ROWS,
        "ID,Name,Annual frequency,Impact P5 (USD),Impact P95 (USD)\n" + ROWS,
        "ID,Risk,Frequency (TEF),90% CI lower bound,90% CI upper bound\n" + ROWS,
        "# id,name,frequency (next 12 months),low_loss,high_loss\n" + ROWS,
        "ID,Risk,Frequency,Loss,\n,,,Low,High\n" + ROWS,
        ",,,Loss,\nID,Risk,Frequency,5th percentile,95th percentile\n" + ROWS,
        "ID,Risk,Frequency,Loss low,Loss high\n,,per year,USD,USD\n" + ROWS,
        "High,Low,Frequency,ID\n2000000,50000,0.25,R1\n90000,1250.5,3,R2\n",
        ",ID,Frequency,Low,High,\n,R1,0.25,50000,2000000,\n,R2,3,1250.5,90000,\n",
        "ID,Frequency,Loss,Mean,p95\nR1,1 in 4,50k to 2M,#NAME?,1\nR2,3,1250.5 to 90k,1,2\n",
        "ID,Frequency,Loss,Loss low,Loss high\nR1,25%,50k to 2M,,\nR2,3,-,1250.5,90000\n",
        "ID,TEF,Low,High,Impact,Likelihood\nR1,0.25,50k,2M,High,2\nR2,3,1250.5,90k,Low,5\n",
        "ID,Frequency,Low,High,→,Loss\nR1,0.25,50k,2M,,#REF!\nR2,3,1250.5,90k,,\n,,,,,7\n",
    ],
)
def test_layouts_give_the_clean_result(tmp_path, text):
    assert read_means(write_text_file(tmp_path, text)) == EXPECTED


def test_skipped_rows_are_listed(tmp_path):
    text = (
        "ID,Risk,Status,Frequency,Loss\nR1,A,Open,1,100\nR2,B,Closed - fixed,,\n"
        "#R3,C,,1,100\n,Ransomware,,,\nTotal,,,,200\n"
    )
    register = read(write_text_file(tmp_path, text))
    assert ([risk.id for risk in register.risks], register.closed) == (["R1"], ("R2",))
    notes = "\n".join(map(str, register.diagnostics))
    assert all(part in notes for part in ('A4 "#R3"', 'B5 "Ransomware"', 'A6 "Total"', "out: R2"))


@pytest.mark.parametrize(
    "name",
    ["Total outage", "Total loss", "Sum insured too low", "@SUM(1)", "Portfolio 2", "Damage"],
)
def test_a_risk_is_not_dropped_for_its_name(tmp_path, name):
    path = write_text_file(tmp_path, f"Risk,Frequency,Loss\n{name},2,100\nFire,1,70\n")
    assert read_means(path) == {name: 200, "Fire": 70}


def test_possible_total_row_warns(tmp_path):
    path = write_text_file(
        tmp_path, "Risk,Frequency,Loss\nFire,1,70\nFlood,1,30\nTotal perils,3,150\n"
    )
    assert 'read as risks: A4 "Total perils"' in read_notes(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "R3,Flood,,,\n", "Risks!C4: the row has no estimates"),
        ("Risk,Frequency,Loss\nFire,1,70\nFlood 2027,,\n", "Risks!B3: the row has no estimates"),
        (HEADER + ROWS + ",,1,100,200\n", "Risks!A4: the row has no ID or name"),
        (HEADER + ROWS + "r1,Again,1,100,200\n", 'Risks!A4: "r1" is a duplicate of Risks!A2'),
        ("ID,Frequency,Loss,loss\nR1,1,100,200\n", 'Risks!D1: "loss" is a duplicate of "Loss"'),
        ("ID,Frequency,Loss\nR1,1,250,000\nR2,1,700\n", "Risks!D2: the row has more cells"),
        ("ID,Frequency,Loss,Notes\nR1,1,250,000,\nR2,1,700,\n", "Risks!E2: the row has more cells"),
        ('Risk,Frequency,Loss\n"Fire,1,70\nFlood,1,30\n"Theft",1,90\n', "Risks!A2: a quotation"),
        (HEADER + ROWS + "\nRisk,Loss,Frequency\nFlood,100,1\n", "Risks!A5: a second table"),
        ("ID,Frequency,Loss low\nR1,1,100\n", 'Risks!C1: "Loss low" is one end of a range'),
        ("ID,Frequency,Annual loss\nR1,2,100\n", "no column is known as Loss"),
        ("ID,Frequency,Vahinko\nR1,1,100\n", 'Not recognised: "Vahinko"'),
        ("R1,Fire,3,4,12\nR2,Flood,2,2,4\n", "no header names the columns"),
        (HEADER, "no open risks"),
        ("", "is empty"),
    ],
)
def test_refused_layouts(tmp_path, text, message):
    assert message in get_error_message(write_text_file(tmp_path, text))


@pytest.mark.parametrize(
    "header", ["Vulnerabilty", "Chance of success", "Mean secondary loss", "TCap"]
)
def test_a_column_that_may_be_a_missing_factor_needs_a_decision(tmp_path, header):
    path = write_text_file(tmp_path, f"ID,Frequency,Loss,{header}\nR1,2,100,0.25\n")
    assert f'Risks!D1: "{header}" ' in get_error_message(path)
    assert read_means(path, maps=[f"{header}=Vulnerability"]) == {"R1": 50}
    assert read_means(path, maps=[f"{header}=ignore"]) == {"R1": 200}


def test_unused_columns_are_kept_and_possible_factors_warn(tmp_path):
    path = write_text_file(
        tmp_path, "ID,Frequency,Loss,Site,Brand loss,Mean\nR1,2,100,Oslo,90,200\n"
    )
    assert read(path).risks[0].other_columns == {"Site": "Oslo", "Brand loss": "90"}
    assert 'may affect the results: "Brand loss"' in read_notes(path)


@pytest.mark.parametrize(
    "text",
    [
        "ID,TEF,Vulnerability,LEF,Loss\nR1,4,0.5,2,100\n",
        "ID,Vulnerability,LEF,Loss\nR1,0.5,2,100\n",
        "ID,TEF,LEF,Loss\nR1,4,2,100\n",
    ],
)
def test_vulnerability_counts_once_beside_a_loss_event_frequency(tmp_path, text):
    assert read_means(write_text_file(tmp_path, text)) == {"R1": 200}


def test_inherent_or_residual_is_the_users_choice(tmp_path):
    text = ",Inherent,,Residual,\nID,Likelihood,Impact,Likelihood,Impact\nR1,50%,900,10%,700\n"
    path = write_text_file(tmp_path, text)
    assert "<stage: inherent> or <stage: residual>" in get_error_message(path)
    maps = ["Residual likelihood=Probability", "Residual impact=Loss"]
    assert read_means(path, maps=maps) == approx({"R1": 70})


def test_maps_by_header_by_letter_from_a_file_and_from_settings(tmp_path):
    maps = ["Nummer=ID", "Häufigkeit=Frequency", "von=Loss low", "bis=Loss high"]
    header = "Nummer,Titel,Häufigkeit,von,bis"
    path = write_text_file(tmp_path, f"{header}\n{ROWS}")
    assert read_means(path, maps=maps) == EXPECTED
    assert (
        read_means(path, maps=[str(write_text_file(tmp_path, "\n".join(maps), "map.txt"))])
        == EXPECTED
    )
    assert 'names "Kosten"' in get_error_message(path, maps=[*maps, "Kosten=Vulnerability"])
    assert "where ours is ignore or one of" in get_error_message(path, maps=["von=Lose"])
    kept = {"Daten": [header.split(","), *CELLS], "Settings": [["Map", entry] for entry in maps]}
    assert read_means(write_workbook(tmp_path, kept)) == EXPECTED
    unheaded = write_text_file(tmp_path, "100,Fire,2\n70,Threat,1\n")
    assert read_means(unheaded, maps=["A=Loss", "B=Risk", "C=Frequency"]) == {
        "Fire": 200,
        "Threat": 70,
    }


def test_where_filters_rows(tmp_path):
    path = write_text_file(
        tmp_path, "ID,Plan,Frequency,Loss\nR1,Now,2,100\nR1,Later,1,100\nR2,Now,1,70\n"
    )
    assert "<where: Plan=Now>" in get_error_message(path)
    assert read_means(path, where=["plan= now"]) == {"R1": 200, "R2": 70}
    assert read_means(path, where=["Plan=Now", "ID=R2"]) == {"R2": 70}
    assert "Choose from 'Now', 'Later'" in get_error_message(path, where=["Plan=Never"])
    assert "with one of ID, Plan" in get_error_message(path, where=["Phase=Now"])


def test_merged_headers_and_cells(tmp_path):
    rows = [
        ["Register"],
        ["ID", "Category", "Frequency", "Loss", None, "Secondary", None, "Action"],
        [None, None, None, "Low", "High", "Chance", "Loss"],
        ["R1", "Cyber", 2, 100, 100, 0.5, 1000, "Patch"],
        [None, None, None, None, None, None, None, "Train"],
        ["R2", None, 1, 70, 70],
    ]

    def merge(book):
        for area in ("A1:G1", "A2:A3", "C2:C3", "D2:E2", "F2:G2", "A4:A5", "B4:B6", "C4:C5"):
            book["Data"].merge_cells(area)

    path = write_workbook(tmp_path, {"Data": rows}, merge)
    assert read_means(path) == {"R1": 1200, "R2": 70}
    assert [risk.category for risk in read(path).risks] == ["Cyber", "Cyber"]


def test_the_table_is_found_on_any_sheet(tmp_path):
    written = [["riskxl History"], *TABLE[:2]]
    sheets = {"Cover": [["Welcome"]], "Risks": [["Risk", "Notes"]], "Q1": TABLE, "Log": written}
    assert read_means(write_workbook(tmp_path, sheets)) == EXPECTED
    path = write_workbook(tmp_path, sheets | {"Q2": TABLE[:2]})
    assert (
        "Several sheets could hold the risks: Q1, Q2. Use <sheet: Q1> or <sheet: Q2>"
        in get_error_message(path)
    )
    assert read_means(path, sheet="q1") == EXPECTED
    assert 'No sheet is called "Q3"' in get_error_message(path, sheet="Q3")
    assert "holds riskxl's results" in get_error_message(path, sheet="Log")


def test_invalid_risks_sheet_has_no_fallback(tmp_path):
    sheets = {"Risks": [["ID", "Frequency", "Vahinko"], ["R1", 1, 100]], "Last year": TABLE}
    assert "Risks!A1: no column is known as Loss" in get_error_message(
        write_workbook(tmp_path, sheets)
    )
