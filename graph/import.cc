#include "graph/import.h"

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/near_miss.h"
#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/extend.h"
#include "graph/import_job.h"
#include "graph/import_quirks.h"
#include "graph/import_switch_n.h"
#include "graph/provenance.h"
#include "graph/signature.h"
#include "graph/tensor_name.h"

namespace hr {
namespace {

using headrace::NodeDef;

constexpr int kControl = -1;
constexpr int kMaxGuessedOutputs = 1 << 16;

struct Edge {
  int source;  // a place in the GraphDef
  int index;   // an output, or kControl

  bool operator==(const Edge&) const = default;
  template <class H>
  friend H AbslHashValue(H hash, Edge edge) {
    return H::combine(std::move(hash), edge.source, edge.index);
  }
};

class Importer {
 public:
  Importer(ImportJob& job, headrace::GraphDef& proto, Site site) : job_(job), proto_(proto), site_(std::move(site)) {}

  // Makes the nodes, and hands them to the job. Those that are `bound` only stand for what `input_map` gives.
  absl::StatusOr<ImportedNodes> Run(const std::map<std::string, Value>& input_map, int bound = 0) {
    HR_RETURN_IF_ERROR(IndexNames());
    HR_RETURN_IF_ERROR(ResolveEdges());
    HR_RETURN_IF_ERROR(ResolveInputMap(input_map));
    HR_ASSIGN_OR_RETURN(std::vector<int> order, Sort());
    std::erase_if(order, [&](int place) { return place >= proto_.node_size() - bound; });
    nodes_.resize(proto_.node_size());
    for (const int place : order) HR_RETURN_IF_ERROR(Build(place));
    for (const int place : order) HR_RETURN_IF_ERROR(CloseLoops(place));
    ImportedNodes imported;
    for (const int place : order) imported[Def(place).name()] = nodes_[place];
    return imported;
  }

  // After Run.
  absl::StatusOr<Value> Find(std::string_view tensor, DType demanded) {
    HR_ASSIGN_OR_RETURN(const Edge edge, Resolve(tensor));
    HR_REQUIRE(edge.index != kControl, "'", tensor, "' is not a tensor");
    return Connect(edge, edge.source, demanded);
  }

 private:
  const NodeDef& Def(int place) const { return proto_.node(place); }
  std::string LabelAt(int place) const { return absl::StrCat(Def(place).op(), " '", Def(place).name(), "'"); }
  bool IsBackEdge(Edge edge, int place) const {
    const std::string &from = Def(edge.source).op(), &to = Def(place).op();
    return edge.index != kControl && (from == "NextIteration" || from == "RefNextIteration") &&
           (to == "Merge" || to == "RefMerge");
  }

