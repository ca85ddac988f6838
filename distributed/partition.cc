#include "distributed/partition.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "distributed/hoist.h"
#include "distributed/signals.h"
#include "graph/op_record.h"
#include "graph/sources.h"
#include "graph/variables.h"
#include "session/remote.h"

namespace hr::distributed {
namespace {

using Parts = std::map<int, Part>;

// Each task that needs such a value gets it as a constant, which its passes can then make use of.
bool IsKnown(Value value) {
  return CanTravel(value) && (InfoOf(value).has_value() || value.shape().num_elements() == 0) &&
         !OpOf(*value.node)->must_be_fed;
}

// It depends on nothing, so every task that needs it can have its own.
bool IsCopiable(const Node& node) { return node.inputs().empty() && !OpOf(node)->stateful && !OpOf(node)->must_be_fed; }

class Partitioner {
 public:
  // `keys` counts the sends of the whole program.
  Partitioner(const Subgraph& graph, const TaskChooser& chooser, int home, int64_t& keys)
      : graph_(graph), chooser_(chooser), home_(home), keys_(keys) {}

  // The fetches of the top level stay where they are made. Those of a body go to each of `fetchers`.
  absl::StatusOr<Parts> Run(const std::vector<int>& feeds, const std::set<int>& fetchers) && {
    HR_ASSIGN_OR_RETURN(tasks_, chooser_.Assign(graph_, home_, feeds));
    const std::vector<const Node*> nodes = graph_.LiveNodes();
    for (const Node* node : nodes) {
      for (const Value input : IsIdle(*node) ? Values() : node->inputs()) readers_[input].insert(TaskOf(*node));
    }
    for (const Value fetch : graph_.fetches) readers_[fetch].insert(fetchers.begin(), fetchers.end());
    for (size_t i = 0; i < feeds.size(); ++i) {
      if (feeds[i] != kAnyTask) Feed(graph_.feeds[i], feeds[i]);
    }
    for (const Node* node : nodes) Emit(*node);

    for (int i = 0; const Value fetch : graph_.fetches) {
      const int made_on = TaskOf(*fetch.node) == kAnyTask || IsKnown(fetch) ? home_ : TaskOf(*fetch.node);
      for (const int task : fetchers.empty() ? std::set{made_on} : fetchers) {
        parts_[task].graph.fetches.push_back(On(task, fetch));
        parts_[task].fetches.push_back(i);
      }
      ++i;
    }
    for (const Node* target : graph_.targets) {
      const auto copy = copies_.find(target);
      if (copy != copies_.end()) parts_[TaskOf(*target)].graph.targets.push_back(copy->second);
    }
    for (const auto& [task, part] : parts_) {
      for (const auto& node : part.graph.nodes) HR_RETURN_IF_ERROR(node->status());
    }
    HR_RETURN_IF_ERROR(status_);
    return std::move(parts_);
  }

 private:
  int TaskOf(const Node& node) const { return tasks_[IdOf(node)]; }

  const Node& Add(int task, NodeSpec spec, const Node& origin) {
    return parts_[task].graph.Add(std::move(spec), origin);
  }

  // These run whether or not anything reads them.
  const Node& AddTarget(int task, NodeSpec spec, const Node& origin) {
    return *parts_[task].graph.targets.emplace_back(&Add(task, std::move(spec), origin));
  }

  Value Feed(Value feed, int task) {
    const Value copy = Add(task, CopySpec(*feed.node, {}), *feed.node).output();
    parts_[task].graph.feeds.push_back(copy);
    parts_[task].feeds.push_back(static_cast<int>(std::ranges::find(graph_.feeds, feed) - graph_.feeds.begin()));
    return values_[{task, feed}] = copy;
  }

  // `value` is in the part of `from`. Returns the key.
  int64_t Send(Value value, int from, int to) {
    parts_[from].peers.insert(to);
    AddTarget(from, {"_Send", {value}, {{"key", keys_}, {"to", int64_t{to}}, {std::string(kKeepsInput), true}}},
              *value.node);
    return keys_++;
  }

