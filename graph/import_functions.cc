// Reads the nodes that name functions. Those of a While or an If become regions, and those of a call are inlined.
#include <algorithm>

#include "graph/closures.h"
#include "graph/import_job.h"
#include "graph/imported.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/sources.h"
#include "graph/variables.h"

namespace hr {
namespace {

absl::StatusOr<std::vector<std::string>> FunctionNames(const NodeSpec& spec, const char* role) {
  const auto given = spec.attrs.find(role);
  const auto* opaque = given != spec.attrs.end() ? std::get_if<internal::OpaqueAttr>(&given->second) : nullptr;
  headrace::AttrValue attr;
  HR_REQUIRE(
      opaque != nullptr && attr.ParseFromString(opaque->serialized) && (attr.has_func() || attr.list().func_size() > 0),
      "attr '", role, "' must name a function");
  if (attr.has_func()) return std::vector{attr.func().name()};
  std::vector<std::string> names;
  for (const auto& function : attr.list().func()) names.push_back(function.name());
  return names;
}

// Reads one node. Whatever it adds to the job before an error is for the caller to drop.
class Reader {
 public:
  Reader(ImportJob& job, const NodeSpec& spec, Region* region) : job_(job), spec_(spec), region_(region) {}

  absl::StatusOr<NodeSpec> Read() {
    if (spec_.op.ends_with("PartitionedCall")) {
      HR_ASSIGN_OR_RETURN(const std::vector<std::string> names, FunctionNames(spec_, "f"));
      return ReadCall(spec_.op, names[0]);
    }
    if (FindOp(spec_.op) == nullptr) return ReadCall("PartitionedCall", spec_.op);
    HR_REQUIRE(!spec_.inputs.empty(), "it has no inputs");
    return spec_.op.ends_with("While") ? ReadLoop() : spec_.op.ends_with("If") ? ReadBranch() : ReadCase();
  }

 private:
  absl::StatusOr<FunctionGraph> Find(const std::string& name, size_t arity) {
    // Each use of a function is a copy of it, so a damaged library could otherwise take all the memory there is.
    constexpr size_t kDeepest = 100;
    constexpr int64_t kMostNodes = 1 << 20;
    const auto function = job_.functions.find(name);
    HR_REQUIRE(function != job_.functions.end(), "function '", name, "' is not in the graph's library");
    HR_REQUIRE(std::ranges::count(job_.callers, name) == 0, "function '", name,
               "' is recursive, which is not supported. Write it as a loop.");
    job_.inlined += (function->second->node_def_size() + 1) * (1 + std::ssize(spec_.name) / 512);
    HR_REQUIRE(job_.callers.size() < kDeepest && job_.inlined < kMostNodes, "function '", name,
               "' is nested too deeply, or used too often");
    absl::StatusOr<FunctionGraph> body = ReadFunction(job_.functions, *function->second);
    HR_RETURN_IF_ERROR(Annotate(body.status(), absl::StrCat("function '", name, "'")));
    HR_REQUIRE(body->args.size() == arity, "function '", name, "' takes ", body->args.size(),
               " arguments, and is given ", arity);
    return body;
  }

  absl::StatusOr<FunctionGraph> FindInRole(const char* role, size_t arity) {
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> names, FunctionNames(spec_, role));
    return Find(names[0], arity);
  }

  absl::StatusOr<ImportedBody> Inline(FunctionGraph body, const Values& args, const Site& site) {
    job_.callers.push_back(body.name);
    absl::StatusOr<ImportedBody> imported = ImportBody(job_, std::move(body), args, site);
    job_.callers.pop_back();
    return imported;
  }

  absl::Status Fill(Flow& flow, int side, FunctionGraph body, const Values& args, std::string_view role) {
    Region& region = flow.regions[side];
    HR_ASSIGN_OR_RETURN(
        ImportedBody imported,
        Inline(std::move(body), args, {absl::StrCat(spec_.name, "/", role, "/"), &region, spec_.device}));
    region.results = std::move(imported.results);
    region.effects = std::move(imported.effects);
    flow.lists_effects |= !region.effects.empty();
    return absl::OkStatus();
  }

