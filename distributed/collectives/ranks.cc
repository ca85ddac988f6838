#include "distributed/collectives/ranks.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace hr::collectives {
namespace {

// MPI moves data only while it is asked. A thread that has nothing else to do asks without pause for a while.
constexpr std::chrono::milliseconds kSpin(20);
constexpr std::chrono::microseconds kPause(250);
constexpr std::chrono::seconds kBetweenWarnings(60);

std::string Format(Clock::duration duration) { return absl::FormatDuration(absl::FromChrono(duration)); }

}  // namespace

Ranks& Ranks::Get() {
  static auto* ranks = new Ranks;
  return *ranks;
}

absl::Status Ranks::Join(Clock::duration timeout, Stop& stop) {
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::kApart) {
    HR_ASSIGN_OR_RETURN(mpi_, Mpi::Load());
    HR_ASSIGN_OR_RETURN(nccl_, Nccl::Load());
    phase_ = Phase::kJoining;
    timeout_ = timeout;
    process_ = getpid();
    std::thread(&Ranks::Serve, this).detach();
  }
  for (const Clock::time_point deadline = Clock::now() + timeout; phase_ == Phase::kJoining;) {
    if (Clock::now() >= deadline) {
      return absl::UnavailableError(absl::StrCat("not all ranks have called distribute.init() within ", Format(timeout),
                                                 ". If they need longer to start, raise its timeout_in_ms"));
    }
    changed_.wait_for(lock, std::chrono::milliseconds(10));
    lock.unlock();
    if (stop.Poll()) return stop.status();
    lock.lock();
  }
  return failure_;
}

void Ranks::Serve() {
  Mpi mpi = mpi_;
  const absl::Status status = mpi.Initialize();
  std::unique_lock lock(mutex_);
  mpi_ = mpi;
  failure_ = status;
  phase_ = status.ok() ? Phase::kJoined : Phase::kOver;
  changed_.notify_all();
  if (!status.ok()) return;
  watch_ = std::make_unique<Watch>(mpi_, timeout_);
  // Registered after MPI's own handlers, so that it runs before them.
  on_exit([](int exit_status, void*) { Get().Leave(exit_status); }, nullptr);

  // A rank that fails leaves at once and without finalizing, on which the launcher ends the others.
  for (Clock::time_point next_tick; exit_status_.value_or(0) == 0;) {
    if (waiters_ == 0) Advance();
    if (Clock::now() >= next_tick) {
      Tick();
      next_tick = Clock::now() + watch_->period();
      if (exit_status_ && watch_->all().lost) break;
      if (watch_->all().all_ended && watch_->Close()) {
        phase_ = Phase::kFinalizing;
        changed_.notify_all();
        lock.unlock();
        mpi_.finalize();
        lock.lock();
        break;
      }
    }
    const bool busy = !queue_.empty() && failure_.ok() && waiters_ == 0;
    changed_.wait_until(lock, busy ? Clock::now() + kPause : next_tick);
  }
  if (exit_status_ == 0 && watch_->all().lost) {
    std::fprintf(stderr, "headrace: rank %d ends without the others: %s\n", rank(), watch_->all().message.data());
  }
  phase_ = Phase::kOver;
  failure_.Update(absl::CancelledError("the process is exiting"));
  changed_.notify_all();
}

// A collective stays in the queue while it has an errand, and for good after a failure.
void Ranks::RunErrands() {
  for (std::unique_lock lock(mutex_);; Advance()) {
    has_errand_.wait(lock, [&] { return failure_.ok() && !queue_.empty() && queue_.front()->has_errand(); });
    Collective& collective = *queue_.front();
    lock.unlock();
    const absl::Status status = collective.RunErrand([&] {
      const std::lock_guard asking(mutex_);
      return failure_;
    });
    lock.lock();
    collective.EndErrand();
    failure_.Update(Annotate(status, absl::StrCat("rank ", rank(), " at ", collective.name())));
  }
}

