// What clients can see of one model: its live versions, its labels, and what became of the other versions.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "serving/messages.h"

namespace hr::serving {

// Thread-safe. Only the model's watcher changes it.
class Versions {
 public:
  using State = pb::ModelVersionStatus::State;
  using Live = std::map<int64_t, SharedServable>;

  explicit Versions(std::string name) : name_(std::move(name)) {}

  absl::StatusOr<SharedServable> Find(const pb::ModelSpec& spec) const;
  // The highest version comes first.
  std::vector<pb::ModelVersionStatus> Statuses() const;
  Live live() const;
  std::map<std::string, int64_t> labels() const;

  // A version that is live stays AVAILABLE, whatever becomes of an attempt to load it again.
  void Report(int64_t version, State state, const absl::Status& status = absl::OkStatus());
  // These return the servable that is no longer live, if any.
  SharedServable Add(SharedServable servable);
  SharedServable Remove(int64_t version);
  // A label that is to move to a version which is not live yet stays where it is.
  void Label(const std::map<std::string, int64_t>& wanted);

 private:
  void Record(int64_t version, State state, const absl::Status& status);

  const std::string name_;
  mutable std::mutex mutex_;
  Live live_;
  std::map<std::string, int64_t> labels_;
  std::map<int64_t, pb::ModelVersionStatus, std::greater<>> statuses_;
};

// In TF Serving's words, which clients look for.
absl::Status ServableNotFound(const pb::ModelSpec& spec);

}  // namespace hr::serving
