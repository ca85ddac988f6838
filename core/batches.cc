#include "core/batches.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace hr {

absl::StatusOr<bool> Batches::Start(Batch batch) {
  const std::shared_ptr<const Recording> recording =
      batch.recordable && batch.commands.size() > 1 ? FindRecording(batch.commands) : nullptr;
  batch.kept.push_back(recording);
  const std::vector<Command>& commands = under_way_.emplace_back(std::move(batch)).commands;
  HR_RETURN_IF_ERROR(recording != nullptr ? stream_->Replay(*recording) : stream_->Submit(commands));
  return recording != nullptr;
}

absl::StatusOr<bool> Batches::HasFinished(int64_t batch) {
  if (batch <= finished_) return true;
  HR_ASSIGN_OR_RETURN(const bool finished, stream_->HasFinished(batch));
  for (; finished && finished_ < batch; ++finished_) under_way_.pop_front();
  return finished;
}

std::shared_ptr<const Recording> Batches::FindRecording(const std::vector<Command>& commands) {
  constexpr size_t kMostKnown = 256;
  const size_t hash = absl::HashOf(commands);
  const auto found = std::ranges::find(known_, hash, &Known::hash);
  if (found == known_.end()) {
    if (known_.size() == kMostKnown) known_.pop_back();
    known_.push_front({.hash = hash});
    return nullptr;
  }
  known_.splice(known_.begin(), known_, found);
  if (found->commands != commands) *found = {hash, commands, stream_->Record(commands).value_or(nullptr)};
  return found->recording;
}

}  // namespace hr
