"""Device names, which may be partial, and colocation."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable

from headrace.proto.graph_pb2 import NodeDef

_PART = re.compile(r"(job):(.+)|(replica|task):(\d+|\*)|(?:device:(\w+)|((?i:cpu|gpu)))(?::(\d+|\*))?")


@dataclasses.dataclass
class DeviceSpec:
    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        parsed = cls()
        for part in filter(None, spec.split("/")):
            match = _PART.fullmatch(part)
            if match is None:
                raise ValueError(f"'{spec}' is not a device name: cannot read '{part}'")
            if match[1]:
                parsed.job = match[2]
            elif match[3]:
                setattr(parsed, match[3], _number(match[4]))
            else:
                parsed.device_type, parsed.device_index = (match[5] or match[6]).upper(), _number(match[7])
        return parsed

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """This one, overridden by what `dev` says."""
        return dataclasses.replace(self, **{key: value for key, value in vars(dev).items() if value is not None})

    def to_string(self) -> str:
        place = {"job": self.job, "replica": self.replica, "task": self.task}
        text = "".join(f"/{key}:{value}" for key, value in place.items() if value is not None)
        if self.device_type is None:
            return text
        return f"{text}/device:{self.device_type.upper()}:{'*' if self.device_index is None else self.device_index}"


@dataclasses.dataclass(frozen=True)
class Colocation:
    """What the `colocate_with` scopes in force give to a new node."""

    device: str = ""
    groups: tuple[bytes, ...] = ()  # its `_class` attr

    def joined(self, device: str, groups: Iterable[bytes]) -> Colocation:
        """As in TensorFlow, the outermost device wins. It is for the placer to refuse a contradiction."""
        return Colocation(self.device or device, tuple(sorted({*self.groups, *groups})))


def task_of(device_name: str) -> str:
    """The name without its device, which leaves "" unless it has a job, a replica or a task."""
    spec = DeviceSpec.from_string(device_name)
    return DeviceSpec(spec.job, spec.replica, spec.task).to_string()


def _number(text: str | None) -> int | None:
    return None if text in (None, "*") else int(text or 0)


def colocated_with(node: NodeDef) -> list[str]:
    """The names of the nodes in its `_class` attr."""
    return [name.decode().removeprefix("loc:@") for name in node.attr["_class"].list.s] if "_class" in node.attr else []
