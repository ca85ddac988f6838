// All the models of a server, by name.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "serving/watcher.h"

namespace hr::serving {

// Thread-safe. It must last as long as the process.
class Models {
 public:
  explicit Models(const Settings& settings) : settings_(settings) {}

  // These models take the place of those before. It returns at once.
  void Configure(const std::vector<ModelSetup>& setups);
  // Nothing while some model is still being dealt with. Then OK, or the first reason why something is not live.
  std::optional<absl::Status> Outcome() const;

  // Tells the caller whose metrics it counts in.
  absl::StatusOr<SharedServable> Find(const pb::ModelSpec& spec, Caller& caller) const;
  absl::Status GetStatus(const pb::ModelSpec& spec, pb::GetModelStatusResponse& response) const;
  // Those of the config.
  std::map<std::string, const Versions*> List() const;

 private:
  // A model that has left the config keeps its entry, and can still be asked for its status.
  struct Entry {
    std::unique_ptr<Watcher> watcher;
    ModelMetrics* metrics = nullptr;
    bool is_configured = false;
  };

  const Settings& settings_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace hr::serving
