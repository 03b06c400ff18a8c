"""An amount typed outside the register, such as a budget, read by the rules for its cells."""

from riskxl.errors import InputError
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import Sheet
from riskxl.register.model import Settings


def parse_amount(value: str | float, settings: Settings, decimal_mark: str | None = None) -> float:
    """Parse `value` as a cell of a register with `settings`."""
    currency = settings.currency
    collector, text = DiagnosticCollector(), str(value)
    parser, sheet = ValueParser(collector, decimal_mark), Sheet("value", [[value]])
    if isinstance(value, str):
        parser.infer_decimal_mark([(sheet, 0, 0, value)], is_unscaled=True)
    amount = parser.read_number(value, large=True)
    converter = parser.currencies
    converter.base, converter.rates = currency, settings.exchange_rates
    symbols = sorted(parser.find_cell_currencies(text))
    exchange_rate = converter.find_rate(dict.fromkeys(symbols, sheet.get_address(0, 0)))
    converter.resolve_currency()
    if collector.errors:
        raise InputError(f"{text} is not in the register's currency.", f"Give it in {currency}.")
    if amount < 0 or "%" in text:
        raise InputError(f"{text} is not an amount.", "Give one of 0 or more, such as 250k.")
    return amount * (exchange_rate.rate if exchange_rate else 1.0)
