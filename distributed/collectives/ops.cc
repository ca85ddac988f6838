// The ops behind headrace.distribute. A collective is two of them, so that a run can compute while it is under way.
#include <algorithm>

#include "distributed/collectives/ranks.h"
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

absl::StatusOr<Kernel> PrepareStart(PrepareContext& c) {
  std::vector<Terms::Item> items;
  items.reserve(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i)
    items.push_back({c.attr<std::vector<std::string>>("labels")[i], c.input_type(i), c.input(i)});
  std::string name = absl::StrCat("the ", c.attr<std::string>("kind"), " '", c.attr<std::string>("title"), "'");
  auto terms = std::make_shared<const Terms>(Terms::Of(KindOf(c), std::move(name), std::move(items)));
  return [terms = std::move(terms)](RunContext& run) -> absl::Status {
    std::vector<const void*> inputs(terms->items.size());
    for (int i = 0; i < inputs.size(); ++i) inputs[i] = run.input(i);
    HR_ASSIGN_OR_RETURN(std::shared_ptr<Collective> collective, Ranks::Get().Start(terms, inputs));
    SetHandle(run, 0, std::move(collective));
    return absl::OkStatus();
  };
}

// The ranks compare the title, and each input's label, type and shape. Their nodes may have different names.
const RegisteredOp kStartCollective = Op("StartCollective", "inputs: T... -> handle: resource")
                                          .Choice("kind", {"sum", "mean", "min", "max", "broadcast", "gather"})
                                          .Required<std::string>("title")
                                          .Required<std::vector<std::string>>("labels")
                                          .Stateful()
                                          .NoGradient()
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

}  // namespace
}  // namespace hr::collectives
