"""`egress:` lists: host names, `*.` wildcards and named bundles, each with an optional port."""

import re
from collections.abc import Iterable

from podium.language.problems import suggest

BUNDLES = {
    "python": ("pypi.org", "files.pythonhosted.org"),
    "node": ("registry.npmjs.org", "registry.yarnpkg.com"),
    "go": ("proxy.golang.org", "sum.golang.org"),
    "rust": ("index.crates.io", "static.crates.io"),
    "java": ("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org"),
    "ruby": ("rubygems.org", "index.rubygems.org"),
}
_ENTRY = re.compile(r"(?:(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)+|localhost)(?::\d{1,5})?|[a-z0-9-]+:\d{1,5}")


def check_entry(entry: str) -> str:
    entry = entry.strip().lower()
    if entry in BUNDLES or _ENTRY.fullmatch(entry):
        return entry
    if entry.isalpha():
        raise ValueError(f"unknown bundle `{entry}`. {suggest(entry, BUNDLES)}")
    raise ValueError(f"`{entry}` is not a host. Write example.com, *.example.com or example.com:8443")


def allows(entries: Iterable[str], host: str, port: int) -> bool:
    """An entry without a port covers 80 and 443."""
    for entry in entries:
        for pattern in BUNDLES.get(entry, (entry,)):
            name, _, listed_port = pattern.partition(":")
            name_fits = host.endswith(name[1:]) if name.startswith("*.") else host == name
            if name_fits and port in ((int(listed_port),) if listed_port else (80, 443)):
                return True
    return False
