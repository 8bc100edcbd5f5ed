"""The one MATLAB file that is read: MISR1.mat."""

from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.files.sources import existing_file

MISR_FEATURES = [f"feature{number}" for number in range(1, 17)]
COLUMNS = ["bag", *MISR_FEATURES, "aerosol"]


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
