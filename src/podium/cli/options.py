"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from podium.contracts.errors import PodiumError
from podium.language.egress import check_entry

Configs = Annotated[
    list[Path] | None,
    Parameter(name=["--config", "-c"], negative=(), help="A YAML file, or a folder of them. May be repeated."),
]
Data = Annotated[Path | None, Parameter(help="The data folder. Default: PODIUM_DATA_DIR, or ~/.local/share/podium.")]
AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.", show_default=False)]
Yes = Annotated[bool, Parameter(name=["--yes", "-y"], negative=(), help="Approve without asking.", show_default=False)]
Egress = Annotated[
    list[str] | None,
    Parameter(
        negative=(), help="A host, or a bundle such as python or node, that the sandbox may reach. May be repeated."
    ),
]
Mounts = Annotated[
    list[Path] | None,
    Parameter(name="--mount", negative=(), help="A toolchain's folder, to show read-only. May be repeated."),
]


def checked_hosts(egress: list[str] | None) -> list[str]:
    try:
        return [check_entry(entry) for entry in egress or []]
    except ValueError as error:
        raise PodiumError(f"--egress: {error}") from None


def full_paths(mounts: list[Path] | None) -> list[str]:
    return [str(folder.expanduser().absolute()) for folder in mounts or []]


def config_paths(given: list[Path] | None, *, required: bool) -> list[Path]:
    default = Path("podium.yaml")
    return given or ([default] if required or default.exists() else [])
