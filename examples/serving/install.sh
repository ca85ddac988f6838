#!/bin/sh
# Copies the server from Bazel's outputs into PREFIX, with all the libraries that it needs but glibc.
# Run it there with LD_LIBRARY_PATH=PREFIX/lib.
#
# usage: install.sh BUILT PREFIX
set -eu
mkdir -p "$2/bin" "$2/lib"
cp "$1/cli/headrace" "$2/bin"
ln -sf headrace "$2/bin/tensorflow_model_server"
cp "$1/libheadrace_serving.so" "$2/lib"
ldd "$1/cli/headrace" "$1/libheadrace_serving.so" | sed -n 's/^[[:space:]]*lib.* => \(.*\) (0x.*/\1/p' | sort -u |
  grep -Ev '/lib(c|m|dl|rt|pthread|resolv|util)\.so' | while read -r library; do cp -f "$library" "$2/lib"; done
