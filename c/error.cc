#include <exception>
#include <new>

#include "c/handles.h"

struct hr_error {
  int code;
  std::string message;
};

namespace {

// Reporting this must take no memory, so there is only one, which is never freed.
hr_error out_of_memory = {HR_RESOURCE_EXHAUSTED, "Out of memory"};

hr_error* Run(absl::FunctionRef<absl::Status()> body) {
  try {
    const absl::Status status = body();
    return status.ok() ? nullptr : new hr_error{status.raw_code(), std::string(status.message())};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& exception) {
    return new hr_error{HR_INTERNAL, absl::StrCat("An exception was thrown: ", exception.what())};
  } catch (...) {
    return new hr_error{HR_INTERNAL, "An exception of an unknown type was thrown"};
  }
}

}  // namespace

hr_error* hr::c::Guard(absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    return Run(body);
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

int hr_error_code(const hr_error* error) { return error != nullptr ? error->code : HR_OK; }

const char* hr_error_message(const hr_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void hr_error_free(hr_error* error) {
  if (error != &out_of_memory) delete error;
}
