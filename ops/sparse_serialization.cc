// Sparse tensors as three strings, each a serialized TensorProto, so that they can be sliced and batched as dense ones
// are.
#include <algorithm>
#include <array>
#include <string>

#include "graph/tensor_bytes.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

using Parts = std::array<Tensor, 3>;

absl::Status Serialize(const Parts& parts, std::string* to) {
  for (const Tensor& part : parts) {
    HR_ASSIGN_OR_RETURN(*to++, SerializeTensorProto(part));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareSerialize(PrepareContext& c) {
  return [sparse = Sparse(c)](RunContext& run) {
    return Serialize({Tensor::Borrow(kInt64, {sparse.count(), sparse.rank()}, run.input(0)),
                      Tensor::Borrow(sparse.dtype(), {sparse.count()}, run.input(1)),
                      Tensor::Borrow(kInt64, {sparse.rank()}, run.input(2))},
                     run.output<std::string>());
  };
}

absl::StatusOr<Kernel> PrepareSerializeRows(PrepareContext& c) {
  return [sparse = Sparse(c)](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(sparse.CheckBounds(run));
    const int64_t rows = sparse.shape(run)[0], rank = sparse.rank() - 1;
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kString, {rows, 3}));
    std::vector<std::vector<int64_t>> entries(rows);
    for (int64_t i = 0; i < sparse.count(); ++i) entries[sparse.index(run, i)[0]].push_back(i);
    for (int64_t row = 0; row < rows && !run.Stopped(); ++row) {
      const int64_t count = std::ssize(entries[row]);
      HR_ASSIGN_OR_RETURN(const Tensor indices, Tensor::Allocate(kInt64, {count, rank}));
      HR_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(sparse.dtype(), {count}));
      for (int64_t place = 0; const int64_t i : entries[row]) {
        std::ranges::copy(sparse.index(run, i).subspan(1), indices.data<int64_t>() + place * rank);
        CopyElements(sparse.dtype(), sparse.value(run, i), values.View({}, place++).raw(), 1);
      }
      const Tensor shape = Tensor::Borrow(kInt64, {rank}, sparse.shape(run).data() + 1);
      HR_RETURN_IF_ERROR(Serialize({indices, values, shape}, run.output<std::string>() + 3 * row));
    }
    return absl::OkStatus();
  };
}

Op Serializing(std::string_view name) {
  return Op(name, "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> serialized_sparse: out_type")
      .Type("T", kAllTypes)
      .Type("out_type", {kString}, kString)
      .NoGradient();
}

const RegisteredOp kSerialize = Serializing("SerializeSparse")
                                    .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                      HR_RETURN_IF_ERROR(CheckSparse(c).status());
                                      return Shape({3});
                                    })
                                    .Cpu(PrepareSerialize);

const RegisteredOp kSerializeRows = Serializing("SerializeManySparse")
                                        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                          HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
                                          HR_REQUIRE(sizes.rank.size() != 0, "a scalar has no rows");
                                          return Shape({Dim(), 3});
                                        })
                                        .Cpu(PrepareSerializeRows);

absl::StatusOr<Parts> Parse(const std::string* from, DType dtype) {
  Parts parts;
  for (Tensor& part : parts) {
    HR_ASSIGN_OR_RETURN(part, ParseTensorProto(*from++));
  }
  const auto& [indices, values, shape] = parts;
  HR_REQUIRE(values.dtype() == dtype, "the values are ", values.dtype(), ", but ", dtype, " is expected");
  HR_REQUIRE(indices.dtype() == kInt64 && shape.dtype() == kInt64 && values.shape().rank() == 1 &&
                 shape.shape().rank() == 1 && indices.shape() == Shape({values.num_elements(), shape.num_elements()}),
             "the parts do not make a sparse tensor: they are ", indices.dtype(), indices.shape(), ", ", dtype,
             values.shape(), " and ", shape.dtype(), shape.shape());
  return parts;
}

// The result has the axes of the input but the last, and then those of the largest tensor.
absl::StatusOr<Kernel> PrepareDeserialize(PrepareContext& c) {
  return [outer = c.input(0).Sub(0, c.input(0).rank() - 1), dtype = c.output_type(1)](RunContext& run) -> absl::Status {
    std::vector<Parts> tensors(outer.num_elements());
    for (size_t i = 0; i < tensors.size(); ++i) {
      HR_ASSIGN_OR_RETURN(tensors[i], Parse(run.input<std::string>(0) + 3 * i, dtype));
    }
    const int64_t rank = tensors[0][2].num_elements();
    Ints shape = outer.sizes(), index(outer.rank() + rank);
    shape.resize(index.size());
    const Ints strides = Strides(outer);
    Entries entries(dtype, std::ssize(index));
    for (int64_t place = 0; const auto& [indices, values, sizes] : tensors) {
      HR_REQUIRE(sizes.num_elements() == rank, "the sparse tensors have ranks ", rank, " and ", sizes.num_elements());
      for (int axis = 0; axis < outer.rank(); ++axis) index[axis] = place / strides[axis] % outer[axis];
      for (int axis = outer.rank(); const int64_t size : sizes.values<int64_t>()) {
        shape[axis] = place == 0 ? size : std::max(shape[axis], size);
        ++axis;
      }
      for (int64_t i = 0; i < values.num_elements(); ++i) {
        std::copy_n(indices.data<int64_t>() + i * rank, rank, index.begin() + outer.rank());
        entries.Add(index, static_cast<const char*>(values.raw()) + i * SizeOf(dtype));
      }
      ++place;
    }
    HR_RETURN_IF_ERROR(entries.Write(run, 0, 1));
    return EmitInts(run, 2, kInt64, shape);
  };
}

const RegisteredOp kDeserialize =
    Op("DeserializeSparse",
       "serialized_sparse: Tserialized -> sparse_indices: int64, sparse_values: dtype, sparse_shape: int64")
        .Type("dtype", kAllTypes)
        .Type("Tserialized", {kString}, kString)
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
          HR_REQUIRE(c.input(0).dim(-1).CouldBe(3) && c.input(0).num_elements() != 0,
                     "it takes one or more triples of strings, but has shape ", c.input(0));
          SetSparse(c, {});
          return absl::OkStatus();
        })
        .Cpu(PrepareDeserialize)
        .NoGradient();

}  // namespace
}  // namespace hr::ops