  std::shared_ptr<Flow> NewFlow(bool repeats, Region* parent) {
    std::shared_ptr<Flow> flow = job_.flows.emplace_back(std::make_shared<Flow>());
    flow->repeats = repeats;
    for (Region& region : flow->regions) region.parent = parent;
    return flow;
  }

  // A node of our own making, which helps to stand for the one that is read.
  const Node& Helper(Region* region, std::string op, Values inputs, Attrs attrs = {}) {
    std::string name = absl::StrCat(spec_.name, "/headrace/", op, "_", job_.nodes.size());
    return job_.Make({std::move(op), std::move(inputs), std::move(attrs), std::move(name), spec_.device}, region);
  }

  Value Literal(Tensor value, Value beside) {
    Node& node = GraphEditor::Published(Helper(region_, "Const", {}, ConstSpec(std::move(value)).attrs));
    if (job_.has_old_flow) GraphEditor::Spec(node).control_inputs = {beside.node};  // to be in its frame
    return node.output();
  }

  NodeSpec WithInputs(Values inputs) const {
    return {spec_.op, std::move(inputs), {}, spec_.name, spec_.device, spec_.control_inputs};
  }

  NodeSpec Passing(std::string op, Values results) const {
    NodeSpec spec = WithInputs(std::move(results));
    std::vector<DType> dtypes;
    for (const Value result : spec.inputs) dtypes.push_back(result.dtype());
    spec.op = std::move(op);
    spec.attrs = {{"Tout", dtypes}};
    return spec;
  }

  absl::StatusOr<NodeSpec> ReadCall(std::string op, const std::string& function) {
    HR_ASSIGN_OR_RETURN(FunctionGraph body, Find(function, spec_.inputs.size()));
    // Only edges say which old loop or branch a node is in, so there the whole function waits for its arguments.
    const Values awaited = job_.has_old_flow ? spec_.inputs : Values();
    const Node* start = nullptr;
    if (!awaited.empty() || !spec_.control_inputs.empty()) {
      start = &Helper(region_, awaited.empty() ? "NoOp" : "IdentityN", awaited);
      GraphEditor::Spec(GraphEditor::Published(*start)).control_inputs = spec_.control_inputs;
    }
    HR_ASSIGN_OR_RETURN(ImportedBody imported,
                        Inline(std::move(body), spec_.inputs, {spec_.name + "/", region_, spec_.device, start}));
    NodeSpec spec = Passing(std::move(op), std::move(imported.results));
    spec.control_inputs = std::move(imported.effects);
    if (start != nullptr) spec.control_inputs.push_back(start);
    return spec;
  }

  // Gives what the loop's functions read as their arguments. A variable that never changes is read from outside
  // instead, so that handles and constants stay what they are.
  Values AddArgs(const std::vector<bool>& fixed, std::string_view role, Region& region) {
    const auto listed = spec_.attrs.find("output_shapes");
    const auto* shapes = listed != spec_.attrs.end() ? std::get_if<std::vector<Shape>>(&listed->second) : nullptr;
    Values args = spec_.inputs;
    for (int i = 0; i < args.size(); ++i) {
      const bool as_given = fixed[i] || args[i].dtype() == kVariant;
      NodeSpec arg = ArgSpec(i, args[i].dtype(),
                             as_given                                             ? args[i].shape()
                             : shapes != nullptr && shapes->size() == args.size() ? (*shapes)[i]
                                                                                  : Shape::Unknown());
      arg.name = absl::StrCat(spec_.name, "/", role, "/variable_", i);
      region.args.push_back(job_.Adopt(GraphEditor::MakeInternal(std::move(arg)), &region).output());
      if (!fixed[i]) args[i] = region.args[i];
    }
    return args;
  }

