// Heartbeats, by which a rank that is only slow is told from one that is dead, frozen or cut off. Each rank reports to
// rank 0, which answers with what it knows of them all.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
#include <vector>

#include "distributed/collectives/mpi.h"

namespace hr::collectives {

using Clock = std::chrono::steady_clock;

// What one rank says of itself, or rank 0 of all.
struct Report {
  struct Progress {
    int64_t started = std::numeric_limits<int64_t>::max();  // collectives
    int rank = 0;
  };

  // The first failure stays.
  void Fail(const absl::Status& status);
  absl::Status failure() const { return {code, message.data()}; }
  void Merge(const Report& other);

  int sender = 0;
  Progress slowest;
  Progress first_ended;
  bool all_ended = false;
  bool lost = false;  // some rank cannot be reached
  absl::StatusCode code = absl::StatusCode::kOk;
  std::array<char, 1024> message = {};
};

// Not thread-safe. It must live for ever, since MPI holds its buffers.
class Watch {
 public:
  // All ranks learn of one that falls silent within `timeout`.
  Watch(const Mpi& mpi, Clock::duration timeout);

  // How often Tick is to be called.
  Clock::duration period() const { return period_; }

  // Sends and receives without waiting, and updates all(). `own` needs no `sender`.
  void Tick(Report own);
  const Report& all() const { return all_; }

  // Once all have ended: whether the others have been told so, and nothing is under way any more.
  bool Close();

 private:
  struct Peer {
    int rank;
    Report heard, sent;
    Mpi::Handle sending = nullptr;
    Clock::duration silence = {};
  };

  absl::Status Receive();
  absl::Status Send(const Report& report, bool due);

  const Mpi& mpi_;
  Clock::duration longest_silence_, period_;
  Clock::time_point last_tick_ = Clock::now(), next_beat_;
  std::vector<Peer> peers_;  // all the others for rank 0, and rank 0 for them
  Report incoming_, all_;
  Mpi::Handle receiving_ = nullptr;
  bool closing_ = false;
};

}  // namespace hr::collectives
