// The ops behind headrace.distribute. A collective is two of them, so that a run can compute while it is under way. On
// a GPU, whose one queue allows no such overlap, it is a single op. A rank may use either form, whatever the others do.
#include <algorithm>

#include "core/elements.h"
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
    *run.output<bool>(2) = ranks.nccl() != nullptr;
    return absl::OkStatus();
  };
}

const RegisteredOp kJoinRanks = Op("JoinRanks", " -> rank: int32, size: int32, has_nccl: bool")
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

absl::StatusOr<std::shared_ptr<Collective>> StartOnHost(const std::shared_ptr<const Terms>& terms, RunContext& run) {
  std::vector<const void*> inputs(terms->items.size());
  for (int i = 0; i < inputs.size(); ++i) inputs[i] = run.input(i);
  return Ranks::Get().Start([&](int ranks) { return Collective::Make(terms, inputs, ranks); });
}

absl::StatusOr<Kernel> PrepareStart(PrepareContext& c) {
  return [terms = TermsOf(c)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(std::shared_ptr<Collective> collective, StartOnHost(terms, run));
    SetHandle(run, 0, std::move(collective));
    return absl::OkStatus();
  };
}

// The ranks compare the title, and each input's label, type and shape. Their nodes may have different names.
void HasTerms(Op& op) {
  op.Required<std::string>("title").Required<std::vector<std::string>>("labels").Stateful().NoGradient();
}

const RegisteredOp kStartCollective = Op("StartCollective", "inputs: T... -> handle: resource")
                                          .Choice("kind", {"sum", "mean", "min", "max", "broadcast", "gather"})
                                          .With(HasTerms)
                                          .With(HoldsOutputs)
                                          .ShapeRule(StartShape)
                                          .Cpu(PrepareStart);

absl::StatusOr<Kernel> PrepareAwait(PrepareContext& c) {
  std::vector<std::pair<DType, Shape>> promised;
  promised.reserve(c.num_outputs());
  for (int i = 0; i < c.num_outputs(); ++i) promised.emplace_back(c.output_type(i), c.output(i));
  return [promised = std::move(promised)](RunContext& run) -> absl::Status {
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
      SetOutput(run, i, std::move(results[i]));
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kAwaitCollective = Op("AwaitCollective", "handle: resource -> outputs: Tout...")
                                          .Stateful()
                                          .NoGradient()
                                          .With(HoldsOutputs)
                                          .With(ListsOutputShapes)
                                          .Cpu(PrepareAwait);

absl::Status RunOnHost(const std::shared_ptr<const Terms>& terms, RunContext& run) {
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Collective> collective, StartOnHost(terms, run));
  Stop stop = CopyOfStop(run);
  HR_RETURN_IF_ERROR(Ranks::Get().Await(*collective, stop));
  for (int i = 0; const Tensor& result : collective->results())
    CopyElements(result.dtype(), result.raw(), run.output(i++), result.num_elements());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareRun(PrepareContext& c) {
  Queue* queue = QueueOf(c);
  if (queue == nullptr) return [terms = TermsOf(c)](RunContext& run) { return RunOnHost(terms, run); };
  Nccl* nccl = Ranks::Get().nccl();
  HR_ASSIGN_OR_RETURN(const uint64_t identity, GpuSide::IdentityOf(queue->device(), nccl));
  return [terms = TermsOf(c), queue, nccl, identity](RunContext& run) -> absl::Status {
    // What has been computed from bad data must not reach the other ranks. And the work so far, as a batch without
    // NCCL's, can be replayed.
    const internal::RunState& state = Preparation::StateOf(run);
    HR_RETURN_IF_ERROR(state.devices->Check(*state.stop));
    HR_RETURN_IF_ERROR(queue->Wait(*state.stop));
    std::vector<void*> buffers;
    for (int i = 0; const Terms::Item& item : terms->items) {
      const bool is_empty = item.shape.num_elements() == 0;
      buffers.push_back(is_empty ? nullptr : const_cast<void*>(run.input(i)));
      buffers.push_back(is_empty ? nullptr : run.output(i));
      ++i;
    }
    GpuSide gpu(terms, *queue, std::move(buffers), nccl);
    HR_ASSIGN_OR_RETURN(const std::shared_ptr<Collective> collective, Ranks::Get().Start([&](int ranks) {
      return Collective::MakeOnGpu(terms, gpu, identity, ranks);
    }));
    Stop stop = CopyOfStop(run);
    HR_RETURN_IF_ERROR(Ranks::Get().Await(*collective, stop));
    return gpu.Upload(collective->results());
  };
}

const RegisteredOp kRunCollective = Op("RunCollective", "inputs: T... -> outputs: T...")
                                        .Choice("kind", {"sum", "mean", "min", "max", "broadcast"})
                                        .With(HasTerms)
                                        .ShapesRule([](ShapeContext& c) {
                                          for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, c.input(i));
                                          return StartShape(c).status();
                                        })
                                        .Cpu(PrepareRun)
                                        .With(RunsOnGpu);

}  // namespace
}  // namespace hr::collectives
