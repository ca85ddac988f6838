#include "session/plan.h"

#include <optional>

#include "absl/strings/str_join.h"
#include "core/machine.h"
#include "core/memory.h"
#include "graph/op_record.h"
#include "session/arena.h"
#include "session/remote.h"
#include "session/tile.h"

namespace hr {
namespace {

using Action = Plan::Action;
using Home = Plan::Home;

class Planner {
 public:
  explicit Planner(Plan& plan) : plan_(plan), program_(*plan.program), slots_(plan.slots) {}

  void Run(absl::FunctionRef<const Shape&(int)> shape_of_feed) {
    slots_.resize(program_.slots.size());
    for (int slot = 0; slot < slots_.size(); ++slot)
      slots_[slot] = {.info = InfoOf(program_.slots[slot]), .root = slot, .queue = program_.queues[slot]};
    for (int slot = 0; slot < program_.num_feeds(); ++slot) {
      slots_[slot].info.shape = shape_of_feed(slot);
      slots_[slot].home = Home::kFeed;
    }
    stages_.reserve(program_.steps.size());
    for (const Step& step : program_.steps) {
      Stage stage = {&step};
      Bind(stage);
      if (step.outputs.empty() || slots_[step.outputs[0]].home != Home::kConstant) stages_.push_back(std::move(stage));
    }
    if (program_.passes.has(Pass::kTile)) stages_ = Tile(std::move(stages_), plan_);
    size_t operands = 0;
    for (const Stage& stage : stages_) operands += stage.step->inputs.size() + stage.step->outputs.size();
    plan_.operands.reserve(operands);
    ChooseFetches();
    deaths_ = FindDeaths(stages_, plan_);
    for (int i = 0; i < stages_.size(); ++i) Emit(i);
    plan_.arena_bytes = arena_.size();
    if (program_.has_gpus) ListGpuMemory();
  }

 private:
  // A place in the plan's GPUs.
  int NumberOf(Queue* queue) {
    const auto found = std::ranges::find(plan_.gpus, queue, &Plan::Gpu::queue);
    if (found != plan_.gpus.end()) return static_cast<int>(found - plan_.gpus.begin());
    plan_.gpus.push_back({queue});
    gpu_arenas_.emplace_back();
    return static_cast<int>(plan_.gpus.size()) - 1;
  }

  ArenaLayout& ArenaOn(Queue* queue) { return queue != nullptr ? gpu_arenas_[NumberOf(queue)] : arena_; }

  void ListGpuMemory() {
    std::vector<bool> listed(slots_.size());
    const auto list = [&](int slot) {
      if (slots_[slot].queue == nullptr) return;
      NumberOf(slots_[slot].queue);
      if (slots_[slot].home == Home::kConstant && !listed[slot]) plan_.gpu_constants.push_back(slot);
      listed[slot] = true;
    };
    for (const Stage& stage : stages_) {
      if (stage.step->queue != nullptr) NumberOf(stage.step->queue);
      std::ranges::for_each(stage.step->inputs, list);
    }
    std::ranges::for_each(program_.fetches, list);
    for (size_t i = 0; i < plan_.gpus.size(); ++i) plan_.gpus[i].arena_bytes = gpu_arenas_[i].size();
  }

  // Settles what is known of the step's outputs, and where they live. A dynamic step gets no kernel.
  void Bind(Stage& stage) {
    const Step& step = *stage.step;
    for (const int slot : step.outputs) slots_[slot].home = Home::kDynamic;
    if (!program_.passes.has(Pass::kPlan)) return;

    absl::InlinedVector<const TensorInfo*, 8> inputs;
    bool ready = true;
    for (const int slot : step.inputs) {
      const TensorInfo& info = slots_[slot].info;
      ready &= info.shape.known() && (info.has_value() || !step.IsDecidedBy(std::ssize(inputs)));
      inputs.push_back(&info);
    }
    absl::StatusOr<StepShapes> shapes = InferStep(step, inputs, /*evaluate=*/true);
    if (!shapes.ok()) return;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      slots_[step.outputs[i]].info = shapes->outputs[i];
      ready &= shapes->outputs[i].shape.known();
    }
    if (shapes->has_values()) {
      for (const int slot : step.outputs) slots_[slot].home = Home::kConstant;
      return;
    }
    if (!ready) return;
    absl::StatusOr<PreparedKernel> kernel = PrepareStep(step, inputs, *shapes, plan_.services);
    if (!kernel.ok()) return;

