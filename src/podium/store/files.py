"""The few things kept as plain files: secrets, locks and throwaway folders."""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def write_private(path: Path, text: str) -> None:
    """Mode 600, and whole or not at all."""
    draft = path.with_name(f".{path.name}.new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(path: Path, patience: float = 0) -> IO[str] | None:
    """The lock lasts until the file is closed or the process dies. None if another process holds it."""
    file, deadline = path.open("a"), time.monotonic() + patience
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.02)


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    if lock := try_lock(path):
        lock.close()
    return lock is None


def remove_tree(path: Path) -> None:
    """For folders that a sandbox wrote: any depth, any permissions, and no symlink is followed."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # such as Go's read-only module cache
        script = 'chmod -R u+rwX -- "$0"; rm -rf -- "$0"'
        subprocess.run(["/bin/sh", "-c", script, path], env={"PATH": os.defpath}, capture_output=True)
