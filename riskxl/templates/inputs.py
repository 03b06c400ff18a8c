"""Validation rules for input cells, with their hints and error messages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from riskxl.reports import style
from riskxl.templates.builder import SheetBuilder

# The serial numbers of 1/10 or 1-5 (this year), of 1/50 (January 1950), and of 1:10 (70 minutes).
_IS_DATE_THIS_YEAR = "IFERROR(AND(@=INT(@),YEAR(@)=YEAR(TODAY())),FALSE)"
_IS_MONTH_AND_YEAR = "IFERROR(AND(@>9999,DAY(@)=1),FALSE)"
_IS_TIME = "AND(@>1/24,@<1/12,MOD(ROUND(@*1440,6),1)=0,ROUND(@,4)<>@,@<>1/15)"


@dataclass(frozen=True)
class ValidationRule:
    """`validation` holds XlsxWriter's options. There and in `message_formula`, @ is the cell."""

    description: str
    style: str
    validation: dict[str, Any]
    message_formula: str = '""'

    def apply(self, sheet: SheetBuilder, address: str, title: str, hint: str = "") -> None:
        """Style `address` as input, and add this rule's data validation to it."""
        first_cell = address.partition(":")[0]
        options = {
            key: value.replace("@", first_cell) if isinstance(value, str) else value
            for key, value in self.validation.items()
        }
        options |= {
            "input_title": title[:32],
            "input_message": f"{hint} {self.description}".strip(),
        }
        error_message = f"{self.description} {options.get('error_message', '')}".strip()
        options |= {"error_title": title[:32], "error_message": error_message}
        sheet.set_style(address, f"input {self.style}")
        if sheet.worksheet.data_validation(address, options):
            raise RuntimeError(f"{address}: the spreadsheet cannot hold this validation")

    def build_error_formula(self, cell: str, required: bool = True) -> str:
        """Build a formula for the error message of `cell`, since pasting bypasses validation."""
        missing = f'"Missing. {self.description}"' if required else '""'
        return f'IF({cell}="",{missing},{self.message_formula.replace("@", cell)})'


def _build_validation(test: str, style_names: str) -> dict[str, Any]:
    """Validation by `test` that also rejects what the spreadsheet converted to a date or a time.

    A conversion leaves only a serial number. In a cell for amounts or counts that number may be
    intended, so the user can confirm it there.
    """
    if "entry" in style_names:
        converted = f"OR({_IS_DATE_THIS_YEAR},{_IS_MONTH_AND_YEAR},{_IS_TIME})"
        message = (
            "The spreadsheet reads 1/10, 1-5 and 1:10 as dates or times: use =1/10 for a ratio."
        )
        error_type = "stop"
    else:
        converted, error_type = _IS_DATE_THIS_YEAR, "warning"
        message = "An entry such as 1/10 or 1-5 becomes a date's number: confirm only if intended."
    return {
        "validate": "custom",
        "value": f"=AND({test},IF(ISNUMBER(@),NOT({converted}),TRUE))",
        "error_type": error_type,
        "error_message": message,
    }


def _build_number_rule(description: str, style_names: str, *tests: str) -> ValidationRule:
    test = f"IF(ISNUMBER(@),AND({','.join(tests)}),FALSE)"
    message_formula = f'IF({test},"",@&" cannot be used. {description}")'
    return ValidationRule(
        description, style_names, _build_validation(test, style_names), message_formula
    )


def _build_estimate_rule(
    kind: str, description: str, style_names: str, test: str
) -> ValidationRule:
    validation = _build_validation(f"IF(ISNUMBER(@),{test},TRUE)", style_names)
    return ValidationRule(
        description, f"{style_names} centre shrink", validation, f'INPUT_CHECK(@,"{kind}")'
    )


def build_choice_rule(*options: str) -> ValidationRule:
    description = f"Choose {', '.join(options[:-1])} or {options[-1]}."
    test = ",".join(f'@="{option}"' for option in options)
    validation = {"validate": "list", "source": list(options)}
    return ValidationRule(description, "centre", validation, f'IF(OR({test}),"","{description}")')


def build_text_rule(description: str, alignment: str = "left") -> ValidationRule:
    return ValidationRule(description, f"{alignment} shrink", {"validate": "any"})


PROBABILITY = _build_number_rule(
    "Type a probability from 0% to 100%.", "entry centre", "@>=0", "@<=1"
)
OPEN_PROBABILITY = _build_number_rule(
    "Type a probability above 0% and below 100%.", "entry centre", "@>0", "@<1"
)
COUNT = _build_number_rule("Type a whole number, 0 or more.", "integer centre", "@>=0", "@=INT(@)")
PERIODS = _build_number_rule(
    "Type a whole number from 1 to 366.", "entry centre", "@>=1", "@<=366", "@=INT(@)"
)
POSITIVE = _build_number_rule("Type a number above 0.", "entry centre", "@>0")
AMOUNT = _build_number_rule("Type an amount above 0.", "amount centre", "@>0")
COST = _build_number_rule("Type an amount, 0 or more.", "amount centre", "@>=0")
DATE = ValidationRule(
    "Type a date.", "date centre shrink", {"validate": "date", "criteria": ">", "value": 1}
)
RATE_ESTIMATE = _build_estimate_rule(
    "amount", "Type events a year: 0.5, or a range such as 0.2 to 3.", "entry", "@>=0"
)
PROBABILITY_ESTIMATE = _build_estimate_rule(
    "chance",
    "Type a probability: 20%, or a range such as 5% to 30%.",
    "entry",
    "AND(@>=0,@<=1)",
)
AMOUNT_ESTIMATE = _build_estimate_rule(
    "amount", "Type an amount: 80k, or a range such as 50k to 2M.", "amount", "@>=0"
)


def build_first_error_formula(formulas: Iterable[str]) -> str:
    """Build a formula for the first non-empty result of `formulas`, or ""."""
    *earlier, message_formula = formulas
    for formula in reversed(earlier):
        message_formula = f'IF({formula}<>"",{formula},{message_formula})'
    return message_formula


def highlight_invalid(sheet: SheetBuilder, inputs: str, condition: str) -> None:
    """Colour the range `inputs` red while `condition` is true."""
    sheet.highlight(inputs, condition, bg_color=style.RED_TINT, font_color=style.RED)