    for (size_t i = 0; i < step.outputs.size(); ++i) {
      Plan::Slot& slot = slots_[step.outputs[i]];
      slot.home = step.holds_outputs() ? Home::kHeld : slot.info.dtype == kString ? Home::kHeap : Home::kArena;
      if (kernel->views.empty()) continue;
      const Plan::Slot& viewed = slots_[step.inputs[kernel->views[i].input]];
      slot.home = Home::kView;
      slot.root = viewed.root;
      slot.offset = viewed.offset + kernel->views[i].offset * SizeOf(slot.info.dtype);
    }
    stage.kernel = *std::move(kernel);
    stage.keeps_shape = step.members.size() == 1 || OpOf(*step.members[0].node)->pointwise ||
                        shapes->first.shape == shapes->outputs[0].shape;
  }

  // A result is computed straight into the memory that the caller gets, unless something else has a claim to that.
  void ChooseFetches() {
    for (const Step& step : program_.steps) {
      constexpr int64_t kWorthABlock = 64 << 10;
      if (step.members[0].node->FindAttr(kKeepsInput) == nullptr) continue;
      Plan::Slot& kept = slots_[step.inputs[0]];
      if (kept.home == Home::kArena && kept.bytes() >= kWorthABlock) kept.home = Home::kHeap;
    }
    std::vector<bool> taken(slots_.size());
    for (const int slot : program_.fetches) {
      const int root = slots_[slot].root;
      Home& home = slots_[root].home;
      const bool whole = root == slot || slots_[slot].bytes() == slots_[root].bytes();
      const bool takes = whole && !taken[root] && home != Home::kFeed && home != Home::kConstant;
      if (takes && home == Home::kArena) home = Home::kHeap;
      if (takes) taken[root] = true;
      plan_.fetches.push_back({slot, takes});
    }
  }

  // An input whose memory the step's output can take over; -1 if there is none.
  int FindDonor(int i, const PreparedKernel& kernel) const {
    const Step& step = *stages_[i].step;
    for (const int input : kernel.overwritable) {
      const int slot = step.inputs[input];
      const int root = slots_[slot].root;
      const auto overlaps = [&](int other) { return other != slot && slots_[other].root == root; };
      if (slots_[root].home == Home::kArena && deaths_[root] == i && slots_[root].bytes() == slots_[slot].bytes() &&
          std::ranges::none_of(step.inputs, overlaps)) {
        return root;
      }
    }
    return -1;
  }

  void Emit(int i) {
    const Step& step = *stages_[i].step;
    std::optional<PreparedKernel>& kernel = stages_[i].kernel;
    for (const int output : step.outputs) {
      Plan::Slot& slot = slots_[output];
      if (slot.home == Home::kHeap)
        plan_.actions.push_back({.kind = Action::kAllocate, .index = output, .step = &step});
      if (slot.home == Home::kView) plan_.actions.push_back({.kind = Action::kView, .index = output, .step = &step});
      if (slot.home != Home::kArena) continue;
      const int donor = kernel && output == step.outputs[0] ? FindDonor(i, *kernel) : -1;
      slot.offset = donor >= 0 ? slots_[donor].offset : ArenaOn(slot.queue).Allocate(slot.bytes());
      if (donor >= 0) deaths_[donor] = kGone;
    }

    if (program_.has_gpus && step.queue == nullptr && step.has_effect())
      plan_.actions.push_back({.kind = Action::kCheck, .step = &step});
    if (!kernel) {
      EmitRun(step, {.kind = Action::kRunDynamic, .weight = 255, .index = plan_.num_dynamic++, .step = &step});
    } else if (kernel->run) {
      const int64_t scratch = ArenaOn(step.queue).Allocate(kernel->scratch_bytes);
      ArenaOn(step.queue).Free(scratch, kernel->scratch_bytes);
      EmitRun(step, {.kind = step.queue != nullptr ? Action::kRunOnGpu : Action::kRun,
                     .weight = Weight(step),
                     .index = step.queue != nullptr ? NumberOf(step.queue) : 0,
                     .step = &step,
                     .scratch = scratch,
                     .kernel = std::move(kernel->run)});
    }

    for (const int slot : step.inputs) Bury(slots_[slot].root, i);
    for (const int slot : step.outputs) Bury(slots_[slot].root, i);
  }

  void EmitRun(const Step& step, Action action) {
    action.inputs = plan_.operands.data() + plan_.operands.size();
    action.num_inputs = std::ssize(step.inputs);
    plan_.operands.insert(plan_.operands.end(), step.inputs.begin(), step.inputs.end());
    plan_.operands.insert(plan_.operands.end(), step.outputs.begin(), step.outputs.end());
    plan_.actions.push_back(std::move(action));
  }

