#include "core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/denormals.h"

namespace hr {
namespace {

using Task = absl::FunctionRef<bool(int64_t, int)>;

// Longer than the gaps between the steps of a run, and between the runs of a tight loop.
constexpr std::chrono::microseconds kSpinTime(500);

// Spins until `done()`, or gives up after some microseconds.
template <class Done>
bool SpinBriefly(Done done) {
  for (int i = 0; i < 512; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return false;
}

class Pool {
 public:
  // Returns false, having done nothing, if another job is running.
  bool TryRun(int64_t count, int threads, Task task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    Grow(threads);
    for (int i = 0; i < threads; ++i) {
      lanes_[i].next.store(count * i / threads, std::memory_order_relaxed);
      lanes_[i].end = count * (i + 1) / threads;
    }
    task_ = &task;
    abandoned_.store(false, std::memory_order_relaxed);
    threads_.store(threads, std::memory_order_relaxed);
    gate_.store(++jobs_ * kJob + kOpen);
    if (sleepers_.load() > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    Work(0);
    // The caller waits only for those who came in, so a worker that is slow to wake delays nobody.
    gate_.fetch_sub(kOpen);
    while (!SpinBriefly([&] { return gate_.load() % kOpen == 0; })) std::this_thread::yield();
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // The gate holds the job's number, whether workers may still come in, and how many are inside.
  static constexpr uint64_t kOpen = uint64_t{1} << 15;
  static constexpr uint64_t kJob = kOpen * 2;

  // Each thread starts on its own share, so that it meets the same part of a tensor in step after step.
  struct alignas(64) Lane {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void Grow(int threads) {
    if (started_ >= threads) return;
    // Signals are for the program's own threads.
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    try {
      for (; started_ < threads; ++started_) std::thread(&Pool::Serve, this, started_).detach();
    } catch (const std::system_error&) {
      started_ = kMaxThreads;  // those that did start take over the other lanes
    }
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  }

  void Work(int worker) {
    const int threads = threads_.load(std::memory_order_relaxed);
    if (worker >= threads) return;
    for (int i = 0; i < threads; ++i) {
      Lane& lane = lanes_[(worker + i) % threads];
      while (lane.next.load(std::memory_order_relaxed) < lane.end && !abandoned_.load(std::memory_order_relaxed)) {
        const int64_t index = lane.next.fetch_add(1, std::memory_order_relaxed);
        if (index < lane.end && !(*task_)(index, worker)) abandoned_.store(true, std::memory_order_relaxed);
      }
    }
  }

  void AwaitJobAfter(uint64_t job, int worker) {
    const auto wanted = [&] { return gate_.load() / kJob != job && worker < threads_.load(std::memory_order_relaxed); };
    const auto bedtime = std::chrono::steady_clock::now() + kSpinTime;
    do {
      if (SpinBriefly(wanted)) return;
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < bedtime);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, wanted);
    --sleepers_;
  }

  [[noreturn]] void Serve(int worker) {
    pthread_setname_np(pthread_self(), "headrace");
    [[maybe_unused]] const FlushDenormals flush;
    for (uint64_t job = 0;;) {
      AwaitJobAfter(job, worker);
      uint64_t gate = gate_.load();
      while ((gate & kOpen) != 0 && !gate_.compare_exchange_weak(gate, gate + 1)) {
      }
      job = gate / kJob;
      if ((gate & kOpen) == 0) continue;
      Work(worker);
      gate_.fetch_sub(1);
    }
  }

  std::array<Lane, kMaxThreads> lanes_;

  alignas(64) std::atomic<uint64_t> gate_ = 0;
  std::atomic<int> threads_ = 0;
  const Task* task_ = nullptr;

  alignas(64) std::atomic<bool> abandoned_ = false;

  alignas(64) std::atomic<bool> busy_ = false;  // its holder owns the next two
  uint64_t jobs_ = 0;
  int started_ = 1;

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed: its threads run until the process ends. A forked child has none of them, and takes a new pool.
Pool& SharedPool() {
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  return *pool;
}

}  // namespace

void ForkJoin(int64_t count, int threads, Task task) {
  threads = static_cast<int>(std::min<int64_t>({threads, count, kMaxThreads}));
  if (threads > 1 && SharedPool().TryRun(count, threads, task)) return;
  for (int64_t i = 0; i < count && task(i, 0); ++i) {
  }
}

}  // namespace hr
