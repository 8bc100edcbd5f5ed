"""A simulated field of sensors, which needs no download."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.checks import require_positive
from budgetfx.core.limits import require_table
from budgetfx.core.problem import TableProblem
from budgetfx.datasets.table_problem import Log, TableSettings, table_problem

TARGET = "target"
CORRELATION_LENGTH = 0.45  # as a fraction of the region's side
PERSISTENCE = 0.6  # correlation of one row with the next
SOUTH_WEST, SIDE_DEGREES = (50.0, 5.0), 2.0


@dataclass(frozen=True, kw_only=True)
class SensorField(TableSettings):
    """Simulated sensors in a Gaussian field. The target responds to the field where none stands."""

    name: ClassVar[str] = "sensor_field"
    sensors: int = 12
    rows: int = 12_000
    field_seed: int = 0  # fixes the positions; the run's seed draws the rows
    noise: float | None = 1.0

    def __post_init__(self) -> None:
        require_positive("dataset", sensors=self.sensors, rows=self.rows)
        super().__post_init__()

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        """Return true readings of every sensor, and the target, for `rows` fresh time steps."""
        require_table(rows + self.sensors, self.sensors, "The simulated field")
        places = np.vstack([self._places(), [0.5, 0.5]])
        distances = np.linalg.norm(places[:, None] - places, axis=-1)
        mixing = np.linalg.cholesky(np.exp(-distances / CORRELATION_LENGTH))
        generator = np.random.default_rng([self.field_seed, seed])
        field = generator.standard_normal((rows, len(places))) @ mixing.T
        for row in range(1, rows):
            field[row] = PERSISTENCE * field[row - 1] + (1 - PERSISTENCE**2) ** 0.5 * field[row]
        frame = pd.DataFrame(15 + 3 * field[:, :-1], columns=self._names())
        centre = field[:, -1]
        frame[TARGET] = 20 + 2 * centre + 0.3 * centre**2 + 0.2 * generator.standard_normal(rows)
        return frame

    def load(self, seed: int) -> TableProblem:
        degrees = np.round(SOUTH_WEST + SIDE_DEGREES * self._places(), 3).tolist()
        log = Log(
            frame=self.sample(self.rows, seed),
            positions=dict(zip(self._names(), map(tuple, degrees), strict=True)),
            notes=["The data are simulated."],
        )
        return table_problem(log, [TARGET], self, seed)

    def fingerprint(self) -> str:
        settings = f"sensor_field {self.sensors} {self.rows} {self.field_seed}"
        return hashlib.sha256((settings + self._sheets_fingerprint()).encode()).hexdigest()

    def _places(self) -> np.ndarray:
        return np.random.default_rng(self.field_seed).uniform(size=(self.sensors, 2))

    def _names(self) -> list[str]:
        return [f"sensor_{number:02}" for number in range(1, self.sensors + 1)]
