import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from podium.app.jailed import run_here
from podium.app.settings import Settings
from podium.cli.options import Configs, Egress, Mounts
from podium.cli.terminal import say
from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.language.definitions import SandboxKeys
from podium.language.reading import fit_options


def sandbox(
    *command: Annotated[str, Parameter(help="The command, after --.")],
    egress: Egress = None,
    mounts: Mounts = None,
    config: Configs = None,
) -> int:
    """The folder appears as /workspace, with its .git read-only. --config adds that file's `sandbox:` section."""
    if not command:
        raise PodiumError("give a command, as in: podium sandbox -- make test")
    keys = SandboxKeys()
    if config:
        from podium.app.catalog import catalog
        from podium.app.config_files import read_config
        from podium.language.loading import load

        keys = load(read_config(config), catalog()).sandbox
    return run_here(Settings.read(None), widened(keys, egress, mounts), command, _report)


def widened(keys: SandboxKeys, egress: list[str] | None, mounts: list[Path] | None) -> SandboxKeys:
    folders = [str(folder.expanduser().absolute()) for folder in mounts or []]
    added = {"egress": keys.egress + (egress or []), "mounts": keys.mounts + folders}
    return fit_options(SandboxKeys, keys.model_dump() | added)


def _report(_: str, request: Json) -> None:
    if not request["allowed"]:
        hint = f"Allow it with --egress {request['host']}" if "allowlist" in request["reason"] else request["reason"]
        say(f"podium: blocked {request['host']}. {hint}", "attention", sys.stderr)
