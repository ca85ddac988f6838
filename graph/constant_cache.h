// Lets the programs and plans of a session share what they derive from constants. Thread-safe.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/tensor.h"

namespace hr {

class ConstantCache {
 public:
  // An identical tensor that was seen before, or else this one.
  Tensor Intern(Tensor tensor);

  // `source`, which must own its memory and never change, in the layout that `make` gives and `layout` names.
  absl::StatusOr<Tensor> Layout(const Tensor& source, std::string layout,
                                absl::FunctionRef<absl::StatusOr<Tensor>()> make);

  // Forgets what nobody else holds.
  void Sweep();

 private:
  struct Derived {
    Tensor source;  // held so that its address is not used again
    Tensor result;
  };

  std::mutex mutex_;
  std::unordered_multimap<size_t, Tensor> interned_;
  absl::flat_hash_map<std::pair<const void*, std::string>, Derived> layouts_;
};

}  // namespace hr
