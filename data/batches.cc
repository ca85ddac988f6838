// Datasets that stack elements, with or without padding, and that take them apart again.
#include "core/elements.h"
#include "data/dataset_op.h"
#include "data/slices.h"

namespace hr::data {
namespace {

struct Padding {
  Shape shape;  // an unknown size is the largest in the batch
  Tensor value;
};

// Copies `from` into the corner of an array of a larger shape.
void CopyToCorner(DType dtype, const char* from, const Shape& inner, char* to, const Shape& outer) {
  if (inner.rank() == 0 || inner.Sub(1) == outer.Sub(1)) return CopyElements(dtype, from, to, inner.num_elements());
  const Shape row = inner.Sub(1), padded_row = outer.Sub(1);
  for (int64_t i = 0; i < inner[0]; ++i) {
    CopyToCorner(dtype, from + i * row.num_elements() * SizeOf(dtype), row,
                 to + i * padded_row.num_elements() * SizeOf(dtype), padded_row);
  }
}

// The shape that each gets in the batch.
absl::StatusOr<Shape> RowShape(const std::vector<Element>& elements, size_t component, const Padding* padding) {
  const Tensor& first = elements[0][component];
  Shape row = padding != nullptr ? padding->shape : first.shape();
  for (const Element& element : elements) {
    const Tensor& tensor = element[component];
    const Shape& shape = tensor.shape();
    HR_REQUIRE(tensor.dtype() == first.dtype() && SizeOf(first.dtype()) > 0, "cannot batch tensors of ", first.dtype(),
               " and ", tensor.dtype());
    if (padding == nullptr) {
      HR_REQUIRE(shape == row, "cannot batch tensors of shapes ", row, " and ", shape, ". Use padded_batch.");
      continue;
    }
    HR_REQUIRE(shape.rank() == row.rank() && padding->value.dtype() == tensor.dtype(), "cannot pad ", tensor.dtype(),
               shape, " to ", padding->value.dtype(), padding->shape);
    for (int axis = 0; axis < row.rank(); ++axis) {
      if (padding->shape[axis] < 0) row.Set(axis, std::max(row[axis], shape[axis]));
      if (shape[axis] > row[axis])
        return absl::DataLossError(absl::StrCat("cannot pad ", shape, " to the smaller shape ", padding->shape));
    }
  }
  return row;
}

absl::StatusOr<Tensor> Stack(const std::vector<Element>& elements, size_t component, const Padding* padding) {
  HR_ASSIGN_OR_RETURN(const Shape row, RowShape(elements, component, padding));
  HR_REQUIRE(row.rank() < Shape::kMaxRank, "a batch would have too many dimensions");
  const DType dtype = elements[0][component].dtype();
  HR_ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(dtype, Shape(row).Insert(0, std::ssize(elements))));
  if (padding != nullptr) FillElements(dtype, padding->value.raw(), batch.raw(), batch.num_elements());
  char* to = static_cast<char*>(batch.raw());
  for (const int64_t count = row.num_elements(); const Element& element : elements) {
    const Tensor& tensor = element[component];
    if (padding == nullptr) {
      CopyElements(dtype, tensor.raw(), to, count);
    } else if (tensor.num_elements() > 0) {
      CopyToCorner(dtype, static_cast<const char*>(tensor.raw()), tensor.shape(), to, row);
    }
    to += count * SizeOf(dtype);
  }
  return batch;
}

Item StackAll(const std::vector<Element>& elements, const std::vector<Padding>& paddings) {
  Element batch(paddings.empty() ? elements[0].size() : paddings.size());
  for (const Element& element : elements) {
    HR_REQUIRE(element.size() == batch.size(), "an element has ", element.size(), " components, and not ",
               batch.size());
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    absl::StatusOr<Tensor> stacked = Stack(elements, i, paddings.empty() ? nullptr : &paddings[i]);
    if (!stacked.ok()) return Annotate(stacked.status(), absl::StrCat("component ", i));
    batch[i] = *std::move(stacked);
  }
  return batch;
}

// An error takes with it the elements that were gathered before it.
Made Batched(const Arguments& given, Dataset input, std::vector<Padding> paddings = {}) {
  HR_ASSIGN_OR_RETURN(const int64_t size, given.Positive("batch_size"));
  const int64_t fewest = given.number("drop_remainder") != 0 ? size : 1;
  return [size, fewest, input = std::move(input), paddings = std::move(paddings), label = given.label()]() -> Reader {
    return [size, fewest, paddings, label, stream = input.Open(),
            gathered = std::vector<Element>()](Stop& stop) mutable -> Item {
      while (std::ssize(gathered) < size) {
        Item item = stream.Next(stop);
        if (IsEnd(item) && std::ssize(gathered) >= fewest) break;
        if (!item.ok() && !WasStopped(item.status(), stop)) gathered.clear();
        HR_ASSIGN_OR_RETURN(gathered.emplace_back(), std::move(item));
      }
      Item batch = StackAll(gathered, paddings);
      gathered.clear();
      if (!batch.ok()) return Annotate(batch.status(), label);
      return batch;
    };
  };
}

Made Batch(const Arguments& given) { return Batched(given, given.dataset()); }

Made PaddedBatch(const Arguments& given) {
  const absl::Span<const Tensor> shapes = given.list("padded_shapes"), values = given.list("padding_values");
  HR_REQUIRE(shapes.size() == values.size() && !shapes.empty(), "it has ", shapes.size(), " shapes and ", values.size(),
             " values to pad with");
  std::vector<Padding> paddings;
  for (size_t i = 0; i < shapes.size(); ++i) {
    HR_REQUIRE(values[i].shape().rank() == 0, "a value to pad with must be a scalar, but has shape ",
               values[i].shape());
    HR_REQUIRE(shapes[i].num_elements() < Shape::kMaxRank, "a padded shape has too many dimensions");
    paddings.push_back({Shape(ToInts(shapes[i])), values[i]});
  }
  return Batched(given, given.dataset(), std::move(paddings));
}

Made MapAndBatch(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(Dataset::Opener mapped, Mapped(given));
  return Batched(given, given.Stage(std::move(mapped)));
}

Made Unbatch(const Arguments& given) {
  return [input = given.dataset(), label = given.label()]() -> Reader {
    return [label, stream = input.Open(), rest = Slices()](Stop& stop) mutable -> Item {
      while (rest.done()) {
        HR_ASSIGN_OR_RETURN(Element batch, stream.Next(stop));
        absl::StatusOr<Slices> slices = Slices::Of(std::move(batch));
        if (!slices.ok()) return Annotate(slices.status(), label);
        rest = *std::move(slices);
      }
      return rest.Next();
    };
  };
}

Op Padded(std::string_view name, std::string_view more) {
  constexpr std::string_view kInputs =
      "input_dataset: variant, batch_size: int64, padded_shapes: N * int64, padding_values: Toutput_types...";
  return DatasetOp(name, absl::StrCat(kInputs, more), PaddedBatch).Required<std::vector<Shape>>("output_shapes");
}

const RegisteredOp kOps[] = {
    Transformation("BatchDataset", "batch_size: int64", Batch),
    Transformation("BatchDatasetV2", "batch_size: int64, drop_remainder: bool", Batch),
    Padded("PaddedBatchDataset", ""),
    Padded("PaddedBatchDatasetV2", ", drop_remainder: bool"),
    Transformation("MapAndBatchDataset",
                   "other_arguments: Targuments..., batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
                   MapAndBatch)
        .With(KeepsFunction("f")),
    Transformation("UnbatchDataset", "", Unbatch),
};

}  // namespace
}  // namespace hr::data