  Value Receive(int64_t key, Value like, int task) {
    const Attrs attrs = {{"key", key}, {"dtype", like.dtype()}, {"shape", like.shape()}};
    return AddTarget(task, {"_Recv", {}, attrs}, *like.node).output();
  }

  // What `to` does from here on comes after what `from` has done so far.
  void Signal(int from, int to, const Node& origin) {
    const Value token = Add(from, ConstSpec(Tensor::Scalar(true)), origin).output();
    Receive(Send(token, from, to), token, to);
  }

  Value On(int task, Value value) {
    if (const auto found = values_.find({task, value}); found != values_.end()) return found->second;
    if (TaskOf(*value.node) == kAnyTask) return Feed(value, task);
    Value copy;
    if (IsCopiable(*value.node)) {
      copy = Add(task, CopySpec(*value.node, {}), *value.node).output(value.index);
    } else if (IsKnown(value)) {
      const bool is_empty = !InfoOf(value).has_value();
      const Tensor known = is_empty ? Tensor::Allocate(value.dtype(), value.shape()).value() : InfoOf(value).value;
      copy = Add(task, ConstSpec(known), *value.node).output();
    } else {
      if (!CanTravel(value)) status_.Update(Blame(*value.node, Invalid("a handle or a list cannot leave its task")));
      copy = Receive(sent_[{task, value}], value, task);
    }
    return values_[{task, value}] = copy;
  }

  void Emit(const Node& node) {
    const int task = TaskOf(node);
    if (IsSignal(node)) {
      Signal(static_cast<int>(node.attr<int64_t>("from")), static_cast<int>(node.attr<int64_t>("to")), node);
      return;
    }
    if (task == kAnyTask || IsCopiable(node) || IsIdle(node)) return;
    if (!OpOf(node)->must_be_fed) {
      if (OpOf(node)->reads_variable) AwaitBarriers(node);
      const Node* copy = BodiesOf(node) != nullptr ? EmitFlow(node) : EmitPlain(node);
      copies_[&node] = copy;
      for (int i = 0; i < node.num_outputs(); ++i) values_[{task, node.output(i)}] = copy->output(i);
      if (MayHaveEffect(node) && std::ranges::none_of(node.inputs(), FindVariable)) {
        barriers_.insert(task);
        std::erase_if(awaited_, [&](const std::pair<int, int>& ends) { return ends.first == task; });
      }
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Value value = node.output(i);
      for (const int reader : CanTravel(value) && !IsKnown(value) ? readers_[value] : std::set<int>()) {
        if (reader != task) sent_[{reader, value}] = Send(values_.at({task, value}), task, reader);
      }
    }
  }

  // Such as a NoOp. It must not bring a task into the step.
  static bool IsIdle(const Node& node) { return node.num_outputs() == 0 && !OpOf(node)->stateful; }

  // Sequencing puts a read after the effects that it follows, such as a py_func, with no edge to show for it.
  void AwaitBarriers(const Node& read) {
    for (const int task : barriers_) {
      if (task != TaskOf(read) && awaited_.insert({task, TaskOf(read)}).second) Signal(task, TaskOf(read), read);
    }
  }

  const Node* EmitPlain(const Node& node) {
    Values inputs = node.inputs();
    for (Value& input : inputs) input = On(TaskOf(node), input);
    return &Add(TaskOf(node), CopySpec(node, std::move(inputs)), node);
  }

