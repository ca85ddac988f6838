#include "graph/op_record.h"

#include <mutex>
#include <shared_mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "graph/editor.h"

namespace hr {
namespace {

struct Registry {
  std::shared_mutex mutex;
  absl::node_hash_map<std::string, OpRecord> ops;
};

Registry& TheRegistry() {
  static auto* registry = new Registry;
  return *registry;
}

absl::Status Register(const std::vector<OpRecord>& ops) {
  Registry& registry = TheRegistry();
  const std::unique_lock lock(registry.mutex);
  absl::flat_hash_set<std::string_view> names;
  for (const OpRecord& op : ops) {
    if (registry.ops.contains(op.name) || !names.insert(op.name).second) {
      return absl::AlreadyExistsError(absl::StrCat("there is already an op named '", op.name, "'"));
    }
    HR_REQUIRE(op.shape_rule || op.outputs.empty(), "op '", op.name, "' has no shape rule");
  }
  for (const OpRecord& op : ops) registry.ops[op.name] = op;
  return absl::OkStatus();
}

thread_local std::vector<OpRecord>* pending = nullptr;

}  // namespace

RegisteredOp::RegisteredOp(const Op& op) {
  if (pending != nullptr) {
    pending->push_back(OpRecord::Of(op));
  } else if (const absl::Status status = Register({OpRecord::Of(op)}); !status.ok()) {
    internal::CheckFailed(__FILE__, __LINE__, status.message());
  }
}

absl::Status RegisterTogether(absl::FunctionRef<absl::Status()> load) {
  std::vector<OpRecord> ops;
  std::vector<OpRecord>* const outer = std::exchange(pending, &ops);
  const absl::Status status = load();
  pending = outer;
  return status.ok() ? Register(ops) : status;
}

const OpRecord* FindOp(std::string_view name) {
  Registry& registry = TheRegistry();
  const std::shared_lock lock(registry.mutex);
  const auto found = registry.ops.find(name);
  return found == registry.ops.end() ? nullptr : &found->second;
}

std::vector<const OpRecord*> AllOps() {
  Registry& registry = TheRegistry();
  const std::shared_lock lock(registry.mutex);
  std::vector<const OpRecord*> ops;
  ops.reserve(registry.ops.size());
  for (const auto& [name, op] : registry.ops) ops.push_back(&op);
  std::ranges::sort(ops, {}, &OpRecord::name);
  return ops;
}

const AttrRecord* OpRecord::FindAttr(std::string_view attr) const {
  const auto found = std::ranges::find(attrs, attr, &AttrRecord::name);
  return found == attrs.end() ? nullptr : &*found;
}

int OpRecord::ListSize(int num_inputs) const {
  const int64_t lists = std::ranges::count_if(inputs, &ArgRecord::is_list);
  const int64_t listed = num_inputs - (std::ssize(inputs) - lists);
  if (lists == 0) return listed == 0 ? 0 : -1;
  return listed >= 0 && listed % lists == 0 ? static_cast<int>(listed / lists) : -1;
}

const ArgRecord* OpRecord::FindInput(int num_inputs, int input) const {
  const int list_size = ListSize(num_inputs);
  for (const ArgRecord& arg : inputs) {
    input -= arg.is_list() ? list_size : 1;
    if (input < 0 && list_size >= 0) return &arg;
  }
  return nullptr;
}

void ListsOutputShapes(Op& op) {
  op.Required<std::vector<Shape>>("output_shapes").With(TakesHandles).ShapesRule([](ShapeContext& c) {
    const auto& shapes = c.attr<std::vector<Shape>>("output_shapes");
    HR_REQUIRE(shapes.size() == c.num_outputs(), "attr 'output_shapes' lists ", shapes.size(), " shapes for ",
               c.num_outputs(), " outputs");
    for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shapes[i]);
    return absl::OkStatus();
  });
}

const ArgRecord& InputArg(const Node& node, int input) {
  const int count = static_cast<int>(node.inputs().size());
  return *OpOf(node)->FindInput(count, input < 0 ? input + count : input);
}

const Lowering* FindLowering(const Node& node) {
  for (const auto& [when, lowering] : OpOf(node)->lowerings) {
    if (when(node)) return &lowering;
  }
  return nullptr;
}

}  // namespace hr