  absl::Status IndexNames() {
    for (int place = 0; place < proto_.node_size(); ++place) {
      const NodeDef& def = Def(place);
      HR_RETURN_IF_ERROR(CheckNodeName(def.name()));
      HR_REQUIRE(!def.op().empty(), "node '", def.name(), "' has no op");
      job_.has_old_flow |= def.op().ends_with("Switch") || def.op() == "_SwitchN";
      HR_REQUIRE(places_.try_emplace(def.name(), place).second, "duplicate name: two nodes are called '", def.name(),
                 "'");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Edge> Resolve(std::string_view text) const {
    const bool control = absl::ConsumePrefix(&text, "^");
    const TensorName name = ParseTensorName(text);
    if (const auto found = places_.find(name.node); found != places_.end()) {
      return Edge{found->second, control ? kControl : name.index};
    }
    std::vector<std::string_view> names;
    for (const NodeDef& def : proto_.node()) names.emplace_back(def.name());
    return Invalid("'", text, "' is not in the graph.", DidYouMean(NearMiss(name.node, names)));
  }

  absl::Status ResolveEdges() {
    edges_.resize(proto_.node_size());
    for (int place = 0; place < proto_.node_size(); ++place) {
      for (const std::string& input : Def(place).input()) {
        const absl::StatusOr<Edge> edge = Resolve(input);
        HR_REQUIRE(edge.ok(), LabelAt(place), " has a dangling input: ", edge.status().message());
        edges_[place].push_back(*edge);
      }
    }
    return absl::OkStatus();
  }

  absl::Status ResolveInputMap(const std::map<std::string, Value>& input_map) {
    for (const auto& [name, value] : input_map) {
      const absl::StatusOr<Edge> edge = Resolve(name);
      HR_RETURN_IF_ERROR(Annotate(edge.status(), "input_map"));
      mapped_[*edge] = value;
    }
    return absl::OkStatus();
  }

  // Inputs first, and otherwise in the order of the file.
  absl::StatusOr<std::vector<int>> Sort() const {
    enum State : uint8_t { kNew, kOpen, kDone };
    std::vector<State> states(edges_.size(), kNew);
    std::vector<int> order;
    std::vector<std::pair<int, size_t>> stack;  // a place, and its next edge
    const auto enter = [&](int place) {
      if (states[place] != kNew) return;
      states[place] = kOpen;
      stack.emplace_back(place, 0);
    };
    for (int root = 0; root < edges_.size(); ++root) {
      for (enter(root); !stack.empty();) {
        const auto [place, next] = stack.back();
        if (stack.back().second++ == edges_[place].size()) {
          states[place] = kDone;
          order.push_back(place);
          stack.pop_back();
        } else if (const Edge edge = edges_[place][next]; !IsBackEdge(edge, place)) {
          if (states[edge.source] == kOpen) return CycleError(stack, edge.source);
          enter(edge.source);
        }
      }
    }
    return order;
  }

  absl::Status CycleError(const std::vector<std::pair<int, size_t>>& stack, int start) const {
    constexpr size_t kMostShown = 12;
    std::vector<std::string_view> names = {Def(start).name()};
    for (auto entry = stack.rbegin(); entry->first != start; ++entry) names.emplace_back(Def(entry->first).name());
    if (names.size() > kMostShown) {
      names.resize(kMostShown);
      names.back() = "...";
    }
    return Invalid("the graph has a cycle: '", absl::StrJoin(names, "' -> '"), "' -> '", names[0], "'");
  }

  // The outputs of an unknown or faulty node are guessed from the nodes that read them.
  absl::StatusOr<Value> Connect(Edge edge, int reader, DType demanded) {
    if (const auto found = mapped_.find(edge); found != mapped_.end()) return found->second;
    HR_REQUIRE(nodes_[edge.source] != nullptr, LabelAt(reader), " reads an argument as if it had several outputs");
    Node& source = *nodes_[edge.source];
    auto& outputs = GraphEditor::Outputs(source);
    const auto certain = [&] { return source.status().ok() && std::ranges::none_of(source.inputs(), IsUntyped); };
    HR_REQUIRE(edge.index < outputs.size() || (edge.index < kMaxGuessedOutputs && !certain()), LabelAt(reader),
               " has a dangling input: it reads output ", edge.index, " of ", LabelAt(edge.source), ", which has ",
               outputs.size());
    if (edge.index >= outputs.size()) outputs.resize(edge.index + 1);
    if (outputs[edge.index].dtype == kUnknownType) outputs[edge.index].dtype = demanded;
    return source.output(edge.index);
  }

  static bool IsUntyped(Value value) { return value.dtype() == kUnknownType; }

  absl::Status Build(int place) {
    NodeDef& def = *proto_.mutable_node(place);
    NodeSpec spec = {.op = def.op(), .name = site_.prefix + def.name()};
    spec.device = def.device().empty() ? site_.device : def.device();
    HR_ASSIGN_OR_RETURN(spec.attrs, TakeAttrs(def, job_.constants, job_.producer, site_.prefix));
    if (!job_.callers.empty()) AdaptToInlining(def, spec.attrs);
    const OpRecord* op = FindOp(spec.op);
    const int count = std::ranges::count_if(edges_[place], [](Edge edge) { return edge.index != kControl; });
    for (const Edge edge : edges_[place]) {
      if (edge.index == kControl) {
        const auto found = mapped_.find(edge);
        spec.control_inputs.push_back(found != mapped_.end() ? found->second.node : nodes_[edge.source]);
      } else if (IsBackEdge(edge, place)) {
        spec.inputs.emplace_back();
      } else {
        const DType demanded =
            op != nullptr ? DemandedType(*op, spec.attrs, count, std::ssize(spec.inputs)) : kUnknownType;
        HR_ASSIGN_OR_RETURN(spec.inputs.emplace_back(), Connect(edge, place, demanded));
      }
    }
    HR_RETURN_IF_ERROR(StandInForBackEdges(place, spec.inputs));
    const auto is_outer = [&](Edge edge) { return nodes_[edge.source] == nullptr && !IsBackEdge(edge, place); };
    if (site_.start != nullptr && std::ranges::all_of(edges_[place], is_outer))
      spec.control_inputs.push_back(site_.start);
    if (spec.op == "_SwitchN") {
      HR_ASSIGN_OR_RETURN(const Values ports, switches_.Read(job_, spec, site_.region));
      for (int i = 0; i < ports.size(); ++i) mapped_.try_emplace({place, i}, ports[i]);
    }
    Node& node = ImportNode(job_, std::move(spec), site_.region);
    nodes_[place] = &node;
    if (OpOf(node) == nullptr) GuessOutputs(node);
    // A few bytes can ask for a million outputs, which take hundreds of megabytes.
    constexpr int kUsualOutputs = 8, kMostFurther = 1 << 22;
    job_.further_outputs += std::max(node.num_outputs() - kUsualOutputs, 0);
    HR_REQUIRE(job_.further_outputs <= kMostFurther, "at ", Label(node), ", the nodes have more than ", kMostFurther,
               " outputs together");
    RefineRanks(node);
    if (const Flow* flow = FlowOf(node); flow != nullptr && flow->repeats) {
      const Region& body = flow->regions[1];
      for (int i = 0; i < flow->declared; ++i) {
        if (body.results[i] == body.args[i] && node.inputs()[i].dtype() == kResource)
          mapped_.try_emplace({place, i}, node.inputs()[i]);
      }
    }

    def.clear_attr();
    def.clear_input();
    def.clear_device();
    NodeDef rest = def;
    rest.clear_name();
    rest.clear_op();
    GraphEditor::UnreadFields(node) = rest.SerializeAsString();
    return absl::OkStatus();
  }

  // Until CloseLoops, the value that enters a loop also stands for those that come round again.
  absl::Status StandInForBackEdges(int place, Values& inputs) const {
    if (std::ranges::count(inputs, Value()) == 0) return absl::OkStatus();
    const auto first = std::ranges::find_if(inputs, [](Value input) { return input != Value(); });
    HR_REQUIRE(first != inputs.end(), LabelAt(place), " is in a malformed loop: no value enters it");
    std::ranges::replace(inputs, Value(), Value(*first));
    return absl::OkStatus();
  }

  absl::Status CloseLoops(int place) {
    Values& inputs = GraphEditor::Spec(*nodes_[place]).inputs;
    for (int i = 0; const Edge edge : edges_[place]) {
      if (IsBackEdge(edge, place)) {
        HR_ASSIGN_OR_RETURN(inputs[i], Connect(edge, place, kUnknownType));
      }
      i += edge.index != kControl ? 1 : 0;
    }
    return absl::OkStatus();
  }

  ImportJob& job_;
  headrace::GraphDef& proto_;
  Site site_;
  SwitchNReader switches_;
  absl::flat_hash_map<std::string_view, int> places_;
  absl::flat_hash_map<Edge, Value> mapped_;
  std::vector<std::vector<Edge>> edges_;  // by place
  std::vector<Node*> nodes_;              // by place
};

}  // namespace

absl::StatusOr<ImportedNodes> ImportProto(Graph& graph, headrace::GraphDef proto, const ImportOptions& options,
                                          LargeConstants constants) try {
  const DeclaredAt importer(DeclaredAt::Given());  // a C++ line would be sought anew for each unsupported node
  std::string prefix;
  if (!options.scope.empty()) {
    HR_RETURN_IF_ERROR(CheckNodeName(options.scope));
    prefix = options.scope.ends_with('/') ? options.scope : GraphEditor::UnusedScope(graph, options.scope) + "/";
  }
  Region* region = CurrentRegion(graph);
  std::map<std::string, Value> input_map;
  for (const auto& [name, value] : options.input_map) {
    HR_REQUIRE(GraphEditor::CheckMember(graph, value, "").ok(), "input_map: the value for '", name,
               "' is not a tensor of this graph");
    HR_ASSIGN_OR_RETURN(input_map[name], Reach(value, region));
  }
  if (!input_map.empty()) ForgetNames(proto);
  constants.TakeFrom(proto);
  ImportJob job = {.producer = proto.versions().producer(), .constants = std::move(constants)};
  for (const auto& function : proto.library().function()) job.functions[function.signature().name()] = &function;
  HR_ASSIGN_OR_RETURN(ImportedNodes imported, Importer(job, proto, {prefix, region}).Run(input_map));

  proto.clear_node();
  proto.mutable_versions();  // absent versions are version 0, which the export must not forget
  for (std::shared_ptr<Flow>& flow : job.flows) GraphEditor::Keep(graph, std::move(flow));
  if (!job.functions.empty()) GraphEditor::Keep(graph, std::make_unique<LargeConstants>(std::move(job.constants)));
  GraphEditor::Publish(graph, std::move(job.nodes), proto.SerializeAsString());
  return imported;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("there is too little memory for the graph");
}

absl::StatusOr<ImportedBody> ImportBody(ImportJob& job, FunctionGraph body, const Values& args, const Site& site) {
  std::map<std::string, Value> bound;
  for (size_t i = 0; i < args.size(); ++i) {
    NodeDef& stand_in = *body.graph.add_node();
    stand_in.set_name(body.args[i]);
    stand_in.set_op("Placeholder");
    bound[body.args[i]] = bound["^" + body.args[i]] = args[i];
  }
  Importer importer(job, body.graph, site);
  HR_ASSIGN_OR_RETURN(const ImportedNodes nodes, importer.Run(bound, static_cast<int>(args.size())));
  ImportedBody imported = {Values(body.results.size())};
  for (size_t i = 0; i < body.results.size(); ++i) {
    HR_ASSIGN_OR_RETURN(imported.results[i], importer.Find(body.results[i], body.result_types[i]));
  }
  for (const std::string& effect : body.effects) imported.effects.push_back(nodes.at(effect));
  return imported;
}

}  // namespace hr
