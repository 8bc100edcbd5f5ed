"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from budgetfx.core.errors import ResultError

STAGING_PREFIX = ".partial-"


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ResultError(f"{nearest} is a file, not a folder; choose another out.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ResultError(f"Cannot write in {nearest}: permission denied; choose another out.")


@contextmanager
def staged(files: Mapping[str, bytes], folder: Path) -> Iterator[Path]:
    """Write the files in full to a hidden folder inside `folder`, and clear it away afterwards."""
    is_new, staging = not folder.exists(), None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
        for name, content in files.items():
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        yield staging
    except OSError as error:
        raise ResultError(
            f"Cannot write in {folder}: {error.strerror or error}. Earlier results are untouched; "
            "mend that, or choose another out."
        ) from error
    finally:
        if staging is not None:
            shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was put there


def replace_files(files: Mapping[str, bytes], folder: Path) -> None:
    """Put files that may be made again, such as a report, in place of their old versions."""
    with staged(files, folder) as staging:
        for name in files:
            (staging / name).replace(folder / name)
