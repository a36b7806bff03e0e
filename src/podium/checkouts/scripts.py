"""Everything that Podium does in a checkout. These run inside the sandbox, because a checkout can make git run code."""

from podium.checkouts.staging import AUTHOR_EMAIL, AUTHOR_NAME, UNFINISHED
from podium.contracts.sandbox import BROKER_URL

ORIGIN_PATH = "/git/origin.git"
MIRROR_OBJECTS = "/run/podium/objects"

_ORIGIN = BROKER_URL + ORIGIN_PATH
_LEFTOVERS = "__pycache__/ '*.pyc' .pytest_cache/ .mypy_cache/ .ruff_cache/ '*.egg-info/' node_modules/ .venv/"
_START = """set -eu
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c commit.gpgSign=false -c gc.auto=0 "$@"; }
"""
# Exit 1 means that some path was skipped, such as a nested repository with no commit; git says which.
_ADD_EVERYTHING = "git add --all --ignore-errors || [ $? = 1 ]"

GIT_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", AUTHOR_NAME), ("EMAIL", AUTHOR_EMAIL))
}


def _script(body: str, *arguments: str) -> list[str]:
    return ["/bin/sh", "-c", _START + body, "podium", *arguments]


def clone(branch: str) -> list[str]:
    body = f"""
        git init --quiet --template= --initial-branch "$1"
        mkdir -p .git/info .git/objects/info
        echo {MIRROR_OBJECTS} > .git/objects/info/alternates
        printf '%s\\n' {_LEFTOVERS} > .git/info/exclude
        git remote add origin {_ORIGIN}
        git fetch --quiet --update-shallow --no-auto-gc origin
        git -c checkout.workers=0 checkout --quiet -B "$1" --track "origin/$1"
    """
    return _script(body, branch)


def commit_and_push(branch: str) -> list[str]:
    """Reads the commit message on standard input."""
    body = f"""
        rm -f .git/index.lock
        {_ADD_EVERYTHING}
        git diff --cached --quiet || git commit --quiet --allow-empty-message --file -
        git push --quiet --force --no-follow-tags {_ORIGIN} "HEAD:refs/heads/$1"
    """
    return _script(body, branch)


def save_unfinished() -> list[str]:
    """Safe while the agent is at work: it leaves the index, the branch and the files alone."""
    body = f"""
        index=$(mktemp) && cp .git/index "$index" && export GIT_INDEX_FILE="$index"
        {_ADD_EVERYTHING}
        commit=$(git commit-tree -p HEAD -m unfinished "$(git write-tree)")
        rm -f "$index"
        git push --quiet --force --no-follow-tags {_ORIGIN} "$commit:{UNFINISHED}"
    """
    return _script(body)


def restore_unfinished() -> list[str]:
    body = f"""
        git fetch --quiet origin {UNFINISHED}
        git reset --quiet --hard FETCH_HEAD
        git reset --quiet HEAD^
    """
    return _script(body)
