"""Backports `lazy import` to Python 3.14, for a temporary copy of the package.

usage: lazy_imports.py PACKAGE_DIRECTORY

Each lazy statement becomes a call of `defer_import`. Deleting the keyword would not do, since some
lazy imports break import cycles. A deferred name resolves in functions, not in top-level code.
"""

import ast
import builtins
import re
import shutil
import sys
from pathlib import Path

LAZY_STATEMENT = re.compile(r"^lazy ((?:from|import) [^(\n]*(?:\([^)]*\))?)", re.MULTILINE)


class DeferredBuiltins(dict):
    """A module's builtins, which import a deferred name when a global lookup reaches them."""

    def __init__(self, namespace):
        super().__init__(vars(builtins))
        self.namespace, self.statements = namespace, {}

    def __missing__(self, name):
        exec(self.statements[name], self.namespace)
        return self.namespace[name]

    def get_module_attribute(self, name):
        if name not in self.statements:
            raise AttributeError(name)
        return self[name]


def defer_import(namespace, statement):
    deferred = namespace["__builtins__"]
    if not isinstance(deferred, DeferredBuiltins):
        deferred = namespace["__builtins__"] = DeferredBuiltins(namespace)
        namespace.setdefault("__getattr__", deferred.get_module_attribute)
    for alias in ast.parse(statement).body[0].names:
        deferred.statements[alias.asname or alias.name.partition(".")[0]] = statement


if __name__ == "__main__":
    package = Path(sys.argv[1])
    function = f"__import__('{package.name}._lazy_imports')._lazy_imports.defer_import"
    for file in package.rglob("*.py"):
        source = file.read_text(encoding="utf-8")
        source = LAZY_STATEMENT.sub(rf'{function}(globals(), """\1""")', source)
        file.write_text(source, encoding="utf-8")
    shutil.copy(__file__, package / "_lazy_imports.py")
