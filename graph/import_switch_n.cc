#include "graph/import_switch_n.h"

#include "graph/guards.h"
#include "graph/sources.h"

namespace hr {

absl::StatusOr<Values> SwitchNReader::Read(ImportJob& job, NodeSpec& spec, Region* region) {
  const int64_t* count = std::get_if<int64_t>(&spec.attrs["num_outs"]);
  HR_REQUIRE(spec.inputs.size() == 2 && count != nullptr && *count > 0 && *count < kDeepestGuard, "_SwitchN '",
             spec.name, "' must have 2 inputs, and from 1 to ", kDeepestGuard - 1, " outputs");
  const auto add = [&](NodeSpec part) -> const Node& {
    part.name = absl::StrCat(spec.name, "/", part.op, "_", job.nodes.size());
    return job.Make(std::move(part), region);
  };
  const Value index = spec.inputs[1];
  const Node& start = add({.op = "Identity", .inputs = {spec.inputs[0]}, .control_inputs = spec.control_inputs});
  Values ports = {start.output()};
  // Any index that no other port takes goes to the last.
  for (int branch = 0; branch + 1 < *count; ++branch) {
    Value& predicate = predicates_[{index, branch}];
    if (predicate.node == nullptr) {
      NodeSpec number = ConstSpec(Tensor::Scalar(branch));
      number.control_inputs = {index.node};  // to be in its frame
      predicate = add({"Equal", {index, add(std::move(number)).output()}}).output();
    }
    const Node& fork = add({"Switch", {ports.back(), predicate}});
    ports.back() = fork.output(1);
    ports.push_back(fork.output(0));
  }
  spec = {.op = "NoOp", .name = spec.name, .control_inputs = {&start, index.node}};
  return ports;
}

}  // namespace hr
