// The ops on accumulators, in which the replicas of a SyncReplicasOptimizer join their gradients.
#include "ops/accumulator.h"
#include "ops/meeting_places.h"

namespace hr::ops {
namespace {

enum class Kind : uint8_t { kDense, kSparse };

absl::StatusOr<Accumulator*> AccumulatorInput(const RunContext& run) {
  return ObjectInput<Accumulator>(run, 0, "an accumulator");
}

absl::StatusOr<Accumulator*> AccumulatorInput(const RunContext& run, Kind kind, DType dtype) {
  HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run));
  const Accumulator::Type& type = accumulator->type();
  HR_REQUIRE(type.is_sparse == (kind == Kind::kSparse), "the accumulator is ", type.is_sparse ? "sparse" : "dense");
  HR_REQUIRE(type.dtype == dtype, "the accumulator holds ", type.dtype, ", and not ", dtype);
  return accumulator;
}

absl::StatusOr<Shape> TakesScalar(ShapeContext& c) { return c.WithRank(1, 0); }

template <Kind kKind>
void Declares(Op& op) {
  op.Type("dtype", kFloats)
      .Required<Shape>("shape")
      .Choice("reduction_type", {"MEAN", "SUM"})
      .With(DeclaresMeetingPlace)
      .ShapeRule([](ShapeContext& c) { return c.node().op_name().starts_with('_') ? Shape() : Shape({2}); })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        const Accumulator::Type type = {c.attr<DType>("dtype"), c.attr<Shape>("shape"), kKind == Kind::kSparse,
                                        c.attr<std::string>("reduction_type") == "MEAN"};
        const auto accumulator =
            FindMeetingPlace<Accumulator>(c, type.is_sparse ? "sparse accumulator" : "accumulator");
        return [type, accumulator](RunContext& run) {
          SetHandle(run, 0, accumulator);
          return accumulator->Declare(type);
        };
      });
}

void AddsDense(Op& op) {
  op.Type("dtype", kFloats).ShapeRule(TakesScalar).Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
    return [dtype = c.input_type(2), shape = c.input(2)](RunContext& run) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run, Kind::kDense, dtype));
      return accumulator->Add(*run.input<int64_t>(1), {Lend(run, 2, dtype, shape)});
    };
  });
}

absl::StatusOr<Shape> AddRowsShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
  HR_RETURN_IF_ERROR(c.RequireMinRank(3, 1));
  HR_REQUIRE(c.input(2).dim(0).CouldBe(c.input(3).dim(0)), "there are ", c.input(2).dim(0), " indices for ",
             c.input(3).dim(0), " rows");
  return TakesScalar(c);
}

absl::StatusOr<Kernel> PrepareAddRows(PrepareContext& c) {
  return [dtype = c.input_type(3), indices = c.input(2), rows = c.input(3), rank = c.input(4).num_elements(),
          has_shape = c.attr<bool>("has_known_shape")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run, Kind::kSparse, dtype));
    if (const Shape& declared = accumulator->type().shape; has_shape && declared.rank() > 0) {
      const Shape whole(absl::MakeConstSpan(run.input<int64_t>(4), std::min<int64_t>(rank, declared.rank())));
      HR_REQUIRE(declared.CouldBe(whole), "the accumulator has shape ", declared, ", but the gradient ", whole);
    }
    return accumulator->Add(*run.input<int64_t>(1), {Lend(run, 3, dtype, rows), Lend(run, 2, kInt64, indices)});
  };
}

void AddsRows(Op& op) {
  op.Type("dtype", kFloats).Required<bool>("has_known_shape").ShapeRule(AddRowsShape).Cpu(PrepareAddRows);
}

absl::StatusOr<Shape> TakeShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  const Node& source = *c.node().inputs()[0].node;
  const bool is_declared = source.op_name().ends_with("ConditionalAccumulator") && source.status().ok();
  return is_declared ? source.attr<Shape>("shape") : Shape::Unknown();
}

