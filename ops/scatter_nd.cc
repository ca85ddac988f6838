// Ops that write slices into a new tensor, at indices of several coordinates. The slices are applied in order.
#include <algorithm>
#include <functional>
#include <string>

#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"
#include "ops/indices.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// A vector of indices has one coordinate in each.
Dim DepthOf(const Shape& indices) { return indices.rank() == 1 ? 1 : indices.dim(-1); }

absl::StatusOr<Shape> ScatteredShape(const ShapeContext& c, const Shape& whole, int indices_input) {
  const Shape &indices = c.input(indices_input), &updates = c.input(indices_input + 1);
  HR_RETURN_IF_ERROR(c.RequireMinRank(indices_input, 1));
  const Dim depth = DepthOf(indices);
  if (!whole.has_rank() || !depth.known()) return whole;
  HR_REQUIRE(depth.size() <= whole.rank(), "indices of ", depth, " coordinates are too long for shape ", whole);
  const Shape wanted =
      (indices.rank() == 1 ? Shape(indices) : indices.Sub(0, -1)).Append(whole.Sub(static_cast<int>(depth.size())));
  HR_REQUIRE(wanted.CouldBe(updates), "'updates' must have shape ", wanted, " for indices of shape ", indices, " into ",
             whole, ", but has shape ", updates);
  return whole;
}

// Applies `count` elements to as many.
using Apply = void (*)(DType dtype, const void* from, void* to, int64_t count);

template <class Operation, class Types = NumberTypes>
Apply Combining(DType dtype) {
  return Dispatch<Types>(dtype, []<class T>() -> Apply {
    return [](DType, const void* from, void* to, int64_t count) {
      T* sums = static_cast<T*>(to);
      std::transform(sums, sums + count, static_cast<const T*>(from), sums, Operation());
    };
  });
}

// The sum of bools is their disjunction, and that of strings their concatenation.
Apply Adding(DType dtype) {
  return Combining<std::plus<>, Joined<NumberAndBoolTypes, internal::TypeList<std::string>>>(dtype);
}

// Starts from input 0 if that is not the indices, and otherwise from zeros.
absl::StatusOr<Kernel> PrepareScatter(PrepareContext& c, int indices_input, Apply apply, gpu::Combine combine) {
  const int depth = static_cast<int>(DepthOf(c.input(indices_input)).size());
  if (QueueOf(c) != nullptr)
    return gpu::PrepareScatter(
        c, {combine, indices_input, indices_input + 1, depth, indices_input == 0 ? gpu::kNull : gpu::In(0)});
  const int64_t length = c.output().Sub(depth).num_elements(),
                count = c.input(indices_input + 1).num_elements() / length;
  return Dispatch<IndexTypes>(c.input_type(indices_input), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type(), limits = c.output().Sub(0, depth)](RunContext& run) {
      const Index* indices = run.input<Index>(indices_input);
      HR_RETURN_IF_ERROR(CheckIndices(indices, count, limits));
      if (indices_input == 0) {
        FillElements(dtype, nullptr, run.output(), limits.num_elements() * length);
      } else {
        CopyElements(dtype, run.input(0), run.output(), limits.num_elements() * length);
      }
      const int64_t bytes = length * SizeOf(dtype);
      for (int64_t i = 0; i < count; ++i)
        apply(dtype, run.input<char>(indices_input + 1) + i * bytes,
              run.output<char>() + SliceNumber(indices, i, limits) * bytes, length);
      return absl::OkStatus();
    };
  });
}

bool SuitsGpu(const Node& node) {
  const Shape& indices = node.inputs()[node.op_name() == "ScatterNd" ? 0 : 1].shape();
  return gpu::kNumberTypes.contains(node.output().dtype()) && gpu::HasFewCoordinates(indices, node.output().shape());
}

// The slices of `whole` that the updates went to.
Value Picked(Value whole, Value indices) {
  if (indices.shape().rank() > 1) return Build("GatherNd", {whole, indices});
  const Value ones = Build("Fill", {Stack({Cast(Equal(RankOf(indices), 1), kInt32)}), 1});
  return Build("GatherNd", {whole, Reshape(indices, Concat({ShapeOf(indices), ones}, 0))});
}

Value Picked(const GradContext& g, int indices_input) { return Picked(g.dy(), g.input(indices_input)); }

const RegisteredOp kScatterNd =
    Op("ScatterNd", "indices: Tindices, updates: T, shape: Tindices -> output: T")
        .Type("Tindices", kIndexTypes)
        .DecidedBy({"shape"})
        .With(RunsOnGpuIf(SuitsGpu))
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape whole, c.SpelledShape(2));
          return ScatteredShape(c, whole, 0);
        })
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) { return PrepareScatter(c, 0, Adding(c.output_type()), gpu::Combine::kSum); })
        .Gradient([](const GradContext& g) { return Grads{{}, Picked(g, 0)}; });

Op TensorScatter(std::string_view name) {
  return Op(name, "tensor: T, indices: Tindices, updates: T -> output: T")
      .Type("Tindices", kIndexTypes)
      .With(RunsOnGpuIf(SuitsGpu))
      .ShapeRule([](ShapeContext& c) { return ScatteredShape(c, c.input(0), 1); });
}

