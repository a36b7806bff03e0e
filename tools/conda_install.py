"""Installs conda-forge packages into a folder: conda_install.py FOLDER PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, packages: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


asyncio.run(install(Path(sys.argv[1]).absolute(), sys.argv[2:]))
os._exit(0)  # rattler's threads can crash the interpreter as it shuts down
