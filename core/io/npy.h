// NumPy's .npy format: a magic string, a version, a header that is a Python dict, then the elements.
#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace hr {

// Takes either order and either byte order. Fixed-width bytes and Unicode become strings, the latter as UTF-8.
absl::StatusOr<Tensor> ParseNpy(std::string_view file);

struct NpyFile {
  std::string header;
  Tensor body;  // its bytes follow the header
};

// Strings become fixed-width bytes, and bfloat16, which NumPy lacks, becomes float32.
absl::StatusOr<NpyFile> FormatNpy(const Tensor& tensor);

}  // namespace hr
