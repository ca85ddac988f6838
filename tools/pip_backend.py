"""The hooks of PEP 517, by which pip builds Headrace. They run in the user's Python, and leave the work to ./dev."""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from project import ROOT, STEM, metadata


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:  # noqa: ARG001
    # By this variable pip isolates the build, which would also hide the toolchain's own packages from it.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        command = [str(ROOT / "dev"), "wheel", "--python", sys.executable, "--out", folder, "--clean"]
        if status := subprocess.run(command, env=env, check=False).returncode:
            raise SystemExit(status)
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:  # noqa: ARG001
    """The files that git tracks."""
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    text = metadata(["LICENSE"])
    entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
    entry.size = len(text)
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        archive.addfile(entry, io.BytesIO(text))
        for name in os.fsdecode(listed).split("\0")[:-1]:
            archive.add(ROOT / name, f"{STEM}/{name}")
    return f"{STEM}.tar.gz"
