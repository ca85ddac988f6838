// Ops that make a list of tensors, or work on one item. A TensorArray is such a list.
#include "ops/lists.h"

#include "core/elements.h"
#include "graph/infer.h"

namespace hr::ops {

Op ListOp(std::string_view name, std::string_view signature) {
  return Op(name, signature).Type("element_dtype", kItemTypes).With(HoldsOutputs);
}

Op ShapedListOp(std::string_view name, std::string_view signature) {
  Op op = ListOp(name, signature).DecidedBy({"element_shape"});
  return OpRecord::Of(op).FindAttr("shape_type") != nullptr ? op.Type("shape_type", kIndexTypes) : op;
}

absl::StatusOr<Shape> ElementShape(const ShapeContext& c, int input) {
  if (c.input(input).rank() == 0) return Shape::Unknown();
  HR_RETURN_IF_ERROR(c.RequireRank(input, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> sizes, PartialInts::Read(c, input));
  return sizes ? Shape(*sizes) : Shape::Unknown();
}

Shape KnownElementShape(const PrepareContext& c, int input) {
  return c.input(input).rank() == 0 ? Shape::Unknown() : Shape(KnownInts(c, input));
}

absl::StatusOr<const TensorList*> ListInput(const RunContext& run, DType dtype) {
  const TensorList& list = TensorList::In(run.input(0));
  HR_REQUIRE(list.dtype() == dtype, "the list holds ", list.dtype(), ", and not ", dtype);
  return &list;
}

absl::Status CheckIndex(const TensorList& list, int64_t index) {
  HR_REQUIRE(index >= 0 && index < list.size(), "index ", index, " is out of range for an array of size ", list.size());
  return absl::OkStatus();
}

absl::Status CheckItem(const TensorList& list, const Shape& shape) {
  HR_REQUIRE(list.element_shape().CouldBe(shape), "the array holds items of shape ", list.element_shape(), ", and not ",
             shape);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> KeepItem(const RunContext& run, int input, DType dtype, const Shape& shape) {
  constexpr int kDeepest = 100;
  HR_REQUIRE(dtype != kVariant || TensorList::In(run.input(input)).depth() < kDeepest, "lists are nested more than ",
             kDeepest, " levels deep");
  HR_REQUIRE(kAllTypes.contains(dtype) || Owner(run, input), "the handle of a variable cannot be stored");
  return Keep(Lend(run, input, dtype, shape));
}

absl::StatusOr<Tensor> ReadItem(const TensorList& list, int64_t index, const Shape& wanted) {
  HR_RETURN_IF_ERROR(CheckIndex(list, index));
  if (const Tensor* item = list.at(index)) {
    HR_REQUIRE(wanted.CouldBe(item->shape()), "item ", index, " has shape ", item->shape(), ", and not ", wanted);
    return *item;
  }
  std::optional<Shape> shape = Merge(wanted, list.element_shape());
  for (int64_t i = 0; shape && !shape->known() && i < list.size(); ++i) {
    if (list.at(i) != nullptr) shape = Merge(*shape, list.at(i)->shape());
  }
  HR_REQUIRE(shape && shape->known() && kAllTypes.contains(list.dtype()), "item ", index,
             " was never written, and its shape is not known");
  return ZeroItem(list.dtype(), shape.value_or(wanted));
}

namespace {

// For an op whose output 0 is a list, and whose input 1 is a number.
absl::StatusOr<Shape> WithNumber(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  return Shape();
}

absl::StatusOr<int32_t> SizeInput(const RunContext& run) {
  HR_REQUIRE(*run.input<int32_t>(1) >= 0, "an array cannot have the size ", *run.input<int32_t>(1));
  return *run.input<int32_t>(1);
}

Op NewList(std::string_view name, std::string_view signature, bool sized) {
  return ShapedListOp(name, signature)
      .ShapeRule([](ShapeContext& c) { return ElementShape(c, 0).ok() ? WithNumber(c) : ElementShape(c, 0); })
      .Cpu([sized](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [sized, dtype = c.attr<DType>("element_dtype"),
                shape = KnownElementShape(c, 0)](RunContext& run) -> absl::Status {
          HR_ASSIGN_OR_RETURN(const int32_t size, sized ? SizeInput(run) : 0);
          return SetList(run, TensorList(dtype, shape, size, sized ? -1 : *run.input<int32_t>(1)));
        };
      });
}

const RegisteredOp kNewLists[] = {
    NewList("EmptyTensorList", "element_shape: shape_type, max_num_elements: int32 -> handle: variant", false),
    NewList("TensorListReserve", "element_shape: shape_type, num_elements: int32 -> handle: variant", true),
};

const RegisteredOp kLength =
    Op("TensorListLength", "input_handle: variant -> length: int32").ShapeRule(Scalar).Cpu(Simply([](RunContext& run) {
      *run.output<int32_t>() = static_cast<int32_t>(TensorList::In(run.input(0)).size());
      return absl::OkStatus();
    }));

// As the list was told when it was made, which may be less than its items show.
const RegisteredOp kElementShape =
    Op("TensorListElementShape", "input_handle: variant -> element_shape: shape_type")
        .Type("shape_type", kIndexTypes)
        .With(HoldsOutputs)
        .ShapeRule([](ShapeContext&) { return Shape::Unknown(); })
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [dtype = c.output_type()](RunContext& run) {
            const Shape& shape = TensorList::In(run.input(0)).element_shape();
            SetOutput(run, 0,
                      shape.has_rank() ? FromInts(dtype, {shape.rank()}, shape.sizes()) : FromInts(dtype, {}, {-1}));
            return absl::OkStatus();
          };
        });

const RegisteredOp kResize = Op("TensorListResize", "input_handle: variant, size: int32 -> output_handle: variant")
                                 .With(HoldsOutputs)
                                 .ShapeRule(WithNumber)
                                 .Cpu(Simply([](RunContext& run) -> absl::Status {
                                   TensorList list = TensorList::In(run.input(0));
                                   HR_ASSIGN_OR_RETURN(const int32_t size, SizeInput(run));
                                   list.Resize(size);
                                   return SetList(run, std::move(list));
                                 }))
                                 .Gradient([](const GradContext& g) { return Grads{SizedLike(g.dy(), g.input(0))}; });

const RegisteredOp kZerosLike =
    Op("_ZerosLikeList", "x: variant -> y: variant")
        .With(HoldsOutputs)
        .ShapeRule(Scalar)
        .Cpu(Simply([](RunContext& run) { return SetList(run, TensorList::In(run.input(0)).Zeros()); }));

const RegisteredOp kAdd = Op("_AddLists", "inputs: N * variant -> sum: variant")
                              .With(HoldsOutputs)
                              .ShapeRule(Scalar)
                              .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
                                return [count = c.num_inputs()](RunContext& run) -> absl::Status {
                                  TensorList sum = TensorList::In(run.input(0));
                                  for (int i = 1; i < count; ++i) {
                                    HR_ASSIGN_OR_RETURN(sum, sum.Plus(TensorList::In(run.input(i))));
                                  }
                                  return SetList(run, std::move(sum));
                                };
                              });

