"""Gathers the licences of what a bundle carries, from the conda packages that the toolchain was made of."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from bundling import BACK_END, PREFIX, copy
from project import ROOT

# Their code is in Headrace's own binaries.
COMPILED_IN = ("cli11", "eigen", "libboost-headers")


def copy_licences(libraries: Iterable[Path], folder: Path, with_cuda: bool, compiled_in: Iterable[str] = ()) -> None:
    """Writes Headrace's LICENSE, a folder for each third party's package, and their list, THIRD_PARTY.txt.

    `libraries` are what `bundle` returned, and `with_cuda` says whether it was given the CUDA back end. `compiled_in`
    names more conda packages.
    """
    records = [json.loads(path.read_bytes()) for path in (PREFIX / "conda-meta").glob("*.json")]
    packages = {record["name"]: record for record in records}
    files = {str(library.resolve().relative_to(PREFIX)) for library in libraries}
    names = {name for name, record in packages.items() if not files.isdisjoint(record["files"])}

    def texts_of(name: str) -> list[Path]:
        inside = Path(packages[name]["extracted_package_dir"], "info/licenses")
        installed = [PREFIX / file for file in packages[name]["files"] if file.startswith("share/licenses/")]
        if not inside.exists() and not installed:
            raise SystemExit(
                f"The licence of {name} is gone from {inside}. Remove {PREFIX}, and ./dev installs it anew."
            )
        return [*inside.glob("*"), *installed]

    lines = ["dagre, from Netron: MIT"]
    if with_cuda:
        lines.append(f"NVIDIA's CUDA runtime, linked into {BACK_END}: the CUDA Toolkit's licence agreement")
    for name in names.union(COMPILED_IN, compiled_in):
        licence = packages[name]["license"]
        lines.append(f"{name} {packages[name]['version']}, from conda-forge: {licence}")
        # GCC's packages hold only their exception to the GPL. Readline's holds the GPL itself.
        for text in texts_of(name) + (texts_of("readline") if licence.startswith("GPL-3.0") else []):
            copy(text, folder / name / text.name)
    copy(ROOT / "third_party/dagre.LICENSE", folder / "dagre/LICENSE")
    copy(ROOT / "LICENSE", folder / "LICENSE")
    (folder / "THIRD_PARTY.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
