// Runs several queries as one, so that each gets what it would have got alone.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "serving/servable.h"

namespace hr::serving {

// A query that waits to be run. `done` is called once, on whichever thread ran it, and must not throw.
struct Task {
  Query query;
  Caller* caller;
  absl::AnyInvocable<void(const Query&, absl::StatusOr<NamedTensors>)> done;
};

// Queries to one version can share a batch if their kinds are equal.
struct Place {
  std::string kind;  // the signature, the outputs, and the inputs but for their number of rows
  int64_t rows;
  std::shared_ptr<const Independence> independence;
};

// Nothing if the query must run singly. The first time that its signature is the reason, the log says why.
std::optional<Place> FindPlaceInBatch(const Query& query);

// Answers tasks of one kind. If anything goes wrong with the batch, they are run singly.
void RunBatch(absl::Span<Task> tasks, const Independence& independence);

}  // namespace hr::serving
