import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("cli", "experiments", "display", "results", "datasets", "prepare", "files", "allocation"),
    *("learners", "online", "regression", "measurement", "kernels", "core"),
]


def imports_under(folder):
    """Every module's imports, including those inside functions."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / folder).rglob("*.py")
    }
    return {
        name: {
            inner if (inner := f"{node.module}.{alias.name}") in paths else node.module
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, path in paths.items()
    }


def test_imports_point_down_and_never_come_round():
    imports = imports_under("budgetfx")
    assert set(imports) <= set(TopologicalSorter(imports).static_order())
    depth = {f"budgetfx.{layer}": place for place, layer in enumerate(LAYERS)}
    for name, used in imports.items():
        for other in used:
            own, theirs = (depth.get(".".join(one.split(".")[:2])) for one in (name, other))
            assert own is None or theirs is None or own <= theirs, f"{name} imports {other}"


def test_tests_import_no_script():
    used = set().union(*imports_under("tests").values())
    assert not [name for name in used if name.startswith("scripts")]
