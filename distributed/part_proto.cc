#include "distributed/part_proto.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/device_name.h"
#include "distributed/tasks.h"
#include "graph/attr_proto.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/variables.h"
#include "headrace/proto/worker.pb.h"

namespace hr::distributed {
namespace {

using Proto = headrace::wire::Part;

// The task has been chosen, so only the device within it is left.
std::string LocalDevice(const std::string& device) {
  const DeviceName name = DeviceName::Parse(device).value_or(DeviceName());
  if (name.type.empty()) return "";
  return absl::StrCat("/device:", name.type, ":", name.index < 0 ? "*" : absl::StrCat(name.index));
}

void WriteGraph(const Subgraph& graph, Proto& proto) {
  std::vector<int> places(graph.nodes.size());
  const auto write_edges = [&](const Values& values, auto& edges) {
    for (const Value value : values) {
      Proto::Edge& edge = *edges.Add();
      edge.set_node(places[IdOf(*value.node)]);
      edge.set_output(value.index);
    }
  };
  for (const Node* node : graph.LiveNodes()) {
    places[IdOf(*node)] = proto.nodes_size();
    Proto::Node& written = *proto.add_nodes();
    written.set_op(node->op_name());
    write_edges(node->inputs(), *written.mutable_inputs());
    for (const auto& [name, attr] : AttrsOf(*node)) {
      if (!std::holds_alternative<internal::Attachment>(attr)) AttrToProto(attr, (*written.mutable_attrs())[name]);
    }
    for (int side = 0; side < 2 && BodiesOf(*node) != nullptr; ++side) {
      const absl::StatusOr<Subgraph>& body = BodiesOf(*node)->graphs[side];
      Proto& inner = *written.add_bodies();
      if (body.ok()) {
        WriteGraph(*body, inner);
        continue;
      }
      inner.mutable_error()->set_code(body.status().raw_code());
      inner.mutable_error()->set_message(body.status().message());
    }
    written.set_name(node->name());
    written.set_user_op(GraphEditor::Origin(*node).op_name());
    written.set_declared_at(node->declared_at());
    written.set_order(OrderOf(*node));
    // A tensor is sent and received on the host, whatever its maker asked for.
    if (node->op_name() != "_Send" && node->op_name() != "_Recv") written.set_device(LocalDevice(node->device()));
  }
  write_edges(graph.feeds, *proto.mutable_feeds());
  write_edges(graph.fetches, *proto.mutable_fetches());
  for (const Node* target : graph.targets) proto.add_targets(places[IdOf(*target)]);
}

absl::StatusOr<Values> ReadEdges(const Subgraph& graph, const google::protobuf::RepeatedPtrField<Proto::Edge>& edges) {
  Values values;
  for (const Proto::Edge& edge : edges) {
    const Node* node = edge.node() >= 0 && edge.node() < graph.nodes.size() ? graph.nodes[edge.node()].get() : nullptr;
    HR_REQUIRE(node != nullptr && edge.output() >= 0 && edge.output() < node->num_outputs(),
               "The part is malformed: there is no output ", edge.output(), " of node ", edge.node());
    values.push_back(node->output(edge.output()));
  }
  return values;
}

// The kernels of loops and branches take this on trust.
absl::Status CheckBodies(const Node& flow) {
  const Bodies& bodies = *BodiesOf(flow);
  const bool is_loop = FirstFeed(flow) == 0;
  const auto alike = [](absl::Span<const Value> a, absl::Span<const Value> b) {
    return std::ranges::equal(a, b, {}, &Value::dtype, &Value::dtype);
  };
  const Values outputs = flow.num_outputs() > 0 ? OutputsOf(flow) : Values();
  bool fits =
      is_loop ? alike(absl::MakeSpan(flow.inputs()).subspan(0, outputs.size()), outputs) : !flow.inputs().empty();
  for (int side = 0; side < 2 && fits; ++side) {
    if (!bodies.graphs[side].ok()) continue;
    const Subgraph& body = *bodies.graphs[side];
    fits = alike(absl::MakeSpan(flow.inputs()).subspan(FirstFeed(flow)), body.feeds) &&
           (is_loop && side == 0 ? body.fetches.size() == 1 && body.fetches[0].dtype() == kBool
                                 : alike(body.fetches, outputs));
  }
  HR_REQUIRE(fits, "The part is malformed: the bodies of ", Label(flow), " do not fit it");
  return absl::OkStatus();
}

// Of the engine's own ops, a client adds only stateful ones. The others come of lowering and placing, which the task
// does itself, and they count on what those passes have arranged.
bool MayBeInPart(const OpRecord& op) { return !op.name.starts_with('_') || op.stateful; }

// A variable has no tensor at run time: kernels find it by following its handle. So sequencing leaves no refs, and no
// such handle enters or leaves a body.
bool IsVariableHandle(Value value) { return value.dtype() == kResource && FindVariable(value) != nullptr; }

absl::Status CheckNode(const Node& node) {
  HR_RETURN_IF_ERROR(node.status());
  HR_REQUIRE(!OpOf(node)->declares_variable || node.output().dtype() == kResource,
             "The part is malformed: it has a ref variable");
  if (BodiesOf(node) == nullptr) return absl::OkStatus();
  HR_REQUIRE(std::ranges::none_of(node.inputs(), IsVariableHandle), Label(node),
             ": a variable's handle cannot be one of its inputs");
  return CheckBodies(node);
}

absl::StatusOr<Subgraph> ReadGraph(Proto& proto, Origins& origins) {
  if (proto.error().code() != 0)
    return absl::Status(static_cast<absl::StatusCode>(proto.error().code()), proto.error().message());
  Subgraph graph;
  size_t placeholders = 0;
  for (Proto::Node& read : *proto.mutable_nodes()) {
    const OpRecord* op = FindOp(read.op());
    HR_REQUIRE(op == nullptr || MayBeInPart(*op), "The part is malformed: no client sends a ", read.op());
    NodeSpec spec = {read.op()};
    HR_ASSIGN_OR_RETURN(spec.inputs, ReadEdges(graph, read.inputs()));
    for (auto& [name, attr] : *read.mutable_attrs()) {
      HR_ASSIGN_OR_RETURN(spec.attrs[name], TakeAttr(attr));
    }
    if (read.bodies_size() == 2 && (read.op() == "_Loop" || read.op() == "_Branch")) {
      const auto bodies = std::make_shared<Bodies>();
      for (int side = 0; side < 2; ++side) bodies->graphs[side] = ReadGraph(*read.mutable_bodies(side), origins);
      spec.attrs["bodies"] = internal::Attachment{bodies};
    }
    Node& origin = *origins.emplace_back(std::make_unique<Node>());
    GraphEditor::Spec(origin) = {.op = read.user_op(), .name = read.name(), .device = read.device()};
    GraphEditor::SourceOf(origin) = SourceAt(read.declared_at(), read.order());
    const Node& node = graph.Add(std::move(spec), origin);
    HR_RETURN_IF_ERROR(CheckNode(node));
    placeholders += OpOf(node)->must_be_fed ? 1 : 0;
  }
  HR_ASSIGN_OR_RETURN(graph.feeds, ReadEdges(graph, proto.feeds()));
  HR_ASSIGN_OR_RETURN(graph.fetches, ReadEdges(graph, proto.fetches()));
  HR_REQUIRE(std::ranges::none_of(graph.fetches, IsVariableHandle),
             "The part is malformed: it fetches the handle of a variable");
  absl::flat_hash_set<Value> fed;
  for (const Value feed : graph.feeds) {
    if (OpOf(*feed.node)->must_be_fed) fed.insert(feed);
  }
  HR_REQUIRE(fed.size() == placeholders && graph.feeds.size() == placeholders,
             "The part is malformed: its feeds are not its placeholders");
  for (const int target : proto.targets()) {
    HR_REQUIRE(target >= 0 && target < graph.nodes.size(), "The part is malformed: there is no node ", target);
    graph.targets.push_back(graph.nodes[target].get());
  }
  return graph;
}

}  // namespace

absl::StatusOr<std::string> SerializePart(const Subgraph& graph) {
  Proto proto;
  WriteGraph(graph, proto);
  std::string bytes;
  HR_REQUIRE(proto.ByteSizeLong() >> 31 == 0 && proto.SerializeToString(&bytes),
             "A task's share of the graph has more than 2 GiB of constants. Feed them, or make variables of them.");
  return bytes;
}

absl::StatusOr<Subgraph> ParsePart(std::string_view bytes, Origins& origins) {
  Proto proto;
  HR_REQUIRE(proto.ParseFromString(bytes), "The part is malformed, or its loops are nested too deeply");
  HR_ASSIGN_OR_RETURN(Subgraph graph, ReadGraph(proto, origins));
  for (const Value fetch : graph.fetches)
    HR_REQUIRE(CanTravel(fetch), "The part is malformed: it fetches a ", fetch.dtype());
  return graph;
}

}  // namespace hr::distributed