  // Divides both bodies. A loop's condition goes to every task that either of them uses, which is known only
  // afterwards.
  std::array<absl::StatusOr<Parts>, 2> DivideBodies(const Node& flow, const std::vector<int>& feeds,
                                                    std::set<int>& tasks) {
    const auto divide = [&](int side, const std::set<int>& fetchers) -> absl::StatusOr<Parts> {
      const absl::StatusOr<Subgraph>& body = BodiesOf(flow)->graphs[side];
      HR_RETURN_IF_ERROR(body.status());
      return Partitioner(*body, chooser_, TaskOf(flow), keys_).Run(feeds, fetchers);
    };
    std::array<absl::StatusOr<Parts>, 2> sides = {divide(0, tasks), divide(1, tasks)};
    tasks.insert(feeds.begin(), feeds.end());
    for (const absl::StatusOr<Parts>& parts : sides) {
      if (parts.ok()) std::ranges::copy(std::views::keys(*parts), std::inserter(tasks, tasks.end()));
    }
    if (FirstFeed(flow) == 0 && tasks.size() > 1) sides[0] = divide(0, tasks);
    return sides;
  }

  const Node* EmitFlow(const Node& flow) {
    const int home = TaskOf(flow), first = FirstFeed(flow);
    std::set<int> tasks = {home};
    const std::vector<int> feeds = TaskChooser::FeedsOfBodies(flow, tasks_);
    std::array<absl::StatusOr<Parts>, 2> sides = DivideBodies(flow, feeds, tasks);
    std::map<int, NodeSpec> specs;
    for (const int task : tasks) {
      NodeSpec& spec = specs[task] = CopySpec(flow, {});
      spec.attrs.erase("T");
      if (task != home) {
        spec.attrs["Tout"] = std::vector<DType>();
        spec.attrs["output_shapes"] = std::vector<Shape>();
      }
      if (first > 0) spec.inputs.push_back(On(home, flow.inputs()[0]));
      for (size_t i = 0; i < feeds.size(); ++i) {
        if (feeds[i] == task) spec.inputs.push_back(On(task, flow.inputs()[first + i]));
      }
      const auto bodies = std::make_shared<Bodies>();
      for (int side = 0; side < 2; ++side) {
        bodies->graphs[side] =
            sides[side].ok() ? std::move((*sides[side])[task].graph) : absl::StatusOr<Subgraph>(sides[side].status());
        if (sides[side].ok()) parts_[task].peers.merge((*sides[side])[task].peers);
      }
      spec.attrs["bodies"] = internal::Attachment{bodies};
    }

    // The others start no sooner than the node would, and it ends no sooner than they do.
    tasks.erase(home);
    for (const int task : tasks) {
      Values& inputs = specs[task].inputs;
      if (first == 0) Signal(home, task, flow);
      if (first > 0) inputs[0] = Receive(Send(inputs[0], home, task), inputs[0], task);
      AddTarget(task, std::move(specs[task]), flow);
    }
    const Node& copy =
        tasks.empty() ? Add(home, std::move(specs[home]), flow) : AddTarget(home, std::move(specs[home]), flow);
    for (const int task : tasks) Signal(task, home, flow);
    return &copy;
  }

  const Subgraph& graph_;
  const TaskChooser& chooser_;
  const int home_;
  int64_t& keys_;

  Assignment tasks_;
  absl::flat_hash_map<Value, std::set<int>> readers_;
  Parts parts_;
  absl::flat_hash_map<const Node*, const Node*> copies_;
  absl::flat_hash_map<std::pair<int, Value>, Value> values_;  // what stands for a value on a task
  absl::flat_hash_map<std::pair<int, Value>, int64_t> sent_;  // the key under which it goes there
  std::set<int> barriers_;                 // the tasks that have had an effect on something other than a variable
  std::set<std::pair<int, int>> awaited_;  // from and to: a signal has passed since the last such effect
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Parts> Partition(const Subgraph& pruned, const TaskChooser& chooser, int home) {
  const std::vector<int> feeds(pruned.feeds.size(), kAnyTask);
  HR_ASSIGN_OR_RETURN(Subgraph graph, AddSignals(pruned, chooser, home, feeds));
  HR_ASSIGN_OR_RETURN(graph, Sequence(std::move(graph)));
  HR_ASSIGN_OR_RETURN(graph, HoistRemoteReads(graph, chooser, home, feeds));
  int64_t keys = 0;
  return Partitioner(graph, chooser, home, keys).Run(feeds, {});
}

}  // namespace hr::distributed
