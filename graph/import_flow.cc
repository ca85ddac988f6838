// Reads a While or an If, whose functions become regions.
#include "graph/import_job.h"

namespace hr {
namespace {

absl::StatusOr<FunctionGraph> FindFunction(ImportJob& job, const NodeSpec& spec, const char* role, size_t arity) {
  // Each use of a function is a copy of it, so a damaged library could otherwise take all the memory there is.
  constexpr int kDeepest = 32;
  constexpr int64_t kMostNodes = 1 << 20;
  const auto given = spec.attrs.find(role);
  const auto* opaque = given != spec.attrs.end() ? std::get_if<internal::OpaqueAttr>(&given->second) : nullptr;
  headrace::AttrValue attr;
  HR_REQUIRE(opaque != nullptr && attr.ParseFromString(opaque->serialized) && attr.has_func(), "attr '", role,
             "' must name a function");
  const std::string& name = attr.func().name();
  const auto function = job.functions.find(name);
  HR_REQUIRE(function != job.functions.end(), "function '", name, "' is not in the graph's library");
  job.inlined += function->second->node_def_size() + 1;
  HR_REQUIRE(job.depth < kDeepest && job.inlined < kMostNodes, "function '", name,
             "' is nested too deeply, or used too often");
  absl::StatusOr<FunctionGraph> body = ReadFunction(*function->second);
  HR_RETURN_IF_ERROR(Annotate(body.status(), absl::StrCat("function '", name, "'")));
  HR_REQUIRE(body->args.size() == arity, "function '", name, "' takes ", body->args.size(), " arguments, and is given ",
             arity);
  return body;
}

// Gives what the loop's functions read as their arguments. A variable that never changes is read from outside instead,
// so that handles and constants stay what they are.
Values AddArgs(ImportJob& job, const NodeSpec& spec, const std::vector<bool>& fixed, const std::string& prefix,
               Region& region) {
  const auto listed = spec.attrs.find("output_shapes");
  const auto* shapes = listed != spec.attrs.end() ? std::get_if<std::vector<Shape>>(&listed->second) : nullptr;
  Values args = spec.inputs;
  for (int i = 0; i < args.size(); ++i) {
    const bool as_given = fixed[i] || args[i].dtype() == kVariant;
    NodeSpec arg = ArgSpec(i, args[i].dtype(),
                           as_given                                             ? args[i].shape()
                           : shapes != nullptr && shapes->size() == args.size() ? (*shapes)[i]
                                                                                : Shape::Unknown());
    arg.name = absl::StrCat(prefix, "variable_", i);
    region.args.push_back(job.Adopt(GraphEditor::MakeInternal(std::move(arg)), &region).output());
    if (!fixed[i]) args[i] = region.args[i];
  }
  return args;
}

absl::StatusOr<NodeSpec> ReadRegions(ImportJob& job, NodeSpec spec, Region* parent) {
  const std::shared_ptr<Flow> flow = job.flows.emplace_back(std::make_shared<Flow>());
  flow->repeats = spec.op.ends_with("While");
  HR_REQUIRE(!spec.inputs.empty(), "it has no inputs");
  const Values passed(spec.inputs.begin() + (flow->repeats ? 0 : 1), spec.inputs.end());
  const std::array<const char*, 2>& roles = flow->repeats ? kLoopFunctions : kBranchFunctions;
  std::array<FunctionGraph, 2> bodies;
  for (int side = 0; side < 2; ++side) {
    HR_ASSIGN_OR_RETURN(bodies[side], FindFunction(job, spec, roles[side], passed.size()));
  }
  HR_REQUIRE(!flow->repeats || (bodies[0].results.size() == 1 && bodies[1].results.size() == passed.size()),
             "its functions do not give a condition, and a value for each variable");
  std::vector<bool> fixed(passed.size());
  for (size_t i = 0; i < fixed.size() && flow->repeats; ++i) fixed[i] = bodies[1].PassesThrough(i);

  for (int side = 0; side < 2; ++side) {
    Region& region = flow->regions[side];
    region.parent = parent;
    const std::string prefix = absl::StrCat(spec.name, "/", roles[side], "/");
    const Values args = flow->repeats ? AddArgs(job, spec, fixed, prefix, region) : passed;
    ++job.depth;
    absl::StatusOr<Values> results = ImportBody(job, std::move(bodies[side]), args, prefix, region);
    --job.depth;
    HR_ASSIGN_OR_RETURN(region.results, std::move(results));
  }
  for (size_t i = 0; i < fixed.size(); ++i) {
    if (fixed[i]) flow->body().results[i] = flow->body().args[i];
  }
  spec.op = flow->repeats ? "While" : "If";
  spec.inputs.resize(flow->repeats ? passed.size() : 1);
  HR_RETURN_IF_ERROR(CompleteFlow(flow, spec));
  return spec;
}

}  // namespace

Node& ImportFlow(ImportJob& job, NodeSpec spec, Region* region) {
  absl::StatusOr<NodeSpec> complete = ReadRegions(job, spec, region);
  const absl::Status status = complete.status();
  Node& node = job.Make(complete.ok() ? *std::move(complete) : std::move(spec), region);
  if (Flow* flow = FlowOf(node)) {
    for (Region& inner : flow->regions) inner.owner = &node;
  } else {
    job.failed = true;
    GraphEditor::Status(node) = Blame(node, status);
  }
  return node;
}

}  // namespace hr
