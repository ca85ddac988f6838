// From absl::Status to the exceptions of headrace.errors.
#pragma once

#include <nanobind/nanobind.h>

#include "core/status.h"

namespace hr::python {

namespace nb = nanobind;

// For text that may quote a file's bytes.
inline nb::object ToText(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), std::ssize(text), "backslashreplace"));
}

inline void Check(const absl::Status& status) {
  if (status.ok()) return;
  const nb::object type =
      nb::module_::import_("headrace.errors").attr("exception_type_from_error_code")(status.raw_code());
  PyErr_SetObject(type.ptr(), type(nb::none(), nb::none(), ToText(status.message())).ptr());
  throw nb::python_error();
}

template <class T>
T Unwrap(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

}  // namespace hr::python
