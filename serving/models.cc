#include "serving/models.h"

#include <mutex>

#include "serving/metrics.h"

namespace hr::serving {

void Models::Configure(const std::vector<ModelSetup>& setups) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, entry] : entries_) entry.is_configured = false;
  for (const ModelSetup& setup : setups) {
    Entry& entry = entries_[setup.name];
    if (entry.watcher == nullptr) entry = {std::make_unique<Watcher>(settings_, setup.name), &MetricsOf(setup.name)};
    entry.is_configured = true;
    entry.watcher->Configure(setup);
  }
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_configured) entry.watcher->Configure(std::nullopt);
  }
}

std::optional<absl::Status> Models::Outcome() const {
  const std::shared_lock lock(mutex_);
  absl::Status all;
  for (const auto& [name, entry] : entries_) {
    const std::optional<absl::Status> outcome = entry.watcher->Outcome();
    if (!outcome) return std::nullopt;
    all.Update(Annotate(*outcome, absl::StrCat("Model '", name, "'")));
  }
  return all;
}

absl::StatusOr<SharedServable> Models::Find(const pb::ModelSpec& spec, Caller& caller) const {
  HR_REQUIRE(!spec.name().empty(), "The request names no model: set model_spec.name");
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(spec.name());
  if (found == entries_.end() || !found->second.is_configured) return ServableNotFound(spec);
  caller.metrics = found->second.metrics;
  return found->second.watcher->versions().Find(spec);
}

absl::Status Models::GetStatus(const pb::ModelSpec& spec, pb::GetModelStatusResponse& response) const {
  HR_REQUIRE(!spec.name().empty(), "The request names no model: set model_spec.name");
  const std::shared_lock lock(mutex_);
  if (const auto found = entries_.find(spec.name()); found != entries_.end()) {
    for (const pb::ModelVersionStatus& status : found->second.watcher->versions().Statuses()) {
      if (!spec.has_version() || spec.version().value() == status.version())
        *response.add_model_version_status() = status;
    }
  }
  if (response.model_version_status_size() > 0) return absl::OkStatus();
  const std::string which = spec.has_version() ? absl::StrCat("version ", spec.version().value()) : "any versions";
  return absl::NotFoundError(absl::StrCat("Could not find ", which, " of model ", spec.name()));
}

std::map<std::string, const Versions*> Models::List() const {
  const std::shared_lock lock(mutex_);
  std::map<std::string, const Versions*> models;
  for (const auto& [name, entry] : entries_) {
    if (entry.is_configured) models[name] = &entry.watcher->versions();
  }
  return models;
}

}  // namespace hr::serving
