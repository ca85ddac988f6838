// From the flags that `run` and its kin share to one call of a session.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "session/open_model.h"

namespace hr::cli {

// What OpenModel::Open takes for these flags.
LoadOptions OptionsFor(const RequestArguments& arguments);
// Opens the model to run it. On a cluster it keeps the devices that its files name.
absl::StatusOr<std::unique_ptr<OpenModel>> OpenFor(const RequestArguments& arguments, bool optimize = true);

struct Request {
  // Looks the names up and reads the feeds' files, but runs nothing. The model must outlive the request.
  static absl::StatusOr<Request> Resolve(OpenModel& model, const RequestArguments& arguments);
  // For those who only look: if the flags name nothing and the model has no default outputs, it asks for nothing.
  static absl::StatusOr<Request> ResolveIfAny(OpenModel& model, const RequestArguments& arguments);

  // Restores the variables that the request needs. Call it once, before Run.
  absl::Status Restore() const;
  // A result for each fetch.
  absl::StatusOr<std::vector<Tensor>> Run(const RunOptions& options = {}) const;
  // A run's error, in the signature's words if it lacked an input or got a wrong one.
  absl::Status Explain(const absl::Status& failure) const;

  OpenModel* model = nullptr;
  Signatures::const_pointer signature = nullptr;  // null if the names can only be those of the graph
  std::vector<Feed> feeds;                        // by handle
  Values fetches;
  std::vector<std::string> names;  // of the fetches, as the user gave them
  std::vector<const Node*> targets;
};

}  // namespace hr::cli
