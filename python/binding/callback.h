#pragma once

#include <cxxabi.h>

#include "absl/functional/function_ref.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"

namespace hr::python {

// Calls back into Python during a run. No exception passes through the engine.
inline absl::Status CallPython(absl::FunctionRef<absl::Status()> call) {
  const WithGil locked;
  try {
    return call();
  } catch (const abi::__forced_unwind&) {  // see AcquireOrSleep
    for (;;) pause();
  } catch (nb::python_error& error) {  // such as KeyboardInterrupt, which `run` then raises as it is
    error.restore();
    return absl::CancelledError("Python raised an exception");
  } catch (const nb::builtin_exception& error) {
    return Invalid(error.what());
  }
}

}  // namespace hr::python
