"""The only module that imports xlwings, whose exit hooks it unregisters.

On Windows the hook runs `taskkill /F` on every EXCEL.EXE that has no workbook window. On macOS
it runs a macro named CleanUp in every open Excel.
"""

import atexit
import sys

try:
    import xlwings
finally:  # An import that fails later has already registered the hook.
    for _name in ("xlwings._xlwindows", "xlwings._xlmac"):
        if _engine := sys.modules.get(_name):
            atexit.unregister(_engine.cleanup)

__all__ = ["xlwings"]
