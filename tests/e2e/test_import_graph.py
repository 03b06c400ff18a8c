"""No module imports itself through others, counting lazy imports and those inside functions."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def build_import_graph(package_directory):
    paths = {}
    for path in package_directory.rglob("*.py"):
        parts = path.relative_to(package_directory.parent).with_suffix("").parts
        paths[".".join(parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in paths.items():
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        imported = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{source}.{alias.name}" for alias in node.names)
                imported.update(name if name in paths else source for name in names)
        graph[module] = imported & paths.keys()
    return graph


def test_source_has_no_import_cycle():
    graph = build_import_graph(ROOT / "riskxl")
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_lazy_import_counts_as_an_edge(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "first.py").write_text("lazy from package.second import name")
    (package / "second.py").write_text("def load():\n    from . import first")
    with pytest.raises(CycleError):
        TopologicalSorter(build_import_graph(package)).prepare()
