import sys
from typing import Annotated, Any

from cyclopts import Parameter

from podium.app.jailed import run_here
from podium.app.settings import Settings
from podium.broker.proxy import Proxy
from podium.cli.options import Configs, Egress, Mounts, checked_hosts, full_paths
from podium.cli.terminal import say
from podium.contracts.errors import PodiumError


def sandbox(
    *command: Annotated[str, Parameter(help="The command, after --.")],
    egress: Egress = None,
    mounts: Mounts = None,
    config: Configs = None,
) -> int:
    """The folder appears as /workspace, with its .git read-only. --config adds that file's `sandbox:` section."""
    if not command:
        raise PodiumError("give a command, as in: podium sandbox -- make test")
    hosts, private_hosts, folders = checked_hosts(egress), [], full_paths(mounts)
    if config:
        from podium.app.catalog import catalog
        from podium.app.config_files import read_config
        from podium.language.loading import load

        keys = load(read_config(config), catalog()).sandbox
        hosts, private_hosts, folders = hosts + keys.egress, keys.private_hosts, folders + keys.mounts
    return run_here(Settings.read(None), command, Proxy(hosts, private_hosts, _report), folders)


def _report(_: str, request: dict[str, Any]) -> None:
    if not request["allowed"]:
        hint = f"Allow it with --egress {request['host']}" if "allowlist" in request["reason"] else request["reason"]
        say(f"podium: blocked {request['host']}. {hint}", "attention", sys.stderr)
