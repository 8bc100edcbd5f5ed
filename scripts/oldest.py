"""Print pip constraints that hold each dependency at its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
for requirement in project["project"]["dependencies"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
