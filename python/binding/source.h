#pragma once

#include <optional>
#include <string>
#include <utility>

#include "graph/provenance.h"
#include "python/binding/handles.h"

namespace hr::python {

// A call guard for the functions that add nodes, which then have the user's line of Python as their source.
class FromPython {
 public:
  FromPython() : line_(ToString(nb::module_::import_("headrace._source").attr("users_line")())) {
    // The package's own gradient functions are called back, and their nodes stay those of the gradient.
    if (outer_ == nullptr || outer_->line_ != line_) declared_.emplace(SourceAt(line_));
    innermost = this;
  }
  FromPython(const FromPython&) = delete;
  ~FromPython() { innermost = outer_; }

 private:
  static inline thread_local const FromPython* innermost = nullptr;

  const FromPython* outer_ = innermost;
  std::string line_;
  std::optional<DeclaredAt> declared_;
};

inline constexpr nb::call_guard<FromPython> kAddsNodes;

}  // namespace hr::python
