// Puts a program's nodes in an order that settles what each read of a variable sees.
//
// A read takes a share in the variable's tensor, and a write copies that tensor if anyone still has a share. So a read
// stands directly after the last write that it depends on, or else at the very start, and nothing that happens later
// can change what it gave. Writes go as late as they can, so that the shares are usually gone and they work in place.
#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/subgraph.h"
#include "graph/variables.h"

namespace hr {
namespace {

// What a graph does besides computing its fetches. Variables are given by their keys.
struct Footprint {
  absl::flat_hash_set<std::string> read;
  absl::flat_hash_set<std::string> written;
  bool other_effects = false;  // which may write to any variable, as a py_func can

  void Add(const Footprint& other) {
    read.insert(other.read.begin(), other.read.end());
    written.insert(other.written.begin(), other.written.end());
    other_effects |= other.other_effects;
  }
  bool has_effects() const { return other_effects || !written.empty(); }
};

absl::StatusOr<Subgraph> Order(Subgraph from, bool top_level, Footprint& footprint);

class Sequencer {
 public:
  Sequencer(const Subgraph& from, bool top_level) : from_(from), top_level_(top_level), facts_(from.nodes.size()) {
    for (const auto& node : from.nodes) Study(*node);
    for (const Value fetch : from.fetches) {
      if (const Node* variable = VariableOf(fetch)) footprint_.read.insert(VariableKey(*variable));
    }
  }

  const Footprint& footprint() const { return footprint_; }
  const std::vector<const Node*>& effects() const { return effects_; }

  absl::StatusOr<Subgraph> Run() {
    const std::vector<const Node*> order = Schedule();
    for (const Node* node : order) {
      for (int i = 0; i < node->inputs().size(); ++i) {
        if (ReadsValue(*node, i) && !(i == 0 && GathersInPlace(*node))) FindRead(*node, node->inputs()[i]);
      }
    }
    for (const Value fetch : from_.fetches) {
      if (VariableOf(fetch) != nullptr) FindFetch(fetch);
    }

    EmitReads(kStart);
    for (const Node* node : order) {
      Emit(*node);
      EmitReads(facts(*node).position);
    }
    EmitReads(kEnd);
    for (const auto& node : to_.nodes) HR_RETURN_IF_ERROR(node->status());

    for (const Value feed : from_.feeds) to_.feeds.push_back(Copied(feed));
    for (const Value fetch : from_.fetches) {
      to_.fetches.push_back(VariableOf(fetch) != nullptr ? FindFetch(fetch).value : Copied(fetch));
    }
    for (const auto* targets : {&from_.targets, &effects()}) {
      for (const Node* target : *targets) {
        if (facts(*target).copy != nullptr) to_.targets.push_back(facts(*target).copy);
      }
    }
    return std::move(to_);
  }

 private:
  static constexpr int kStart = -1;
  static constexpr int kEnd = std::numeric_limits<int>::max();

  struct Facts {
    const Node* variable = nullptr;  // the declaration, if output 0 is a ref or a handle
    std::vector<std::string> writes;
    int effect = -1;                // a place in effects_
    std::vector<uint64_t> follows;  // a bit for each effect that it depends on, itself included
    int position = -1;
    const Node* copy = nullptr;
  };

  struct Read {
    const Node* variable;
    Value value;
  };

  Facts& facts(const Node& node) { return facts_[IdOf(node)]; }
  const Node* VariableOf(Value value) { return value.index == 0 ? facts(*value.node).variable : nullptr; }
  Value Copied(Value value) { return facts(*value.node).copy->output(value.index); }

  static bool TakesHandle(const Node& node, int i) {
    return !OpOf(node)->reads_variable && (InputArg(node, i).is_ref || node.inputs()[i].dtype() == kResource);
  }

  bool ReadsValue(const Node& node, int i) {
    return VariableOf(node.inputs()[i]) != nullptr && !OpOf(node)->passes_refs && !TakesHandle(node, i);
  }

