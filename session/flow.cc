// What While and If become in a program: steps that run routines.
#include "graph/device_work.h"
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
  FlowKernel(PrepareContext& c, int first_feed) : feeds_(c, first_feed), queue_(QueueOf(c)) {
    for (int i = 0; i < c.num_outputs(); ++i) shapes_.push_back(c.output(i));
    const Preparation& preparation = Preparation::Of(c);
    services_ = {preparation.threads, preparation.constants, preparation.resources, preparation.winograd};
    for (int side = 0; side < 2; ++side)
      routines_[side] = static_cast<Routine*>(BodiesOf(c.node())->compiled[side].get());
  }

  Routine::Activation Activate(int side) const { return {*routines_[side], services_}; }

  std::vector<Tensor> Feeds(const RunContext& run) const { return feeds_(run); }

  absl::Status Finish(RunContext& run, absl::Span<const Tensor> results) const {
    for (int i = 0; i < shapes_.size(); ++i) {
      // The plan counts on these shapes, and a task has only its client's word for them.
      HR_REQUIRE(shapes_[i].CouldBe(results[i].shape()), "result ", i, " has shape ", results[i].shape(), ", and not ",
                 shapes_[i]);
      Queue* home = HomeInFlow(results[i].dtype(), queue_);
      const bool lent = results[i].buffer().use_count() == 0;
      HR_ASSIGN_OR_RETURN(Tensor result, lent ? CloneOn(home, results[i], Purpose::kTensor) : results[i]);
      SetOutput(run, i, std::move(result));
    }
    return absl::OkStatus();
  }

 private:
  Lender feeds_;
  std::vector<Shape> shapes_;  // of the outputs
  Queue* queue_;
  Services services_;
  std::array<Routine*, 2> routines_ = {};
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
    Turn turn = {&node, /*repeats=*/true, 0};
    const DeviceWork::Inside inside(*Preparation::StateOf(run).devices, turn);
    for (;; ++turn.number) {
      const absl::StatusOr<std::vector<Tensor>> answer = condition.Run(feeds, run);
      if (!answer.ok()) return turn.Note(answer.status());
      HR_RETURN_IF_ERROR(CheckCondition((*answer)[0].shape()));
      if (!*(*answer)[0].data<bool>()) return flow.Finish(run, feeds);
      absl::StatusOr<std::vector<Tensor>> next = body.Run(feeds, run);
      if (!next.ok()) return turn.Note(next.status());
      std::ranges::move(*next, feeds.begin());
    }
  };
}

absl::StatusOr<Kernel> PrepareBranch(PrepareContext& c) {
  HR_RETURN_IF_ERROR(CheckCondition(c.input(0)));
  return [flow = FlowKernel(c, 1), &node = c.node()](RunContext& run) -> absl::Status {
    const bool condition = *run.input<bool>(0);
    const Turn turn = {&node, /*repeats=*/false, condition ? 1 : 0};
    const DeviceWork::Inside inside(*Preparation::StateOf(run).devices, turn);
    Routine::Activation branch = flow.Activate(condition ? 0 : 1);
    const absl::StatusOr<std::vector<Tensor>> results = branch.Run(flow.Feeds(run), run);
    return results.ok() ? flow.Finish(run, *results) : turn.Note(results.status());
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
