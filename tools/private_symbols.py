"""Renames the third parties' symbols in a bundle, so that a program can link it beside its own protobuf or zlib.

A private soname is not enough for that. All that a program links shares one table of symbols, in which the first
`inflate` serves every caller, whatever library it was meant for.
"""

from __future__ import annotations

import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elf import has_gnu_hash, symbols

# Its letters bring the GNU hash function back to its first state, 5381. A name therefore has the same hash with this
# before it, and a library's hash table stays right.
MARK = b"headrace_aswkudxn_"

# Users' C++ code calls these itself. Their symbols carry versions, or a version in their namespace.
_SHARED_LIBRARY = re.compile(r"lib(stdc\+\+|gcc_s|absl_)")
# Whatever has to do with namespace hr, and the names that C gives.
_INTERFACE = re.compile(rb"_Z.*N[VKRO]*2hr|(?!_Z)")


def _defined(binaries: Sequence[Path]) -> set[bytes]:
    return {symbol.name for binary in binaries for symbol in symbols(binary.read_bytes()) if symbol.defined}


def _rename(binary: Path, private: set[bytes]) -> None:
    renamed = sorted(private.intersection(symbol.name for symbol in symbols(binary.read_bytes())))
    if not renamed:
        return
    if not has_gnu_hash(binary.read_bytes()):
        raise SystemExit(f"{binary.name} has no GNU hash table, so its symbols cannot be renamed")
    # patchelf makes room in the table of names for a longer search path. The new names go in as its end, and are then
    # cut off from it.
    patchelf = os.environ["HEADRACE_PATCHELF"]
    search = subprocess.run([patchelf, "--print-rpath", binary], stdout=subprocess.PIPE, check=True).stdout.strip()
    added = b"".join(b":" + MARK + name for name in renamed)
    with tempfile.NamedTemporaryFile() as argument:
        Path(argument.name).write_bytes(search + added)
        subprocess.run([patchelf, "--set-rpath", f"@{argument.name}", binary], check=True)

    before = binary.read_bytes()
    elf, place, places = bytearray(before), before.index(added), {}
    for name in renamed:
        elf[place], places[name] = 0, place + 1
        place += 1 + len(MARK) + len(name)
    for symbol in symbols(before):
        if symbol.name in places:
            struct.pack_into("<I", elf, symbol.entry, places[symbol.name] - symbol.names)
    binary.write_bytes(elf)


def make_private(own: Sequence[Path], libraries: Sequence[Path]) -> None:
    """Puts MARK before all that these define, but for Headrace's interface, Abseil and the C++ runtime.

    They are all the binaries of a bundle: Headrace's `own`, and the third parties' `libraries`.
    """
    shared = [library for library in libraries if _SHARED_LIBRARY.match(library.name)]
    hidden = [library for library in libraries if library not in shared]
    private = _defined(hidden) | {name for name in _defined(own) if not _INTERFACE.match(name)}
    private -= _defined(shared)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda binary: _rename(binary, private), [*own, *hidden]))
