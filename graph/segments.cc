#include "graph/segments.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "graph/cuts.h"
#include "graph/editor.h"
#include "graph/imported.h"
#include "graph/infer.h"
#include "graph/marks.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/subgraph.h"
#include "graph/variables.h"
#include "graph/walk.h"

namespace hr {
namespace {

// Stands for each size that only a run will tell. Only the proportions of tensors matter.
constexpr int64_t kTypicalSize = 64;

bool PassesOn(const Node& node) { return node.status().ok() && (IsCall(node) || OriginalsOf(node) != nullptr); }

// Integers are left out: shapes and indices must stay in the planner's sight.
bool IsActivation(Value value) {
  return (kFloats | kComplexes | DTypeSet{kBool}).contains(value.dtype()) && value.shape().rank() != 0;
}

bool IsCheap(const Node& node) {
  const OpRecord& op = *OpOf(node);
  return op.pointwise || op.rearranges || op.passes_refs || op.constant_outputs || PassesOn(node);
}

class Survey {
 public:
  // `nodes` are `order` and all that it depends on, inputs first.
  Survey(const Backprop& backprop, absl::Span<const Node* const> order, absl::Span<const Node* const> nodes,
         const Region* region)
      : backprop_(backprop), region_(region) {
    for (int step = 0; const Node* node : order) nodes_[node] = {.step = step++, .differentiated = true};
    for (const Node* node : nodes) {
      nodes_[node].outputs.resize(node->num_outputs());
      Measure(*node);
      Classify(*node);
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) NoteReads(**node);
  }

  Segments Choose(absl::Span<const Node* const> nodes, int steps) {
    std::vector<Lifetime> lifetimes;
    for (const Node* node : nodes) {
      for (const Facts& output : nodes_[node].outputs) lifetimes.push_back(output.life);
    }
    Segments segments = {.starts = ChooseCuts(steps, lifetimes)};
    for (const Node* node : nodes) {
      for (int i = 0; i < node->num_outputs() && RegionOf(*node) == region_; ++i) {
        const Facts& own = facts(node->output(i));
        if (own.parameter || !IsActivation(node->output(i))) continue;
        const auto next_cut = std::ranges::upper_bound(segments.starts, own.life.first);
        const bool dropped = own.life.replayable && next_cut != segments.starts.end() && own.life.last < *next_cut;
        segments.fates[node->output(i)] = dropped ? Segments::Fate::kRecomputed : Segments::Fate::kKept;
      }
    }
    return segments;
  }

 private:
  static constexpr int kUnread = std::numeric_limits<int>::max();

  struct Facts {
    TensorInfo typical;
    Lifetime life = {.first = kUnread};
    double upkeep = 0;       // the bytes that must be kept for its sake
    bool constant = false;   // it follows from constants alone
    bool parameter = false;  // it is a constant or a variable's value, which is in memory anyway
  };

  struct NodeFacts {
    int step = kUnread;  // if it is not differentiated, that of its first reader
    bool differentiated = false;
    std::vector<Facts> outputs;
  };

  Facts& facts(Value value) { return nodes_[value.node].outputs[value.index]; }

  // Runs the shape rule on typical inputs, so that [?, ?, 8] and its reshaping to [?, 8] count the same.
  void Measure(const Node& node) {
    std::vector<const TensorInfo*> inputs;
    for (const Value input : Upstream(node)) inputs.push_back(&facts(input).typical);
    std::vector<TensorInfo> outputs(node.num_outputs());
    for (int i = 0; i < outputs.size(); ++i) {
      outputs[i] = PassesOn(node) ? *inputs[i] : TensorInfo{node.output(i).dtype()};
    }
    const bool typed = std::ranges::none_of(inputs, [](auto* input) { return input->dtype == kUnknownType; });
    if (IsPure(node) && typed && !PassesOn(node)) {
      Infer(node, inputs, absl::MakeSpan(outputs), /*evaluate=*/true).IgnoreError();
    }
    for (int i = 0; i < outputs.size(); ++i) {
      const TensorInfo& declared = InfoOf(node.output(i));
      const bool inferred = !declared.has_value() && outputs[i].shape.CouldBe(declared.shape);
      TensorInfo& typical = facts(node.output(i)).typical = inferred ? outputs[i] : declared;
      typical.shape = Merge(typical.shape, declared.shape).value_or(declared.shape);
      double elements = typical.shape.has_rank() ? 1 : kTypicalSize * kTypicalSize;
      for (int axis = 0; axis < typical.shape.rank(); ++axis) {
        typical.shape.Set(axis, typical.shape.dim(axis).Or(kTypicalSize));
        elements *= static_cast<double>(typical.shape[axis]);
      }
      facts(node.output(i)).life.bytes = elements * static_cast<double>(SizeOf(declared.dtype));
    }
  }

