"""Small registers written to disk, and expected means worked out apart from riskxl."""

from math import exp, log
from statistics import NormalDist

import openpyxl
import pytest

from riskxl.errors import InputError
from riskxl.ingest import ReadOptions, RegisterReadError
from riskxl.io.readers import load_register


def compute_lognormal_mean(low, high, upper=0.95):
    sigma = log(high / low) / (2 * NormalDist().inv_cdf(upper))
    return (low * high) ** 0.5 * exp(sigma**2 / 2)


def compute_pert_mean(low, mode, high):
    return (low + 4 * mode + high) / 6


def write_text_file(directory, text, name="register.csv", encoding="utf-8"):
    (directory / name).write_bytes(text.encode(encoding))
    return directory / name


def write_workbook(directory, sheets, edit=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(directory / "register.xlsx")
    return directory / "register.xlsx"


def read(path, **options):
    return load_register(path, ReadOptions(**options))


def read_means(path, **options):
    return {risk.id: risk.annual_loss.mean for risk in read(path, **options).risks}


def format_option(option):
    return f"<{option.name}: {option.value}>" if option.value else f"<{option.name}>"


def read_notes(path, **options):
    return "\n".join(
        "Warning: " * (note.severity == "warning") + note.format(format_option)
        for note in read(path, **options).diagnostics
    )


def get_error_message(path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    error = caught.value
    return error.format(format_option) if isinstance(error, RegisterReadError) else str(error)
