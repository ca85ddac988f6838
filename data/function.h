// The functions of datasets. Each is a routine of the session that made its dataset, and runs on the host, on the
// calling thread alone: the session's pool is left to the step.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "data/dataset.h"
#include "data/threads.h"
#include "graph/graph.h"

namespace hr::data {

// Cheap to copy.
class Function {
 public:
  // The function in a node's attr `role`: see graph/closures.h. It captures the inputs from `first` on, whose values
  // are given. The handle of a variable has none.
  static absl::StatusOr<Function> Bind(const Patron& patron, const Node& node, std::string_view role, int first,
                                       absl::Span<const Tensor> captured);

  // A copy for the next pass over its dataset. What a seeded random op draws in a call depends only on the number of
  // that pass and of the call, and on those of the call that made the dataset, if one did.
  Function ForPass() const;

  // Thread-safe.
  Item Call(const Element& args, uint64_t number, Stop& stop) const;
  // For one thread, whose calls are numbered in turn. If it is stopped, `element` goes back to where it came from.
  Item Apply(const Element& element, Stream& from, Stop& stop);

 private:
  class Body;

  std::shared_ptr<Body> body_;
  std::shared_ptr<const Element> captured_;
  std::shared_ptr<std::atomic<uint64_t>> passes_;
  uint64_t key_ = 0;
  uint64_t calls_ = 0;
};

// The one scalar that a function gave, if it has this type.
absl::StatusOr<Tensor> OnlyScalar(Item result, DType dtype, std::string_view label);

}  // namespace hr::data
