"""`tf.config`: the machine's devices. A virtual one is not among them."""

import sys as _sys
from typing import NamedTuple as _NamedTuple

from headrace import _missing, _session_options

__all__ = ["PhysicalDevice", "experimental", "list_physical_devices", "set_memory_growth"]

__getattr__ = _missing.explain(__name__)

experimental = _sys.modules[__name__]


class PhysicalDevice(_NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [
        PhysicalDevice("/physical_device:" + device.name.rpartition("/device:")[2], device.device_type)
        for device in _session_options.physical_devices(device_type)
    ]


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Does nothing: a session always takes only the memory that it needs."""
