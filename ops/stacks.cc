// Stacks, on which an old-style loop leaves its values for the loop of its gradient. Only old files hold them.
#include <vector>

#include "graph/objects.h"
#include "ops/lists.h"

namespace hr::ops {
namespace {

// It belongs to one run, so it has no lock.
struct TensorStack : Object {
  DType dtype = kUnknownType;
  int32_t limit = -1;  // negative for none
  bool closed = false;
  std::vector<Tensor> items;
};

absl::StatusOr<TensorStack*> StackInput(const RunContext& run, DType dtype = kUnknownType) {
  HR_ASSIGN_OR_RETURN(TensorStack * stack, ObjectInput<TensorStack>(run, 0, "a stack"));
  HR_REQUIRE(!stack->closed, "the stack has been closed");
  HR_REQUIRE(dtype == kUnknownType || dtype == stack->dtype, "the stack holds ", stack->dtype, ", and not ", dtype);
  return stack;
}

Op StackOp(std::string_view name, std::string_view signature) {
  return Op(name, signature).Stateful().With(HoldsOutputs).NoGradient();
}

Op NewStack(std::string_view name, std::string_view signature) {
  return StackOp(name, signature)
      .Type("elem_type", kItemTypes)
      .Optional("stack_name", std::string())
      .With(HasNoEffect)
      .ShapeRule([](ShapeContext& c) { return c.num_inputs() > 0 ? c.WithRank(0, 0) : Shape(); })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [dtype = c.attr<DType>("elem_type"), limited = c.num_inputs() > 0](RunContext& run) {
          const auto stack = std::make_shared<TensorStack>();
          stack->dtype = dtype;
          if (limited) stack->limit = *run.input<int32_t>(0);
          SetHandle(run, 0, stack);
          return absl::OkStatus();
        };
      });
}

Op Push(std::string_view name, std::string_view signature) {
  return StackOp(name, signature)
      .Type("T", kItemTypes)
      .Optional("swap_memory", false)
      .ShapeRule([](ShapeContext& c) { return c.input(1); })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [dtype = c.input_type(1), shape = c.input(1)](RunContext& run) -> absl::Status {
          HR_ASSIGN_OR_RETURN(TensorStack * stack, StackInput(run, dtype));
          HR_REQUIRE(std::ssize(stack->items) != stack->limit, "the stack is full, with ", stack->limit, " items");
          HR_ASSIGN_OR_RETURN(const Tensor item, KeepItem(run, 1, dtype, shape));
          SetOutput(run, 0, stack->items.emplace_back(item));
          return absl::OkStatus();
        };
      });
}

Op Pop(std::string_view name, std::string_view signature) {
  return StackOp(name, signature)
      .Type("elem_type", kItemTypes)
      .ShapeRule([](ShapeContext& c) { return kAllTypes.contains(c.output_type()) ? Shape::Unknown() : Shape(); })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [dtype = c.output_type()](RunContext& run) -> absl::Status {
          HR_ASSIGN_OR_RETURN(TensorStack * stack, StackInput(run, dtype));
          HR_REQUIRE(!stack->items.empty(), "the stack is empty");
          SetOutput(run, 0, std::move(stack->items.back()));
          stack->items.pop_back();
          return absl::OkStatus();
        };
      });
}

absl::Status Close(RunContext& run) {
  HR_ASSIGN_OR_RETURN(TensorStack * stack, StackInput(run));
  stack->closed = true;
  stack->items.clear();
  return absl::OkStatus();
}

const RegisteredOp kStackOps[] = {
    NewStack("StackV2", "max_size: int32 -> handle: resource"),
    Push("StackPushV2", "handle: resource, elem: T -> output: T"),
    Pop("StackPopV2", "handle: resource -> elem: elem_type"),
    StackOp("StackCloseV2", "handle: resource ->").Cpu(Simply(Close)),

    NewStack("_Stack", "-> handle: resource"),
    NewStack("Stack", "-> handle: string").With(RunsAs("_Stack")),
    Push("StackPush", "handle: string, elem: T -> output: T").With(RunsAs("StackPushV2")),
    Pop("StackPop", "handle: string -> elem: elem_type").With(RunsAs("StackPopV2")),
    StackOp("StackClose", "handle: string ->").With(RunsAs("StackCloseV2")),
};

}  // namespace
}  // namespace hr::ops
