// The ops behind headrace.distribute. A collective is two of them, so that a run can compute while it is under way.
// Each may be on any device, whatever the other ranks do.
#include <algorithm>

#include "distributed/collectives/ranks.h"
#include "graph/device_work.h"
#include "graph/op_record.h"
#include "graph/plugin.h"

HR_PLUGIN();

namespace hr::collectives {
namespace {

// A run that was stopped reports only that. Polling a copy lets the error also say which rank was awaited.
Stop CopyOfStop(const RunContext& run) { return *Preparation::StateOf(run).stop; }

absl::StatusOr<Kernel> PrepareJoin(PrepareContext& c) {
  return [timeout = std::chrono::milliseconds(c.attr<int64_t>("timeout_in_ms"))](RunContext& run) {
    Ranks& ranks = Ranks::Get();
    HR_RETURN_IF_ERROR(ranks.Join(timeout, *Preparation::StateOf(run).stop));
    *run.output<int32_t>(0) = ranks.rank();
    *run.output<int32_t>(1) = ranks.size();
    return absl::OkStatus();
  };
}

const RegisteredOp kJoinRanks = Op("JoinRanks", " -> rank: int32, size: int32")
                                    .Required<int64_t>("timeout_in_ms")
                                    .Stateful()
                                    .NoGradient()
                                    .ShapeRule([](ShapeContext&) { return Shape(); })
                                    .Cpu(PrepareJoin);

Kind KindOf(const NodeContext& c) {
  const std::string& kind = c.attr<std::string>("kind");
  return kind == "sum"         ? Kind::kSum
         : kind == "mean"      ? Kind::kMean
         : kind == "min"       ? Kind::kMin
         : kind == "max"       ? Kind::kMax
         : kind == "broadcast" ? Kind::kBroadcast
                               : Kind::kGather;
}

absl::StatusOr<Shape> StartShape(ShapeContext& c) {
  const Kind kind = KindOf(c);
  HR_REQUIRE(c.num_inputs() > 0 && c.attr<std::vector<std::string>>("labels").size() == c.num_inputs(),
             "it needs at least one input, and a label for each");
  const DTypeSet allowed = kind == Kind::kBroadcast || kind == Kind::kGather ? kNumbers | DTypeSet{kBool}
                           : kind == Kind::kMean                             ? DTypeSet{kFloat, kDouble}
                                                                             : DTypeSet{kFloat, kDouble} | kIndexTypes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    HR_REQUIRE(allowed.contains(c.input_type(i)), "input ", i, " is ", c.input_type(i), ", but must be one of ",
               allowed.ToString());
    if (kind == Kind::kGather) {
      HR_RETURN_IF_ERROR(c.RequireMinRank(i, 1));
      HR_REQUIRE(Shape({c.input(i).dim(0)}).CouldBe({c.input(0).dim(0)}),
                 "its inputs differ in their numbers of rows: ", c.input(0), " and ", c.input(i));
    } else {
      HR_REQUIRE(c.input_type(i) == c.input_type(0), "its inputs must have one type");
    }
  }
  return Shape();
}

std::shared_ptr<const Terms> TermsOf(const NodeContext& c) {
  std::vector<Terms::Item> items;
  items.reserve(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i)
    items.push_back({c.attr<std::vector<std::string>>("labels")[i], c.input_type(i), c.input(i)});
  std::string name = absl::StrCat("the ", c.attr<std::string>("kind"), " '", c.attr<std::string>("title"), "'");
  return std::make_shared<const Terms>(Terms::Of(KindOf(c), std::move(name), std::move(items)));
}

std::vector<const void*> InputsOf(const RunContext& run, const Terms& terms) {
  std::vector<const void*> inputs(terms.items.size());
  for (int i = 0; i < inputs.size(); ++i) inputs[i] = run.input(i);
  return inputs;
}

absl::Status Start(RunContext& run, absl::FunctionRef<absl::StatusOr<std::shared_ptr<Collective>>(int)> make) {
  HR_ASSIGN_OR_RETURN(std::shared_ptr<Collective> collective, Ranks::Get().Start(make));
  SetHandle(run, 0, std::move(collective));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareStart(PrepareContext& c) {
  Queue* queue = QueueOf(c);
  if (queue == nullptr) {
    return [terms = TermsOf(c)](RunContext& run) {
      return Start(run, [&](int ranks) { return Collective::Make(terms, InputsOf(run, *terms), ranks); });
    };
  }
  Nccl* nccl = Ranks::Get().nccl();
  HR_ASSIGN_OR_RETURN(const uint64_t identity, GpuSide::IdentityOf(queue->device(), nccl));
  return [terms = TermsOf(c), queue, nccl, identity](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(std::unique_ptr<GpuSide> gpu, GpuSide::Pack(terms, InputsOf(run, *terms), *queue, nccl));
    // What has been computed from bad data must not reach the other ranks.
    const internal::RunState& state = Preparation::StateOf(run);
    HR_RETURN_IF_ERROR(state.devices->Check(*state.stop));
    HR_RETURN_IF_ERROR(queue->Wait(*state.stop));
    return Start(run, [&](int ranks) { return Collective::MakeOnGpu(terms, std::move(gpu), identity, ranks); });
  };
}

// The ranks compare the title, and each input's label, type and shape. Their nodes may have different names.
void HasTerms(Op& op) {
  op.Required<std::string>("title").Required<std::vector<std::string>>("labels").Stateful().NoGradient();
}

const RegisteredOp kStartCollective =
    Op("StartCollective", "inputs: T... -> handle: resource")
        .Choice("kind", {"sum", "mean", "min", "max", "broadcast", "gather"})
        .With(HasTerms)
        .With(HoldsOutputs)
        .ShapeRule(StartShape)
        .Cpu(PrepareStart)
        .With(RunsOnGpuIf([](const Node& node) { return node.attr<std::string>("kind") != "gather"; }))
        .With(KeepsOnHost({"handle"}));

// Null stands for the host.
absl::StatusOr<Tensor> Move(Tensor tensor, Queue* from, Queue* to) {
  if (from == to) return tensor;
  if (from != nullptr) {
    HR_ASSIGN_OR_RETURN(tensor, from->CopyOut(tensor));
  }
  if (to == nullptr) return tensor;
  HR_ASSIGN_OR_RETURN(Tensor moved, to->Allocate(tensor.dtype(), tensor.shape(), Purpose::kTensor));
  if (moved.num_bytes() > 0) HR_RETURN_IF_ERROR(to->Upload(tensor.raw(), moved.raw(), moved.num_bytes()));
  return moved;
}

absl::StatusOr<Kernel> PrepareAwait(PrepareContext& c) {
  std::vector<std::pair<DType, Shape>> promised;
  promised.reserve(c.num_outputs());
  for (int i = 0; i < c.num_outputs(); ++i) promised.emplace_back(c.output_type(i), c.output(i));
  return [promised = std::move(promised), queue = QueueOf(c)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Collective * collective, ObjectInput<Collective>(run, 0, "a collective"));
    Stop stop = CopyOfStop(run);
    HR_RETURN_IF_ERROR(Ranks::Get().Await(*collective, stop));
    std::vector<Tensor> results = std::exchange(collective->results(), {});
    HR_REQUIRE(results.size() == promised.size(), collective->name(), " has ", results.size(),
               " results left, and not ", promised.size());
    for (int i = 0; i < results.size(); ++i) {
      const auto& [dtype, shape] = promised[i];
      HR_REQUIRE(results[i].dtype() == dtype && shape.CouldBe(results[i].shape()), "result ", i, " of ",
                 collective->name(), " is ", results[i].dtype(), results[i].shape(), ", and not ", dtype, shape);
      HR_ASSIGN_OR_RETURN(Tensor result, Move(std::move(results[i]), collective->home(), queue));
      SetOutput(run, i, std::move(result));
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kAwaitCollective = Op("AwaitCollective", "handle: resource -> outputs: Tout...")
                                          .Stateful()
                                          .NoGradient()
                                          .With(HoldsOutputs)
                                          .With(ListsOutputShapes)
                                          .Cpu(PrepareAwait)
                                          .With(RunsOnGpu)
                                          .With(KeepsOnHost({"handle"}));

Values StartAndAwait(Rewrite& r) {
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const Value input : r.node().inputs()) {
    dtypes.push_back(input.dtype());
    shapes.push_back(input.shape());
  }
  const Value handle = r.Add("StartCollective", r.node().inputs(), AttrsOf(r.node()));
  return r.AddAll("AwaitCollective", {handle}, {{"Tout", dtypes}, {"output_shapes", shapes}});
}

// Both in one, as stored graphs may have it.
const RegisteredOp kRunCollective = Op("RunCollective", "inputs: T... -> outputs: T...")
                                        .Choice("kind", {"sum", "mean", "min", "max", "broadcast"})
                                        .With(HasTerms)
                                        .ShapesRule([](ShapeContext& c) {
                                          for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, c.input(i));
                                          return StartShape(c).status();
                                        })
                                        .Lower(StartAndAwait);

}  // namespace
}  // namespace hr::collectives
