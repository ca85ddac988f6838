# PyTorch for `./dev bench`. conda-forge has a CPU build, and PyPI's brings gigabytes of CUDA.
# torch.compile runs the C++ compiler.
name: torch
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - numpy=2.5
  - gxx_linux-64=14.3
  - sysroot_linux-64=2.28
