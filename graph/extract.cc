#include "graph/extract.h"

#include <algorithm>

#include "graph/attr_proto.h"
#include "graph/demand.h"
#include "graph/editor.h"
#include "graph/export.h"
#include "graph/exporter.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/sources.h"
#include "graph/tensor_name.h"
#include "graph/variables.h"

namespace hr {
namespace {

using headrace::NodeDef;

Values ValuesIn(const std::map<std::string, Value>& named) {
  Values values;
  values.reserve(named.size());
  for (const auto& [name, value] : named) values.push_back(value);
  return values;
}

void Become(NodeDef& def, const NodeSpec& spec) {
  def.set_op(spec.op);
  def.clear_attr();
  def.clear_experimental_type();
  for (const auto& [name, attr] : spec.attrs) AttrToProto(attr, (*def.mutable_attr())[name]);
}

class Extractor final : public Exporter {
 public:
  Extractor(const GraphPart& part, headrace::GraphDef& proto)
      : Exporter(proto),
        part_(part),
        proto_(proto),
        demand_(ValuesIn(part.inputs), ValuesIn(part.outputs), part.targets) {}

  absl::Status Run() {
    HR_RETURN_IF_ERROR(ChooseNames());
    for (const Node* node : demand_.nodes()) {
      contents_[RegionOf(*node)].push_back(node);
      if (!part_.freeze || OpOf(*node) == nullptr || !OpOf(*node)->declares_variable) continue;
      HR_RETURN_IF_ERROR(node->status());
      HR_ASSIGN_OR_RETURN(frozen_[node], part_.freeze(*node));
    }
    for (const auto& [name, value] : part_.inputs) {
      Become(Named(name), PlaceholderSpec(value.dtype(), value.shape()));
    }
    WriteSharedConstants();
    for (const Node* node : contents_[nullptr]) Write(*node);
    for (const auto& [name, value] : part_.outputs) {
      if (name == SpellInGraph(value)) continue;
      NodeDef& def = Named(name);
      Become(def, {.op = "Identity", .attrs = {{"T", TypeOf(value)}}});
      def.add_input(SpellInGraph(value));
    }
    for (NodeDef& def : *proto_.mutable_node()) Tidy(def);
    for (auto& function : *proto_.mutable_library()->mutable_function()) {
      for (NodeDef& def : *function.mutable_node_def()) Tidy(def);
    }
    return status_;
  }

 private:
  NodeDef& Named(const std::string& name) {
    NodeDef& def = *proto_.add_node();
    def.set_name(name);
    return def;
  }

  // Colocation may name nodes that are gone.
  static void Tidy(NodeDef& def) {
    def.clear_device();
    def.mutable_attr()->erase("_class");
  }

  absl::Status ChooseNames() {
    for (const auto& [name, value] : part_.inputs) {
      HR_REQUIRE(fed_.try_emplace(value, name).second, "'", value.name(), "' is given as an input twice");
      taken_.insert(name);
    }
    absl::flat_hash_set<std::string> wanted = taken_;
    for (const auto& [name, value] : part_.outputs) {
      const auto input = part_.inputs.find(name);
      HR_REQUIRE(input == part_.inputs.end() || input->second == value, "'", name,
                 "' cannot name both an input and an output");
      taken_.insert(name);
      if (value.node->name() != name || value.node->num_outputs() > 1 || demand_.IsFed(value)) wanted.insert(name);
    }
    for (const Node* node : demand_.nodes()) taken_.insert(node->name());
    for (const Node* node : demand_.nodes()) {
      if (wanted.contains(node->name())) renamed_[node] = Unused(node->name());
    }
    return absl::OkStatus();
  }

  std::string Unused(const std::string& stem) {
    std::string name = stem;
    for (int suffix = 1; !taken_.insert(name).second; ++suffix) name = absl::StrCat(stem, "_", suffix);
    return name;
  }