  void Study(const Node& node) {
    const OpRecord& op = *OpOf(node);
    Facts& own = facts(node);
    own.variable = op.declares_variable ? &node : op.ForwardsRef() ? VariableOf(node.inputs()[0]) : nullptr;
    const bool acts = op.stateful && !op.has_no_effect;
    Footprint done;
    for (int i = 0; i < node.inputs().size() && !op.passes_refs; ++i) {
      if (const Node* variable = VariableOf(node.inputs()[i])) {
        (acts && TakesHandle(node, i) ? done.written : done.read).insert(VariableKey(*variable));
      }
    }
    if (Bodies* bodies = BodiesOf(node)) {
      for (absl::StatusOr<Subgraph>& body : bodies->graphs) {
        if (body.ok()) body = Order(*std::move(body), /*top_level=*/false, done);
      }
    } else {
      done.other_effects = acts && done.written.empty();
    }
    footprint_.Add(done);
    if (BodiesOf(node) != nullptr || (op.stateful && !acts && !op.reads_variable)) {
      for (const std::string& key : done.read) late_readers_[key].push_back(&node);
    }
    if (!done.has_effects()) return;
    own.writes.assign(done.written.begin(), done.written.end());
    own.effect = static_cast<int>(effects_.size());
    effects_.push_back(&node);
    for (const std::string& key : done.written) writers_[key].push_back(&node);
    if (done.other_effects) barriers_.push_back(&node);
  }

  bool Follows(const Node& node, const Node& effect) {
    const int bit = facts(effect).effect;
    return (facts(node).follows[bit / 64] >> bit % 64 & 1) != 0;
  }

  // Whether some node that looks at a variable only when its own turn comes would see this write, and should not.
  bool IsEarly(const Node& write) {
    const auto misled = [&](const Node* reader) { return facts(*reader).position < 0 && !Follows(*reader, write); };
    return std::ranges::any_of(facts(write).writes,
                               [&](const std::string& key) { return std::ranges::any_of(late_readers_[key], misled); });
  }

  // Keeps the order as it is, but for taking a write only when nothing else is ready. Writes that nobody here can see
  // are not put off: their inputs would only be kept for longer.
  std::vector<const Node*> Schedule() {
    std::vector<int> waiting(from_.nodes.size());
    std::vector<std::vector<int>> followers(from_.nodes.size());
    std::set<int> ready, writes;
    const auto release = [&](int id) {
      const auto seen = [&](const std::string& key) { return footprint_.read.contains(key); };
      (std::ranges::any_of(facts_[id].writes, seen) ? writes : ready).insert(id);
    };
    for (int id = 0; id < from_.nodes.size(); ++id) {
      Facts& own = facts_[id];
      own.follows.resize(effects_.size() / 64 + 1);
      const auto follow = [&](const Node& before) {
        ++waiting[id];
        followers[IdOf(before)].push_back(id);
        std::ranges::transform(own.follows, facts(before).follows, own.follows.begin(), std::bit_or());
      };
      for (const Value input : from_.nodes[id]->inputs()) follow(*input.node);
      for (const Node* control : from_.nodes[id]->control_inputs()) follow(*control);
      if (own.effect >= 0) own.follows[own.effect / 64] |= uint64_t{1} << own.effect % 64;
      if (waiting[id] == 0) release(id);
    }

    std::vector<const Node*> order;
    while (!ready.empty() || !writes.empty()) {
      if (ready.empty()) {
        const auto due = std::ranges::find_if_not(writes, [&](int id) { return IsEarly(*from_.nodes[id]); });
        ready.insert(writes.extract(due != writes.end() ? due : writes.begin()));
      }
      const int id = ready.extract(ready.begin()).value();
      facts_[id].position = static_cast<int>(order.size());
      order.push_back(from_.nodes[id].get());
      for (const int follower : followers[id]) {
        if (--waiting[follower] == 0) release(follower);
      }
    }
    return order;
  }

  // The position of the last write to the variable that `node` depends on.
  int LastWrite(const Node& node, const std::string& key, bool or_itself) {
    int last = kStart;
    for (const auto* candidates : {&writers_[key], &barriers_}) {
      for (const Node* write : *candidates) {
        if (Follows(node, *write) && (or_itself || write != &node)) last = std::max(last, facts(*write).position);
      }
    }
    return last;
  }

