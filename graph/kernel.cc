#include "graph/kernel.h"

#include <algorithm>
#include <limits>

#include "absl/time/clock.h"
#include "core/elements.h"
#include "core/memory.h"
#include "core/stop.h"
#include "core/thread_pool.h"
#include "graph/infer.h"
#include "graph/observer.h"
#include "graph/op_record.h"
#include "graph/prepare.h"

namespace hr {

std::optional<Ints> NodeContext::ints(int i) const {
  return value(i) != nullptr ? std::optional(ToInts(*value(i))) : std::nullopt;
}

absl::StatusOr<Shape> ShapeContext::WithRank(int i, int rank) const {
  if (!input(i).has_rank()) return Shape::OfRank(rank);
  HR_REQUIRE(input(i).rank() == rank, "'", InputArg(node_, i).name, "' must have rank ", rank, ", but has shape ",
             input(i));
  return input(i);
}

absl::Status ShapeContext::RequireMinRank(int i, int rank) const {
  HR_REQUIRE(!input(i).has_rank() || input(i).rank() >= rank, "'", InputArg(node_, i).name, "' must have rank ", rank,
             " or more, but has shape ", input(i));
  return absl::OkStatus();
}

absl::StatusOr<Shape> ShapeContext::SpelledShape(int i) const {
  if (input(i).rank() != 0) HR_RETURN_IF_ERROR(RequireRank(i, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> sizes, PartialInts::Read(*this, i));
  if (!sizes) return Shape::Unknown();
  for (const int64_t size : *sizes) {
    HR_REQUIRE(size >= 0 || (size == kUnknownElement && !value(i)), "'", InputArg(node_, i).name,
               "' holds the negative size ", size);
  }
  return PartialInts::WithNames(*this, i, Shape(*sizes));
}

void ShapeContext::set_value(int i, Tensor value) {
  HR_CHECK(value.dtype() == output_type(i));
  outputs_[i].shape = value.shape();
  outputs_[i].value = std::move(value);
}

int PrepareContext::threads() const { return preparation_.threads; }

int64_t PrepareContext::Reserve(Dim bytes) {
  const int64_t offset = preparation_.result.scratch_bytes;
  preparation_.result.scratch_bytes = ((offset + bytes + (kAlignment - 1)) / kAlignment * kAlignment).size();
  return offset;
}

void PrepareContext::View(int output, int input, int64_t offset) {
  preparation_.result.views.resize(num_outputs());
  preparation_.result.views[output] = {input, offset};
}

absl::Status RunContext::AllocateOutput(int i, DType dtype, Shape shape) {
  const int slot = state_.outputs[i];
  HR_ASSIGN_OR_RETURN(state_.tensors[slot], Tensor::Allocate(dtype, std::move(shape)));
  state_.data[slot] = state_.tensors[slot].raw();
  return absl::OkStatus();
}

void RunContext::ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t, int)> fn) {
  constexpr int64_t kShortestTask = 10'000;    // cycles: any less, and handing it over costs more than it saves
  constexpr int64_t kLongestTask = 4'000'000;  // any more, and a stop is noticed late
  constexpr int kTasksPerThread = 4;           // so that a thread that starts late can be relieved
  if (count == 0) return;
  int64_t work = 0;
  if (__builtin_mul_overflow(count, cost, &work)) work = std::numeric_limits<int64_t>::max();
  if (work < 2 * kShortestTask) return fn(0, count, 0);
  const int threads = state_.threads;
  int64_t tasks = std::min<int64_t>(work / kShortestTask, threads == 1 ? 1 : threads * kTasksPerThread);
  tasks = std::max(tasks, work / kLongestTask);
  tasks = std::min(count, tasks > threads ? tasks / threads * threads : tasks);
  if (tasks <= 1) return fn(0, count, 0);
  const int64_t share = count / tasks, extra = count % tasks;
  const auto start = [&](int64_t task) { return task * share + task * extra / tasks; };
  const bool timed = state_.observer != nullptr && state_.observer->worked;
  ForkJoin(tasks, threads, [&](int64_t task, int worker) {
    if (worker == 0 && Stopped()) return false;
    const absl::Time began = timed ? absl::Now() : absl::Time();
    fn(start(task), start(task + 1), worker);
    if (timed) state_.observer->worked(worker, began, absl::Now());
    return true;
  });
}

bool RunContext::Stopped() { return state_.stop->Poll(); }

}  // namespace hr
