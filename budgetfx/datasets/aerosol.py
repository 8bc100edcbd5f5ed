"""The MISR1 aerosol bags of Wang, Lan and Vucetic (2012), from the user's copy of MISR1.mat."""

from dataclasses import dataclass
from typing import Any, ClassVar

from budgetfx.core.errors import SettingError
from budgetfx.datasets.bag_problem import LabelledBags
from budgetfx.datasets.bags import BagTable
from budgetfx.files.matlab import MISR_FEATURES, read_misr
from budgetfx.files.tables import fingerprint


@dataclass(frozen=True)
class Aerosol:
    """Satellite pixels labelled by aerosol optical depth, scored by the published protocol."""

    name: ClassVar[str] = "aerosol"
    rotating_validation: ClassVar[bool] = True  # the published protocol
    path: Any = None  # MISR1.mat, from MIR_datasets.zip

    def read(self) -> LabelledBags:
        frame = read_misr(self._source())
        return BagTable(frame, bag="bag", target="aerosol", features=MISR_FEATURES).read()

    def fingerprint(self) -> str:
        return fingerprint(self._source())

    def _source(self) -> Any:
        if self.path is None:
            raise SettingError(
                "dataset.path is needed: MISR1.mat, from "
                "http://www.dabi.temple.edu/~vucetic/data/MIR_datasets.zip"
            )
        return self.path
