#include "session/view/description.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "graph/editor.h"
#include "graph/imported.h"
#include "graph/marks.h"
#include "graph/op_record.h"
#include "graph/region.h"

namespace hr {
namespace {

Json Tensors(const Values& values) {
  return Json::Array(values, [](Value value) { return Json::Array().Add(IdOf(*value.node)).Add(value.index); });
}

Json Ids(const std::vector<const Node*>& nodes) {
  return Json::Array(nodes, [](const Node* node) { return IdOf(*node); });
}

// For its colour.
std::string_view KindOf(const Node& node) {
  if (!node.status().ok()) return "fault";
  const OpRecord& op = *OpOf(node);
  if (op.must_be_fed) return "input";
  if (op.declares_variable) return "variable";
  if (FlowOf(node) != nullptr || op.is_call || op.is_old_flow || ArgIndex(node) || (op.outputs.empty() && !op.stateful))
    return "flow";
  if (op.reads_variable || op.passes_refs) return "copy";
  if (op.stateful) return "state";
  if (node.inputs().empty()) return "constant";
  if (op.takes_epilogue) return "product";
  if (op.pointwise) return "pointwise";
  return op.rearranges || op.is_view ? "layout" : "other";
}

// Empty for what only the engine reads.
struct AttrText {
  static constexpr size_t kLongest = 200, kMostItems = 24;

  std::string operator()(const auto& scalar) const { return absl::StrCat(scalar); }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(const std::string& text) const {
    return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "",
                        "\"");
  }
  std::string operator()(const Tensor& tensor) const { return tensor.Preview(); }
  std::string operator()(const internal::ShortTensor& brief) const {
    return brief.values.Preview() + ", of which the last repeats";
  }
  std::string operator()(const internal::OpaqueAttr& opaque) const { return opaque.kind; }
  std::string operator()(const internal::Attachment&) const { return ""; }
  std::string operator()(const Ints& items) const { return (*this)(std::vector(items.begin(), items.end())); }
  template <class T>
  std::string operator()(const std::vector<T>& items) const {
    const auto append = [&](std::string* text, const T& item) { *text += (*this)(item); };
    return absl::StrCat("[", absl::StrJoin(absl::MakeSpan(items).subspan(0, kMostItems), ", ", append),
                        items.size() > kMostItems ? ", ...]" : "]");
  }
};

Json DescribeAttrs(const Node& node) {
  Json attrs = Json::Object();
  for (const auto& [name, attr] : AttrsOf(node)) {
    const std::string text = name.starts_with('_') ? "" : std::visit(AttrText(), attr);
    if (!text.empty()) attrs.Add(name, text);
  }
  return attrs;
}

// What output `index` of a loop, a branch or a call is computed from.
Values Through(const Node& node, int index) {
  const Flow* flow = FlowOf(node);
  if (flow == nullptr) return {node.inputs()[index]};
  return {flow->regions[1].results[index], flow->repeats ? node.inputs()[index] : flow->regions[0].results[index]};
}

// The rules of graph/demand.cc as edges, so that the page can follow them from any tensor. A needed node needs its
// `reads` and `awaits`, which are by default the `inputs` and `after` that are drawn. One of its outputs needs its list
// in `through`. To wait for a node is to need it and its `awaited_outputs`, unless it `only_reads`.
void AddEdges(const Node& node, Json& json) {
  const Flow* flow = FlowOf(node);
  const std::optional<int> arg = ArgIndex(node);
  Values inputs = node.inputs();
  std::vector<const Node*> after = node.control_inputs(), awaits = after;
  if (OnlyOrders(node)) std::erase_if(awaits, [](const Node* control) { return !OnlyOrders(*control); });

  Json through = Json::Array();
  for (int i = 0; (flow != nullptr || IsCall(node)) && i < node.num_outputs(); ++i)
    through.Add(Tensors(Through(node, i)));
  if (flow != nullptr) {
    const Region &first = flow->regions[0], &second = flow->regions[1];
    const Value test = flow->repeats ? first.results[0] : node.inputs()[0];
    inputs = flow->repeats ? Values() : Values{test};
    Json awaited = Json::Array();
    for (int i = 0; !flow->lists_effects && i < flow->declared; ++i) {
      if (!flow->repeats || second.results[i] != second.args[i]) awaited.Add(i);
    }
    for (const Region& region : flow->regions) {
      std::ranges::copy(region.results, std::back_inserter(inputs));
      std::ranges::copy(region.effects, std::back_inserter(after));
      std::ranges::copy(region.effects, std::back_inserter(awaits));
    }
    json.Add("reads", Tensors({test})).Add("through", through).Add("awaited_outputs", awaited);
  } else if (IsCall(node)) {
    json.Add("reads", Json::Array()).Add("through", through);
  } else if (const Node* loop = arg ? RegionOf(node)->owner : nullptr; arg && loop != nullptr) {  // once it is built
    inputs = {loop->inputs()[*arg]};
    json.Add("reads", Json::Array()).Add("through", through.Add(Tensors(Through(*loop, *arg))));
  }
  json.Add("inputs", Tensors(inputs)).Add("after", Ids(after));
  if (awaits != after) json.Add("awaits", Ids(awaits));
  if (OnlyReads(node)) json.Add("only_reads", true);
  if (const Values* originals = OriginalsOf(node)) json.Add("originals", Tensors(*originals));
}

Json DescribeNode(const Node& node, const PageOptions& options) {
  Json outputs = Json::Array();
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Value value = node.output(i);
    const auto known = options.shapes.find(value);
    const Shape& shape = known != options.shapes.end() ? known->second : value.shape();
    outputs.Add(Json::Object().Add("dtype", absl::StrCat(value.dtype())).Add("shape", shape.ToString()));
  }
  Json json = Json::Object();
  json.Add("name", node.name()).Add("op", ArgIndex(node) ? "loop variable" : node.op_name()).Add("kind", KindOf(node));
  json.Add("outputs", outputs).Add("attrs", DescribeAttrs(node));
  if (RegionOf(node) != nullptr) json.Add("inside", true);
  if (!node.status().ok()) json.Add("error", node.status().message());
  AddEdges(node, json);
  return json;
}

