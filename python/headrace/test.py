"""`tf.test`: the questions that programs ask before they choose a device."""

from headrace import _missing

__all__ = [
    "gpu_device_name", "is_built_with_cuda", "is_built_with_gpu_support", "is_built_with_rocm", "is_built_with_xla",
    "is_gpu_available",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None) -> bool:  # noqa: ARG001
    """Headrace runs on the CPU alone."""
    return False


def gpu_device_name() -> str:
    """Empty, which means that there is none."""
    return ""


def is_built_with_gpu_support() -> bool:
    return False


is_built_with_cuda = is_built_with_rocm = is_built_with_xla = is_built_with_gpu_support
