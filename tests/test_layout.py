"""The claims that docs/architecture.md makes of the source."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
# From the bottom up. The public modules lie above them all.
LAYERS = [
    *("_typing", "_extras", "_drawing", "_tuning", "_model", "special", "_data", "_objective"),
    *("_solver", "_restate", "_selection", "_estimators", "_pipelines", "_inference"),
]


def imports(module):
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def test_imports_form_no_circle():
    graph = {module: set(imports(module)) for module in FILES}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


def test_imports_point_downward():
    def layer(module):
        return next((n for n, name in enumerate(LAYERS) if f".{name}" in module), len(LAYERS))

    pairs = [(module, other) for module in FILES for other in imports(module)]
    assert pairs
    assert not [pair for pair in pairs if layer(pair[0]) < layer(pair[1])]


def test_only_the_data_layer_asks_whether_rows_are_sparse():
    asking = {
        module
        for module, path in FILES.items()
        if re.search(r"issparse|isinstance\([^)]*ndarray", path.read_text(encoding="utf-8"))
    }
    # The model asks it of `coef_`, which may have been sparsified.
    assert {module for module in asking if "._data." not in module} == {"multilogit._model"}
