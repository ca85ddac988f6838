// A model between its files and its first call. Model, `headrace run` and `headrace export` each decide what of it they
// need before its variables are restored.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "session/restore.h"

namespace hr {

struct OpenModel {
  // The devices that its files name are kept only for a caller who looks at the graph, and does not run it.
  static absl::StatusOr<std::unique_ptr<OpenModel>> Open(const std::string& path, const LoadOptions& options,
                                                         bool keep_devices = false);
  static const OpenModel& Of(const Model& model);

  // Call it once: see hr::Restore.
  absl::Status Restore(std::optional<std::vector<const Node*>> needed);

  // An empty name means the default one. The error lists those that there are.
  absl::StatusOr<Signatures::const_pointer> FindSignature(std::string_view name) const;

  // The error of a call that failed, in the signature's words if it lacked an input or got a wrong one.
  absl::Status Explain(const absl::Status& failure, const Signatures::value_type& signature,
                       absl::Span<const Feed> feeds, absl::Span<const Value> fetches) const;

  StoredModel stored;
  Graph graph;
  ImportedNodes nodes;
  Signatures signatures;  // the stored ones, with what the graph knows of their tensors, or else the likely one
  std::unique_ptr<Session> session;
};

// These feeds must name their tensors by handle.
Values FedValues(absl::Span<const Feed> feeds);

// The error for a name that is not among a signature's inputs or outputs. `role` is "input" or "output".
absl::Status NotInSignature(const Signatures::value_type& signature, std::string_view role, std::string_view name);

}  // namespace hr
