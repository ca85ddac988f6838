// What the C interface's handles hold, and how a Status or an exception becomes an hr_error.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "c/headrace_c.h"
#include "session/model.h"

struct hr_tensor {
  hr::Tensor tensor;
};

struct hr_options {
  hr::LoadOptions load;
  std::string only_for_loading;  // the name of an option that is set, and that a call cannot follow
};

namespace hr::c {

// Runs the body of a C function.
hr_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept;

// The same, for one that makes a handle. `out` is called `name` in the header.
template <class Handle, class Body>
hr_error* Make(std::string_view name, Handle** out, const Body& body) {
  return Guard([&]() -> absl::Status {
    HR_REQUIRE(out != nullptr, "`", name, "` is NULL");
    *out = nullptr;
    HR_ASSIGN_OR_RETURN(Handle made, body());
    *out = new Handle(std::move(made));
    return absl::OkStatus();
  });
}

}  // namespace hr::c

#define HR_REQUIRE_POINTER(pointer) HR_REQUIRE((pointer) != nullptr, "`" #pointer "` is NULL")
#define HR_REQUIRE_ARRAY(array, count) HR_REQUIRE((array) != nullptr || (count) == 0, "`" #array "` is NULL")
