// What `headrace inspect` finds out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/outline.h"
#include "graph/unsupported.h"

namespace hr::cli {

// Some tensors, added up.
struct Amount {
  void Add(DType dtype, const Shape& shape);

  int64_t tensors = 0;
  Dim elements = 0;
  Dim bytes = 0;  // strings aside
};

struct CheckpointContents {
  static CheckpointContents Read(const std::string& prefix, const FileAccess& access);

  std::string prefix;
  TensorSpecs tensors;  // by key
  Amount total;
  absl::Status status;  // the first file or tensor that is missing or damaged
};

// Unless they are measured, a loop counts for one iteration, and a branch for its costlier side.
struct Flops {
  Dim Total() const;
  bool complete() const { return loops == 0 && uncounted == 0; }

  std::map<std::string, Dim> by_op;
  int64_t loops = 0;
  int64_t uncounted = 0;  // nodes that cannot run, or whose sizes show only in a run
  bool measured = false;  // in a run
};

struct OpCount {
  int64_t nodes = 0;
  int64_t needed = 0;
};

struct Obstacle : Unsupported {
  bool needed = false;  // by the request, or to load the model
};

struct Inspection {
  // With `may_run`, FLOPs that cannot be told in advance are counted in a run, for which the session must not optimise.
  static Inspection Of(const Request& request, bool may_run);

  std::map<std::string, OpCount> ops;
  OpCount total;
  // Those that the request needs, or all if it asks for nothing. A constant counts if it is an array of weights' type.
  Amount variables;
  Amount constants;
  std::optional<Flops> flops;
  std::vector<FeedSpec> assumed;
  std::optional<CheckpointContents> checkpoint;
  std::vector<Obstacle> unsupported;
  absl::Status status;  // why the request cannot run, as far as that shows without running it
};

}  // namespace hr::cli