const RegisteredOp kTensorScatterUpdate =
    TensorScatter("TensorScatterUpdate")
        .Cpu([](PrepareContext& c) { return PrepareScatter(c, 1, CopyElements, gpu::Combine::kReplace); })
        .Gradient([](const GradContext& g) {
          return Grads{Build("TensorScatterUpdate", {g.dy(), g.input(1), ZerosLike(g.input(2))}), {}, Picked(g, 1)};
        });

const RegisteredOp kTensorScatterAdd =
    TensorScatter("TensorScatterAdd")
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) { return PrepareScatter(c, 1, Adding(c.output_type()), gpu::Combine::kSum); })
        .Gradient([](const GradContext& g) { return Grads{g.grad(), {}, Picked(g, 1)}; });

const RegisteredOp kTensorScatterSub =
    TensorScatter("TensorScatterSub")
        .Type("T", kNumbers)
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return PrepareScatter(c, 1, Combining<std::minus<>>(c.output_type()), gpu::Combine::kSubtract);
        })
        .Gradient([](const GradContext& g) { return Grads{g.grad(), {}, -Picked(g, 1)}; });

// NaN if either is.
template <class Beats>
struct Extreme {
  template <class T>
  T operator()(T old, T given) const {
    return Beats()(given, old) || given != given ? given : old;
  }
};

// All that equal the result share its gradient.
Grads ExtremeGradient(const GradContext& g) {
  const Value indices = g.input(1), kept = Cast(Equal(g.input(0), g.output()), g.output().dtype());
  const Value taken = Cast(Equal(g.input(2), Picked(g.output(), indices)), g.output().dtype());
  const Value share = g.dy() / Build("TensorScatterAdd", {kept, indices, taken});
  return {share * kept, {}, Picked(share, indices) * taken};
}

template <class Beats>
Op ScatterExtreme(std::string_view name) {
  return TensorScatter(name).Type("T", kReals).HalvesInFloat().Gradient(ExtremeGradient).Cpu([](PrepareContext& c) {
    return PrepareScatter(c, 1, Combining<Extreme<Beats>, RealTypes>(c.output_type()),
                          Beats()(1, 0) ? gpu::Combine::kMax : gpu::Combine::kMin);
  });
}

const RegisteredOp kTensorScatterMax = ScatterExtreme<std::greater<>>("TensorScatterMax");
const RegisteredOp kTensorScatterMin = ScatterExtreme<std::less<>>("TensorScatterMin");

absl::StatusOr<Shape> SparseToDenseShape(ShapeContext& c) {
  const Shape& indices = c.input(0);
  HR_ASSIGN_OR_RETURN(Shape shape, c.SpelledShape(1));
  HR_RETURN_IF_ERROR(c.RequireRank(3, 0));
  if (!indices.has_rank()) return shape;
  const Dim count = indices.rank() > 0 ? indices.dim(0) : 1, depth = indices.rank() > 1 ? indices.dim(1) : 1;
  HR_REQUIRE(indices.rank() <= 2 && depth.CouldBe(shape.rank()), "indices of shape ", indices,
             " do not name elements of shape ", shape);
  HR_REQUIRE(c.input(2).CouldBe({}) || c.input(2).CouldBe({count}), "there are values of shape ", c.input(2), " for ",
             count, " indices");
  return shape;
}

absl::StatusOr<Kernel> PrepareSparseToDense(PrepareContext& c) {
  return Dispatch<IndexTypes>(c.input_type(0), [&]<class Index>() -> Kernel {
    return [dtype = c.output_type(), shape = c.output(), count = c.input(0).rank() > 0 ? c.input(0)[0] : 1,
            step = c.input(2).rank() * SizeOf(c.output_type()),
            sorted = c.attr<bool>("validate_indices")](RunContext& run) {
      const Index* indices = run.input<Index>(0);
      HR_RETURN_IF_ERROR(CheckIndices(indices, count, shape));
      FillElements(dtype, run.input(3), run.output(), shape.num_elements());
      for (int64_t i = 0, last = -1; i < count; ++i) {
        const int64_t place = SliceNumber(indices, i, shape);
        HR_REQUIRE(!sorted || place > last, "indices[", i, "] is ", place == last ? "repeated" : "out of order");
        CopyElements(dtype, run.input<char>(2) + i * step, run.output<char>() + place * SizeOf(dtype), 1);
        last = place;
      }
      return absl::OkStatus();
    };
  });
}

Grads SparseToDenseGradient(const GradContext& g) {
  const Value picked = Build("GatherNd", {g.dy(), Reshape(g.input(0), Stack({-1, RankOf(g.output())}))});
  const Value unset =
      Build("SparseToDense", {g.input(0), g.input(1), 0, 1}, AttrsNamed(g.node(), {"T", "validate_indices"}));
  return {{}, {}, Unbroadcast(picked, g.input(2)), FillGradient(g.dy(), unset, g.input(3))};
}

const RegisteredOp kSparseToDense =
    Op("SparseToDense",
       "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T -> dense: T")
        .Type("Tindices", kIndexTypes)
        .Optional("validate_indices", true)
        .DecidedBy({"output_shape"})
        .ShapeRule(SparseToDenseShape)
        .Cpu(PrepareSparseToDense)
        .Gradient(SparseToDenseGradient);

}  // namespace
}  // namespace hr::ops
