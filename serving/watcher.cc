#include "serving/watcher.h"

#include <malloc.h>

#include <algorithm>
#include <thread>

#include "serving/log.h"
#include "serving/metrics.h"
#include "serving/warm_up.h"

namespace hr::serving {
namespace {

using Status = pb::ModelVersionStatus;

absl::Duration PollInterval(const Options& options) {
  const double seconds = options.file_system_poll_wait_seconds;
  return seconds > 0 ? absl::Seconds(seconds) : absl::InfiniteDuration();
}

// For how long files must have stayed the same before they count as whole.
absl::Duration QuietTime(const Options& options) { return std::min(PollInterval(options), absl::Milliseconds(500)); }

}  // namespace

void Watcher::Configure(std::optional<ModelSetup> setup) {
  const std::lock_guard lock(mutex_);
  if (!setup && !setup_) return;
  setup_ = std::move(setup);
  is_new_setup_ = true;
  outcome_.reset();
  if (!std::exchange(is_watching_, true)) std::thread(&Watcher::Watch, this).detach();
  configured_.notify_one();
}

std::optional<absl::Status> Watcher::Outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

void Watcher::Watch() {
  const Options& options = settings_.options;
  absl::Time next_look;
  absl::Status logged;
  std::unique_lock lock(mutex_);
  while (setup_ || is_new_setup_ || !retired_.empty()) {
    const bool looks = std::exchange(is_new_setup_, false) || absl::Now() >= next_look;
    const std::optional<ModelSetup> setup = setup_;
    lock.unlock();
    absl::Status status;
    if (looks) {
      is_waiting_for_files_ = false;
      status = setup ? Reconcile(*setup) : absl::OkStatus();
      if (!setup) UnloadAllBut({});
      is_first_look_ = false;
      next_look = absl::Now() + (is_waiting_for_files_ ? QuietTime(options) / 2 : PollInterval(options));
      if (setup && !is_waiting_for_files_ && std::exchange(logged, status) != status && !status.ok())
        Log("warning: model '", setup->name, "': ", status.message());
    }
    FreeRetired();
    lock.lock();
    if (looks && !is_new_setup_ && !is_waiting_for_files_) outcome_ = status;
    if (!setup_ && retired_.empty()) continue;
    const absl::Duration longest = retired_.empty() ? absl::Hours(1) : absl::Milliseconds(5);
    configured_.wait_for(lock, absl::ToChronoNanoseconds(std::min(next_look - absl::Now(), longest)),
                         [this] { return is_new_setup_; });
  }
  is_watching_ = false;
}

absl::Status Watcher::Reconcile(const ModelSetup& setup) {
  versions_.Label(setup.labels);
  HR_ASSIGN_OR_RETURN(VersionPaths found,
                      setup.is_versioned ? ListVersions(setup.base_path) : OnlyVersion(setup.base_path));
  absl::Status outcome;
  for (const int64_t version : setup.specific.value_or(std::set<int64_t>())) {
    if (!found.contains(version))
      outcome.Update(absl::NotFoundError(absl::StrCat("There is no version ", version, " in '", setup.base_path, "'")));
  }
  if (setup.specific) std::erase_if(found, [&](const auto& entry) { return !setup.specific->contains(entry.first); });
  if (found.empty())
    outcome.Update(absl::NotFoundError(absl::StrCat("There is no numbered version in '", setup.base_path, "'")));

  std::set<int64_t> kept;
  for (const auto& [version, path] : found) {
    if (kept.size() == setup.most) break;
    outcome.Update(Annotate(Ensure(setup, version, path), absl::StrCat("version ", version)));
    if (versions_.live().contains(version)) kept.insert(version);
  }
  versions_.Label(setup.labels);
  for (const auto& [label, version] : versions_.labels()) {
    const int64_t wanted = setup.labels.at(label);
    if (version != wanted && !kept.empty()) kept.insert(version);
    if (!kept.contains(wanted) && !settings_.options.allow_version_labels_for_unavailable_models) {
      outcome.Update(absl::FailedPreconditionError(
          absl::StrCat("The label '", label, "' names version ", wanted, ", which is not available")));
    }
  }
  // With nothing to take their place, the live versions stay.
  if (!kept.empty()) UnloadAllBut(kept);
  const Versions::Live live = versions_.live();
  std::erase_if(attempts_, [&](const auto& entry) {
    const bool is_gone = !found.contains(entry.first) && !live.contains(entry.first);
    if (is_gone && entry.second.tried == 0) versions_.Report(entry.first, Status::END);
    return is_gone;
  });
  return outcome;
}

absl::Status Watcher::Ensure(const ModelSetup& setup, int64_t version, const std::string& path) {
  const Options& options = settings_.options;
  const Stamp stamp = StampOf(path);
  const absl::Time now = absl::Now();
  Attempt& attempt = attempts_[version];
  if (std::exchange(attempt.seen, stamp.digest) != stamp.digest) attempt.seen_at = now;
  if (attempt.tried == stamp.digest) {
    const bool is_due = now - attempt.tried_at >= absl::Microseconds(options.load_retry_interval_micros);
    const bool has_tries = options.max_num_load_retries < 0 || attempt.retries < options.max_num_load_retries;
    if (attempt.status.ok() || !is_due || !has_tries) return attempt.status;
    ++attempt.retries;
  } else {
    // The disk's clock may be ahead of ours. At the start there is nothing to displace, and every moment counts.
    if (!is_first_look_ && now - std::min(stamp.changed, attempt.seen_at) < QuietTime(options)) {
      if (attempt.tried == 0) versions_.Report(version, Status::START);
      is_waiting_for_files_ = true;
      return absl::OkStatus();
    }
    attempt.retries = 0;
  }

  versions_.Report(version, Status::LOADING);
  attempt.status = OrOutOfMemory([&] { return Load(setup, version, path, stamp.digest); });
  attempt.tried = stamp.digest;
  attempt.tried_at = absl::Now();
  CountLoad(setup.name, attempt.status);
  if (attempt.status.ok()) {
    Log("model '", setup.name, "' version ", version, " is live, after ", absl::ToInt64Milliseconds(absl::Now() - now),
        " ms, from ", path);
  } else {
    versions_.Report(version, Status::END, attempt.status);
    is_waiting_for_files_ |= absl::IsAborted(attempt.status);
    malloc_trim(0);
  }
  return attempt.status;
}

absl::Status Watcher::Load(const ModelSetup& setup, int64_t version, const std::string& path, size_t digest) {
  HR_ASSIGN_OR_RETURN(std::shared_ptr<Servable> servable, Servable::Load(settings_, setup.name, version, path));
  HR_RETURN_IF_ERROR(WarmUp(servable, setup.base_path));
  if (StampOf(path).digest != digest) return absl::AbortedError("Its files changed while it was loaded");
  if (SharedServable replaced = versions_.Add(std::move(servable))) retired_.push_back(std::move(replaced));
  return absl::OkStatus();
}

void Watcher::UnloadAllBut(const std::set<int64_t>& kept) {
  for (const auto& [version, servable] : versions_.live()) {
    if (kept.contains(version)) continue;
    retired_.push_back(versions_.Remove(version));
    attempts_.erase(version);
  }
}

// It is done here, so that no request waits for it.
void Watcher::FreeRetired() {
  const size_t freed = std::erase_if(retired_, [&](SharedServable& servable) {
    if (servable.use_count() > 1) return false;
    const int64_t version = servable->version;
    Log(servable->Label(), versions_.live().contains(version) ? " has been replaced" : " is unloaded");
    servable.reset();
    if (!attempts_.contains(version)) versions_.Report(version, Status::END);
    return true;
  });
  if (freed > 0) malloc_trim(0);
}

}  // namespace hr::serving