// A step's time goes to its first node, and the others name that one.
void AddCosts(const std::vector<const Node*>& nodes, const Profile& profile, std::vector<Json>& described) {
  struct Cost {
    std::string_view device;
    double seconds = 0;
    std::string_view fused_with;
  };
  absl::flat_hash_map<std::string_view, Cost> costs;
  for (const Profile::Step& step : profile.steps) {
    for (const std::string& name : step.nodes) {
      Cost& cost = costs[name];
      if (name == step.nodes[0]) {
        cost.seconds += absl::ToDoubleSeconds(step.time) / static_cast<double>(profile.runs);
      } else {
        cost.fused_with = step.nodes[0];
      }
      // A copy to another device is a step too, and bears the name of what it copies.
      if (cost.device.empty()) cost.device = step.device;
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Cost cost = profile.steps.empty() ? Cost{nodes[i]->device()} : costs[nodes[i]->name()];
    if (!cost.device.empty()) described[i].Add("device", cost.device);
    if (cost.seconds > 0) described[i].Add("seconds", cost.seconds);
    if (!cost.fused_with.empty()) described[i].Add("fused_with", cost.fused_with);
  }
}

}  // namespace

Json Describe(const Graph& graph, const PageOptions& options) {
  std::vector<const Node*> nodes;
  std::vector<Json> described;
  {
    const auto lock = GraphEditor::LockToRead(graph);
    nodes = graph.nodes();
    nodes.resize(std::min(nodes.size(), options.most_nodes));
    for (const Node* node : nodes) described.push_back(DescribeNode(*node, options));
  }
  // Finding a line may call Python, which must not happen under the lock.
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const std::string line = nodes[i]->declared_at(); !line.empty()) described[i].Add("declared_at", line);
  }
  AddCosts(nodes, options.profile, described);

  Json question = Json::Object();
  question.Add("feeds", Tensors(options.feeds)).Add("fetches", Tensors(options.fetches));
  question.Add("targets", Ids(options.targets));
  Json json = Json::Object();
  json.Add("title", options.title).Add("note", options.note).Add("question", question);
  json.Add("nodes", Json::Array(described, std::identity()));
  return json;
}

}  // namespace hr
