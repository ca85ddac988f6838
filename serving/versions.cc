#include "serving/versions.h"

#include <algorithm>
#include <ranges>

#include "serving/metrics.h"
#include "serving/text.h"

namespace hr::serving {

absl::StatusOr<SharedServable> Versions::Find(const pb::ModelSpec& spec) const {
  const std::lock_guard lock(mutex_);
  std::optional<int64_t> version = spec.has_version() ? std::optional(spec.version().value()) : std::nullopt;
  if (spec.has_version_label()) {
    const auto label = labels_.find(spec.version_label());
    HR_REQUIRE(label != labels_.end(), "Unrecognized servable version label: ", spec.version_label());
    version = label->second;
  }
  if (!version && !live_.empty()) return live_.rbegin()->second;
  if (const auto found = live_.find(version.value_or(-1)); found != live_.end()) return found->second;
  for (const auto& [number, status] : statuses_) {
    if (number == version.value_or(number) && status.state() == pb::ModelVersionStatus::LOADING)
      return absl::UnavailableError(absl::StrCat("Version ", number, " of model '", name_, "' is still loading"));
  }
  pb::ModelSpec resolved = spec;
  if (version) resolved.mutable_version()->set_value(*version);
  return ServableNotFound(resolved);
}

std::vector<pb::ModelVersionStatus> Versions::Statuses() const {
  const std::lock_guard lock(mutex_);
  const auto statuses = std::views::values(statuses_);
  return {statuses.begin(), statuses.end()};
}

Versions::Live Versions::live() const {
  const std::lock_guard lock(mutex_);
  return live_;
}

std::map<std::string, int64_t> Versions::labels() const {
  const std::lock_guard lock(mutex_);
  return labels_;
}

void Versions::Report(int64_t version, State state, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (!live_.contains(version)) Record(version, state, status);
}

SharedServable Versions::Add(SharedServable servable) {
  const std::lock_guard lock(mutex_);
  Record(servable->version, pb::ModelVersionStatus::AVAILABLE, absl::OkStatus());
  live_[servable->version].swap(servable);
  SetLiveVersions(name_, live_.size());
  return servable;
}

SharedServable Versions::Remove(int64_t version) {
  const std::lock_guard lock(mutex_);
  Record(version, pb::ModelVersionStatus::UNLOADING, absl::OkStatus());
  SharedServable servable = std::move(live_.extract(version).mapped());
  SetLiveVersions(name_, live_.size());
  return servable;
}

void Versions::Label(const std::map<std::string, int64_t>& wanted) {
  const std::lock_guard lock(mutex_);
  std::erase_if(labels_, [&](const auto& label) { return !wanted.contains(label.first); });
  for (const auto& [label, version] : wanted) {
    int64_t& named = labels_.try_emplace(label, version).first->second;
    if (live_.contains(version) || !live_.contains(named)) named = version;
  }
}

void Versions::Record(int64_t version, State state, const absl::Status& status) {
  pb::ModelVersionStatus& entry = statuses_[version];
  entry.set_version(version);
  entry.set_state(state);
  entry.mutable_status()->set_error_code(static_cast<pb::StatusProto::Code>(status.code()));
  entry.mutable_status()->set_error_message(Presentable(status.message()));

  // A server may see a new version every minute for years.
  constexpr int kMostEnded = 100;
  int ended = 0;
  std::erase_if(statuses_, [&](const auto& other) {
    return other.first != version && other.second.state() == pb::ModelVersionStatus::END && ++ended > kMostEnded;
  });
}

absl::Status ServableNotFound(const pb::ModelSpec& spec) {
  return absl::NotFoundError(
      absl::StrCat("Servable not found for request: ",
                   spec.has_version() ? absl::StrCat("Specific(", spec.name(), ", ", spec.version().value(), ")")
                                      : absl::StrCat("Latest(", spec.name(), ")")));
}

}  // namespace hr::serving
