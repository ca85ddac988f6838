// TensorFlow 1's TensorArray ops: those that make an array, or work on one item. Only old files hold them.
#include "ops/tensor_arrays.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/region.h"
#include "ops/lists.h"

namespace hr::ops {
namespace {

// Where a handle or a flow comes from, before it was passed into loops and branches.
const Node& Origin(Value value) {
  for (;; value = value.node->inputs()[0]) {
    const std::string& op = value.node->op_name();
    const bool passes = op == "Identity" || op.ends_with("Enter") || op.ends_with("Switch");
    if (!passes || value.node->inputs().empty()) return *value.node;
  }
}

bool IsArrayOp(const Node& node, const std::string& name) {
  const std::string& op = node.op_name();
  return (op == name || op == name + "V2" || op == name + "V3") && node.status().ok();
}

// Tells one call of Gradients from all others, by the scope that it builds in. Within that scope, the gradient of each
// node and of each enclosing loop adds a name of its own.
std::string Source(const Node& node) {
  const std::string& prefix = InnermostState()->prefix;
  size_t end = std::string::npos;
  for (const Node* at = &node; at != nullptr; at = RegionOf(*at) != nullptr ? RegionOf(*at)->owner : nullptr) {
    end = std::min(end, prefix.rfind(at->name() + "_grad/"));
  }
  return prefix.substr(0, end);
}

Value OnGradients(const GradContext& g, const std::string& op, Values operands, Value flow, Attrs attrs = {}) {
  if (g.input(0).dtype() != kResource) return Fault(absl::NotFoundError("only the V3 form of this op has a gradient"));
  operands.insert(operands.begin(), Build("TensorArrayGradV3", {g.input(0), flow}, {{"source", Source(g.node())}}));
  operands.push_back(flow);
  return Build(op + "V3", operands, std::move(attrs));
}

}  // namespace

RegisteredArrayOps::RegisteredArrayOps(const std::string& name, std::string_view signature,
                                       ArrayOpDeclaration declare) {
  for (const std::string_view version : {"V3", "V2", ""}) {
    std::string spelled = absl::StrReplaceAll(signature, {{"HANDLE", version == "V3" ? "resource" : "string"}});
    // The older ops that give a handle give no flow with it.
    if (version != "V3" && spelled.find("handle: string, flow", spelled.find("->")) != std::string::npos) {
      spelled.resize(spelled.rfind(','));
    }
    Op op = Op(absl::StrCat(name, version), spelled).Stateful().With(HoldsOutputs).With(declare);
    const RegisteredOp registered(version == "V3" ? op : op.With(RunsAs(name + "V3")));
  }
}

absl::StatusOr<TensorArray*> ArrayInput(const RunContext& run, DType dtype) {
  HR_ASSIGN_OR_RETURN(TensorArray * array, ObjectInput<TensorArray>(run, 0, "a TensorArray"));
  HR_REQUIRE(!array->closed(), "the array has been closed");
  HR_REQUIRE(dtype == kUnknownType || dtype == array->dtype(), "the array holds ", array->dtype(), ", and not ", dtype);
  return array;
}

Shape ItemShape(const Node& reader) {
  const Node* array = &Origin(reader.inputs()[0]);
  const Node* filler = &Origin(reader.inputs().back());
  // A gradient's items have the shapes of its array's, and it is asked for with a flow of that array.
  while (IsArrayOp(*array, "TensorArrayGrad")) {
    filler = &Origin(array->inputs()[1]);
    array = &Origin(array->inputs()[0]);
  }
  if (!IsArrayOp(*array, "TensorArray")) return Shape::Unknown();
  const Shape& declared = array->attr<Shape>("element_shape");
  const bool filled_at_once = IsArrayOp(*filler, "TensorArrayScatter") && &Origin(filler->inputs()[0]) == array &&
                              &Origin(filler->inputs()[3]) == array;
  return filled_at_once ? Merge(declared, filler->inputs()[2].shape().Sub(1)).value_or(declared) : declared;
}

absl::Status RequireScalarFlow(const ShapeContext& c) { return c.RequireRank(c.num_inputs() - 1, 0); }

Grads WriteGradient(const GradContext& g, const std::string& op, Values operands) {
  Grads grads(g.num_inputs());
  grads.back() = OnGradients(g, op, std::move(operands), g.input(-1));
  return grads;
}

Grads ReadGradient(const GradContext& g, const std::string& op, Values operands, int item) {
  // The array of gradients takes its shapes from what has been written by the time that it is made.
  const Value flow = g.dy() + StopGradient(g.output());
  Grads grads(g.num_inputs());
  if (g.needs(item)) grads[item] = OnGradients(g, op, std::move(operands), flow, {{"dtype", g.input(item).dtype()}});
  grads.back() = g.dy();
  return grads;
}

namespace {

absl::StatusOr<Kernel> PrepareNew(PrepareContext& c) {
  const TensorArray::Rules rules = {.dtype = c.attr<DType>("dtype"),
                                    .element_shape = c.attr<Shape>("element_shape"),
                                    .grows = c.attr<bool>("dynamic_size"),
                                    .clears_after_read = c.attr<bool>("clear_after_read"),
                                    .has_one_shape = c.attr<bool>("identical_element_shapes")};
  return [rules](RunContext& run) {
    const int32_t size = *run.input<int32_t>(0);
    HR_REQUIRE(size >= 0, "an array cannot have the size ", size);
    SetHandle(run, 0, std::make_shared<TensorArray>(rules, size));
    return SetFlow(run, 1);
  };
}

const RegisteredArrayOps kNew("TensorArray", "size: int32 -> handle: HANDLE, flow: float32", [](Op& op) {
  op.Type("dtype", kAllTypes)
      .Optional("element_shape", Shape::Unknown())
      .Optional("dynamic_size", false)
      .Optional("clear_after_read", true)
      .Optional("tensor_array_name", std::string())
      .With(HasNoEffect)
      .ShapeRule([](ShapeContext& c) { return c.WithRank(0, 0); })
      .Cpu(PrepareNew)
      .NoGradient();
  if (OpRecord::Of(op).name.ends_with("V3")) op.Optional("identical_element_shapes", false);
});

absl::StatusOr<Kernel> PrepareGradient(PrepareContext& c) {
  const Shape leading = c.num_inputs() > 2 ? Shape(KnownInts(c, 2)) : Shape();
  return [leading, source = c.attr<std::string>("source")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run));
    SetHandle(run, 0, array->Gradient(source, leading));
    return SetFlow(run, 1);
  };
}

