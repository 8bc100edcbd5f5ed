"""Run the bash and python blocks of each page, in order, in an empty folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from budgetfx.cli.main import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(bash|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
SETUP = re.compile(r"(\S*/)?(make|pip|git|source|\.)\s|\S*python3? -m (pip|venv)\s|cd budgetfx")
SHELL_SYNTAX = re.compile(r"[|<>;&`]|\$\(")
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


def run_bash(block):
    lines = [line for line in block.replace("\\\n", " ").splitlines() if line.strip()]
    script = "\n".join(line for line in lines if not SETUP.match(line.strip()))
    script = script.replace(".venv/bin/", "")
    commands = [line for line in script.splitlines() if not line.startswith("#")]
    if all(line.startswith("budgetfx ") and not SHELL_SYNTAX.search(line) for line in commands):
        for line in commands:  # in this process, which has the libraries imported already
            words = [os.path.expandvars(word) for word in shlex.split(line, comments=True)]
            assert main(words[1:]) == 0, line
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    if data := os.environ.get("BUDGETFX_DATA"):
        monkeypatch.setenv("BUDGETFX_DATA", str(Path(data).resolve()))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for indent, language, block in BLOCK.findall(page.read_text("utf-8")):
        block = re.sub(rf"(?m)^{indent}", "", block)
        # TAO and MNIST would be downloaded.
        if not data and re.search(r"BUDGETFX_DATA|=tao|Tao\(|[=_]mnist|Mnist\(", block):
            pytest.skip("the rest of this page needs BUDGETFX_DATA")
        if language == "bash":
            run_bash(block)
        else:
            exec(compile(block, page.name, "exec"), namespace)
