"""The menu's dialogs. Positions and sizes are in dialog units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import uno
import unohelper
from com.sun.star.awt import XActionListener, XItemListener, XTopWindowListener

_TITLE = "riskxl"
_BUTTONS_OK, _BUTTONS_YES_NO, _DEFAULT_NO = 1, 3, 0x50000  # com.sun.star.awt.MessageBoxButtons
_YES = 2  # com.sun.star.awt.MessageBoxResults
_OK, _CANCEL = 1, 2  # com.sun.star.awt.PushButtonType
_FILE_OPEN, _FILE_SAVE = 0, 1  # com.sun.star.ui.dialogs.TemplateDescription


def _create_service(name: str, *arguments: Any) -> Any:
    services = uno.getComponentContext().ServiceManager
    if arguments:
        return services.createInstanceWithArguments(f"com.sun.star.{name}", arguments)
    return services.createInstance(f"com.sun.star.{name}")


def _run_message_box(window: Any, kind: str, buttons: int, text: str) -> int:
    box_type = uno.Enum("com.sun.star.awt.MessageBoxType", kind)
    box = window.Toolkit.createMessageBox(window, box_type, buttons, _TITLE, text)
    try:
        return int(box.execute())
    finally:
        box.dispose()


def show_message(window: Any, text: str, is_error: bool) -> None:
    _run_message_box(window, "WARNINGBOX" if is_error else "INFOBOX", _BUTTONS_OK, text)


def confirm(window: Any, question: str) -> bool:
    return _run_message_box(window, "QUERYBOX", _BUTTONS_YES_NO | _DEFAULT_NO, question) == _YES


def _create_dialog(
    window: Any, title: str, size: tuple[int, int], controls: dict[str, tuple[Any, ...]]
) -> Any:
    """Each of `controls` is its type, its (x, y, width, height) and its other properties."""
    model = _create_service("awt.UnoControlDialogModel")
    model.Title, model.Closeable, model.Moveable = title, True, True
    model.Width, model.Height = size
    for name, (kind, bounds, properties) in controls.items():
        control = model.createInstance(f"com.sun.star.awt.UnoControl{kind}Model")
        control.PositionX, control.PositionY, control.Width, control.Height = bounds
        for key, value in properties.items():
            setattr(control, key, value)
        model.insertByName(name, control)
    dialog = _create_service("awt.UnoControlDialog")
    dialog.setModel(model)
    dialog.setVisible(False)
    dialog.createPeer(window.Toolkit, window)
    outer, inner = window.PosSize, dialog.PosSize
    x, y = (outer.Width - inner.Width) // 2, (outer.Height - inner.Height) * 2 // 3
    dialog.setPosSize(max(x, 0), max(y, 0), 0, 0, 3)  # com.sun.star.awt.PosSize.POS
    return dialog


def ask_text(window: Any, prompt: str, default: str, choices: Sequence[str]) -> str:
    """Return the entry, or "" if the dialog is cancelled."""
    height = 10 * (1 + len(prompt) // 60)
    entry = ("ComboBox", {"Dropdown": True, "Autocomplete": False}) if choices else ("Edit", {})
    ok_button = {"Label": "OK", "PushButtonType": _OK, "DefaultButton": True}
    cancel_button = {"Label": "Cancel", "PushButtonType": _CANCEL}
    controls = {
        "prompt": ("FixedText", (6, 6, 218, height), {"Label": prompt, "MultiLine": True}),
        "entry": (entry[0], (6, height + 9, 218, 13), entry[1]),
        "ok": ("Button", (120, height + 29, 50, 14), ok_button),
        "cancel": ("Button", (174, height + 29, 50, 14), cancel_button),
    }
    dialog = _create_dialog(window, _TITLE, (230, height + 49), controls)
    try:
        control = dialog.getControl("entry")
        if choices:
            control.addItems(tuple(choices), 0)
        control.setText(default)
        control.setSelection(uno.createUnoStruct("com.sun.star.awt.Selection", 0, len(default)))
        control.setFocus()
        return str(control.Text) if dialog.execute() else ""
    finally:
        dialog.dispose()


def choose_file(title: str, document_url: str, stem: str = "", suffix: str = "") -> str:
    """Return the path to open or, given `stem` and `suffix`, to save; "" if it is cancelled."""
    picker = _create_service("ui.dialogs.FilePicker", _FILE_SAVE if suffix else _FILE_OPEN)
    picker.setTitle(title)
    if document_url.startswith("file:"):
        picker.setDisplayDirectory(document_url.rpartition("/")[0])
    if suffix:
        picker.appendFilter(f"{suffix[1:]} file", f"*{suffix}")
        picker.setDefaultName(stem + suffix)
    return str(uno.fileUrlToSystemPath(picker.SelectedFiles[0])) if picker.execute() else ""


class DiagnosticList(unohelper.Base, XItemListener, XActionListener, XTopWindowListener):
    """A modeless list, so that cells can be corrected while it is open. It replaces the last one.

    Each entry is a severity, a sheet name, a cell reference and a text.
    """

    _current: DiagnosticList | None = None

    def __init__(self, document: Any, heading: str, entries: Sequence[Sequence[str]]) -> None:
        if DiagnosticList._current:
            DiagnosticList._current.close()
        DiagnosticList._current = self
        self._document, self._entries = document, entries
        hint = {"Label": "Click a line to go to its cell."}
        controls = {
            "heading": ("FixedText", (6, 6, 348, 10), {"Label": heading}),
            "list": ("ListBox", (6, 18, 348, 70), {}),
            "text": ("Edit", (6, 92, 348, 42), {"MultiLine": True, "ReadOnly": True}),
            "hint": ("FixedText", (6, 142, 290, 10), hint),
            "close": ("Button", (304, 139, 50, 14), {"Label": "Close", "DefaultButton": True}),
        }
        window = document.CurrentController.Frame.ContainerWindow
        self._dialog = _create_dialog(window, f"{_TITLE} Check", (360, 158), controls)
        lines = tuple(
            "   ".join(filter(None, (severity, reference and f"{sheet}!{reference}", text)))
            for severity, sheet, reference, text in entries
        )
        list_box = self._dialog.getControl("list")
        list_box.addItems(lines, 0)
        list_box.selectItemPos(0, True)
        list_box.addItemListener(self)
        self._dialog.getControl("text").Model.AutoVScroll = True
        self._dialog.getControl("close").addActionListener(self)
        self._dialog.addTopWindowListener(self)
        document.CurrentController.addEventListener(self)
        self._select_entry(0)
        self._dialog.setVisible(True)
        list_box.setFocus()

    def close(self, event: Any = None) -> None:
        if DiagnosticList._current is self:
            DiagnosticList._current = None
            self._dialog.dispose()

    actionPerformed = windowClosing = disposing = close

    def itemStateChanged(self, event: Any) -> None:
        self._select_entry(event.Selected)

    def _select_entry(self, index: int) -> None:
        _, name, reference, text = self._entries[index]
        self._dialog.getControl("text").setText(text)
        sheets, controller = self._document.Sheets, self._document.CurrentController
        if reference and sheets.hasByName(name):
            controller.select(sheets[name][reference])

    def _ignore_event(self, event: Any) -> None:
        pass

    windowOpened = windowClosed = windowMinimized = windowNormalized = _ignore_event
    windowActivated = windowDeactivated = _ignore_event
