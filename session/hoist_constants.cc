#include "session/hoist_constants.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace hr {
namespace {

using headrace::FunctionDef;
using headrace::NodeDef;
using NodeDefs = google::protobuf::RepeatedPtrField<NodeDef>;

bool IsLargeConstant(const NodeDef& node) {
  constexpr size_t kLarge = 1 << 18;  // bytes
  const auto value = node.attr().find("value");
  return node.op() == "Const" && value != node.attr().end() && value->second.tensor().tensor_content().size() >= kLarge;
}

bool IsCall(const NodeDef& node) { return node.op().ends_with("PartitionedCall") && node.attr().contains("f"); }

// Control inputs come last.
void AddInput(NodeDef& node, const std::string& input) {
  node.add_input(input);
  std::stable_partition(node.mutable_input()->pointer_begin(), node.mutable_input()->pointer_end(),
                        [](const std::string* name) { return !name->starts_with('^'); });
}

class Hoister {
 public:
  explicit Hoister(headrace::GraphDef& graph) : graph_(graph) {
    for (FunctionDef& function : *graph.mutable_library()->mutable_function())
      functions_[function.signature().name()].def = &function;
    for (const NodeDef& node : graph.node()) names_.insert(node.name());
  }

  void Run() {
    FindUses();
    PassToCalls(*graph_.mutable_node(), 0);
    for (NodeDef& constant : constants_) *graph_.add_node() = std::move(constant);
    auto& library = *graph_.mutable_library()->mutable_function();
    const auto unused = std::stable_partition(
        library.pointer_begin(), library.pointer_end(),
        [&](const FunctionDef* def) { return functions_[def->signature().name()].use != Use::kNone; });
    const int kept = static_cast<int>(unused - library.pointer_begin());
    library.DeleteSubrange(kept, library.size() - kept);
  }

 private:
  // A function is fixed if anything but a plain call needs its arguments to stay as they are.
  enum class Use : uint8_t { kNone, kCalled, kFixed };

  struct Function {
    FunctionDef* def = nullptr;
    Use use = Use::kNone;
    bool done = false;
    std::set<int> passed;  // places in constants_
  };

  void FindUses() {
    std::vector<std::pair<const NodeDefs*, Use>> pending = {{&graph_.node(), Use::kCalled}};
    const auto mark = [&](const std::string& name, Use use) {
      const auto found = functions_.find(name);
      if (found != functions_.end() && found->second.use < use)
        pending.emplace_back(&found->second.def->node_def(), found->second.use = use);
    };
    for (const headrace::GradientDef& gradient : graph_.library().gradient()) {
      mark(gradient.function_name(), Use::kFixed);
      mark(gradient.gradient_func(), Use::kFixed);
    }
    while (!pending.empty()) {
      const auto [nodes, outer] = pending.back();
      pending.pop_back();
      // A value would have to enter an old loop through a node of its own.
      const bool loops = std::ranges::any_of(*nodes, [](const NodeDef& node) { return node.op().ends_with("Enter"); });
      for (const NodeDef& node : *nodes) {
        mark(node.op(), Use::kFixed);
        for (const auto& [name, attr] : node.attr()) {
          if (attr.has_func()) mark(attr.func().name(), IsCall(node) && !loops ? outer : Use::kFixed);
          for (const headrace::NameAttrList& item : attr.list().func()) mark(item.name(), Use::kFixed);
        }
      }
    }
  }

  // Returns the constants that the calls among `nodes` now read.
  std::set<int> PassToCalls(NodeDefs& nodes, int depth) {
    constexpr int kDeepest = 128;  // import refuses less
    std::set<int> read;
    for (NodeDef& node : nodes) {
      const auto found = IsCall(node) ? functions_.find(node.attr().at("f").func().name()) : functions_.end();
      if (found == functions_.end() || found->second.use != Use::kCalled || depth == kDeepest) continue;
      Function& callee = found->second;
      if (!std::exchange(callee.done, true)) Hoist(callee, depth + 1);
      for (const int place : callee.passed) {
        AddInput(node, constants_[place].name());
        (*node.mutable_attr())["Tin"].mutable_list()->add_type(TypeOf(place));
        read.insert(place);
      }
    }
    return read;
  }

  void Hoist(Function& function, int depth) {
    std::set<int> passed = PassToCalls(*function.def->mutable_node_def(), depth);
    for (NodeDef& node : *function.def->mutable_node_def()) {
      if (!IsLargeConstant(node)) continue;
      const int place = *passed.insert(static_cast<int>(constants_.size())).first;
      NodeDef& constant = constants_.emplace_back();
      constant.set_name(UnusedName());
      constant.set_op("Const");
      constant.mutable_attr()->swap(*node.mutable_attr());
      node.set_op("Identity");
      (*node.mutable_attr())["T"].set_type(TypeOf(place));
      AddInput(node, constant.name());
    }
    for (const int place : passed) {
      headrace::OpDef::ArgDef& arg = *function.def->mutable_signature()->add_input_arg();
      arg.set_name(constants_[place].name());
      arg.set_type(TypeOf(place));
      function.def->mutable_attr()->erase("_input_shapes");
    }
    function.passed = std::move(passed);
  }

  headrace::DataType TypeOf(int place) const { return constants_[place].attr().at("value").tensor().dtype(); }

  std::string UnusedName() {
    std::string name;
    for (size_t number = constants_.size(); name.empty() || !names_.insert(name).second; ++number)
      name = absl::StrCat("hoisted_constant_", number);
    return name;
  }

  headrace::GraphDef& graph_;
  absl::flat_hash_map<std::string, Function> functions_;
  absl::flat_hash_set<std::string> names_;
  std::vector<NodeDef> constants_;
};

}  // namespace

void HoistConstants(headrace::GraphDef& graph) {
  const auto holds_one = [](const FunctionDef& def) { return std::ranges::any_of(def.node_def(), IsLargeConstant); };
  if (std::ranges::any_of(graph.library().function(), holds_one)) Hoister(graph).Run();
}

}  // namespace hr
