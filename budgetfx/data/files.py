import hashlib
from pathlib import Path
import pandas as pd
from budgetfx.data.cells import typed


def describe(source, default="the table"):
    return default if isinstance(source, pd.DataFrame) else Path(source).name


def read_table(source, **options):
    if isinstance(source, pd.DataFrame):
        return source.rename(columns=str)
    if str(source).endswith(".parquet"):
        return pd.read_parquet(source)
    head = Path(source).read_text()[:300]
    return pd.read_csv(source, sep=";" if ";" in head else "," if "," in head else r"\s+").apply(
        typed
    )


def read_named_rows(source, keys, fields, known):
    return read_table(source), keys[0]


def fingerprint(*sources):
    digest = hashlib.sha256()
    for source in sources:
        if source is not None:
            digest.update(
                source.to_csv().encode()
                if isinstance(source, pd.DataFrame)
                else Path(source).read_bytes()
            )
    return digest.hexdigest()
