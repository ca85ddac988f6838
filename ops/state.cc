// Ops that assign to variables, or ask about them. Each comes in two forms: on a ref, and on a resource handle.
#include <array>

#include "absl/strings/str_replace.h"
#include "core/elements.h"
#include "graph/any_type.h"
#include "graph/device_work.h"
#include "graph/editions.h"
#include "graph/held.h"
#include "graph/variables.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"
#include "ops/updates.h"

namespace hr::ops {
namespace {

// A ref variable may be given another shape, if that is asked for.
bool KeepsShape(const Node& node) { return !InputArg(node, 0).is_ref || node.attr<bool>("validate_shape"); }

absl::StatusOr<Shape> AssignShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
  const auto& declared = variable->attr<Shape>("shape");
  const std::optional<Shape> shape = KeepsShape(c.node()) ? Merge(declared, c.input(1)) : c.input(1);
  HR_REQUIRE(shape && variable->attr<DType>("dtype") == c.input_type(1), "variable '", variable->name(), "' is ",
             variable->attr<DType>("dtype"), declared, ", and cannot be assigned ", c.input_type(1), c.input(1));
  return shape.value_or(declared);
}

// The value is always copied, so that the variable keeps its address and later runs can be replayed. If an earlier
// kernel has failed, the variable stays as it is.
absl::StatusOr<Kernel> AssignOnGpu(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(gpu::LaunchList overwrite, gpu::PrepareOverwrite(c));
  return [variable = BoundVariable(c, 0), dtype = c.input_type(1), shape = c.input(1), overwrite = std::move(overwrite),
          validate = c.attr<bool>("validate_shape")](RunContext& run) -> absl::Status {
    const std::lock_guard lock(variable->mutex);
    Tensor& held = variable->value;
    if (held && validate) HR_RETURN_IF_ERROR(variable.Check(shape));
    if (held && held.dtype() == dtype && held.shape() == shape) {
      HR_ASSIGN_OR_RETURN(void* elements, variable.Writable(shape));
      return overwrite(run, {elements});
    }
    Stop never;
    HR_RETURN_IF_ERROR(Preparation::StateOf(run).devices->Check(never));
    HR_ASSIGN_OR_RETURN(const Tensor copy, variable.queue()->Clone(Lend(run, 1, dtype, shape), Purpose::kVariable));
    HR_ASSIGN_OR_RETURN(held, MakeEdition(copy));
    variable->queue = variable.queue();
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareAssign(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return AssignOnGpu(c);
  return [variable = BoundVariable(c, 0), dtype = c.input_type(1), shape = c.input(1),
          validate = c.attr<bool>("validate_shape")](RunContext& run) -> absl::Status {
    const Tensor value = Lend(run, 1, dtype, shape);
    const std::lock_guard lock(variable->mutex);
    Tensor& held = variable->value;
    if (held && validate) HR_RETURN_IF_ERROR(variable.Check(shape));
    if (!Owner(run, 1) && held && variable->queue == nullptr && held.dtype() == dtype && held.shape() == shape &&
        BeginWrite(held)) {
      CopyElements(dtype, value.raw(), held.raw(), value.num_elements());
      return absl::OkStatus();
    }
    HR_ASSIGN_OR_RETURN(held, MakeEdition(value));
    variable->queue = nullptr;
    return absl::OkStatus();
  };
}

Op Assignment(std::string_view name, std::string_view signature, bool validate) {
  return Op(name, signature)
      .With(TakesQuantized)
      .Optional("validate_shape", validate)
      .Stateful()
      .NoGradient()
      .ShapeRule(AssignShape)
      .With(RunsOnGpu)
      .Cpu(PrepareAssign);
}

const RegisteredOp kAssign =
    Assignment("Assign", "ref: ref T, value: T -> output_ref: ref T", true).Optional("use_locking", true);
const RegisteredOp kAssignResource = Assignment("AssignVariableOp", "resource: resource, value: dtype ->", false);

using Combine = Expr (*)(Expr old, Expr given);

Expr Plus(Expr old, Expr given) { return old + given; }
Expr Minus(Expr old, Expr given) { return old - given; }

// Registers both forms of an op, whose names are given with the ref's first. In `inputs`, "@" is the variable's type.
struct Combining {
  Combining(std::array<std::string, 2> names, std::string_view inputs, std::string_view data, DTypeSet types,
            Combine combine, Indexing indexing = Indexing::kRows) noexcept {
    for (const bool by_ref : {true, false}) {
      // TensorFlow's ops on handles name the type after the handle's attr, but for the newer ones.
      const std::string type = by_ref || indexing != Indexing::kRows ? "T" : "dtype";
      Formula formula = {by_ref ? "ref" : indexing == Indexing::kRows ? "resource" : "ref"};
      if (combine != nullptr) {
        formula.value = [=, variable = formula.variable](Elements x, const Node&) {
          return combine(x(variable), x(data));
        };
      }
      Op op(names[by_ref ? 0 : 1],
            absl::StrCat(formula.variable, by_ref ? ": ref T, " : ": resource, ",
                         absl::StrReplaceAll(inputs, {{"@", type}}), by_ref ? " -> output_ref: ref T" : " ->"));
      op.Type(type, types).With(Updates(data, {formula}, indexing));
      if (inputs.starts_with("indices")) op.Type("Tindices", kIndexTypes);
      [[maybe_unused]] const RegisteredOp registered = op;
    }
  }
};

Combining Scattering(const std::string& verb, DTypeSet types, Combine combine, Indexing indexing = Indexing::kRows) {
  return {{"Scatter" + verb, "ResourceScatter" + verb},
          "indices: Tindices, updates: @",
          "updates",
          types,
          combine,
          indexing};
}

const Combining kCombinations[] = {
    {{"AssignAdd", "AssignAddVariableOp"}, "value: @", "value", kNumbers, Plus},
    {{"AssignSub", "AssignSubVariableOp"}, "value: @", "value", kNumbers, Minus},
    Scattering("Update", kAllTypes, nullptr),
    Scattering("Add", kNumbers, Plus),
    Scattering("Sub", kNumbers, Minus),
    Scattering("Mul", kNumbers, [](Expr old, Expr given) { return old * given; }),
    Scattering("Div", kNumbers, [](Expr old, Expr given) { return old / given; }),
    Scattering("Min", kReals, Min),
    Scattering("Max", kReals, Max),
    Scattering("NdUpdate", kAllTypes, nullptr, Indexing::kCoordinates),
    Scattering("NdAdd", kNumbers, Plus, Indexing::kCoordinates),
    Scattering("NdSub", kNumbers, Minus, Indexing::kCoordinates),
    Scattering("NdMin", kReals, Min, Indexing::kCoordinates),
    Scattering("NdMax", kReals, Max, Indexing::kCoordinates),
};

const RegisteredOp kSetElements = Op("_SetElements", "ref: resource, indices: int64, updates: T ->")
                                      .With(Updates("updates", {{"ref"}}, Indexing::kElements));

// The slice is taken of the elements' numbers, which then say where the value goes.
Values AssignSlice(Rewrite& r) {
  const Shape& declared = FindVariable(r.input(0))->attr<Shape>("shape");
  const Value shape = declared.known() ? Constant(FromInts(kInt64, {declared.rank()}, declared.sizes()))
                                       : Build("Shape", {ReadVariable(r.input(0))}, {{"out_type", kInt64}});
  const Value numbers = Reshape(Build("Range", {0, Build("Prod", {shape, 0}), 1}), shape);
  Attrs masks = AttrsOf(r.node());
  masks.erase("T");
  const Value places = Build("StridedSlice", {numbers, r.input(1), r.input(2), r.input(3)}, std::move(masks));
  return BuildAll("_SetElements", {r.input(0), places, BroadcastTo(r.input(4), Build("Shape", {places}))});
}

Op SliceAssignment(std::string_view name, std::string_view signature) {
  Op op(name, signature);
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    op.Optional(mask, int64_t{0});
  return op.Type("Index", kIndexTypes)
      .Stateful()
      .NoGradient()
      .Lower(AssignSlice)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
        return variable->attr<Shape>("shape");
      });
}

const RegisteredOp kSliceAssignments[] = {
    SliceAssignment("StridedSliceAssign",
                    "ref: ref T, begin: Index, end: Index, strides: Index, value: T -> output_ref: ref T"),
    SliceAssignment("ResourceStridedSliceAssign",
                    "ref: resource, begin: Index, end: Index, strides: Index, value: T ->"),
};

Op Asking(std::string_view name, std::string_view signature) {
  return Op(name, signature).With(TakesQuantized).Stateful().With(HasNoEffect);
}

Op InitializedTest(std::string_view name, std::string_view signature) {
  return Asking(name, signature)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(VariableInput(c, 0).status());
        return Shape();
      })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [variable = BoundVariable(c, 0)](RunContext& run) {
          const std::lock_guard lock(variable->mutex);
          *run.output<bool>() = static_cast<bool>(variable->value);
          return absl::OkStatus();
        };
      });
}

const RegisteredOp kInitializedTests[] = {
    InitializedTest("IsVariableInitialized", "ref: ref dtype -> is_initialized: bool"),
    InitializedTest("VarIsInitializedOp", "resource: resource -> is_initialized: bool"),
};

const RegisteredOp kVariableShape =
    Asking("VariableShape", "input: resource -> output: out_type")
        .Type("out_type", kIndexTypes, kInt32)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
          return Shape({variable->attr<Shape>("shape").rank()});
        })
        .Lower([](Rewrite& r) {
          return BuildAll("Shape", {ReadVariable(r.input(0))}, {{"out_type", r.attr<DType>("out_type")}});
        });

}  // namespace
}  // namespace hr::ops