void GivesGradients(Op& op) {
  op.Required<std::string>("source")
      .With(HasNoEffect)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
        if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.SpelledShape(2).status());
        return c.WithRank(1, 0);
      })
      .Cpu(PrepareGradient)
      .NoGradient();
}

const RegisteredArrayOps kGradient("TensorArrayGrad",
                                   "handle: HANDLE, flow_in: float32 -> grad_handle: HANDLE, flow_out: float32",
                                   GivesGradients);
const RegisteredOp kGradientWithShape =
    Op("TensorArrayGradWithShape",
       "handle: resource, flow_in: float32, shape_to_prepend: int32 -> grad_handle: resource, flow_out: float32")
        .Stateful()
        .With(HoldsOutputs)
        .With(GivesGradients)
        .DecidedBy({"shape_to_prepend"});

absl::Status MeasureArray(RunContext& run) {
  HR_ASSIGN_OR_RETURN(const TensorArray* array, ArrayInput(run));
  SetOutput(run, 0, Tensor::Scalar(array->size()));
  return absl::OkStatus();
}

const RegisteredArrayOps kSize("TensorArraySize", "handle: HANDLE, flow_in: float32 -> size: int32", [](Op& op) {
  op.With(HasNoEffect).ShapeRule([](ShapeContext& c) { return c.WithRank(1, 0); }).Cpu(Simply(MeasureArray));
});

absl::Status CloseArray(RunContext& run) {
  HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run));
  array->Close();
  return absl::OkStatus();
}

const RegisteredArrayOps kClose("TensorArrayClose", "handle: HANDLE ->", [](Op& op) { op.Cpu(Simply(CloseArray)); });

absl::StatusOr<Kernel> PrepareWrite(PrepareContext& c) {
  return [dtype = c.input_type(2), shape = c.input(2)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    HR_ASSIGN_OR_RETURN(Tensor item, Keep(Lend(run, 2, dtype, shape)));
    HR_RETURN_IF_ERROR(array->Write(*run.input<int32_t>(1), std::move(item)));
    return SetFlow(run);
  };
}

void Writes(Op& op) {
  op.ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
      HR_RETURN_IF_ERROR(RequireScalarFlow(c));
      return c.WithRank(1, 0);
    })
      .Cpu(PrepareWrite)
      .Gradient([](const GradContext& g) { return ReadGradient(g, "TensorArrayRead", {g.input(1)}, 2); });
}

const RegisteredArrayOps kWrite("TensorArrayWrite",
                                "handle: HANDLE, index: int32, value: T, flow_in: float32 -> flow_out: float32",
                                Writes);

absl::StatusOr<Kernel> PrepareRead(PrepareContext& c) {
  return [dtype = c.output_type(), shape = c.output()](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    const int32_t index = *run.input<int32_t>(1);
    HR_ASSIGN_OR_RETURN(Tensor item, array->Read(index));
    HR_REQUIRE(shape.CouldBe(item.shape()), "item ", index, " has shape ", item.shape(), ", and not ", shape);
    SetOutput(run, 0, std::move(item));
    return absl::OkStatus();
  };
}

void Reads(Op& op) {
  op.With(HasNoEffect)
      .Type("dtype", kAllTypes)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(RequireScalarFlow(c));
        HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
        return ItemShape(c.node());
      })
      .Cpu(PrepareRead)
      .Gradient([](const GradContext& g) { return WriteGradient(g, "TensorArrayWrite", {g.input(1), g.dy()}); });
}

const RegisteredArrayOps kRead("TensorArrayRead", "handle: HANDLE, index: int32, flow_in: float32 -> value: dtype",
                               Reads);

}  // namespace
}  // namespace hr::ops
