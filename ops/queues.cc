// The ops on the queue from which the replicas of a SyncReplicasOptimizer take their tokens.
#include <algorithm>
#include <limits>

#include "ops/fifo.h"
#include "ops/meeting_places.h"

namespace hr::ops {
namespace {

absl::StatusOr<Fifo*> FifoInput(const RunContext& run) { return ObjectInput<Fifo>(run, 0, "a queue"); }

absl::StatusOr<Fifo*> FifoInput(const RunContext& run, const std::vector<DType>& dtypes) {
  HR_ASSIGN_OR_RETURN(Fifo * fifo, FifoInput(run));
  HR_REQUIRE(fifo->type().dtypes == dtypes, "the queue's components have other types");
  return fifo;
}

Fifo::Type TypeOfQueue(const Node& node) {
  return {node.attr<std::vector<DType>>("component_types"), node.attr<std::vector<Shape>>("shapes"),
          std::max<int64_t>(node.attr<int64_t>("capacity"), -1), !node.attr<std::string>("shared_name").empty()};
}

absl::StatusOr<Shape> HandleShape(ShapeContext& c) {
  const Fifo::Type type = TypeOfQueue(c.node());
  HR_REQUIRE(!type.dtypes.empty(), "a queue needs at least one component");
  HR_REQUIRE(type.shapes.empty() ||
                 (type.shapes.size() == type.dtypes.size() && std::ranges::all_of(type.shapes, &Shape::known)),
             "attr 'shapes' must be empty, or give all the sizes of each component");
  return Shape();
}

// A new chief finds the queue that the last one closed. TensorFlow passes over the attr that is for this.
absl::StatusOr<Kernel> PrepareHandle(PrepareContext& c) {
  return [type = TypeOfQueue(c.node()), fifo = FindMeetingPlace<Fifo>(c, "queue"),
          reopens = !c.attr<std::string>("_reopened_by").empty()](RunContext& run) {
    HR_RETURN_IF_ERROR(fifo->Declare(type));
    if (reopens) fifo->Reopen();
    SetHandle(run, 0, fifo);
    return absl::OkStatus();
  };
}

void MayWait(Op& op) { op.Optional("timeout_ms", int64_t{-1}); }

absl::StatusOr<Shape> CheckTimeout(const ShapeContext& c) {
  HR_REQUIRE(c.attr<int64_t>("timeout_ms") == -1, "attr 'timeout_ms' must be -1. Give the run a timeout.");
  return Shape();
}

absl::StatusOr<Shape> PushManyShape(ShapeContext& c) {
  HR_REQUIRE(c.num_inputs() > 1, "it needs at least one component");
  for (int i = 1; i < c.num_inputs(); ++i) {
    HR_RETURN_IF_ERROR(c.RequireMinRank(i, 1));
    HR_REQUIRE(c.input(i).dim(0).CouldBe(c.input(1).dim(0)),
               "its components differ in their numbers of rows: ", c.input(1), " and ", c.input(i));
  }
  HR_REQUIRE(c.input(1).dim(0).size() <= std::numeric_limits<int32_t>::max(), "no queue holds so many items");
  return CheckTimeout(c);
}

template <bool kMany>
absl::StatusOr<Kernel> PreparePush(PrepareContext& c) {
  std::vector<Shape> shapes;
  for (int i = 1; i < c.num_inputs(); ++i) shapes.push_back(c.input(i));
  return [dtypes = c.attr<std::vector<DType>>("Tcomponents"), shapes](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Fifo * fifo, FifoInput(run, dtypes));
    std::vector<Fifo::Item> items(kMany ? shapes[0][0] : 1);
    for (int i = 0; i < dtypes.size(); ++i) {
      HR_ASSIGN_OR_RETURN(const Tensor whole, KeepItem(run, i + 1, dtypes[i], shapes[i]));
      const Shape part = kMany ? shapes[i].Sub(1) : shapes[i];
      const std::vector<Shape>& declared = fifo->type().shapes;
      HR_REQUIRE(declared.empty() || part == declared[i], "component ", i, " has shape ", part,
                 ", but the queue holds ", declared[i]);
      for (int64_t row = 0; row < items.size(); ++row)
        items[row].push_back(whole.View(part, row * part.num_elements()));
    }
    return fifo->Push(std::move(items), StopOf(run));
  };
}

absl::Status PopShapes(ShapeContext& c) {
  const Node& source = *c.node().inputs()[0].node;
  std::vector<Shape> shapes;
  if (source.op_name() == "FIFOQueueV2" && source.status().ok()) shapes = TypeOfQueue(source).shapes;
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i < shapes.size() ? shapes[i] : Shape::Unknown());
  return CheckTimeout(c).status();
}

absl::StatusOr<Kernel> PreparePop(PrepareContext& c) {
  return [dtypes = c.attr<std::vector<DType>>("component_types")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Fifo * fifo, FifoInput(run, dtypes));
    HR_ASSIGN_OR_RETURN(Fifo::Item item, fifo->Pop(StopOf(run)));
    for (int i = 0; i < item.size(); ++i) SetOutput(run, i, std::move(item[i]));
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareClose(PrepareContext& c) {
  return [cancels = c.attr<bool>("cancel_pending_enqueues")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Fifo * fifo, FifoInput(run));
    fifo->Close(cancels);
    return absl::OkStatus();
  };
}

absl::Status GiveSize(RunContext& run) {
  HR_ASSIGN_OR_RETURN(Fifo * fifo, FifoInput(run));
  SetOutput(run, 0, Tensor::Scalar(static_cast<int32_t>(fifo->size())));
  return absl::OkStatus();
}

const RegisteredOp kQueueOps[] = {
    MeetingOp("FIFOQueueV2", "-> handle: resource")
        .Required<std::vector<DType>>("component_types")
        .Optional("shapes", std::vector<Shape>())
        .Optional("capacity", int64_t{-1})
        .Optional("_reopened_by", std::string())
        .With(DeclaresMeetingPlace)
        .ShapeRule(HandleShape)
        .Cpu(PrepareHandle),
    MeetingOp("QueueEnqueueV2", "handle: resource, components: Tcomponents... ->")
        .With(MayWait)
        .ShapeRule(CheckTimeout)
        .Cpu(PreparePush<false>),
    MeetingOp("QueueEnqueueManyV2", "handle: resource, components: Tcomponents... ->")
        .With(MayWait)
        .ShapeRule(PushManyShape)
        .Cpu(PreparePush<true>),
    MeetingOp("QueueDequeueV2", "handle: resource -> components: component_types...")
        .With(MayWait)
        .ShapesRule(PopShapes)
        .Cpu(PreparePop),
    MeetingOp("QueueCloseV2", "handle: resource ->").Optional("cancel_pending_enqueues", false).Cpu(PrepareClose),
    MeetingOp("QueueSizeV2", "handle: resource -> size: int32").ShapeRule(Scalar).Cpu(Simply(GiveSize)),
};

}  // namespace
}  // namespace hr::ops
