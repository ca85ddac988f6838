#include "session/routine.h"

#include "core/memory.h"
#include "session/environment.h"

namespace hr {

Routine::Activation::Activation(Routine& routine, const Services& services) : routine_(routine), services_(services) {
  const std::lock_guard lock(routine.mutex_);
  if (routine.idle_.empty()) routine.idle_.push_back(std::make_unique<Workspace>());
  workspace_ = std::move(routine.idle_.back());
  routine.idle_.pop_back();
}

Routine::Activation::~Activation() {
  if (std::uncaught_exceptions() > 0) return;  // its frame may hold what the run left
  const std::lock_guard lock(routine_.mutex_);
  routine_.idle_.push_back(std::move(workspace_));
}

absl::StatusOr<std::vector<Tensor>> Routine::Activation::Run(absl::Span<const Tensor> feeds, Stop& stop) {
  const auto feed = [&](int i) -> const Tensor& { return feeds[i]; };
  Frame& frame = workspace_->frame;
  if (frame.plan() == nullptr || !frame.plan()->Suits(feed)) HR_RETURN_IF_ERROR(Adopt(feed));
  return frame.Run(feed, workspace_->arena.data(), stop);
}

absl::Status Routine::Activation::Adopt(FeedReader feed) {
  std::shared_ptr<const Plan> plan = routine_.plans_.Find(feed);
  if (plan == nullptr) {
    HR_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program, routine_.program_);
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
  if (Arena& arena = workspace_->arena; arena.block == nullptr || arena.bytes < plan->arena_bytes) {
    HR_ASSIGN_OR_RETURN(arena.block, AllocateBlock(plan->arena_bytes));
    arena.bytes = plan->arena_bytes;
  }
  workspace_->frame.Adopt(std::move(plan));
  return absl::OkStatus();
}

}  // namespace hr
