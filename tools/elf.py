"""Reads the dynamic symbols of a 64-bit little-endian ELF file, and says where each lies, for those who patch it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SHT_DYNSYM, _SHT_GNU_HASH, _SHN_UNDEF, _SHN_ABS = 11, 0x6FFFFFF6, 0, 0xFFF1


class Symbol(NamedTuple):
    name: bytes
    defined: bool
    entry: int  # the places in the file of its entry, and of the table of names
    names: int


def _sections(elf: bytes) -> list[tuple[int, ...]]:
    """Each one's type, offset, size, link and size of an entry."""
    (first,) = struct.unpack_from("<Q", elf, 0x28)
    header_size, count = struct.unpack_from("<HH", elf, 0x3A)
    return [struct.unpack_from("<4xI16xQQI12xQ", elf, first + i * header_size) for i in range(count)]


def has_gnu_hash(elf: bytes) -> bool:
    return any(kind == _SHT_GNU_HASH for kind, *_ in _sections(elf))


def symbols(elf: bytes) -> Iterator[Symbol]:
    """Those that have a name."""
    sections = _sections(elf)
    for kind, start, size, link, entry_size in sections:
        if kind != _SHT_DYNSYM:
            continue
        names = sections[link][1]
        for entry in range(start, start + size, entry_size):
            offset, section = struct.unpack_from("<I2xH", elf, entry)
            if name := elf[names + offset : elf.index(0, names + offset)]:
                yield Symbol(name, section not in (_SHN_UNDEF, _SHN_ABS), entry, names)
