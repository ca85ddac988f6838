// The config files, checked and turned into plain data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "serving/options.h"
#include "serving/protos.h"
#include "session/session.h"

namespace hr::serving {

// Which versions of a model to serve.
struct ModelSetup {
  std::string name;
  std::string base_path;
  bool is_versioned = true;  // otherwise the path is itself the only version
  size_t most = 1;           // of the highest versions that load
  std::optional<std::set<int64_t>> specific;
  std::map<std::string, int64_t> labels;

  bool operator==(const ModelSetup&) const = default;
};

absl::StatusOr<std::vector<ModelSetup>> SetupsOf(const pb::ModelServerConfig& config);
// From the config file, or else the one model that the options name.
absl::StatusOr<std::vector<ModelSetup>> ReadSetups(const Options& options);

// Sizes count rows.
struct Batching {
  int64_t most_rows = 1000;
  int64_t most_waiting_rows = 10'000;  // for each signature of a version
  absl::Duration timeout;
  Ints allowed_sizes;  // ascending. Any size will do if there are none.
  int threads = 0;     // 0 means one for each core
  std::string pool_name = "batch_threads";
};

// An empty path gives the defaults, here and below.
absl::StatusOr<Batching> ReadBatching(const std::string& path);
// Where the metrics are on the REST port; empty if they are switched off.
absl::StatusOr<std::string> ReadMetricsRoute(const std::string& path);
absl::StatusOr<std::optional<pb::SSLConfig>> ReadTls(const std::string& path);
absl::StatusOr<SessionOptions> ReadSessionOptions(const Options& options);

// What every version is loaded and served with. It lives as long as the process.
struct Settings {
  Options options;
  SessionOptions session;
  Batching batching;
};

}  // namespace hr::serving
