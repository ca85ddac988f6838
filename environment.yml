# Everything that builds, tests and lints Headrace. ./dev installs it on first use.
# Bazel 7 is the last that works from WORKSPACE alone, and its package fixes the protobuf and Abseil versions.
# oneDNN's threadpool build runs on our pool; its default build brings OpenMP threads that spin against ours.
# prometheus-cpp brings libnghttp2, which the clients of the serving benchmark use.
name: headrace
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - buildifier=8
  - gxx_linux-64=14.3
  - sysroot_linux-64=2.28
  - lld=22
  - clang-tools=22.1
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
  - ccache=4
  - libprotobuf=6.33.5
  - libabseil=20260107
  - eigen=5.0.1
  - onednn=3.12=threadpool*
  - libhwy=1.4
  - zlib=1.3
  - snappy=1.2
  - libpng=1.6
  - libjpeg-turbo=3
  - giflib=6
  - re2=2025.11
  - libutf8proc=2.11
  - gtest=1.18
  - benchmark=1.9
  - cli11=2.7
  - libgrpc=1.78
  - libboost-headers=1.90
  - prometheus-cpp=1.3
  - python=3.12
  - numpy=2.5
  - ml_dtypes=0.5
  - protobuf=6.33.5
  - nanobind=2.12
  - pytest=9
  - ruff=0.16
  - mypy=1.20
  - types-protobuf=7.34
  # For the examples.
  - tqdm=4
  - huggingface_hub=1
  - safetensors=0.8
  - tokenizers=0.23
