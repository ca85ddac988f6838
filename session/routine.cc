#include "session/routine.h"

#include "graph/provenance.h"
#include "session/environment.h"

namespace hr {
namespace {

// A fault that was found before the run knows no sizes but the declared ones.
absl::Status WithFeeds(const absl::Status& fault, absl::Span<const Tensor> feeds) {
  std::vector<TensorInfo> infos;
  for (const Tensor& feed : feeds) infos.push_back({feed.dtype(), feed.shape()});
  return AddLine(fault, infos.empty() ? "" : "when the inside was given " + Listed(Pointers(infos)));
}

}  // namespace

Routine::Activation::Activation(Routine& routine, const Services& services) : routine_(routine), services_(services) {
  const std::lock_guard lock(routine.mutex_);
  if (routine.idle_.empty()) routine.idle_.push_back(std::make_unique<Frame>(/*nested=*/true));
  frame_ = std::move(routine.idle_.back());
  routine.idle_.pop_back();
}

Routine::Activation::~Activation() {
  if (std::uncaught_exceptions() > 0) return;  // its frame may hold what the run left
  if (arena_.block != nullptr) routine_.arenas_->Return(std::move(arena_));
  const std::lock_guard lock(routine_.mutex_);
  routine_.idle_.push_back(std::move(frame_));
}

absl::StatusOr<std::vector<Tensor>> Routine::Activation::Run(absl::Span<const Tensor> feeds, const RunContext& outer) {
  const auto feed = [&](int i) -> const Tensor& { return feeds[i]; };
  if (!routine_.program_.ok()) return WithFeeds(routine_.program_.status(), feeds);
  if (frame_->plan() == nullptr || !frame_->plan()->Suits(feed)) HR_RETURN_IF_ERROR(Adopt(feed));
  if (const int64_t bytes = frame_->plan()->arena_bytes; arena_.block == nullptr || arena_.bytes < bytes) {
    arena_ = {};
    HR_ASSIGN_OR_RETURN(arena_, routine_.arenas_->Take(bytes));
  }
  const internal::RunState& state = Preparation::StateOf(outer);
  return frame_->Run(feed, arena_.data(), *state.stop, *state.devices, state.observer);
}

absl::Status Routine::Activation::Adopt(FeedReader feed) {
  std::shared_ptr<const Plan> plan = routine_.plans_.Find(feed);
  if (plan == nullptr) {
    std::shared_ptr<const Program> program = *routine_.program_;
    for (int i = 0; i < program->num_feeds(); ++i) {
      HR_REQUIRE(program->slots[i].shape().CouldBe(feed(i).shape()), "loop variable '", program->slots[i].node->name(),
                 "' has the shape invariant ", program->slots[i].shape(), ", but has come to have shape ",
                 feed(i).shape());
    }
    plan = MakePlan(std::move(program), feed, services_);
    if (Debugging(Debug::kPlans)) Log(plan->ToString());
    routine_.plans_.Add(plan);
  }
  HR_RETURN_IF_ERROR(plan->CheckMemory());
  frame_->Adopt(std::move(plan));
  return absl::OkStatus();
}

}  // namespace hr