  // The calls of a function share its large constants. Each is written once, for their nodes to pass on.
  void WriteSharedConstants() {
    constexpr int64_t kLarge = 1 << 16;  // bytes
    // A value would have to enter an old loop through a node of its own.
    const auto enters = [](const Node* node) { return node->op_name().ends_with("Enter"); };
    if (std::ranges::any_of(contents_[nullptr], enters)) return;
    absl::flat_hash_map<const void*, const Node*> holders;
    for (const Node* node : contents_[nullptr]) {
      const bool is_constant = node->op_name() == "Const" && node->status().ok();
      const Tensor* value = is_constant ? std::get_if<Tensor>(node->FindAttr("value")) : nullptr;
      if (value == nullptr || value->num_bytes() < kLarge) continue;
      const Node* first = holders.try_emplace(value->raw(), node).first->second;
      if (first == node || first->output().dtype() != value->dtype() || first->output().shape() != value->shape())
        continue;
      if (!shared_.contains(first))
        Become(Named(shared_[first] = Unused(NameOf(*first) + "/shared")), ConstSpec(*value));
      shared_[node] = std::string(shared_.at(first));
    }
  }

  // The value of the frozen variable that a ref or a handle stands for, or null.
  const Tensor* Frozen(Value value) const {
    const auto found = frozen_.find(frozen_.empty() ? nullptr : FindVariable(value));
    return found != frozen_.end() ? &found->second : nullptr;
  }

  std::string NameOf(const Node& node) const override {
    const auto found = renamed_.find(&node);
    return found != renamed_.end() ? found->second : node.name();
  }
  std::string SpellInGraph(Value value) const override {
    const auto found = fed_.find(value);
    return found != fed_.end() ? found->second : Exporter::SpellInGraph(value);
  }
  std::string SpellInFunction(Value value) const override {
    const Node& node = *value.node;
    const bool replaced = Replacement(node).has_value() && !OpOf(node)->is_old_flow;
    return replaced ? ":output:0" : Exporter::SpellInFunction(value);
  }
  DType TypeOf(Value value) const override { return Frozen(value) != nullptr ? Frozen(value)->dtype() : value.dtype(); }
  Shape ShapeOf(Value value) const override {
    return Frozen(value) != nullptr ? Frozen(value)->shape() : value.shape();
  }
  bool IsWritten(const Node& node) const override { return demand_.Needs(node); }
  std::vector<int> Kept(const Node& node) const override { return demand_.Outputs(node); }
  Values Captures(const Node& flow) const override { return demand_.Captures(flow); }
  std::vector<const Node*> Contents(const Region& region) const override {
    const auto found = contents_.find(&region);
    return found != contents_.end() ? found->second : std::vector<const Node*>();
  }

  // The op and attrs that do for a constant what the node does for a variable. Nothing if it needs no other.
  std::optional<NodeSpec> Replacement(const Node& node) const {
    if (const auto own = frozen_.find(&node); own != frozen_.end()) return ConstSpec(own->second);
    const Tensor* value = node.inputs().empty() || OpOf(node) == nullptr ? nullptr : Frozen(node.inputs()[0]);
    if (value == nullptr || !node.status().ok() || !TakesVariable(node, 0)) return std::nullopt;
    const std::string& op = node.op_name();
    const DType dtype = value->dtype();
    if (OpOf(node)->is_old_flow) {
      NodeSpec spec = {.op = op.starts_with("Ref") ? op.substr(3) : op, .attrs = AttrsOf(node)};
      spec.attrs["T"] = dtype;
      spec.attrs.erase("_output_shapes");
      return spec;
    }
    if (OpOf(node)->reads_variable || OpOf(node)->passes_refs) return NodeSpec{"Identity", {}, {{"T", dtype}}};
    if (op == "VariableShape") return NodeSpec{"Shape", {}, {{"T", dtype}, {"out_type", node.output().dtype()}}};
    if (op == "VarIsInitializedOp" || op == "IsVariableInitialized") return ConstSpec(Tensor::Scalar(true));
    if (op == "DisableCopyOnRead") return NodeSpec{"NoOp"};
    if (!op.starts_with("ResourceGather")) return std::nullopt;
    NodeSpec spec = {"GatherNd", {}, {{"Tparams", dtype}, {"Tindices", node.inputs()[1].dtype()}}};
    if (op == "ResourceGatherNd") return spec;
    spec.op = "GatherV2";
    spec.attrs.insert({{"Taxis", kInt64}, {"batch_dims", node.attr<int64_t>("batch_dims")}});
    return spec;
  }

