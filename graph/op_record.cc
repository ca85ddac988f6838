#include "graph/op_record.h"

#include <mutex>
#include <shared_mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "graph/any_type.h"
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

void AllowQuantized(AttrRecord& attr) {
  if (attr.allowed.contains(kString)) attr.allowed = attr.allowed | kQuantized;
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
  for (const OpRecord& op : ops) {
    for (AttrRecord& attr : (registry.ops[op.name] = op).attrs) {
      if (op.rearranges || attr.allowed.contains(kResource)) AllowQuantized(attr);
    }
  }
  return absl::OkStatus();
}

thread_local std::vector<OpRecord>* pending = nullptr;

// Negative if the attrs do not say.
int64_t GivenLength(const ArgRecord& list, const Attrs& given) {
  const auto attr = given.find(list.type_list ? list.type_attr : list.count_attr);
  if (attr == given.end()) return -1;
  if (const auto* count = std::get_if<int64_t>(&attr->second)) return *count;
  const auto* dtypes = std::get_if<std::vector<DType>>(&attr->second);
  return dtypes != nullptr ? std::ssize(*dtypes) : 0;  // a file does not say what an empty list is a list of
}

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

std::optional<Ints> OpRecord::InputSizes(const Attrs& given, int num_inputs) const {
  const bool several = std::ranges::count_if(inputs, &ArgRecord::is_list) > 1;
  Ints sizes;
  int64_t left = num_inputs, open = 0;
  for (const ArgRecord& arg : inputs) {
    sizes.push_back(!arg.is_list() ? 1 : several ? GivenLength(arg, given) : -1);
    if (sizes.back() > left) return std::nullopt;
    left -= std::max<int64_t>(sizes.back(), 0);
    open += sizes.back() < 0 ? 1 : 0;
  }
  if (open == 0 ? left != 0 : left % open != 0) return std::nullopt;
  for (int64_t& size : sizes) {
    if (size < 0) size = left / open;
  }
  return sizes;
}

const ArgRecord* OpRecord::FindInput(const Attrs& given, int num_inputs, int input) const {
  const Ints sizes = InputSizes(given, num_inputs).value_or(Ints());
  for (size_t i = 0; i < sizes.size(); ++i) {
    input -= static_cast<int>(sizes[i]);
    if (input < 0) return &inputs[i];
  }
  return nullptr;
}

void TakesQuantized(Op& op) { std::ranges::for_each(OpRecord::Of(op).attrs, AllowQuantized); }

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
  if (input < 0) input += count;
  const OpRecord& op = *OpOf(node);
  // Before the first list, each argument takes one input.
  for (int i = 0; !op.inputs[i].is_list(); ++i) {
    if (i == input) return op.inputs[i];
  }
  return *op.FindInput(AttrsOf(node), count, input);
}

const Lowering* FindLowering(const Node& node) {
  for (const auto& [when, lowering] : OpOf(node)->lowerings) {
    if (when(node)) return &lowering;
  }
  return nullptr;
}

}  // namespace hr