  uint8_t Weight(const Step& step) const {
    int64_t bytes = 0;
    for (const int slot : step.inputs) bytes += slots_[slot].bytes();
    for (const int slot : step.outputs) bytes += slots_[slot].bytes();
    return std::clamp<int64_t>(bytes / 1024, 1, 255);
  }

  void Bury(int root, int step) {
    if (deaths_[root] != step) return;
    deaths_[root] = kGone;
    const Plan::Slot& slot = slots_[root];
    if (slot.home == Home::kArena) ArenaOn(slot.queue).Free(slot.offset, slot.bytes());
    if (slot.home == Home::kHeap || slot.home == Home::kHeld || slot.home == Home::kDynamic) {
      plan_.actions.push_back({.kind = Action::kRelease, .index = root, .step = stages_[step].step});
    }
  }

  static constexpr int kGone = -1;

  Plan& plan_;
  const Program& program_;
  std::vector<Plan::Slot>& slots_;
  std::vector<Stage> stages_;
  std::vector<int> deaths_;  // see FindDeaths
  ArenaLayout arena_;
  std::vector<ArenaLayout> gpu_arenas_;
};

std::shared_ptr<const Plan> PlanFor(std::shared_ptr<const Program> program,
                                    absl::FunctionRef<const Shape&(int)> shape_of_feed, const Services& services) {
  auto plan = std::make_shared<Plan>();
  plan->program = std::move(program);
  plan->services = services;
  Planner(*plan).Run(shape_of_feed);
  return plan;
}

}  // namespace

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const Program> program, FeedReader feed,
                                     const Services& services) {
  return PlanFor(std::move(program), [&](int i) -> const Shape& { return feed(i).shape(); }, services);
}

std::shared_ptr<const Plan> SketchPlan(std::shared_ptr<const Program> program, absl::Span<const TensorInfo> feeds,
                                       const Services& services) {
  return PlanFor(std::move(program), [&](int i) -> const Shape& { return feeds[i].shape; }, services);
}

std::vector<TensorInfo> Plan::InfosOf(absl::Span<const int> some, absl::Span<const Tensor> tensors) const {
  std::vector<TensorInfo> infos;
  infos.reserve(some.size());
  for (const int slot : some) {
    TensorInfo& info = infos.emplace_back(slots[slot].info);
    if (slots[slot].home == Home::kDynamic && !tensors.empty() && tensors[slot]) info.shape = tensors[slot].shape();
  }
  return infos;
}

absl::Status Plan::CheckMemory() const {
  int64_t bytes = arena_bytes;
  for (const Fetch& fetch : fetches) {
    const Slot& root = slots[slots[fetch.slot].root];
    if (root.home != Home::kDynamic && root.queue == nullptr) bytes += slots[fetch.slot].bytes();
  }
  if (bytes <= UsableMemory()) return absl::OkStatus();
  return BlameLargest(absl::ResourceExhaustedError("out of memory: cannot allocate " + FormatBytes(bytes)));
}

absl::Status Plan::BlameLargest(const absl::Status& status, const Queue* queue) const {
  const auto largest = std::ranges::max_element(slots, {}, [&](const Slot& slot) {
    return slot.home == Home::kDynamic || slot.home == Home::kTile || slot.queue != queue ? -1 : slot.bytes();
  });
  if (largest == slots.end()) return status;
  const absl::Status whole(status.code(), absl::StrCat(status.message(), queue != nullptr ? ". The request was" : "",
                                                       " for the tensors that are alive at one time; this one, ",
                                                       largest->info.dtype, largest->info.shape, ", is the largest"));
  return Blame(*program->slots[largest - slots.begin()].node, whole);
}

std::string Plan::ToString() const {
  const auto describe = [&](std::string* text, int slot) {
    absl::StrAppend(text, "%", slot, " ", slots[slot].info.dtype, slots[slot].info.shape);
  };
  std::string text = absl::StrCat("headrace: the plan has an arena of ", FormatBytes(arena_bytes));
  for (const Gpu& gpu : gpus)
    absl::StrAppend(&text, ", one of ", FormatBytes(gpu.arena_bytes), " on ", gpu.queue->options().name);
  text += ", and these steps:";
  for (const Action& action : actions) {
    if (!action.runs()) continue;
    const Step& step = *action.step;
    absl::StrAppend(&text, "\n  ", step.ToString(), action.kind == Action::kRunDynamic ? " (dynamic)" : "", ": ",
                    absl::StrJoin(step.inputs, ", ", describe), " -> ", absl::StrJoin(step.outputs, ", ", describe));
  }
  return text;
}

}  // namespace hr
