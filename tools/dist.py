"""Packs the program, libheadrace, its headers, a CMake package and a pkg-config file, to be unpacked anywhere."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from bundling import BACK_END, PREFIX, bundle, private_name
from licences import copy_licences
from private_symbols import make_private
from project import PROJECT, ROOT, STEM

NAME = f"{STEM}-linux-x86_64"

LIBRARIES = ["libheadrace.so", "libheadrace_serving.so", "libheadrace_distributed.so"]
# The files of tools/archive, and their folders in lib/.
PACKAGE_FILES = {
    "headrace.pc": "pkgconfig",
    "headrace-config.cmake": "cmake/headrace",
    "headrace-config-version.cmake": "cmake/headrace",
}

INCLUDE = re.compile(r'^(\s*#\s*include\s+")([^"]+)"', re.MULTILINE)
MOVED = "// Changed for Headrace: its includes name the copies in this folder.\n"
WITHOUT_SANITIZERS = """
// Changed for Headrace: under a sanitizer the containers would take another layout than libheadrace's.
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_HWADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
#undef ABSL_HAVE_MEMORY_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
"""


def copy_headers(include: Path) -> None:
    """Copies the two interfaces, and to headrace/ all that they include.

    A user's own core/ or absl/ then hides none of them, and none of them hides one of the user's.
    """
    waiting = [(ROOT / "headrace.h", "headrace.h"), (ROOT / "c/headrace_c.h", "headrace_c.h")]
    found: set[str] = set()
    while waiting:
        source, target = waiting.pop()
        text = source.read_text("utf-8")
        for name in {name for _, name in INCLUDE.findall(text)} - found:
            folder = PREFIX / "include" if name.startswith("absl/") else ROOT
            if (folder / name).exists():  # Abseil names some for other systems
                found.add(name)
                waiting.append((folder / name, f"headrace/{name}"))
        text, moved = INCLUDE.subn(lambda line: f'{line[1]}{"headrace/" * (line[2] in found)}{line[2]}"', text)
        if moved and target.startswith("headrace/absl/"):
            text = MOVED + text
        (include / target).parent.mkdir(parents=True, exist_ok=True)
        (include / target).write_text(text + WITHOUT_SANITIZERS * target.endswith("absl/base/config.h"), "utf-8")


def assemble(built: Path, folder: Path) -> None:
    lib = folder / "lib"
    binaries = {built / "cli/headrace": folder / "bin/headrace"} | {built / name: lib / name for name in LIBRARIES}
    if missing := [str(binary.relative_to(built)) for binary in binaries if not binary.exists()]:
        raise SystemExit(f"{built} lacks {', '.join(missing)}")
    if with_cuda := (built / BACK_END).exists():
        binaries[built / BACK_END] = lib / BACK_END
    else:
        print(f"{built} lacks {BACK_END}, so this archive cannot use GPUs", file=sys.stderr)

    originals = bundle(binaries, lib)
    libraries = [lib / private_name(original.name) for original in originals]
    make_private(list(binaries.values()), libraries)
    copy_licences(originals, folder / "share/licenses/headrace", with_cuda)
    copy_headers(folder / "include")

    # The headers' inline code calls Abseil, which is many libraries. The linker takes this text in their place.
    abseil = "".join(f"  {library.name}\n" for library in libraries if library.name.startswith("libabsl_"))
    (lib / "libheadrace_abseil.so").write_text(f"/* GNU ld script */\nINPUT(AS_NEEDED(\n{abseil}))\n")
    for name, place in PACKAGE_FILES.items():
        (lib / place).mkdir(parents=True, exist_ok=True)
        template = (ROOT / "tools/archive" / name).read_text()
        (lib / place / name).write_text(template.replace("@VERSION@", PROJECT["version"]))


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def main() -> None:
    parser = argparse.ArgumentParser("./dev dist", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="FOLDER", help="(dist/ in the checkout)")
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    out = args.out / f"{NAME}.tar.gz"

    with tempfile.TemporaryDirectory() as temporary:
        folder, packed = Path(temporary, NAME), Path(temporary, "packed")
        assemble(args.built, folder)
        with tarfile.open(packed, "w:gz", compresslevel=6) as archive:
            archive.add(folder, NAME, filter=without_owner)
        shutil.move(packed, out)
    print(f"{out}: {out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
