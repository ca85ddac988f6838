#include "data/threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "core/await.h"
#include "core/denormals.h"
#include "session/session_state.h"

namespace hr::data {
namespace {

using std::chrono::milliseconds;

// No lock guards these, so a fork cannot leave one locked.
std::atomic<int> working = 0;
std::atomic<int> halts = 0;  // that have been asked for
std::atomic<bool> exiting = false;
std::atomic<int> generation = 0;
thread_local bool is_ours = false;

void BeginWork() {
  for (++working; halts > 0; ++working) {
    --working;
    while (halts > 0) std::this_thread::sleep_for(milliseconds(exiting ? 1000 : 1));
  }
}

// A thread that takes longer is waiting for Python's lock, or is in Python.
void Halt(milliseconds patience) {
  ++halts;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (working > (is_ours ? 1 : 0) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void InChild() {
  working = is_ours ? 1 : 0;
  halts = exiting ? 1 : 0;
  ++generation;
}

void WatchProcess() {
  [[maybe_unused]] static const bool watching = [] {
    pthread_atfork([] { Halt(milliseconds(100)); }, [] { --halts; }, InChild);
    return std::atexit(HaltThreads) == 0;
  }();
}

struct Job {
  std::shared_ptr<SessionState> session;
  std::shared_ptr<Resources> client;
  absl::AnyInvocable<void()> work;  // what it holds goes first
};

void Serve(std::unique_ptr<Job> job) {
  pthread_setname_np(pthread_self(), "headrace data");
  [[maybe_unused]] const FlushDenormals flush;
  is_ours = true;
  BeginWork();
  {
    const Running running(job->session, &job->client);
    job->work();
  }
  job = nullptr;
  --working;
}

}  // namespace

absl::StatusOr<Patron> Patron::Current() {
  const Running* running = Running::Current();
  if (running == nullptr) return absl::UnimplementedError("an input pipeline runs only in a session");
  const std::shared_ptr<Resources> client = running->client();
  Patron patron;
  patron.session_ = running->session();
  patron.client_ = client;
  patron.state_ = running->session().get();
  patron.own_ = client != nullptr ? client.get() : &patron.state_->resources;
  return patron;
}

absl::Status Patron::StartThread(absl::AnyInvocable<void()> work) const {
  auto job = std::make_unique<Job>(session_.lock(), client_.lock(), std::move(work));
  if (job->session == nullptr) return SessionClosed();
  WatchProcess();
  // Signals are for the program's own threads.
  sigset_t all, saved;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved);
  absl::Status status;
  try {
    std::thread(Serve, std::move(job)).detach();
  } catch (const std::system_error& error) {
    status = absl::ResourceExhaustedError(absl::StrCat("cannot start a thread: ", error.what()));
  }
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  return status;
}

void HaltIfAsked() {
  if (halts.load(std::memory_order_relaxed) == 0 || !is_ours) return;
  --working;
  BeginWork();
}

Resting::Resting() {
  if (is_ours) --working;
}

Resting::~Resting() {
  if (is_ours) BeginWork();
}

absl::Status AwaitThreads(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Stop& stop,
                          absl::FunctionRef<bool()> done) {
  if (done()) return absl::OkStatus();
  absl::Status status;
  {
    const Resting resting;
    status = Await(changed, lock, stop, [&] { return done() || exiting; });
    lock.unlock();  // it may halt now
  }
  lock.lock();
  return !status.ok() || done() ? status : absl::CancelledError("the process is exiting");
}

int Generation() { return generation; }

void HaltThreads() {
  if (!exiting.exchange(true)) Halt(milliseconds(1000));
}

}  // namespace hr::data
