"""Follows each remedy of the reader, and checks the total against one worked out by hand."""

import ast
import inspect
from pathlib import Path

import pytest
from pytest import approx

from riskxl import ingest
from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.ingest.sheets.settings import OPTION_SETTINGS
from tests.ingest.advice_cases import EDIT_CASES, OPTION_CASES
from tests.support.register_files import (
    get_error_message,
    read,
    read_means,
    write_text_file,
    write_workbook,
)

SOURCE_DIRECTORY = Path(ingest.__file__).parent
OPTION_BUILDERS = ("Option", "ignore_option", "build_map_option", "build_factor_option")
REPEATABLE_OPTIONS = ("maps", "where", "open_statuses", "closed_statuses")
# Remedies for `update` or for a separate Scales file, and one that needs over 100,000 risks.
EXEMPT_FILES = ("history/dates.py", "diagnostics.py", "assembly.py")


def write_case(directory, sheets, settings=(), number_formats=()):
    if "\n" in sheets:
        return write_text_file(directory, sheets)
    sheets = {"Risks": sheets} if isinstance(sheets, str) else sheets
    tables = {
        name: [
            [int(cell) if cell.isdigit() else cell or None for cell in row.split(";")]
            for row in text.split("|")
        ]
        for name, text in sheets.items()
    }

    def set_number_formats(book):
        for address in number_formats:
            book["Risks"][address].number_format = number_formats[address]

    settings_sheet = {"Settings": settings} if settings else {}
    return write_workbook(directory, tables | settings_sheet, set_number_formats)


def list_choices(directory, case):
    """Each choice in `case.totals`, as the suggested options that make it up."""
    path = write_case(directory, case.sheets, number_formats=case.number_formats)
    try:
        diagnostics = read(path, **case.options).diagnostics
    except InputError as error:
        diagnostics = error.diagnostics
    suggested = {
        key: option
        for diagnostic in reversed(diagnostics)
        for option in diagnostic.remedy.options
        for key in (option.value or option.name, f"{option.name}:{option.value}")
    }
    return {choice: [suggested[key] for key in choice.split(" & ")] for choice in case.totals}


def apply_options(case, suggested):
    options = dict(case.options)
    for name, value in suggested:
        value = case.placeholders.get(
            value or name, [value] if name in REPEATABLE_OPTIONS else value
        )
        options[name] = [*options.get(name, ()), *value] if isinstance(value, list) else value
    return options


@pytest.mark.parametrize("name", OPTION_CASES)
def test_suggested_option_gives_the_right_total(tmp_path, name):
    case = OPTION_CASES[name]
    for choice, suggested in list_choices(tmp_path, case).items():
        options = apply_options(case, suggested)
        settings = [
            [OPTION_SETTINGS[key], each]
            for key, value in options.items()
            for each in (value if isinstance(value, list) else [value])
        ]
        routes = [((), options)] if "\n" in case.sheets else [((), options), (settings, {})]
        for settings_rows, arguments in routes:
            path = write_case(tmp_path, case.sheets, settings_rows, case.number_formats)
            total = sum(read_means(path, **arguments).values())
            assert total == approx(case.totals[choice], rel=1e-5), choice


@pytest.mark.parametrize(("text", "advice", "edits", "expected"), EDIT_CASES)
def test_suggested_edit_gives_the_right_total(tmp_path, text, advice, edits, expected):
    assert advice in get_error_message(write_case(tmp_path, text))
    for old, new in edits.items():
        text = text.replace(old, new)
    assert sum(read_means(write_case(tmp_path, text)).values()) == approx(expected)


def list_option_sites():
    """The file, line and column of each expression in the reader that builds an option."""
    for path in SOURCE_DIRECTORY.rglob("*.py"):
        if path.relative_to(SOURCE_DIRECTORY).as_posix() in EXEMPT_FILES:
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            target = node.func if isinstance(node, ast.Call) else node
            name = getattr(target, "attr", None) or getattr(target, "id", None)
            if name in OPTION_BUILDERS and isinstance(node, ast.Call) != (name == "ignore_option"):
                yield str(path), node.end_lineno, node.end_col_offset


def test_every_option_in_the_reader_is_followed(tmp_path, monkeypatch):
    create_option, call_stacks = Option.__new__, {}

    def record_option(cls, *arguments):
        option, frame, sites = create_option(cls, *arguments), inspect.currentframe(), set()
        while (frame := frame.f_back).f_code.co_filename.startswith(str(SOURCE_DIRECTORY)):
            position = inspect.getframeinfo(frame, context=0).positions
            sites.add((frame.f_code.co_filename, position.end_lineno, position.end_col_offset))
        call_stacks[id(option)] = option, sites  # The reference keeps the ID unique.
        return option

    monkeypatch.setattr(Option, "__new__", record_option)
    followed = {
        site
        for case in OPTION_CASES.values()
        for suggested in list_choices(tmp_path, case).values()
        for option in suggested
        for site in call_stacks[id(option)][1]
    }
    assert sorted(set(list_option_sites()) - followed) == []


@pytest.mark.parametrize(
    "text",
    [
        "ID;Frequency;Loss max|A;2;9000",
        "ID;Site;Frequency;Loss|A;North;2;5000|A;South;1;5000|B;North;1;3000|C;South;1;3000",
    ],
)
def test_no_option_turns_an_end_into_the_estimate_or_drops_a_risk(tmp_path, text):
    message = get_error_message(write_case(tmp_path, text))
    assert "=Loss>" not in message
    assert "<where" not in message
