# Renames the libraries that the wheel and the archive carry. The build needs none of it.
name: patchelf
channels:
  - conda-forge
dependencies:
  - patchelf=0.17
