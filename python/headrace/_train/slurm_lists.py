"""Slurm's short ways to write lists of hosts and of numbers."""

import itertools
import math
import re

# Far above any cluster, so that a slip of the hand cannot fill the memory.
_MOST = 1_000_000

_HOST = r"(?:[^\[\],\s]|\[[^\[\]]*\])+"


def expand_hosts(text: str) -> list[str]:
    """Such as "n[09-10],r[1-2]-ib", which is n09, n10, r1-ib and r2-ib, in that order."""
    if not re.fullmatch(f"{_HOST}(?:,{_HOST})*", text):
        raise ValueError("it must be a list of hosts, such as 'n[1-3,7],login'")
    hosts: list[str] = []
    for pattern in re.findall(_HOST, text):
        pieces = re.split(r"\[(.*?)\]", pattern)
        choices = [_numbers(piece) if place % 2 else [piece] for place, piece in enumerate(pieces)]
        _check_length(len(hosts) + math.prod(map(len, choices)))
        hosts += map("".join, itertools.product(*choices))
    return hosts


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        match = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"'{part}' is neither a number nor a rising range")
        first, last = int(match[1]), int(match[2] or match[1])
        _check_length(len(numbers) + last - first)
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers


def expand_counts(text: str) -> list[int]:
    """Such as "3(x2),1", which is 3, 3 and 1."""
    counts: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]+)(?:\(x([0-9]+)\))?", part)
        if match is None:
            raise ValueError("it must be a list of counts, such as '3(x2),1'")
        _check_length(len(counts) + int(match[2] or 1))
        counts += [int(match[1])] * int(match[2] or 1)
    return counts


def _check_length(length: int) -> None:
    if length > _MOST:
        raise ValueError(f"it lists more than {_MOST} items")