void Ranks::Advance() {
  while (!queue_.empty() && failure_.ok()) {
    Collective& next = *queue_.front();
    if (const Report::Progress& ended = watch_->all().first_ended; ended.started <= next.number) {
      failure_ = absl::UnavailableError(absl::StrCat("rank ", ended.rank, " has ended without running ", next.name(),
                                                     ". All ranks must take the same number of steps"));
      return;
    }
    const absl::StatusOr<bool> complete = next.Advance(mpi_);
    failure_ = complete.status();
    if (next.has_errand()) {
      std::call_once(errands_started_, [this] { std::thread(&Ranks::RunErrands, this).detach(); });
      has_errand_.notify_one();
    }
    if (!complete.value_or(false)) return;
    next.complete = true;
    queue_.pop_front();
  }
}

void Ranks::Tick() {
  Report own = {.slowest = {started_, rank()}, .all_ended = exit_status_ && (queue_.empty() || !failure_.ok())};
  if (own.all_ended) own.first_ended = own.slowest;
  own.Fail(failure_);
  watch_->Tick(own);
  failure_.Update(watch_->all().failure());
  if (!failure_.ok() && nccl_ != nullptr) nccl_->Abort(failure_);
}

void Ranks::Leave(int exit_status) {
  if (getpid() != process_) return;
  std::fflush(nullptr);
  std::unique_lock lock(mutex_);
  exit_status_ = exit_status;
  changed_.notify_all();
  changed_.wait(lock, [&] { return phase_ != Phase::kJoined; });
  changed_.wait_for(lock, timeout_, [&] { return phase_ == Phase::kOver; });
}

absl::StatusOr<std::shared_ptr<Collective>> Ranks::Start(
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<Collective>>(int)> make) {
  if (getpid() != process_) {
    return absl::FailedPreconditionError(
        "this process is not a rank: it has not called distribute.init(), or was forked");
  }
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::kJoining) return absl::FailedPreconditionError("distribute.init() has not succeeded");
  lock.unlock();
  HR_ASSIGN_OR_RETURN(std::shared_ptr<Collective> collective, make(size()));
  lock.lock();
  if (!failure_.ok()) return Raise();
  if (exit_status_) return absl::CancelledError("the process is exiting");
  collective->number = started_++;
  queue_.push_back(collective);
  Advance();
  changed_.notify_all();
  return collective;
}

absl::Status Ranks::Await(Collective& collective, Stop& stop) {
  const Clock::time_point start = Clock::now();
  Clock::time_point next_warning = start + kBetweenWarnings;
  std::unique_lock lock(mutex_);
  ++waiters_;
  for (Advance(); !collective.complete && failure_.ok(); Advance()) {
    const Clock::time_point now = Clock::now();
    if (now >= next_warning) {
      std::fprintf(stderr, "headrace: rank %d has waited for %s %s\n", rank(),
                   Format(std::chrono::floor<std::chrono::seconds>(now - start)).c_str(), Holdup(collective).c_str());
      next_warning += kBetweenWarnings;
    }
    lock.unlock();  // a signal handler of Python's may run in the poll
    if (now - start < kSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kPause);
    }
    const bool stopped = stop.Poll();
    lock.lock();
    if (stopped) {
      failure_.Update({stop.status().code(),
                       absl::StrCat("rank ", rank(), " gave up ", Holdup(collective), ". ", stop.status().message())});
    }
  }
  --waiters_;
  if (!queue_.empty()) changed_.notify_all();
  return stop.status().ok() && collective.complete ? absl::OkStatus() : Raise();
}

// A caller that recovers from kUnavailable by trying again, as a monitored session does, would do so for ever.
absl::Status Ranks::Raise() {
  if (!std::exchange(raised_, true)) return failure_;
  return absl::FailedPreconditionError(
      absl::StrCat("the job must be started again, since a collective has failed: ", failure_.message()));
}

std::string Ranks::Holdup(const Collective& collective) const {
  const Report::Progress& slowest = watch_->all().slowest;
  const bool behind = slowest.started <= collective.number && slowest.rank != rank();
  return absl::StrCat("at ", collective.name(),
                      behind ? absl::StrCat(", which rank ", slowest.rank, " has not reached") : "");
}

}  // namespace hr::collectives
