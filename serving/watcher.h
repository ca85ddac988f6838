// Keeps a model's live versions in step with its setup and its folder. Each model has a thread of its own for that, so
// one that is slow to load, or whose disk hangs, holds up no other.
//
// A version is loaded once its files have stopped changing, and goes live if it loads, warms up, and they are still the
// same. Only then do the versions that it replaces go.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "serving/version_files.h"
#include "serving/versions.h"

namespace hr::serving {

// Thread-safe. It must last as long as the process.
class Watcher {
 public:
  Watcher(const Settings& settings, const std::string& name) : settings_(settings), versions_(name) {}

  const Versions& versions() const { return versions_; }

  // Returns at once. Nothing means that the model is no longer served.
  void Configure(std::optional<ModelSetup> setup);
  // Nothing until the last setup has been dealt with. Then OK if all that it asks for is live, or else why it is not.
  std::optional<absl::Status> Outcome() const;

 private:
  // What is known of one version's files.
  struct Attempt {
    size_t seen = 0;  // a digest
    absl::Time seen_at;
    size_t tried = 0;
    absl::Time tried_at;
    int retries = 0;
    absl::Status status;
  };

  void Watch();
  absl::Status Reconcile(const ModelSetup& setup);
  // Loads the version if it is time to. The result is that of the last attempt.
  absl::Status Ensure(const ModelSetup& setup, int64_t version, const std::string& path);
  absl::Status Load(const ModelSetup& setup, int64_t version, const std::string& path, size_t digest);
  void UnloadAllBut(const std::set<int64_t>& kept);
  void FreeRetired();

  const Settings& settings_;
  Versions versions_;

  mutable std::mutex mutex_;
  std::condition_variable configured_;
  std::optional<ModelSetup> setup_;
  bool is_new_setup_ = false;
  bool is_watching_ = false;
  std::optional<absl::Status> outcome_;

  // These are its thread's alone.
  std::map<int64_t, Attempt> attempts_;
  std::vector<SharedServable> retired_;  // no longer live, but perhaps still answering
  bool is_first_look_ = true;
  bool is_waiting_for_files_ = false;
};

}  // namespace hr::serving