void TakesDense(Op& op) {
  op.Type("dtype", kFloats).ShapeRule(TakeShape).Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
    return [dtype = c.output_type()](RunContext& run) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run, Kind::kDense, dtype));
      HR_ASSIGN_OR_RETURN(Accumulator::Gradient taken, accumulator->Take(*run.input<int32_t>(1), StopOf(run)));
      SetOutput(run, 0, std::move(taken.values));
      return absl::OkStatus();
    };
  });
}

absl::StatusOr<Kernel> PrepareTakeRows(PrepareContext& c) {
  return [dtype = c.output_type(1)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run, Kind::kSparse, dtype));
    HR_ASSIGN_OR_RETURN(Accumulator::Gradient taken, accumulator->Take(*run.input<int32_t>(1), StopOf(run)));
    const Shape& declared = accumulator->type().shape;
    Ints sizes = taken.values.shape().sizes();
    sizes[0] = declared.rank() > 0 ? declared[0] : -1;
    SetOutput(run, 0, std::move(taken.indices));
    SetOutput(run, 1, std::move(taken.values));
    SetOutput(run, 2, FromInts(kInt64, {std::ssize(sizes)}, sizes));
    return absl::OkStatus();
  };
}

void TakesRows(Op& op) {
  op.Type("dtype", kFloats).Cpu(PrepareTakeRows).ShapesRule([](ShapeContext& c) {
    for (int i = 0; i < 3; ++i) c.set_output(i, Shape::OfRank(i == 1 ? -1 : 1));
    return c.RequireRank(1, 0);
  });
}

void SetsStep(Op& op) {
  op.ShapeRule(TakesScalar).Cpu(Simply([](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run));
    accumulator->SetStep(*run.input<int64_t>(1));
    return absl::OkStatus();
  }));
}

void Counts(Op& op) {
  op.ShapeRule(Scalar).Cpu(Simply([](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Accumulator * accumulator, AccumulatorInput(run));
    SetOutput(run, 0, Tensor::Scalar(accumulator->count()));
    return absl::OkStatus();
  }));
}

// Registers an op whose handle is a string, its form for resources, which the sparse ones lack, and the op that runs in
// the place of both: TensorFlow takes either handle to have two elements. `before` and `after` are the signature around
// the handle.
struct Forms {
  Forms(const std::string& name, std::string_view before, std::string_view after, void (*declare)(Op&)) noexcept {
    const auto form = [&](std::string_view prefix, std::string_view handle) {
      return MeetingOp(absl::StrCat(prefix, name), absl::StrCat(before, "handle: ", handle, after)).With(declare);
    };
    [[maybe_unused]] const RegisteredOp forms[] = {form("", "ref string").With(RunsAs("_" + name)),
                                                   form("_", "resource")};
    if (!name.starts_with("Sparse")) [[maybe_unused]]
      const RegisteredOp resource = form("Resource", "resource").With(RunsAs("_" + name));
  }
};

const Forms kAccumulatorOps[] = {
    {"ConditionalAccumulator", "-> ", "", Declares<Kind::kDense>},
    {"AccumulatorApplyGradient", "", ", local_step: int64, gradient: dtype ->", AddsDense},
    {"AccumulatorTakeGradient", "", ", num_required: int32 -> average: dtype", TakesDense},
    {"AccumulatorSetGlobalStep", "", ", new_global_step: int64 ->", SetsStep},
    {"AccumulatorNumAccumulated", "", " -> num_accumulated: int32", Counts},
    {"SparseConditionalAccumulator", "-> ", "", Declares<Kind::kSparse>},
    {"SparseAccumulatorApplyGradient", "",
     ", local_step: int64, gradient_indices: int64, gradient_values: dtype, gradient_shape: int64 ->", AddsRows},
    {"SparseAccumulatorTakeGradient", "", ", num_required: int32 -> indices: int64, values: dtype, shape: int64",
     TakesRows},
};

}  // namespace
}  // namespace hr::ops