  static bool TakesVariable(const Node& node, int i) {
    return InputArg(node, i).is_ref || node.inputs()[i].dtype() == kResource || node.op_name().starts_with("Ref");
  }

  void Edit(const Node& node, NodeDefs& defs) override {
    NodeDef& def = *defs.rbegin();
    if (const auto shared = shared_.find(&node); shared != shared_.end()) {
      Become(def, {.op = "Identity", .attrs = {{"T", node.output().dtype()}}});
      def.add_input(shared->second);
      std::rotate(def.mutable_input()->begin(), def.mutable_input()->end() - 1, def.mutable_input()->end());
      return;
    }
    const std::optional<NodeSpec> spec = Replacement(node);
    if (!spec) return CheckUnaffected(node, def);
    Become(def, *spec);
    if (spec->op == "Const" || spec->op == "NoOp") {
      // What was an input still says in which old loop or branch the node is.
      if (!node.inputs().empty() && RegionOf(node) == nullptr) def.set_input(0, "^" + NameOf(*node.inputs()[0].node));
      if (!node.inputs().empty() && RegionOf(node) != nullptr) def.mutable_input()->DeleteSubrange(0, 1);
    } else if (spec->op == "GatherV2") {
      NodeDef& axis = *defs.Add();
      axis.set_name(Unused(def.name() + "/axis"));
      Become(axis, ConstSpec(Tensor::Scalar(node.attr<int64_t>("batch_dims"))));
      if (RegionOf(node) == nullptr) axis.add_input("^" + std::string(ParseTensorName(def.input(1)).node));
      def.add_input(RegionOf(node) == nullptr ? axis.name() : axis.name() + ":output:0");
      std::rotate(def.mutable_input()->begin() + 2, def.mutable_input()->end() - 1, def.mutable_input()->end());
    }
  }

  void CheckUnaffected(const Node& node, NodeDef& def) {
    for (int i = 0; i < node.inputs().size() && OpOf(node) != nullptr && node.status().ok(); ++i) {
      const Value input = node.inputs()[i];
      if (Frozen(input) == nullptr || !TakesVariable(node, i)) continue;
      if (node.op_name() == "IdentityN") {
        (*def.mutable_attr())["T"].mutable_list()->set_type(i, static_cast<headrace::DataType>(TypeOf(input)));
        continue;
      }
      status_.Update(Invalid("Cannot freeze '", FindVariable(input)->name(), "', because ", Label(node),
                             " needs it to be a variable. Export a SavedModel instead."));
    }
  }

  const GraphPart& part_;
  headrace::GraphDef& proto_;
  const Demand demand_;
  absl::flat_hash_map<Value, std::string> fed_;
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<const Node*, std::string> renamed_;
  absl::flat_hash_map<const Region*, std::vector<const Node*>> contents_;
  absl::flat_hash_map<const Node*, Tensor> frozen_;
  absl::flat_hash_map<const Node*, std::string> shared_;  // constants, and the nodes that hold their values
  absl::Status status_;
};

}  // namespace

absl::StatusOr<headrace::GraphDef> Extract(const Graph& graph, const GraphPart& part) {
  for (const auto* named : {&part.inputs, &part.outputs}) {
    for (const auto& [name, value] : *named) {
      HR_RETURN_IF_ERROR(CheckNodeName(name));
      HR_RETURN_IF_ERROR(GraphEditor::CheckMember(graph, value, name));
      HR_REQUIRE(RegionOf(*value.node) == nullptr, "Cannot export '", value.name(),
                 "', which is inside a loop or a branch");
    }
  }
  headrace::GraphDef proto;
  proto.mutable_versions()->set_producer(OldestProducer(graph));
  HR_RETURN_IF_ERROR(Extractor(part, proto).Run());
  return proto;
}

}  // namespace hr
