"""A plain git repository on this machine. It has no events or verbs: delivery creates a branch in it."""

from pathlib import Path

from podium.contracts.connector import Remote
from podium.contracts.errors import PodiumError


def local_remote(repo: str) -> Remote:
    path = Path(repo).expanduser().resolve()
    if not any((path / marker).exists() for marker in (".git", "objects")):
        raise PodiumError(f"{path} is not a git repository. Name the folder that holds `.git`")
    return Remote(str(path))
