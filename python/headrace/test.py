"""`tf.test`: the questions that programs ask before they choose a device. A virtual one does not count."""

from headrace import _missing, _session_options

__all__ = [
    "gpu_device_name", "is_built_with_cuda", "is_built_with_gpu_support", "is_built_with_rocm", "is_built_with_xla",
    "is_gpu_available",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None) -> bool:  # noqa: ARG001
    """Every GPU that Headrace can use is a CUDA one."""
    least = tuple(min_cuda_compute_capability or ())
    return any(gpu.compute_capability >= least for gpu in _session_options.physical_devices("GPU"))


def gpu_device_name() -> str:
    """Empty if there is none."""
    return next((gpu.name[gpu.name.rindex("/") :] for gpu in _session_options.physical_devices("GPU")), "")


def is_built_with_cuda() -> bool:
    """Programs ask in order to choose a layout or a device, so it is true only where the CUDA back end can run."""
    return is_gpu_available()


def is_built_with_rocm() -> bool:
    return False


is_built_with_gpu_support = is_built_with_cuda
is_built_with_xla = is_built_with_rocm
