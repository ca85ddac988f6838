#include "session/explain.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/memory.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/variables.h"
#include "session/routine.h"

namespace hr {
namespace {

using Home = Plan::Home;

std::string Counted(size_t count, std::string_view thing) {
  return absl::StrCat(count, " ", thing, count == 1 ? "" : "s");
}

// A heading, and the names of the nodes in lines below it. Where they are many, scopes stand for those in them.
std::string Section(std::string_view title, std::string_view reason, const std::vector<const Node*>& nodes) {
  constexpr size_t kMostNames = 60, kWidth = 116;
  if (nodes.empty()) return absl::StrCat(title, ": nothing\n");
  std::vector<std::pair<std::string_view, int>> names;
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const Node* node : nodes) {
    std::string_view name = node->name();
    if (nodes.size() > kMostNames && name.find('/') != name.npos) name = name.substr(0, name.find('/') + 1);
    const auto [entry, is_new] = places.try_emplace(name, names.size());
    if (is_new) names.emplace_back(name, 0);
    ++names[entry->second].second;
  }
  std::string text = absl::StrCat(title, ": ", Counted(nodes.size(), "node"), ", ", reason, "\n ");
  for (size_t i = 0, line = text.size(); i < std::min(names.size(), kMostNames); ++i) {
    const auto& [name, count] = names[i];
    if (text.size() - line + name.size() > kWidth) line = text.append("\n ").size();
    absl::StrAppend(&text, " ", name, name.ends_with('/') ? absl::StrCat("* (", count, ")") : "", ",");
  }
  if (names.size() > kMostNames) return absl::StrCat(text, " and ", names.size() - kMostNames, " more\n");
  text.back() = '\n';
  return text;
}

class Explainer {
 public:
  explicit Explainer(const Notes& notes) : notes_(notes) {}

  std::string Explain(const Plan& plan) {
    const int64_t arenas = ListSteps(plan, "  ");
    std::string text = plan.program->passes.has(Pass::kFold)
                           ? Removed(Pass::kFold, "Folded", "computed once from constants")
                           : "Folded: nothing, as that is switched off\n";
    if (!from_shapes_.empty()) text += Section("Folded for these feeds", "known from the shapes alone", from_shapes_);
    text += Removed(Pass::kMerge, "Merged", "the same as others");
    text += Removed(Pass::kSimplify, "Simplified away", "rewritten as part of others");
    absl::StrAppend(&text, "Fused: ", Counted(fused_nodes_, "op"), " into ", Counted(fused_steps_, "step"),
                    plan.program->passes.has(Pass::kFuse) ? "" : ", as that is switched off", "\n");
    absl::StrAppend(&text, "\nSteps: ", num_steps_, ". + joins fused ops, and > those that run tile by tile.\n",
                    steps_);
    return absl::StrCat(text, "\n", Memory(plan, arenas));
  }

 private:
  std::string Removed(Pass pass, std::string_view title, std::string_view reason) const {
    std::vector<const Node*> nodes;
    for (const auto& [node, by] : notes_.removed) {
      if (by == pass) nodes.push_back(node);
    }
    return nodes.empty() && pass != Pass::kFold ? "" : Section(title, reason, nodes);
  }

  // Returns the bytes of the arenas on the host that are in use at one time.
  int64_t ListSteps(const Plan& plan, const std::string& indent) {
    for (const Step& step : plan.program->steps) {
      if (!step.outputs.empty() && plan.slots[step.outputs[0]].home == Home::kConstant)
        std::ranges::copy(step.Origins(), std::back_inserter(from_shapes_));
    }
    for (const Value value : plan.program->slots) {
      if (OpOf(*value.node)->declares_variable) variables_[VariableKey(*value.node)] = value.node;
      if (const Tensor& tensor = InfoOf(value).value) constants_[tensor.raw()] = tensor.num_bytes();
    }
    int64_t inner = 0;
    for (const Plan::Action& action : plan.actions) {
      if (!action.runs()) continue;
      List(plan, *action.step, action.kind == Plan::Action::kRunDynamic, indent);
      if (BodiesOf(*action.step->members[0].node) != nullptr)
        inner = std::max(inner, ListBodies(plan, *action.step, indent));
    }
    return plan.arena_bytes + inner;
  }

  void List(const Plan& plan, const Step& step, bool dynamic, const std::string& indent) {
    const std::vector<const Node*> origins = step.Origins();
    const auto detail = [&](const auto&... parts) { absl::StrAppend(&steps_, indent, "    ", parts..., "\n"); };
    ++num_steps_;
    absl::StrAppend(&steps_, indent, step.Ops(), " '", origins[0]->name(), "' on ", step.Device(),
                    step.outputs.empty() ? "" : ": ", Listed(Pointers(plan.InfosOf(step.outputs))), "\n");
    if (origins.size() > 1) {
      const auto name = [](std::string* text, const Node* node) { *text += node->name(); };
      detail("fused with ", absl::StrJoin(origins.begin() + 1, origins.end(), ", ", name));
    }
    if (const std::string line = Provenance(*origins[0]); !line.empty()) detail(line);
    const std::vector<const Step*> parts = step.parts.empty() ? std::vector{&step} : step.parts;
    for (const Step* part : parts)
      fused_nodes_ += parts.size() > 1 || part->members.size() > 1 ? part->members.size() : 0;
    fused_steps_ += parts.size() > 1 || step.members.size() > 1 ? 1 : 0;
    if (const auto why = notes_.unfused.find(parts.back()->members.back().node); why != notes_.unfused.end())
      detail("not fused further: ", why->second);
    if (const std::string why = WhyNotFolded(plan, step); !why.empty()) detail("not folded: ", why);
    if (dynamic && plan.program->passes.has(Pass::kPlan)) detail(WhyDynamic(plan, step));
    if (const std::string why = WhyOnHost(plan, step); !why.empty()) detail("not on a GPU: ", why);
    for (const int slot : step.outputs) has_open_sizes_ |= !plan.slots[slot].info.shape.known();
  }

