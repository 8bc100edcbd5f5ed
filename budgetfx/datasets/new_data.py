"""How to read new data, where that differs from the training file."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from budgetfx.core.names import listed
from budgetfx.datasets.file_dataset import ColumnNames, FileFormat
from budgetfx.prepare.codes import split_missing
from budgetfx.prepare.reader import Reader

R = TypeVar("R", bound=Reader)


@dataclass(frozen=True, kw_only=True)
class NewData(FileFormat):
    """Whatever is left unset is as it was in training. Codes are added to the run's own."""

    name: ClassVar[str] = "new_data"

    ignore: ColumnNames = None  # columns in which rows that are averaged may differ
    interval: str | None = None  # average the readings over steps such as 1h
    group: str | None = None  # for a model with memory, the column that names each run
    site: ColumnNames = None  # in a long log, the columns that name the site

    def applied_to(self, reader: R) -> R:
        given, codes = self._format(), reader.codes
        words = {key: [*reader.format.get(key, ()), *given[key]] for key in ("blanks", "words")}
        stated = [*codes.stated, *split_missing(self.missing)[0]]
        readings = [*codes.readings, *split_missing(self.not_missing)[0]]
        own: dict[str, Any] = {"interval": self.interval, "group": self.group, "site": self.site}
        own["ignore"] = [*getattr(reader, "ignore", ()), *listed(self.ignore)]
        return replace(
            reader,
            format=reader.format | {k: v for k, v in given.items() if v is not None} | words,
            codes=replace(codes, stated=stated, readings=readings),
            **{key: value for key, value in own.items() if value and hasattr(reader, key)},
        )
