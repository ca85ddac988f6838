"""Fourier transforms, windows and sound. `__all__` has the old names that stand directly under `tf`."""

from headrace._signal.fourier import fft, fft2d, fft3d, ifft, ifft2d, ifft3d

__all__ = ["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"]
