"""Rebuilds every template in workbooks/. In a checkout, run `python -m riskxl.templates`."""

from importlib import import_module

from riskxl.io.atomic import write_atomically
from riskxl.templates import SOURCE_DIRECTORY, TEMPLATES


def build_template(name: str) -> bytes:
    """Run the builder of the template `name`, and return its xlsx file."""
    return import_module(f"riskxl.templates.{name}").build()


def main() -> None:
    for name in TEMPLATES:
        write_atomically(SOURCE_DIRECTORY / f"{name}.xlsx", build_template(name))


if __name__ == "__main__":
    main()
