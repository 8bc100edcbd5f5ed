from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from budgetfx.data.files import fingerprint, read_table
from budgetfx.data.names import Names
from budgetfx.data.table_problem import Log, table_problem


@dataclass(frozen=True)
class Table:
    path: Any = None
    _: KW_ONLY
    target: Any = None
    ignore: Any = None
    contexts: Any = None
    task: str = "auto"
    reconstruct: bool = False
    noise: float = 1.0
    split: str = "blocks"

    def load(self, seed):
        frame = read_table(self.path)
        names = Names(frame.columns)
        log = Log(frame=frame, ignore=names.find_all(self.ignore, "dataset.ignore"))
        return table_problem(
            log,
            names.find_all(self.target, "dataset.target"),
            self.contexts,
            self.noise,
            self.split,
            seed,
            self.task,
        )

    def fingerprint(self):
        return fingerprint(self.path, self.contexts)
