"""The MISR1 aerosol bags of Wang, Lan and Vucetic (2012), from the user's copy of MISR1.mat."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data.bags import BagTable, LabelledBags
from budgetfx.data.files import fingerprint
from budgetfx.data.sources import existing_file
from budgetfx.data.unplanned import Unplanned
from budgetfx.errors import DataError, SettingError

FEATURES = [f"feature{number}" for number in range(1, 17)]
COLUMNS = ["bag", *FEATURES, "aerosol"]


@dataclass(frozen=True)
class Aerosol(Unplanned):
    """Satellite pixels labelled by aerosol optical depth, scored by the published protocol."""

    path: Any = None  # MISR1.mat, from MIR_datasets.zip

    def read(self) -> LabelledBags:
        frame = read_misr(self._source())
        return BagTable(frame, bag="bag", target="aerosol", features=FEATURES).read()

    def fingerprint(self) -> str:
        return fingerprint(self._source())

    def _source(self) -> Any:
        if self.path is None:
            raise SettingError(
                "dataset.path is needed: MISR1.mat, from "
                "http://www.dabi.temple.edu/~vucetic/data/MIR_datasets.zip"
            )
        return self.path


def read_misr(source: Any) -> pd.DataFrame:
    """Return the file's one matrix: a row a pixel, with its bag, 16 features and the label."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    path = existing_file(source)
    try:
        variables = loadmat(path)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, NotImplementedError) as error:
        raise DataError(
            f"{path.name} is not a MATLAB file of version 7 or earlier. Give MISR1.mat, unzipped."
        ) from error
    matrices = [
        value
        for value in variables.values()
        if isinstance(value, np.ndarray)
        and value.dtype.kind in "fiu"
        and value.shape[1:] == (len(COLUMNS),)
    ]
    if len(matrices) != 1:
        raise DataError(
            f"{path.name} must hold one matrix of 18 columns (bag, 16 features, label), "
            f"and holds {len(matrices)}."
        )
    return pd.DataFrame(matrices[0].astype(float), columns=COLUMNS)
