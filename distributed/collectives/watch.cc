#include "distributed/collectives/watch.h"

#include <algorithm>
#include <utility>

#include "absl/time/time.h"

namespace hr::collectives {
namespace {

constexpr int kTag = 0;
constexpr int kTicksPerBeat = 5;

bool IsNews(const Report& now, const Report& before) {
  return now.code != before.code || now.lost != before.lost || now.all_ended != before.all_ended;
}

}  // namespace

void Report::Fail(const absl::Status& status) {
  if (code != absl::StatusCode::kOk) return;
  code = status.code();
  status.message().copy(message.data(), message.size() - 1);
}

void Report::Merge(const Report& other) {
  slowest = std::ranges::min(slowest, other.slowest, {}, &Progress::started);
  first_ended = std::ranges::min(first_ended, other.first_ended, {}, &Progress::started);
  all_ended &= other.all_ended;
  lost |= other.lost;
  if (other.code != absl::StatusCode::kOk) Fail(other.failure());
}

// A fifth of the timeout is left for the news to spread.
Watch::Watch(const Mpi& mpi, Clock::duration timeout)
    : mpi_(mpi),
      longest_silence_(timeout * 4 / 5),
      period_(std::min<Clock::duration>(std::chrono::milliseconds(20), timeout / 50)) {
  for (int rank = 0; rank < mpi.size; ++rank) {
    if ((rank == 0) != (mpi.rank == 0)) peers_.push_back({.rank = rank, .heard = {.slowest = {0, rank}}});
  }
}

void Watch::Tick(Report own) {
  const Clock::time_point now = Clock::now();
  // Time in which this process stood still, as when the whole job was suspended, does not count against the others.
  const Clock::duration passed = std::min(now - last_tick_, longest_silence_ / 4);
  last_tick_ = now;
  for (Peer& peer : peers_) peer.silence += passed;

  own.sender = mpi_.rank;
  const auto lose = [&](const absl::Status& status) {
    all_.lost = true;
    all_.Fail(status);
  };
  const absl::Status received = Receive();
  const Report before = all_;
  all_ = own;
  all_.lost |= before.lost;
  all_.code = before.code;
  all_.message = before.message;
  all_.Fail(own.failure());
  if (!received.ok()) lose(received);
  for (const Peer& peer : peers_) {
    all_.Merge(peer.heard);
    if (peer.silence < longest_silence_) continue;
    lose(absl::UnavailableError(absl::StrCat("rank ", peer.rank, " has been silent for ",
                                             absl::FormatDuration(absl::FromChrono(longest_silence_)),
                                             ": it is dead, frozen or cut off")));
  }

  const bool due = now >= next_beat_;
  if (due) next_beat_ = now + kTicksPerBeat * period_;
  if (const absl::Status sent = Send(mpi_.rank == 0 ? all_ : own, due); !sent.ok()) lose(sent);
}

absl::Status Watch::Receive() {
  while (!closing_) {
    if (receiving_ == nullptr) {
      HR_RETURN_IF_ERROR(mpi_.Check(
          mpi_.irecv(&incoming_, sizeof(Report), mpi_.byte, Mpi::kAnySource, kTag, mpi_.world, &receiving_)));
    }
    HR_ASSIGN_OR_RETURN(const bool arrived, mpi_.Done(receiving_));
    if (!arrived) break;
    Peer& peer = peers_[mpi_.rank == 0 ? incoming_.sender - 1 : 0];
    peer.heard = incoming_;
    peer.silence = {};
  }
  return absl::OkStatus();
}

// A peer that takes nothing in is sent nothing more, and one that fails does not keep the news from the others.
absl::Status Watch::Send(const Report& report, bool due) {
  absl::Status status;
  for (Peer& peer : peers_) {
    if ((!due || closing_) && !IsNews(report, peer.sent)) continue;
    const absl::StatusOr<bool> free = mpi_.Done(peer.sending);
    status.Update(free.status());
    if (!free.value_or(false)) continue;
    peer.sent = report;
    status.Update(
        mpi_.Check(mpi_.isend(&peer.sent, sizeof(Report), mpi_.byte, peer.rank, kTag, mpi_.world, &peer.sending)));
  }
  return status;
}

bool Watch::Close() {
  if (!std::exchange(closing_, true) && receiving_ != nullptr) mpi_.cancel(&receiving_);
  const auto told = [&](Peer& peer) { return peer.sent.all_ended && mpi_.Done(peer.sending).value_or(true); };
  return mpi_.Done(receiving_).value_or(true) && std::ranges::all_of(peers_, told);
}

}  // namespace hr::collectives
