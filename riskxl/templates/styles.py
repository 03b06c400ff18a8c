"""The templates' named cell styles. `style_names` lists one or more: "row integer"."""

from typing import Any

from riskxl.reports import style

_TILE = {"bg_color": style.PANEL, "align": "center", "left": 5, "right": 5}
_TILE |= {"left_color": style.WHITE, "right_color": style.WHITE}

# LibreOffice drops the minus sign in a format with conditions, unless a section spells it out.
# So headline, count and p_value are only for results that cannot be negative.
STYLES: dict[str, dict[str, Any]] = {
    "title": style.TITLE,
    "heading": style.HEADING | {"valign": "bottom", "bottom_color": style.RULE},
    "note": style.NOTE,
    "header": style.HEADER,
    "subheader": style.HEADER | {"font_color": style.NAVY, "bg_color": style.PANEL},
    "row": style.ROW,
    "input": {
        "font_color": style.BLUE,
        "bg_color": style.INPUT_TINT,
        "border": 1,
        "border_color": style.RULE,
    },
    "problem": {"font_color": style.RED, "font_size": 9, "align": "left", "indent": 1},
    "check": {"font_color": style.RED, "font_size": 10, "align": "left", "text_wrap": True},
    "warning": {"font_color": style.AMBER, "font_size": 10, "valign": "top", "text_wrap": True},
    "verdict": {"font_size": 12, "bold": True, "font_color": style.INK, "text_wrap": True},
    "tile": _TILE | {"font_size": 18, "bold": True, "font_color": style.NAVY, "shrink": True},
    "caption": _TILE | {"font_size": 10, "font_color": style.MUTED},
    "node": _TILE | {"top": 5, "bottom": 5, "top_color": style.WHITE, "bottom_color": style.WHITE},
    "strong": {"bg_color": style.NAVY, "font_color": style.WHITE, "bold": True},
    "panel": {"bg_color": style.PANEL},
    "marked": {"bg_color": "#FFD98A"},
    "top": {"valign": "top"},
    "muted": {"font_color": style.MUTED, "font_size": 10},
    "bold": {"bold": True},
    "wrap": {"text_wrap": True},
    "shrink": {"shrink": True},
    "left": {"align": "left"},
    "centre": {"align": "center"},
    "right": {"align": "right"},
    "indent": {"align": "left", "indent": 1},
    "indent2": {"align": "left", "indent": 2},
    "indent3": {"align": "left", "indent": 4},
    # For typed numbers. A percent format appends % to what is typed, and General becomes a percent
    # format once 20% is typed. A custom format that displays like General does neither.
    "entry": {"num_format": "General;\\-General"},
    "text": {"num_format": "@"},  # The host stores an entry exactly as it is typed.
    "signed_integer": {"num_format": "#,##0;-#,##0"},
    "significant": {"num_format": "[>=100]#,##0;[<0]-#,##0.00;0.00##"},
    "integer": {"num_format": style.INTEGER_FORMAT},
    "amount": {"num_format": "[>=100]#,##0;[<0]-#,##0.00;#,##0.00"},
    "headline": {"num_format": '[>=1000000]#,##0.00,,"M";[>=100]#,##0;0.00'},
    "change": {"num_format": "+0%;-0%;0%"},
    "count": {"num_format": "[>=10]#,##0;0.0#"},
    "probability": {"num_format": "0.0##%"},
    "p_value": {"num_format": '[<0.001]"< 0.001";0.000'},
    "tenths": {"num_format": "#,##0.0"},
    "decimal": {"num_format": "#,##0.000"},
    "percent": {"num_format": style.PERCENT},
    "precise_percent": {"num_format": "0.00%"},
    "date": {"num_format": style.DATE},
}


def get_format_properties(style_names: str) -> dict[str, Any]:
    """Merge the XlsxWriter properties of `style_names`. A later name overrides an earlier one."""
    merged: dict[str, Any] = {"valign": "vcenter", "font_color": style.INK}
    for name in style_names.split():
        merged |= STYLES[name]
    return merged