// The item is the last input. Without an index before it, it goes at the end.
absl::StatusOr<Kernel> PrepareWrite(PrepareContext& c) {
  const int item = c.num_inputs() - 1;
  const bool appends = item == 1, grows = appends || c.attr<bool>("resize_if_index_out_of_bounds");
  return [=, dtype = c.input_type(item), shape = c.input(item)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const TensorList* given, ListInput(run, dtype));
    TensorList list = *given;
    HR_REQUIRE(!appends || !list.full(), "the list is full, with ", list.size(), " items");
    const int64_t index = appends ? list.size() : *run.input<int32_t>(1);
    if (grows && index >= list.size() && index < std::numeric_limits<int32_t>::max()) list.Resize(index + 1);
    HR_RETURN_IF_ERROR(CheckIndex(list, index));
    HR_RETURN_IF_ERROR(CheckItem(list, shape));
    HR_ASSIGN_OR_RETURN(Tensor kept, KeepItem(run, item, dtype, shape));
    list.Set(index, std::move(kept));
    return SetList(run, std::move(list));
  };
}

const RegisteredOp kPushBack =
    ListOp("TensorListPushBack", "input_handle: variant, tensor: element_dtype -> output_handle: variant")
        .ShapeRule(Scalar)
        .Cpu(PrepareWrite)
        .Gradient([](const GradContext& g) {
          const Values popped = BuildAll("TensorListPopBack", {g.dy(), ShapeOf(g.input(1))}, TypeOf(g.input(1)));
          return Grads{popped[0], popped[1]};
        });

const RegisteredOp kSetItem =
    ListOp("TensorListSetItem", "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant")
        .Optional("resize_if_index_out_of_bounds", false)
        .ShapeRule(WithNumber)
        .Cpu(PrepareWrite)
        .Gradient([](const GradContext& g) {
          const Value index = g.input(1), item = g.input(2);
          const Value rest = Build("TensorListSetItem", {g.dy(), index, ZerosLike(item)});
          return Grads{g.attr<bool>("resize_if_index_out_of_bounds") ? SizedLike(rest, g.input(0)) : rest,
                       {},
                       Build("TensorListGetItem", {g.dy(), index, ShapeOf(item)}, TypeOf(item))};
        });

// The item is the last output. With a list before it, it is the last item, and that list is the rest.
absl::Status ReadShapes(ShapeContext& c) {
  if (c.num_outputs() == 1) HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  HR_ASSIGN_OR_RETURN(const Shape item, ElementShape(c, c.num_inputs() - 1));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, kAllTypes.contains(c.output_type(i)) ? item : Shape());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareRead(PrepareContext& c) {
  const int output = c.num_outputs() - 1;
  return [output, dtype = c.output_type(output), shape = c.output(output)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const TensorList* list, ListInput(run, dtype));
    HR_ASSIGN_OR_RETURN(Tensor item, ReadItem(*list, output == 0 ? *run.input<int32_t>(1) : list->size() - 1, shape));
    SetOutput(run, output, std::move(item));
    if (output == 0) return absl::OkStatus();
    TensorList rest = *list;
    rest.Resize(rest.size() - 1);
    return SetList(run, std::move(rest));
  };
}

const RegisteredOp kGetItem =
    ShapedListOp("TensorListGetItem",
                 "input_handle: variant, index: int32, element_shape: int32 -> item: element_dtype")
        .ShapesRule(ReadShapes)
        .Cpu(PrepareRead)
        .Gradient([](const GradContext& g) {
          const Value zeros = Build("TensorListReserve", {-1, LengthOf(g.input(0))}, TypeOf(g.output()));
          return Grads{Build("TensorListSetItem", {zeros, g.input(1), g.dy()})};
        });

const RegisteredOp kPopBack =
    ShapedListOp("TensorListPopBack",
                 "input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype")
        .ShapesRule(ReadShapes)
        .Cpu(PrepareRead)
        .Gradient([](const GradContext& g) { return Grads{Build("TensorListPushBack", {g.dy(0), g.dy(1)})}; });

}  // namespace
}  // namespace hr::ops