  // A tensor without a gradient is recomputed only from something smaller. So of a dropout, the mask is kept, and
  // neither the random numbers before it nor the floats that it is cast to.
  void Classify(const Node& node) {
    const OpRecord* op = OpOf(node);
    const bool differentiated = nodes_[&node].differentiated;
    const bool replayable = RegionOf(node) == region_ && IsReplayable(node);
    bool constant = IsPure(node) && !differentiated;
    double upkeep = 0;
    for (const Value input : Upstream(node)) {
      constant &= facts(input).constant;
      upkeep += facts(input).upkeep;
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Value value = node.output(i);
      Facts& own = facts(value);
      const bool renames = PassesOn(node) || (node.status().ok() && op->passes_refs);
      own.constant = constant;
      own.parameter = constant || FindVariable(value) != nullptr || (op != nullptr && op->reads_variable) ||
                      (renames && facts(Upstream(node)[i]).parameter);
      if (own.parameter || node.inputs().empty()) own.life.bytes = 0;
      // A branch is replayed from the outputs that gradients have added to it.
      const bool saves = FlowOf(node) != nullptr && i >= FlowOf(node)->declared;
      own.life.replayable = replayable && !saves && !own.parameter && !node.inputs().empty() && IsActivation(value) &&
                            (differentiated || (IsCheap(node) && upkeep < own.life.bytes));
      own.upkeep = !own.life.replayable ? own.life.bytes : differentiated ? 0 : upkeep;
    }
  }

  // All the node's readers have been here.
  void NoteReads(const Node& node) {
    NodeFacts& own = nodes_[&node];
    const auto touch = [&](Lifetime& life) {
      life.first = std::min(life.first, own.step);
      life.last = std::max(life.last, own.step);
    };
    bool reads_again = own.differentiated;
    for (Facts& output : own.outputs) {
      touch(output.life);
      reads_again |= output.life.replayable;
    }
    for (const Value input : Upstream(node)) {
      NodeFacts& source = nodes_[input.node];
      if (!source.differentiated) source.step = std::min(source.step, own.step);
      if (!reads_again) continue;
      Lifetime& life = facts(input).life;
      touch(life);
      life.needed |= !life.replayable;
    }
    if (!own.differentiated || PassesOn(node)) return;
    for (const Value value : ReadByGradient(node)) facts(value).life.needed = true;
  }

  // Found by differentiating a copy of the node in a graph of its own. Where that fails, a guess: all the inputs.
  Values ReadByGradient(const Node& node) {
    if (!IsPure(node)) return node.inputs();
    Graph scratch;
    absl::flat_hash_map<Value, Value> originals;
    const auto stand_in = [&](Value value) {
      const TensorInfo& info = facts(value).typical;
      return info.has_value() ? scratch.Constant(info.value) : scratch.Placeholder("x", info.dtype, info.shape);
    };
    Values inputs, xs, ys;
    for (const Value input : node.inputs()) {
      originals[inputs.emplace_back(stand_in(input))] = input;
      if (backprop_.IsActive(input)) xs.push_back(inputs.back());
    }
    const absl::StatusOr<const Node*> copy = scratch.Add(CopySpec(node, inputs));
    if (!copy.ok()) return node.inputs();
    GradientOptions options;
    for (int i = 0; i < node.num_outputs(); ++i) {
      originals[(*copy)->output(i)] = node.output(i);
      if (!backprop_.IsActive(node.output(i))) continue;
      ys.push_back((*copy)->output(i));
      options.seeds.emplace_back(scratch.Placeholder("dy", ys.back().dtype(), ys.back().shape()));
    }
    const absl::StatusOr<Grads> grads = Gradients(ys, xs, options);
    if (!grads.ok()) return node.inputs();

    Values read;
    const auto list = [&](Value value, std::vector<const Node*>& before) {
      const auto original = originals.find(value);
      original != originals.end() ? read.push_back(original->second) : before.push_back(value.node);
    };
    std::vector<const Node*> roots;
    for (const Grad& grad : *grads) {
      if (grad) list(grad.values, roots);
    }
    PostOrder(roots, [&](const Node& reader, std::vector<const Node*>& before) {
      for (const Value input : reader.inputs()) list(input, before);
    });
    return read;
  }

  const Backprop& backprop_;
  const Region* region_;
  absl::flat_hash_map<const Node*, NodeFacts> nodes_;
};

}  // namespace

bool IsPure(const Node& node) {
  const OpRecord* op = OpOf(node);
  return node.status().ok() && op != nullptr && !op->stateful && !op->holds_outputs && !op->must_be_fed &&
         FlowOf(node) == nullptr && !ArgIndex(node) &&
         std::ranges::none_of(node.inputs(), [](Value input) { return input.dtype() == kResource; });
}

bool IsReplayable(const Node& node) {
  const Flow* flow = FlowOf(node);
  if (flow == nullptr) return IsPure(node) || PassesOn(node);
  const auto is_quiet = [](const Node* inner) {
    return IsPure(*inner) || IsCall(*inner) || (inner->status().ok() && OpOf(*inner)->has_no_effect);
  };
  return !flow->repeats && node.status().ok() && std::ranges::all_of(flow->regions, [&](const Region& region) {
    return std::ranges::all_of(ContentsOf(region).nodes, is_quiet);
  });
}

Segments ChooseSegments(const Backprop& backprop, absl::Span<const Node* const> order, const Region* region) {
  const std::vector<const Node*> nodes = PostOrder(order, [](const Node& node, std::vector<const Node*>& before) {
    for (const Value input : Upstream(node)) before.push_back(input.node);
  });
  const auto is_old_flow = [](const Node* node) { return OpOf(*node) != nullptr && OpOf(*node)->is_old_flow; };
  if (order.empty() || std::ranges::any_of(nodes, is_old_flow)) return {};
  return Survey(backprop, order, nodes, region).Choose(nodes, static_cast<int>(order.size()));
}

}  // namespace hr
