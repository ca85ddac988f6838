// One loaded version of a model, and a question to it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "serving/caller.h"
#include "serving/config.h"
#include "serving/independence.h"
#include "session/model.h"

namespace hr::serving {

using NamedSignature = Signatures::value_type;

// Thread-safe once it is const.
struct Servable {
  // It is not yet warm.
  static absl::StatusOr<std::shared_ptr<Servable>> Load(const Settings& settings, const std::string& name,
                                                        int64_t version, const std::string& path);

  // An empty name means the default one.
  absl::StatusOr<const NamedSignature*> FindSignature(std::string_view signature) const;
  // Such as "model 'name' version 3".
  std::string Label() const;

  const Options& options;
  ModelMetrics& metrics;
  std::string name;
  int64_t version;
  Model model;
  std::optional<Batching> batching;  // nothing if its requests run singly

  // Made-up inputs that this signature has answered. It is null if none did.
  const NamedSignature* example_signature = nullptr;
  NamedTensors example;

  // What the batcher has found out about it, and has said.
  mutable std::mutex mutex;
  mutable absl::flat_hash_map<std::string, std::shared_ptr<const Independence>> independence;
  mutable std::set<const NamedSignature*> reported;
};

struct Query {
  // Runs it alone, on this thread.
  absl::StatusOr<NamedTensors> Run(const Caller& caller) const;

  std::shared_ptr<const Servable> servable;
  const NamedSignature* signature = nullptr;
  NamedTensors inputs;
  std::vector<std::string> outputs;  // none means all
};

// Checks an output_filter, and makes it the query's outputs.
absl::Status FilterOutputs(std::vector<std::string> filter, Query& query);

// The session's own timeout is for loading, so a request without a deadline gets this one.
inline constexpr absl::Duration kNoTimeout = absl::Hours(24 * 365);

}  // namespace hr::serving