  // Whether the node picks rows of a variable that is, when the node's turn comes, just what it should see.
  bool GathersInPlace(const Node& node) {
    const Node* variable = OpOf(node)->picks_rows ? VariableOf(node.inputs()[0]) : nullptr;
    if (variable == nullptr || !OpOf(node)->picks_rows(node)) return false;
    const std::string key = VariableKey(*variable);
    const int last = LastWrite(node, key, /*or_itself=*/false);
    const auto intervenes = [&](const Node* write) {
      return facts(*write).position > last && facts(*write).position < facts(node).position;
    };
    return std::ranges::none_of(writers_[key], intervenes) && std::ranges::none_of(barriers_, intervenes);
  }

  Read& FindRead(const Node& reader, Value ref) {
    const Node* variable = VariableOf(ref);
    const std::string key = VariableKey(*variable);
    return reads_.try_emplace({LastWrite(reader, key, /*or_itself=*/false), key, false}, variable).first->second;
  }

  // A ref variable that is fetched directly gives its value after the run. Only a fetch can show a variable that was
  // assigned another shape than it was declared with.
  Read& FindFetch(Value ref) {
    const Node* variable = VariableOf(ref);
    const std::string key = VariableKey(*variable);
    const int after = top_level_ && ref.node == variable ? kEnd : LastWrite(*ref.node, key, /*or_itself=*/true);
    return reads_.try_emplace({after, key, top_level_}, variable).first->second;
  }

  Value Handle(const Node& variable, bool any_shape = false) {
    Value& handle = handles_[{&variable, any_shape}];
    if (handle.node != nullptr) return handle;
    NodeSpec spec = CopySpec(variable, {});
    spec.op = "VarHandleOp";
    if (any_shape) spec.attrs["shape"] = Shape::Unknown();
    return handle = to_.Add(std::move(spec), variable).output();
  }

  void EmitReads(int after) {
    for (auto read = reads_.lower_bound({after, "", false}); read != reads_.end() && std::get<0>(read->first) == after;
         ++read) {
      const Node& variable = *read->second.variable;
      const Value handle = Handle(variable, std::get<2>(read->first));
      read->second.value =
          to_.Add({"ReadVariableOp", {handle}, {{"dtype", variable.attr<DType>("dtype")}}}, variable).output();
    }
  }

  void Emit(const Node& node) {
    Facts& own = facts(node);
    if (own.variable != nullptr && own.effect < 0) return;  // a declaration, or another name for one
    if (OpOf(node)->reads_variable) {
      own.copy = FindRead(node, node.inputs()[0]).value.node;
      return;
    }
    const bool gathers = GathersInPlace(node);
    Values inputs = node.inputs();
    for (int i = 0; i < inputs.size(); ++i) {
      const Node* variable = VariableOf(inputs[i]);
      inputs[i] = variable == nullptr                           ? Copied(inputs[i])
                  : TakesHandle(node, i) || (gathers && i == 0) ? Handle(*variable)
                                                                : FindRead(node, inputs[i]).value;
    }
    NodeSpec spec = CopySpec(node, inputs);
    if (gathers) spec = {"ResourceGather", {inputs[0], inputs[1]}, {{"dtype", node.output().dtype()}}};
    own.copy = &to_.Add(std::move(spec), node);
  }

  const Subgraph& from_;
  bool top_level_;
  std::vector<Facts> facts_;  // by node
  Footprint footprint_;
  std::vector<const Node*> effects_;
  absl::flat_hash_map<std::string, std::vector<const Node*>> writers_;
  absl::flat_hash_map<std::string, std::vector<const Node*>> late_readers_;  // loops, branches and ops on handles
  std::vector<const Node*> barriers_;
  std::map<std::tuple<int, std::string, bool>, Read> reads_;  // by position, key, and whether any shape will do
  absl::flat_hash_map<std::pair<const Node*, bool>, Value> handles_;
  Subgraph to_;
};

absl::StatusOr<Subgraph> Order(Subgraph from, bool top_level, Footprint& footprint) {
  Sequencer sequencer(from, top_level);
  footprint.Add(sequencer.footprint());
  const auto declares = [](const auto& node) { return OpOf(*node)->declares_variable; };
  if (std::ranges::any_of(from.nodes, declares)) return sequencer.Run();
  from.targets.insert(from.targets.end(), sequencer.effects().begin(), sequencer.effects().end());
  return from;
}

}  // namespace

absl::StatusOr<Subgraph> Sequence(Subgraph from) {
  Footprint footprint;
  return Order(std::move(from), /*top_level=*/true, footprint);
}

}  // namespace hr