  static std::string WhyNotFolded(const Plan& plan, const Step& step) {
    const auto is_constant = [&](int slot) { return InfoOf(plan.program->slots[slot]).has_value(); };
    const OpRecord& op = *OpOf(*step.members[0].node);
    if (!plan.program->passes.has(Pass::kFold) || step.inputs.empty() || op.holds_outputs ||
        !std::ranges::all_of(step.inputs, is_constant)) {
      return "";
    }
    return op.stateful ? "it is random, or has state" : "it is too large to keep, or fails";
  }

  static std::string WhyDynamic(const Plan& plan, const Step& step) {
    const std::vector<TensorInfo> inputs = plan.InfosOf(step.inputs);
    const absl::Status status = InferStep(step, Pointers(inputs), /*evaluate=*/false).status();
    if (!status.ok()) return absl::StrCat("will fail: ", status.message().substr(0, status.message().find('\n')));
    const bool known = std::ranges::all_of(inputs, [](const TensorInfo& input) { return input.shape.known(); });
    return absl::StrCat("prepared as it runs: ",
                        known ? "its sizes depend on the data" : "its inputs' sizes depend on the data");
  }

  static std::string WhyOnHost(const Plan& plan, const Step& step) {
    const Node& node = *step.members[0].node;
    if (!plan.program->has_gpus || step.queue != nullptr || node.op_name().starts_with('_')) return "";
    if (!node.device().empty()) return absl::StrCat("it asks for '", node.device(), "'");
    return CanRunOnGpu(node) ? "it is placed with its inputs or its readers" : "it has no kernel there for its types";
  }

  // They are planned for the shapes with which they start.
  int64_t ListBodies(const Plan& plan, const Step& step, const std::string& indent) {
    const Node& node = *step.members[0].node;
    const bool is_loop = node.op_name() == "_Loop";
    const std::vector<TensorInfo> feeds = plan.InfosOf(absl::MakeSpan(step.inputs).subspan(is_loop ? 0 : 1));
    int64_t arenas = 0;
    for (int side = 0; side < 2; ++side) {
      const auto& program = static_cast<const Routine*>(BodiesOf(node)->compiled[side].get())->program();
      const char* part = is_loop ? (side == 0 ? "condition" : "body") : (side == 0 ? "true branch" : "false branch");
      absl::StrAppend(&steps_, indent, "    its ", part,
                      program.ok() ? ":" : " will fail: ", program.status().message(), "\n");
      if (!program.ok()) continue;
      const int64_t bytes = ListSteps(*SketchPlan(*program, feeds, plan.services), indent + "      ");
      arenas = is_loop ? arenas + bytes : std::max(arenas, bytes);
    }
    return arenas;
  }

  std::string Memory(const Plan& plan, int64_t arenas) const {
    int64_t results = 0, variables = 0, constants = 0;
    for (const Plan::Fetch& fetch : plan.fetches) results += std::max<int64_t>(0, plan.slots[fetch.slot].bytes());
    for (const auto& [key, node] : variables_)
      variables += std::max<int64_t>(0, node->attr<Shape>("shape").num_elements()) * SizeOf(node->attr<DType>("dtype"));
    for (const auto& [address, bytes] : constants_) constants += bytes;
    int64_t total = arenas + results + variables + constants;
    std::string parts = absl::StrCat("  ", FormatBytes(arenas), " for intermediate tensors on CPU:0\n");
    for (const Plan::Gpu& gpu : plan.gpus) {
      total += gpu.arena_bytes;
      absl::StrAppend(&parts, "  ", FormatBytes(gpu.arena_bytes), " for those on ", gpu.queue->options().name, "\n");
    }
    return absl::StrCat("Peak memory: ", FormatBytes(total), ", without the feeds and packed copies of weights",
                        has_open_sizes_ || !plan.program->passes.has(Pass::kPlan)
                            ? ", and without the tensors that are allocated as it runs\n"
                            : "\n",
                        parts, "  ", FormatBytes(results), " for results\n  ", FormatBytes(variables),
                        " of variables\n  ", FormatBytes(constants), " of constants\n");
  }

  const Notes& notes_;
  std::string steps_;
  size_t num_steps_ = 0, fused_steps_ = 0, fused_nodes_ = 0;
  bool has_open_sizes_ = false;
  std::vector<const Node*> from_shapes_;
  absl::flat_hash_map<std::string, const Node*> variables_;
  absl::flat_hash_map<const void*, int64_t> constants_;
};

}  // namespace

std::string ExplainPruning(const Request& request, const Graph& graph) {
  const auto lock = GraphEditor::LockToRead(graph);
  const std::vector<const Node*> needed = NeededNodes(request.feeds, request.fetches, request.targets);
  absl::flat_hash_set<const Node*> kept(needed.begin(), needed.end());
  for (const Value feed : request.feeds) kept.insert(feed.node);
  std::vector<const Node*> pruned = graph.nodes();
  const size_t count = pruned.size();
  std::erase_if(pruned, [&](const Node* node) { return kept.contains(node); });
  return absl::StrCat("The run needs ", count - pruned.size(), " of the graph's ", Counted(count, "node"), ".\n",
                      Section("Pruned", "which the fetches do not need", pruned));
}

std::string ExplainPlan(const Plan& plan, const Notes& notes) { return Explainer(notes).Explain(plan); }

}  // namespace hr
