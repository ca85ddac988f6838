#include "session/step.h"

#include <numeric>
#include <optional>

#include "absl/strings/str_join.h"
#include "core/memory.h"
#include "graph/infer.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/subgraph.h"
#include "session/device_set.h"

namespace hr {
namespace {

void WriteProgram(Step& step) {
  const size_t count = step.inputs.size();
  std::vector<std::optional<Expr>> values(count + step.members.size());
  for (size_t place = count; const Step::Member& member : step.members) {
    const Node& node = *member.node;
    if (!OpOf(node)->pointwise) {
      values[place++] = step.program.Operand(count, node.output().dtype());
      continue;
    }
    std::vector<Expr> args;
    for (const int input : member.inputs) {
      std::optional<Expr>& value = values[input];
      if (!value) value = step.program.Operand(input, node.inputs()[args.size()].dtype());
      args.push_back(*value);
    }
    values[place++] = step.program.Append(node, args);
  }
}

// For an epilogue that broadcasts the kernel's result to a larger shape: the result goes to scratch memory, and the
// program runs as a kernel of its own.
absl::StatusOr<PreparedKernel> PrepareApart(const Step& step, absl::Span<const TensorInfo* const> inputs,
                                            StepShapes& shapes, Preparation preparation) {
  HR_ASSIGN_OR_RETURN(PreparedKernel head, Prepare(*step.members[0].node, inputs, {&shapes.first, 1},
                                                   {.threads = preparation.threads,
                                                    .constants = preparation.constants,
                                                    .winograd = preparation.winograd,
                                                    .queue = preparation.queue}));
  std::vector<const TensorInfo*> operands(inputs.begin(), inputs.end());
  operands.push_back(&shapes.first);
  HR_ASSIGN_OR_RETURN(PreparedKernel tail, Prepare(*step.members.back().node, operands, absl::MakeSpan(shapes.outputs),
                                                   std::move(preparation)));
  if (!tail.run) return tail;
  const int64_t offset = std::max(head.scratch_bytes, tail.scratch_bytes);
  const int count = std::ssize(inputs);
  std::vector<int> slots(count + 2);  // the inputs, the kernel's result, and the output
  std::iota(slots.begin(), slots.end(), 0);
  Kernel both = [head = std::move(head.run), tail = std::move(tail.run), slots, count, offset](RunContext& run) {
    absl::InlinedVector<void*, PointwiseProgram::kMaxLength> data;
    for (int i = 0; i < count; ++i) data.push_back(const_cast<void*>(run.input(i)));
    data.insert(data.end(), {run.scratch(offset), run.output()});
    internal::RunState state = Preparation::StateOf(run);
    state.data = data.data();
    state.inputs = slots.data();
    state.outputs = &slots[count];
    RunContext inner(state);
    HR_RETURN_IF_ERROR(head(inner));
    ++state.outputs;
    return tail(inner);
  };
  const int64_t bytes = shapes.first.shape.num_elements() * SizeOf(shapes.first.dtype);
  return PreparedKernel{.run = std::move(both), .scratch_bytes = offset + RoundUp(bytes, kAlignment)};
}

}  // namespace

bool Step::IsDecidedBy(int input) const {
  const Node& node = *members[0].node;
  return input < node.inputs().size() && InputArg(node, input).decides;
}

bool Step::holds_outputs() const { return OpOf(*members[0].node)->holds_outputs; }

bool Step::has_effect() const {
  const Node& node = *members[0].node;
  return OpOf(node)->stateful && !OpOf(node)->has_no_effect && BodiesOf(node) == nullptr;
}

std::vector<const Node*> Step::Origins() const {
  std::vector<const Node*> origins;
  for (const Step* step : parts.empty() ? std::vector{this} : parts) {
    for (const Member& member : step->members) {
      const Node* origin = &GraphEditor::Origin(*member.node);
      if (std::ranges::count(origins, origin) == 0) origins.push_back(origin);
    }
  }
  return origins;
}

std::string Step::Ops() const {
  const auto ops = [](std::string* text, const Step* step) {
    for (const Member& member : step->members) absl::StrAppend(text, member.node->op_name(), "+");
    text->pop_back();
  };
  return absl::StrJoin(parts.empty() ? std::vector{this} : parts, ">", ops);
}

std::string Step::Device() const { return DeviceSet::ShortName(queue); }

std::string Step::ToString() const {
  const Node& last = *(parts.empty() ? this : parts.back())->members.back().node;
  return absl::StrCat(Ops(), " '", last.name(), "'", queue != nullptr ? " on " + Device() : "");
}

std::vector<const TensorInfo*> Pointers(absl::Span<const TensorInfo> infos) {
  std::vector<const TensorInfo*> pointers;
  pointers.reserve(infos.size());
  for (const TensorInfo& info : infos) pointers.push_back(&info);
  return pointers;
}

Step MakeStep(absl::Span<const Node* const> group, absl::FunctionRef<int(Value)> slot_of) {
  Step step;
  const auto member_of = [&](Value value) { return std::ranges::find(group, value.node) - group.begin(); };
  for (const Value input : group[0]->inputs()) step.inputs.push_back(slot_of(input));
  for (const Node* node : group.subspan(1)) {
    for (const Value input : node->inputs()) {
      if (member_of(input) == group.size() && std::ranges::count(step.inputs, slot_of(input)) == 0) {
        step.inputs.push_back(slot_of(input));
      }
    }
  }
  for (const Node* node : group) {
    Step::Member& member = step.members.emplace_back(node);
    for (const Value input : node->inputs()) {
      if (node == group[0]) {
        member.inputs.push_back(std::ssize(member.inputs));
      } else if (member_of(input) < group.size()) {
        member.inputs.push_back(std::ssize(step.inputs) + member_of(input));
      } else {
        member.inputs.push_back(std::ranges::find(step.inputs, slot_of(input)) - step.inputs.begin());
      }
    }
  }
  for (int i = 0; i < group.back()->num_outputs(); ++i) step.outputs.push_back(slot_of(group.back()->output(i)));
  if (group.size() > 1) WriteProgram(step);
  return step;
}

absl::StatusOr<StepShapes> InferStep(const Step& step, absl::Span<const TensorInfo* const> inputs, bool evaluate) {
  // Every result is inferred in its final place, since a TensorInfo is slow to move.
  absl::StatusOr<StepShapes> result(std::in_place);
  StepShapes& shapes = *result;
  const Node& last = *step.members.back().node;
  shapes.outputs.reserve(last.num_outputs());
  for (int i = 0; i < last.num_outputs(); ++i) shapes.outputs.emplace_back(last.output(i).dtype());

  absl::InlinedVector<TensorInfo, 16> between;  // the one result of each member between the first and the last
  absl::InlinedVector<const TensorInfo*, 8> known;
  for (const Step::Member& member : step.members) {
    const Node& node = *member.node;
    absl::Span<TensorInfo> outputs = absl::MakeSpan(shapes.outputs);
    if (&member != &step.members.back()) {
      outputs = {&member == &step.members.front() ? &shapes.first : &between.emplace_back(kUnknownType), 1};
      outputs[0].dtype = node.output().dtype();
    }
    known.clear();
    for (const size_t input : member.inputs) {
      const size_t count = inputs.size();
      known.push_back(input < count ? inputs[input] : input == count ? &shapes.first : &between[input - count - 1]);
    }
    if (const absl::Status status = Infer(node, known, outputs, evaluate); !status.ok()) {
      result = WithInputs(Blame(node, status), known, step.Device());
      break;
    }
  }
  return result;
}

absl::StatusOr<PreparedKernel> PrepareStep(const Step& step, absl::Span<const TensorInfo* const> inputs,
                                           StepShapes& shapes, const Services& services) {
  const Node& first = *step.members[0].node;
  const bool fused = step.members.size() > 1;
  Preparation preparation = {.threads = services.threads,
                             .constants = services.constants,
                             .resources = services.resources,
                             .winograd = services.winograd,
                             .queue = step.queue,
                             .program = fused ? &step.program : nullptr};
  absl::StatusOr<PreparedKernel> kernel =
      fused && !OpOf(first)->pointwise && shapes.first.shape != shapes.outputs[0].shape
          ? PrepareApart(step, inputs, shapes, std::move(preparation))
          : Prepare(first, inputs, absl::MakeSpan(shapes.outputs), std::move(preparation));
  if (!kernel.ok()) return step.Blame(kernel.status());
  return kernel;
}

}  // namespace hr
