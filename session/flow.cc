// What While and If become in a program: steps that run routines.
#include "graph/held.h"
#include "graph/op_record.h"
#include "session/place.h"
#include "session/routine.h"

namespace hr {
namespace {

// What both kernels know beforehand.
class FlowKernel {
 public:
  // The inputs from `first_feed` on are the routines' feeds.
  FlowKernel(PrepareContext& c, int first_feed)
      : first_feed_(first_feed), num_outputs_(c.num_outputs()), queue_(QueueOf(c)) {
    const Preparation& preparation = Preparation::Of(c);
    services_ = {preparation.threads, preparation.constants, preparation.resources, preparation.winograd};
    for (int side = 0; side < 2; ++side)
      routines_[side] = static_cast<Routine*>(BodiesOf(c.node())->compiled[side].get());
    for (int i = first_feed; i < c.num_inputs(); ++i) feeds_.emplace_back(c.input_type(i), c.input(i));
  }

  Routine::Activation Activate(int side) const { return {*routines_[side], services_}; }

  std::vector<Tensor> Feeds(const RunContext& run) const {
    std::vector<Tensor> feeds;
    feeds.reserve(feeds_.size());
    for (int i = first_feed_; const auto& [dtype, shape] : feeds_) feeds.push_back(Lend(run, i++, dtype, shape));
    return feeds;
  }

  absl::Status Finish(RunContext& run, absl::Span<const Tensor> results) const {
    for (int i = 0; i < num_outputs_; ++i) {
      Queue* home = HomeInFlow(results[i].dtype(), queue_);
      const bool lent = results[i].buffer().use_count() == 0;
      HR_ASSIGN_OR_RETURN(Tensor result, lent ? CloneOn(home, results[i], Purpose::kTensor) : results[i]);
      SetOutput(run, i, std::move(result));
    }
    return absl::OkStatus();
  }

 private:
  int first_feed_;
  int num_outputs_;
  Queue* queue_;
  Services services_;
  std::array<Routine*, 2> routines_ = {};
  std::vector<std::pair<DType, Shape>> feeds_;
};

absl::Status CheckCondition(const Shape& shape) {
  HR_REQUIRE(shape.num_elements() == 1, "the condition must be one bool, but has shape ", shape);
  return absl::OkStatus();
}

// The first feeds are the loop's variables. The condition sees their last values too, which checks their shapes.
absl::StatusOr<Kernel> PrepareLoop(PrepareContext& c) {
  return [flow = FlowKernel(c, 0), &node = c.node()](RunContext& run) -> absl::Status {
    Routine::Activation condition = flow.Activate(0), body = flow.Activate(1);
    std::vector<Tensor> feeds = flow.Feeds(run);
    for (int64_t iteration = 0;; ++iteration) {
      const auto failed = [&](const absl::Status& status) {
        return AddLine(status, absl::StrCat("in iteration ", iteration, " of ", Label(node)));
      };
      const absl::StatusOr<std::vector<Tensor>> answer = condition.Run(feeds, run);
      if (!answer.ok()) return failed(answer.status());
      HR_RETURN_IF_ERROR(CheckCondition((*answer)[0].shape()));
      if (!*(*answer)[0].data<bool>()) return flow.Finish(run, feeds);
      absl::StatusOr<std::vector<Tensor>> next = body.Run(feeds, run);
      if (!next.ok()) return failed(next.status());
      std::ranges::move(*next, feeds.begin());
    }
  };
}

absl::StatusOr<Kernel> PrepareBranch(PrepareContext& c) {
  HR_RETURN_IF_ERROR(CheckCondition(c.input(0)));
  return [flow = FlowKernel(c, 1), &node = c.node()](RunContext& run) -> absl::Status {
    const bool condition = *run.input<bool>(0);
    Routine::Activation branch = flow.Activate(condition ? 0 : 1);
    const absl::StatusOr<std::vector<Tensor>> results = branch.Run(flow.Feeds(run), run);
    if (results.ok()) return flow.Finish(run, *results);
    return AddLine(results.status(), absl::StrCat("in the ", condition ? "true" : "false", " branch of ", Label(node)));
  };
}

Op FlowOp(std::string_view name, std::string_view signature, KernelFactory kernel) {
  return Op(name, signature)
      .Required<internal::Attachment>("bodies")
      .Stateful()
      .With(ListsOutputShapes)
      .With(HoldsOutputs)
      .Cpu(std::move(kernel));
}

const RegisteredOp kLoop = FlowOp("_Loop", "input: T... -> output: Tout...", PrepareLoop);
const RegisteredOp kBranch = FlowOp("_Branch", "cond: bool, input: T... -> output: Tout...", PrepareBranch);

}  // namespace
}  // namespace hr