  absl::StatusOr<NodeSpec> ReadLoop() {
    const size_t count = spec_.inputs.size();
    std::array<FunctionGraph, 2> bodies;
    for (int side = 0; side < 2; ++side) {
      HR_ASSIGN_OR_RETURN(bodies[side], FindInRole(kLoopFunctions[side], count));
    }
    HR_REQUIRE(bodies[0].results.size() == 1 && bodies[1].results.size() == count,
               "its functions do not give a condition, and a value for each variable");
    std::vector<bool> fixed(count);
    const auto variable_in = [&](size_t i) {
      return spec_.inputs[i].dtype() == kResource ? FindVariable(spec_.inputs[i]) : nullptr;
    };
    for (size_t i = 0; i < count; ++i) fixed[i] = variable_in(i) != nullptr || bodies[1].PassesThrough(i);

    const std::shared_ptr<Flow> flow = NewFlow(/*repeats=*/true, region_);
    for (int side = 0; side < 2; ++side) {
      const Values args = AddArgs(fixed, kLoopFunctions[side], flow->regions[side]);
      HR_RETURN_IF_ERROR(Fill(*flow, side, std::move(bodies[side]), args, kLoopFunctions[side]));
    }
    for (size_t i = 0; i < count; ++i) {
      HR_REQUIRE(variable_in(i) == nullptr || variable_in(i) == FindVariable(flow->body().results[i]),
                 "its body gives another variable in the place of '", spec_.inputs[i].name(), "'");
      if (fixed[i]) flow->body().results[i] = flow->body().args[i];
    }
    NodeSpec spec = WithInputs(spec_.inputs);
    HR_RETURN_IF_ERROR(CompleteFlow(flow, spec));
    return spec;
  }

  Values Passed() const { return {spec_.inputs.begin() + 1, spec_.inputs.end()}; }

  absl::StatusOr<NodeSpec> ReadBranch() {
    const std::shared_ptr<Flow> flow = NewFlow(/*repeats=*/false, region_);
    for (int side = 0; side < 2; ++side) {
      HR_ASSIGN_OR_RETURN(FunctionGraph body, FindInRole(kBranchFunctions[side], spec_.inputs.size() - 1));
      HR_RETURN_IF_ERROR(Fill(*flow, side, std::move(body), Passed(), kBranchFunctions[side]));
    }
    Value condition = spec_.inputs[0];
    if (kReals.contains(condition.dtype())) {
      condition = Helper(region_, "Cast", {condition}, {{"DstT", kBool}}).output();
    }
    NodeSpec spec = WithInputs({condition});
    HR_RETURN_IF_ERROR(CompleteFlow(flow, spec));
    return spec;
  }

  // An If that runs branch `index` of those from `begin` up to `end`, which are at least two.
  absl::StatusOr<const Node*> Choose(const std::vector<std::string>& names, int begin, int end, Value index,
                                     Region* region) {
    const std::array<int, 3> bounds = {begin, (begin + end) / 2, end};
    const std::shared_ptr<Flow> flow = NewFlow(/*repeats=*/false, region);
    for (int side = 0; side < 2; ++side) {
      Region& inner = flow->regions[side];
      if (bounds[side + 1] - bounds[side] > 1) {
        HR_ASSIGN_OR_RETURN(const Node* rest, Choose(names, bounds[side], bounds[side + 1], index, &inner));
        for (int i = 0; i < rest->num_outputs(); ++i) inner.results.push_back(rest->output(i));
        if (FlowOf(*rest)->lists_effects) inner.effects = {rest};
        flow->lists_effects |= FlowOf(*rest)->lists_effects;
      } else {
        HR_ASSIGN_OR_RETURN(FunctionGraph body, Find(names[bounds[side]], spec_.inputs.size() - 1));
        HR_RETURN_IF_ERROR(Fill(*flow, side, std::move(body), Passed(), absl::StrCat("branch_", bounds[side])));
      }
    }
    const Value middle = Literal(Tensor::Scalar<int64_t>(bounds[1]), index);
    NodeSpec spec = WithInputs({Helper(region, "Less", {index, middle}).output()});
    spec.op = "If";
    spec.name = absl::StrCat(spec_.name, "/branches_", begin, "_", end);
    HR_RETURN_IF_ERROR(CompleteFlow(flow, spec));
    const Node& node = job_.Make(std::move(spec), region);
    for (Region& inner : flow->regions) inner.owner = &node;
    return &node;
  }

