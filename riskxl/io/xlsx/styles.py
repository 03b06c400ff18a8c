"""Appends a cell format for each CellStyle to a workbook's styles part."""

from typing import NamedTuple

from lxml import etree

from riskxl.io.sheet_edits import CellStyle
from riskxl.io.xlsx.package import Package, append_child

_DEFAULT_STYLES_XML = (
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2">'
    '<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/>'
    '</fill></fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/>'
    '</cellStyleXfs><cellXfs count="1"><xf/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
)
_HEADER_COLOUR = "FFE4E9F0"
_INTEGER_FORMAT, _TWO_DECIMALS = 3, 4  # Built-in number formats, which follow the reader's locale.


class _StyleSpec(NamedTuple):
    bold: bool = False
    shaded: bool = False
    number_format: int = 0
    right: bool = False
    large: bool = False
    quoted: bool = False  # Text such as =cmd|... then stays text even if its cell is edited.


STYLE_SPECS = {
    CellStyle.TEXT: _StyleSpec(quoted=True),
    CellStyle.NUMBER: _StyleSpec(),
    CellStyle.TITLE: _StyleSpec(bold=True, large=True),
    CellStyle.BOLD: _StyleSpec(bold=True, quoted=True),
    CellStyle.HEADER: _StyleSpec(bold=True, shaded=True),
    CellStyle.AMOUNT_HEADER: _StyleSpec(bold=True, shaded=True, right=True),
    CellStyle.AMOUNT: _StyleSpec(number_format=_INTEGER_FORMAT, right=True),
    CellStyle.TOTAL: _StyleSpec(bold=True, number_format=_INTEGER_FORMAT, right=True),
    CellStyle.SMALL_AMOUNT: _StyleSpec(number_format=_TWO_DECIMALS, right=True),
}


def register_styles(package: Package) -> dict[CellStyle, int]:
    """Add any missing cell formats to `package`, and return the format index of each style."""
    with package.edit_xml(package.ensure_styles_part(_DEFAULT_STYLES_XML)) as styles:
        fonts, fills, formats = (styles.find(f"{{*}}{n}") for n in ("fonts", "fills", "cellXfs"))
        pattern = append_child(append_child(fills, "fill"), "patternFill", patternType="solid")
        append_child(pattern, "fgColor", rgb=_HEADER_COLOUR)
        fill_index = _deduplicate_last(fills)

        indices = {}
        for style, spec in STYLE_SPECS.items():
            cell_format = append_child(
                formats,
                "xf",
                numFmtId=str(spec.number_format),
                fontId=str(_build_bold_font(fonts, spec.large) if spec.bold else 0),
                fillId=str(fill_index if spec.shaded else 0),
                borderId="0",
                xfId="0",
                applyNumberFormat="1",
                applyFont="1",
                applyFill="1",
                applyAlignment="1",
            )
            alignment = (
                {"horizontal": "right", "indent": "1"} if spec.right else {"horizontal": "left"}
            )
            append_child(cell_format, "alignment", **alignment)
            if spec.quoted:
                cell_format.set("quotePrefix", "1")
            indices[style] = _deduplicate_last(formats)
    return indices


def _build_bold_font(fonts: etree._Element, large: bool) -> int:
    """Add a bold variant of the workbook's default font, and return its index."""
    default_font = {etree.QName(each).localname: each.get("val") for each in fonts[0].iterfind("*")}
    font = append_child(fonts, "font")
    append_child(font, "b")
    append_child(font, "sz", val="16" if large else default_font.get("sz", "11"))
    append_child(font, "name", val=default_font.get("name", "Calibri"))
    return _deduplicate_last(fonts)


def _deduplicate_last(table: etree._Element) -> int:
    """Remove the last entry of `table` if it repeats an earlier one, and return its index."""
    entries = [etree.tostring(entry, with_tail=False) for entry in table.iterfind("*")]
    index = entries.index(entries[-1])
    if index < len(entries) - 1:
        table.remove(table[-1])
    else:
        table.set("count", str(len(entries)))
    return index
