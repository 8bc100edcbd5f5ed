import inspect
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import budgetfx
from budgetfx.experiments.verbs import VERBS

ROOT = Path(__file__).parents[1]


def test_verbs_stay_functions_once_every_name_is_imported():
    exported = {name: getattr(budgetfx, name) for name in budgetfx.__all__}
    assert all(map(callable, exported.values()))
    for verb in (*VERBS, "save", "load"):
        assert inspect.isfunction(getattr(budgetfx, verb))


def test_wheel_holds_every_source_file(tmp_path):
    shipped = set()
    for folder, prefix in (("budgetfx", ""), ("conf", "budgetfx/")):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
        files = (path for path in (tmp_path / folder).rglob("*") if path.is_file())
        shipped |= {prefix + path.relative_to(tmp_path).as_posix() for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert shipped <= set(wheel.namelist())
