"""The default jail outside any run, for `podium sandbox` and `podium doctor`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from podium.app.settings import Settings
from podium.broker.proxy import Proxy
from podium.broker.server import brokered
from podium.contracts.errors import PodiumError
from podium.contracts.sandbox import WORKDIR
from podium.language.variables import expand
from podium.sandbox.bubblewrap import Bubblewrap
from podium.sandbox.scratch import throwaway_jail, toolchains


def run_here(settings: Settings, argv: Sequence[str], proxy: Proxy, mounts: Sequence[str]) -> int:
    """Runs on this terminal, with the current folder as the checkout."""
    here = Path.cwd()
    if here in (Path.home().resolve(), Path("/")) or here.is_relative_to(settings.data):
        raise PodiumError(f"the sandbox would be able to write all of {here}. Run it from a project's folder")
    # The user's own git will run here later, and would run whatever was planted in .git.
    read_only = {f"{WORKDIR}/.git": here / ".git"} if (here / ".git").exists() else {}
    with throwaway_jail() as jail:
        jail = replace(
            jail, work=here, read_only=read_only, toolchains=toolchains(expand(list(mounts), settings.environ))
        )
        with brokered(sandbox_for(settings), jail, argv, proxy, {}, inherit_stdio=True) as process:
            return process.wait(b"", lambda *_: None, lambda: None)


def probe(
    settings: Settings, argv: Sequence[str], mounts: Sequence[str] = (), programs: dict[str, Path] | None = None
) -> tuple[int, str]:
    """The exit code and output of a command in an empty jail."""
    output = bytearray()
    with throwaway_jail() as jail:
        jail = replace(jail, read_only=programs or {}, toolchains=toolchains(expand(list(mounts), settings.environ)))
        with brokered(sandbox_for(settings), jail, argv, Proxy([], [], lambda *_: None), {}) as process:
            code = process.wait(b"", lambda _, chunk: output.extend(chunk), lambda: None)
    return code, output.decode(errors="replace").strip()


def sandbox_for(settings: Settings) -> Bubblewrap:
    return Bubblewrap(hidden=[settings.data, Path.home()])
