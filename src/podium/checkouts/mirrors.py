"""One bare copy of each repository, kept between runs. It is a cache: a missing one is fetched again."""

import hashlib
import re
from pathlib import Path

from podium.checkouts.git import git, git_text
from podium.contracts.connector import Remote
from podium.contracts.errors import PodiumError
from podium.store.files import locked

_DEFAULT = "refs/podium/default"


class Mirror:
    def __init__(self, folder: Path, workspace: str, remote: Remote) -> None:
        self.path = folder / f"{hashlib.sha256(f'{workspace} {remote.url}'.encode()).hexdigest()[:24]}.git"
        self._remote = remote

    def update(self) -> tuple[str, str]:
        """Returns the default branch and its commit."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.path.with_suffix(".lock")):
            git(self.path, "init", "--bare", "--quiet", "--template=")
            head = git_text(self.path, "ls-remote", "--symref", "--", self._remote.url, "HEAD", remote=self._remote)
            if not re.search(r"^[0-9a-f]+\tHEAD$", head, re.MULTILINE):
                raise PodiumError(f"{self._remote.url} has no commit on its default branch. Make a first commit")
            refs = (f"+HEAD:{_DEFAULT}", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            options = ("--quiet", "--prune", "--update-shallow", "--no-write-fetch-head")
            git(self.path, "fetch", *options, "--", self._remote.url, *refs, remote=self._remote)
            branch = re.match(r"ref: refs/heads/(\S+)\tHEAD", head)
            return branch[1] if branch else "detached", git_text(self.path, "rev-parse", _DEFAULT)

    def require(self, commit: str) -> None:
        try:
            git(self.path, "cat-file", "-e", commit)
        except PodiumError:
            self.update()
            git(self.path, "fetch", "--quiet", "--", self._remote.url, commit, remote=self._remote)
