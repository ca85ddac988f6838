// When the values behind a Switch are alive, worked out before anything runs.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "graph/frames.h"

namespace hr {

// Twice the number of a predicate, plus 1 if it must be true. A predicate is computed under lower literals only.
using Literal = int;
inline Literal Opposite(Literal literal) { return literal ^ 1; }

// Alive if and only if all of its literals hold.
struct Guard {
  absl::InlinedVector<Literal, 4> literals;  // ascending
  bool never = false;

  bool Has(Literal literal) const { return std::ranges::binary_search(literals, literal); }
  void Add(Literal literal);
  void Add(const Guard& other);
  // Whether it cannot hold where `known` does; and its lowest literal that `known` leaves open.
  bool Contradicts(const Guard& known) const;
  std::optional<Literal> FirstOpen(const Guard& known) const;

  bool operator==(const Guard&) const = default;
};

// Where no conjunction says when a Merge is alive, it gets a predicate of its own: this imaginary output.
inline constexpr int kIsAlive = 2;

class Guards {
 public:
  Guards(const Demand& demand, const Frames& frames) : demand_(demand), frames_(frames) {}

  // Items must be added after those that they follow.
  absl::Status Add(const Node& item);

  // When an item has to run, and when one of its outputs is alive. A Merge may run and find nothing to pass on.
  Guard Of(const Node& item) const;
  Guard Of(Value value) const;

  Value Predicate(Literal literal) const { return predicates_[literal / 2]; }

 private:
  Literal WhenTrue(Value predicate);
  Guard OfMerge(const Node& merge);

  const Demand& demand_;
  const Frames& frames_;
  absl::flat_hash_map<const Node*, Guard> guards_;
  absl::flat_hash_map<const Node*, Literal> own_;  // what a Switch or a Merge adds for its (last) output
  absl::flat_hash_map<Value, int> numbers_;
  Values predicates_;
};

// How deep branches may be nested. Each pass recurses into them.
inline constexpr size_t kDeepestGuard = 200;

}  // namespace hr
