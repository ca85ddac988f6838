"""What a session is told, and the devices that it then has."""

from typing import Literal, NamedTuple

from headrace import _engine, errors
from headrace._devices import DeviceSpec
from headrace.proto.config_pb2 import ConfigProto

Precision = Literal["float32", "tf32", "float16", "bfloat16"]


class _NameAndType(NamedTuple):
    name: str
    device_type: str


class DeviceAttributes(_NameAndType):
    """As a tuple it is only the name and the type, since programs unpack it."""

    physical_device_desc: str = ""
    memory_limit_bytes: int = 0
    compute_capability: tuple[int, int] = (0, 0)
    is_virtual: bool = False  # see HEADRACE_VIRTUAL_GPUS


def described(devices: list[_engine.DeviceInfo]) -> list[DeviceAttributes]:
    return [_described(device) for device in devices]


def _described(info: _engine.DeviceInfo) -> DeviceAttributes:
    device = DeviceAttributes(info.name, info.type)
    device.physical_device_desc, device.memory_limit_bytes = info.description, info.memory_bytes
    device.compute_capability, device.is_virtual = divmod(info.compute_capability, 10), info.is_virtual
    return device


def without_task(device: DeviceAttributes) -> DeviceAttributes:
    local = DeviceAttributes(device.name[device.name.rindex("/") :], device.device_type)
    vars(local).update(vars(device))
    return local


def physical_devices(device_type: str | None = None) -> list[DeviceAttributes]:
    """The machine's, without the virtual ones."""
    return [d for d in described(_engine.list_devices()) if device_type in (None, d.device_type) and not d.is_virtual]


def session_options(
    config: ConfigProto | None, device: str | DeviceSpec | None, gpu_precision: Precision | None
) -> _engine.SessionOptions:
    if not isinstance(config, ConfigProto | None):
        raise TypeError(f"config must be a ConfigProto, not {type(config).__name__}")
    if not isinstance(device, str | DeviceSpec | None):
        raise TypeError(f"device must be a name such as 'cpu' or '/gpu:1', not {device!r}")
    precisions = _engine.precisions()
    if gpu_precision is not None and gpu_precision not in precisions:
        raise ValueError(f"gpu_precision must be one of {', '.join(precisions)}, not {gpu_precision!r}")
    config = ConfigProto() if config is None else config
    fraction = config.gpu_options.per_process_gpu_memory_fraction
    return _engine.SessionOptions(
        config.intra_op_parallelism_threads,
        config.allow_soft_placement,
        config.log_device_placement,
        config.operation_timeout_in_ms,
        (device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device or "")).to_string(),
        _chosen_gpus(config),
        fraction if 0 < fraction < 1 else 1,
        None if gpu_precision is None else precisions.index(gpu_precision),
    )


def _chosen_gpus(config: ConfigProto) -> list[int] | None:
    """None means all. The driver is left alone unless the answer depends on it."""
    listed, most = config.gpu_options.visible_device_list.strip(), config.device_count.get("GPU")
    if not listed and most is None:
        return None
    if most is not None and most <= 0:
        return []
    present = [str(ordinal) for ordinal in range(sum(device.type == "GPU" for device in _engine.list_devices()))]
    # A program that picks its GPU still runs on a machine that has none.
    chosen = [item.strip() for item in listed.split(",")] if listed and present else present
    if len(set(chosen) & set(present)) < len(chosen):
        message = f"visible_device_list is {listed!r}, but must list some of the GPUs {', '.join(present)}, each once"
        raise errors.InvalidArgumentError(None, None, message)
    return list(map(int, chosen[:most]))
