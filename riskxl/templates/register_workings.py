"""The register template's hidden Workings sheet: every add-in call, and the named steps."""

from collections.abc import Sequence

from xlsxwriter.utility import xl_col_to_name, xl_range

from riskxl.register.model import Factor
from riskxl.templates.builder import MIXED_OR_BLANK, WorkbookBuilder
from riskxl.templates.register_columns import INSURANCE, SCALES, get_labels_name
from riskxl.templates.register_sheets import InputSheet

TABLES = (
    "Risk_table,Evidence_table,Control_table,Scale_table,Setting_table,"
    "Incident_table,Insurance_table,Tolerance_table"
)
# The rows of REGISTER_SUMMARY, after its header.
_SUMMARY_NAMES = (
    *("First_error", "Warnings", "Verdict", "Currency", "Open_risks"),
    *("Total_mean", "Total_p50", "Total_p95", "Total_p99", "Total_tvar99"),
)
TOTAL_NAMES = _SUMMARY_NAMES[-5:]
_MAX_LABELS = 12  # In the drop-down list of one factor.


class Workings:
    """Lays out named steps down column B, and blocks of cells side by side to their right."""

    def __init__(self, book: WorkbookBuilder) -> None:
        self.sheet = book.add_sheet("Workings", [24, 40])
        self.sheet.worksheet.hide()
        self._step_count, self._next_column = 0, 3

    def add_step(self, name: str, formula: str) -> None:
        self._step_count += 1
        self.sheet.set_value(f"A{self._step_count}", name.replace("_", " "))
        self.sheet.set_formula(f"B{self._step_count}", formula, name=name)

    def _allocate_columns(self, count: int) -> int:
        first = self._next_column
        self._next_column += count + 8  # Excel spills every column that a function returns.
        return first

    def add_array(
        self, name: str, call: str, row_count: int, column_count: int, skip_if: str = ""
    ) -> str:
        """Name the first rows and columns of the result of `call`. Returns its first cell.

        The call is skipped while `skip_if` is true, by default while the register has no risks.
        """
        left = self._allocate_columns(column_count)
        address = xl_range(0, left, row_count - 1, left + column_count - 1)
        self.sheet.set_open_array(address, f'IF({skip_if or "Risk_entries=0"},"",{call})', name)
        return self.sheet.get_reference(address.partition(":")[0])

    def add_column(self, formula: str, row_count: int) -> str:
        """Fill a column with `formula`, as `fill_down` does. Returns its address."""
        letter = xl_col_to_name(self._next_column)
        self._next_column += 1
        address = f"{letter}1:{letter}{row_count}"
        self.sheet.fill_down(address, formula.replace("{column}", letter))
        return address

    def add_chart_column(
        self, array: str, column_index: int, row_count: int, skip: str = "0"
    ) -> str:
        """Copy a column of `array` to ordinary cells, whose saved values every host keeps."""
        cell = f"INDEX({array},{{row}}+1+{skip},{column_index})"
        return self.add_column(MIXED_OR_BLANK.format(cell=cell), row_count)


def _add_drop_down_lists(workings: Workings, scale_row_count: int) -> None:
    workbook = workings.sheet.book.workbook
    workbook.define_name("Risk_IDs", "=INDEX(Risk_table,2,1):INDEX(Risk_table,ROWS(Risk_table),1)")
    factors = workings.add_column('IFERROR(INDEX(Scale_table,{row},1)&"","")', scale_row_count)
    letter = factors.partition("1:")[0]
    numbered = f"{letter}{{row}}&COUNTIF({letter}$1:{letter}{{row}},{letter}{{row}})"
    keys = workings.add_column(f'IF({letter}{{row}}="","",{numbered})', scale_row_count)
    for factor in Factor:
        label = f'IFERROR(INDEX(Scale_table,MATCH("{factor}"&{{row}},{keys},0),2)&"","")'
        workings.sheet.define_name(get_labels_name(factor), workings.add_column(label, _MAX_LABELS))


def add_register_steps(workings: Workings, sheets: Sequence[InputSheet]) -> None:
    """Add each table's row results, the summary, and the steps that other sheets refer to."""
    for each in sheets:
        table = each.table
        call = f'REGISTER_ROWS({TABLES},"{table.name}")'
        if table is INSURANCE:  # REGISTER_ROWS would value the policies, which Quotes may pause.
            arguments = TABLES.replace("Setting_table", f'Setting_table,"{table.name}"')
            call = f"REGISTER_CHECK({arguments})"
        column_count = max((result.source_index for result in table.results), default=1)
        is_empty = f"COUNTA({table.range_name})=COUNTA(INDEX({table.range_name},1,0))"
        skip_if = f"OR(Risk_entries=0,{is_empty})"
        workings.add_array(table.results_name, call, each.result_row_count, column_count, skip_if)
        if table is SCALES:
            _add_drop_down_lists(workings, each.range_row_count)
    workings.add_array("Summary", f"REGISTER_SUMMARY({TABLES})", 1 + len(_SUMMARY_NAMES), 2)
    for index, name in enumerate(_SUMMARY_NAMES, 2):
        workings.add_step(name, MIXED_OR_BLANK.format(cell=f"INDEX(Summary,{index},2)"))
    workings.add_step("Risk_entries", "COUNTA(Risk_table)-COUNTA(INDEX(Risk_table,1,0))")
    overflow = '""'
    for each in reversed(sheets):
        name, limit = each.table.name, each.result_row_count
        overflow = (
            f'IF(COUNTA({each.overflow_address})>0,"{name} has entries below its table. Insert '
            f'rows in the table, and move them there.",IF(ROWS({each.table.range_name})>{limit},'
            f'"{name} has over {limit:,} rows. Use Import register to make a larger workbook.",'
            f"{overflow}))"
        )
    workings.add_step("Overflow", overflow)
    workings.add_step("Problem", 'IF(Overflow="",First_error,Overflow)')
    workings.add_step("In_currency", 'IF(Currency="",""," ("&Currency&")")')
    workings.add_step("Loss_axis", '"Loss in a year"&In_currency')
