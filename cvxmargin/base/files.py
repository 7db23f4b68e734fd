"""Writing a file so that a failure loses nothing."""

import os
import secrets
import shutil
from pathlib import Path

from .errors import InputError
from .numbers import visible


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path` with `text` in one step, or leave it as it was."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".cvxmargin-{secrets.token_hex(8)}"
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is not a regular file")
        try:
            with draft.open("x", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {visible(str(path))}: {error.strerror or error}; choose another path"
        ) from error
