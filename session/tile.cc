#include "session/tile.h"

#include <algorithm>

#include "graph/op_record.h"
#include "session/chain.h"

namespace hr {
namespace {

constexpr int64_t kLargestPiece = 16 * kTileBytes;
constexpr int kMostPassedOver = 8;

class Tiler {
 public:
  Tiler(std::vector<Stage> stages, Plan& plan)
      : plan_(plan),
        slots_(plan.slots),
        stages_(std::move(stages)),
        deaths_(FindDeaths(stages_, plan)),
        inside_(slots_.size()) {}

  std::vector<Stage> Run() && {
    std::vector<Stage> result;
    result.reserve(stages_.size());
    for (int first = 0; first < stages_.size();) {
      Chain chain;
      const std::vector<int> members = Grow(chain, first);
      std::optional<Stage> tiled = members.size() > 1 ? Join(chain, members.back()) : std::nullopt;
      for (const Chain::Link& link : chain.links) inside_[link.step->outputs[0]] = false;
      const int last = members.empty() ? first : members.back();
      // The steps in between need nothing from the chain, so they go before it.
      for (; first <= last; ++first) {
        if (!tiled || !std::ranges::binary_search(members, first)) result.push_back(std::move(stages_[first]));
      }
      if (tiled) result.push_back(*std::move(tiled));
    }
    return result;
  }

 private:
  bool IsInside(int slot) const { return inside_[slots_[slot].root]; }

  int64_t LargestBytes(const Step& step) const {
    int64_t bytes = slots_[step.outputs[0]].bytes();
    for (const int slot : step.inputs) bytes = std::max(bytes, slots_[slot].bytes());
    return bytes;
  }

  // Returns the stages that the chain takes.
  std::vector<int> Grow(Chain& chain, int first) {
    std::vector<int> members;
    size_t operands = 0;
    int64_t largest = 0;
    for (int i = first, passed_over = 0; i < stages_.size() && passed_over <= kMostPassedOver; ++i) {
      const Step& step = *stages_[i].step;
      operands += step.inputs.size() + 1;
      // A write must not come sooner, while the chain may still have a share in the variable.
      const OpRecord& op = *OpOf(*step.members[0].node);
      if (step.queue != nullptr) break;
      if (!stages_[i].kernel || (op.stateful && !op.has_no_effect) || operands > Chain::kMostOperands) break;
      if (members.empty() && (step.outputs.size() != 1 || LargestBytes(step) < 2 * kTileBytes)) break;
      const bool connected = std::ranges::any_of(step.inputs, [&](int slot) { return IsInside(slot); });
      if (Extend(chain, stages_[i], connected, largest)) {
        members.push_back(i);
        inside_[step.outputs[0]] = true;
        passed_over = 0;
      } else if (connected || members.empty()) {
        break;
      } else {
        ++passed_over;
      }
    }
    return members;
  }

  // Adds the stage, if the chain can then still be cut finely enough. `largest` is the bytes of its largest output.
  bool Extend(Chain& chain, const Stage& stage, bool connected, int64_t& largest) const {
    const Step& step = *stage.step;
    if (step.outputs.size() != 1 || !stage.kernel) return false;
    const Plan::Slot& output = slots_[step.outputs[0]];
    Ints outer = output.info.shape.sizes();
    if (!chain.links.empty()) outer.erase(std::ranges::mismatch(outer, chain.outer).in1, outer.end());
    Chain::Link link = {&step};
    if (output.home == Plan::Home::kView) {
      if (!IsInside(output.root) || output.bytes() != slots_[output.root].bytes()) return false;
    } else {
      if (!Splits(stage)) return false;
      while (link.follows.size() < outer.size() && AddAxis(link)) {
      }
      outer.resize(link.follows.size());
    }
    const int64_t pieces = Shape(outer).num_elements(), bytes = std::max(largest, output.bytes());
    const bool coarser = !chain.links.empty() && outer.size() < chain.outer.size();
    if (pieces < 2 * plan_.services.threads || bytes / pieces > kLargestPiece || (coarser && !connected)) return false;
    largest = bytes;
    chain.outer = std::move(outer);
    chain.links.push_back(std::move(link));
    return true;
  }

  bool Splits(const Stage& stage) const {
    const Node& node = *stage.step->members[0].node;
    return OpOf(node)->splits && !OpOf(node)->stateful && stage.keeps_shape && stage.kernel && stage.kernel->run &&
           node.output().dtype() != kString && !(OpOf(node)->pointwise && PointwiseProgram::Of(node).CanFail());
  }

  // Finds how the link's inputs follow the next axis of its output. Returns false if it cannot be cut there.
  bool AddAxis(Chain::Link& link) const {
    const Step& step = *link.step;
    const Node& head = *step.members[0].node;
    const int axis = std::ssize(link.follows);
    TensorInfo output = slots_[step.outputs[0]].info;
    absl::InlinedVector<const TensorInfo*, 8> inputs;
    for (const int slot : step.inputs) inputs.push_back(&slots_[slot].info);
    std::optional<Ints> follows = OpOf(head)->splits(NodeContext(head, inputs, {&output, 1}), axis);
    if (!follows) return false;
    // The pointwise members broadcast their inputs, some of which may be the head's too.
    const auto broadcast = [&](size_t i) { return std::max(-1, axis + inputs[i]->shape.rank() - output.shape.rank()); };
    while (follows->size() < inputs.size()) follows->push_back(broadcast(follows->size()));
    for (const Step::Member& member : absl::MakeSpan(step.members).subspan(1)) {
      const auto differs = [&](int i) { return i < inputs.size() && (*follows)[i] != broadcast(i); };
      if (std::ranges::any_of(member.inputs, differs)) return false;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (IsInside(step.inputs[i]) && (*follows)[i] != axis) return false;
    }
    link.follows.push_back(*std::move(follows));
    return true;
  }

  std::optional<Stage> Join(const Chain& chain, int last) {
    Step whole = {.members = {chain.links[0].step->members[0]}};
    for (const Chain::Link& link : chain.links) {
      const Step& step = *link.step;
      if (!link.follows.empty()) whole.parts.push_back(&step);
      for (const int slot : step.inputs) {
        if (!IsInside(slot) && std::ranges::count(whole.inputs, slot) == 0) whole.inputs.push_back(slot);
      }
      if (deaths_[slots_[step.outputs[0]].root] > last) whole.outputs.push_back(step.outputs[0]);
    }
    std::optional<PreparedKernel> kernel = whole.parts.size() > 1 ? PrepareChain(chain, whole, plan_) : std::nullopt;
    if (!kernel) return std::nullopt;
    for (const Chain::Link& link : chain.links) {
      const int slot = link.step->outputs[0];
      if (std::ranges::count(whole.outputs, slot) == 0) slots_[slot].home = Plan::Home::kTile;
    }
    return Stage{&plan_.tiled_steps.emplace_back(std::move(whole)), std::move(kernel)};
  }

  Plan& plan_;
  std::vector<Plan::Slot>& slots_;
  std::vector<Stage> stages_;
  std::vector<int> deaths_;   // see FindDeaths
  std::vector<bool> inside_;  // by slot: whether the chain that is growing writes it
};

}  // namespace

std::vector<Stage> Tile(std::vector<Stage> stages, Plan& plan) { return Tiler(std::move(stages), plan).Run(); }

}  // namespace hr
