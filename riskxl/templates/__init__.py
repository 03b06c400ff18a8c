"""The template workbooks, which are built ahead of time and shipped as package data.

Each is built by `build()` in the module of its name: see `riskxl.templates.__main__`.
"""

from pathlib import Path

from riskxl.errors import InputError
from riskxl.io.atomic import write_atomically

TEMPLATES = {
    "risk_register": "An empty register: risks, evidence, controls and the total against tolerance",
    "example_register": "The same register, filled in for an invented company",
    "fair_scenario": "One scenario through the FAIR tree, entered at any level",
    "phishing": "From campaign results to breaches a year and annual loss",
    "alert_triage": "How likely an alert is to be real",
    "estimate_and_fit": "A distribution from an expert's two amounts, or from your data",
    "self_test": "Checks that every worksheet function works in your spreadsheet",
}

# A wheel holds a copy of the repository's workbooks/. An editable install reads the original.
_PACKAGED_DIRECTORY = Path(__file__).with_name("workbooks")
SOURCE_DIRECTORY = Path(__file__).parents[2] / "workbooks"


def read_template(name: str) -> bytes:
    """Return the xlsx file of the template `name`, which is a key of `TEMPLATES`."""
    directory = _PACKAGED_DIRECTORY if _PACKAGED_DIRECTORY.is_dir() else SOURCE_DIRECTORY
    return (directory / f"{name}.xlsx").read_bytes()


def write_template(name: str, path: Path) -> None:
    """Copy a template to a new file.

    Parameters
    ----------
    name : str
        A key of `TEMPLATES`.
    path : Path
        The file to create.

    Raises
    ------
    InputError
        If `path` exists or cannot be written.
    """
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and was not overwritten.", "Give another name.")
    write_atomically(path, read_template(name))
