"""Installs environment.yml on a machine that has no micromamba, with PyPI's py-rattler.

usage: install_toolchain.py ENVIRONMENT_YML PREFIX WORK_FOLDER
"""

from __future__ import annotations

import asyncio
import importlib
import subprocess
import sys
import venv
from pathlib import Path

RATTLER = "py-rattler==0.30.0"


def read_list(environment: Path, key: str) -> list[str]:
    """Returns the items of a top-level list. There is no YAML parser yet, and the file is ours."""
    items: list[str] = []
    section = ""
    for line in environment.read_text().splitlines():
        if line.startswith("  - "):
            if section == key:
                items.append(line[4:].strip())
        elif not line.startswith("#"):
            section = line.partition(":")[0]
    return items


def match_spec(dependency: str) -> str:
    """From conda's `name=version=build` to the form with spaces, which is the one that rattler reads."""
    name, version, *build = dependency.split("=")
    return " ".join([name, f"{version}.*", *build])


def fetch_rattler(folder: Path) -> None:
    """Makes `rattler` importable. Debian's python3 may lack either venv's pip or pip itself, so both are tried."""
    python = Path(sys.executable)
    if subprocess.run([python, "-m", "pip", "--version"], capture_output=True, check=False).returncode != 0:
        venv.create(folder / "venv", with_pip=True, clear=True)
        python = folder / "venv/bin/python"
    site = folder / "site"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--upgrade", "--target", site, RATTLER], check=True)
    sys.path.insert(0, str(site))


async def install(environment: Path, prefix: Path, folder: Path) -> None:
    rattler = importlib.import_module("rattler")
    records = await rattler.solve(
        read_list(environment, "channels"),
        [match_spec(dependency) for dependency in read_list(environment, "dependencies")],
        gateway=rattler.Gateway(cache_dir=folder / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=folder / "packages", show_progress=False)


def main() -> None:
    environment, prefix, folder = map(Path, sys.argv[1:])
    fetch_rattler(folder)
    asyncio.run(install(environment, prefix, folder))


if __name__ == "__main__":
    main()
