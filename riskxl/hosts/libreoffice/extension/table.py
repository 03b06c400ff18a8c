"""Returns rows to Calc from a function declared as `any`, since it may also return a scalar.

Calc accepts only an `any` typed as a table. PyUNO types a tuple as a list, and lets no method
return a `uno.Any`. The simpler alternatives fail:

- Declared to return a table, a function returns a scalar as a 1x1 table, which Calc mishandles
  in nested IFs.
- An XVolatileResult makes Calc broadcast pending changes, which a workbook just opened may have,
  in the middle of a calculation. That frees the cache of a lookup in progress, and Calc crashes.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import uno
import unohelper
from com.sun.star.beans import NamedValue, XIntrospection, XIntrospectionAccess
from com.sun.star.uno import RuntimeException, XComponentContext


class Table:
    """Imitates a UNO struct, for which PyUNO returns the Invocation's value unconverted."""

    __pyunostruct__ = True

    def __init__(self, rows: tuple[tuple[Any, ...], ...]) -> None:
        # Calc can compare and look up a table's text only if the table is typed as text.
        is_text = all(isinstance(cell, str) for row in rows for cell in row)
        typed = uno.Any("[][]string" if is_text else "[][]any", rows)
        self.value = uno.invoke(
            _create_invocation_factory(), "createInstanceWithArguments", ((typed,),)
        )


class _EmptyIntrospection(unohelper.Base, XIntrospection, XIntrospectionAccess):
    """PyUNO requires an introspection for every Invocation, and UNO's has none for a table."""

    was_called = False

    def inspect(self, material: Any) -> _EmptyIntrospection:
        self.was_called = True
        return self

    def queryAdapter(self, interface: Any) -> None:
        return None


class _Context(unohelper.Base, XComponentContext):
    """LibreOffice's component context, with the introspection singleton replaced."""

    def __init__(self) -> None:
        self.introspection = _EmptyIntrospection()

    def getValueByName(self, name: str) -> Any:
        if name == "/singletons/com.sun.star.beans.theIntrospection":
            return self.introspection
        return uno.getComponentContext().getValueByName(name)

    def getServiceManager(self) -> Any:
        return uno.getComponentContext().ServiceManager


@cache
def _create_invocation_factory() -> Any:
    context = _Context()
    services = context.getServiceManager()
    factory = services.createInstanceWithContext("com.sun.star.script.Invocation", context)
    # A LibreOffice that ignored this context would crash on a table, but not on a structure.
    factory.createInstanceWithArguments((NamedValue(),))
    if not context.introspection.was_called:
        raise RuntimeException("This LibreOffice cannot accept a table from riskxl.", None)
    return factory