  absl::StatusOr<NodeSpec> ReadCase() {
    HR_ASSIGN_OR_RETURN(std::vector<std::string> names, FunctionNames(spec_, "branches"));
    if (names.size() == 1) names.push_back(names[0]);
    const Value given = spec_.inputs[0];
    HR_REQUIRE(given.dtype() == kInt32, "the branch index must be int32, but '", given.name(), "' is ", given.dtype());
    // Any index that is out of range takes the last branch. Read as unsigned, a negative one is large.
    const Value bits = Helper(region_, "Bitcast", {given}, {{"type", kUint32}}).output();
    const Value index = Helper(region_, "Cast", {bits}, {{"DstT", kInt64}}).output();
    HR_ASSIGN_OR_RETURN(const Node* choice, Choose(names, 0, static_cast<int>(names.size()), index, region_));
    Values results(choice->num_outputs());
    for (int i = 0; i < results.size(); ++i) results[i] = choice->output(i);
    NodeSpec spec = Passing(spec_.op, std::move(results));
    if (FlowOf(*choice)->lists_effects) spec.control_inputs = {choice};
    return spec;
  }

  ImportJob& job_;
  const NodeSpec& spec_;
  Region* region_;
};

}  // namespace

Node& ImportJob::Make(NodeSpec spec, Region* region) {
  std::optional<DeclaredAt> declared;
  if (const auto line = spec.attrs.extract(std::string(kLineAttr));
      line && std::holds_alternative<std::string>(line.mapped()))
    declared.emplace(SourceAt(std::get<std::string>(line.mapped())));
  Node& node = Adopt(GraphEditor::Make(std::move(spec)), region);
  const OpRecord* op = OpOf(node);
  const Flow* flow = FlowOf(node);
  std::vector<const Node*> before = node.control_inputs();
  for (const Value input : node.inputs()) before.push_back(input.node);
  for (int side = 0; side < 2 && flow != nullptr; ++side) {
    std::ranges::copy(flow->regions[side].effects, std::back_inserter(before));
    for (const Value result : flow->regions[side].results) before.push_back(result.node);
  }
  const bool acts =
      op == nullptr || !node.status().ok() || (op->stateful && !op->has_no_effect && !op->is_call && flow == nullptr);
  if (acts || std::ranges::any_of(before, [&](const Node* other) { return after_effects.contains(other); })) {
    after_effects.insert(&node);
  } else if (!callers.empty() && op->stateful && !op->is_call) {
    GraphEditor::Spec(node).attrs[kOnlyReads] = internal::Attachment();
  }
  return node;
}

Node& ImportNode(ImportJob& job, NodeSpec spec, Region* region) {
  const OpRecord* op = FindOp(spec.op);
  if (op != nullptr ? !op->is_call && !IsFlow(spec.op) : !job.functions.contains(spec.op)) {
    const absl::Status attached = AttachLibraries(job, spec);
    Node& node = job.Make(std::move(spec), region);
    if (!attached.ok()) GraphEditor::Status(node) = Blame(node, attached);
    return node;
  }
  const size_t nodes = job.nodes.size(), flows = job.flows.size();
  absl::StatusOr<NodeSpec> read = Reader(job, spec, region).Read();
  if (!read.ok()) {
    for (size_t i = nodes; i < job.nodes.size(); ++i) job.after_effects.erase(job.nodes[i].get());
    job.nodes.resize(nodes);
    job.flows.resize(flows);
    Node& node = job.Make(std::move(spec), region);
    GraphEditor::Status(node) = Blame(node, read.status());
    return node;
  }
  if (const auto shapes = spec.attrs.find("_output_shapes"); shapes != spec.attrs.end()) read->attrs.insert(*shapes);
  const int inner = static_cast<int>(job.nodes.size() - nodes);
  read->attrs["imported"] = internal::Attachment{std::make_shared<Imported>(std::move(spec), inner)};
  Node& node = job.Make(*std::move(read), region);
  if (Flow* flow = FlowOf(node)) {
    for (Region& own : flow->regions) own.owner = &node;
  }
  return node;
}

}  // namespace hr
