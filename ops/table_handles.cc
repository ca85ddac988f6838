// The ops that make a table, and give its handle.
#include "ops/table_handles.h"

#include <bit>
#include <mutex>
#include <string>

#include "graph/containers.h"
#include "graph/editor.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

// The kinds are told apart by what their records declare.
bool Declares(const Node& node, std::string_view attr) { return OpOf(node)->FindAttr(attr) != nullptr; }
bool IsDense(const Node& node) { return Declares(node, "initial_num_buckets"); }

Table::Type TypeOf(const Node& node, const Shape& key_shape) {
  const Shape value_shape = Declares(node, "value_shape") ? node.attr<Shape>("value_shape") : Shape();
  return {node.attr<DType>("key_dtype"), node.attr<DType>("value_dtype"), {key_shape, value_shape}};
}

absl::Status CheckDense(const ShapeContext& c) {
  const int64_t buckets = c.attr<int64_t>("initial_num_buckets");
  const float load = c.attr<float>("max_load_factor");
  HR_REQUIRE(buckets >= 4 && std::has_single_bit<uint64_t>(buckets),
             "attr 'initial_num_buckets' must be a power of 2, and at least 4, but is ", buckets);
  HR_REQUIRE(load > 0 && load < 1, "attr 'max_load_factor' must be between 0 and 1, but is ", load);
  HR_ASSIGN_OR_RETURN(const Shape key, CommonShape(c, 0, c.num_inputs()));
  HR_REQUIRE(key.rank() <= 1 && key.num_elements() != 0, "a key must be a scalar or a vector, but has shape ", key);
  return absl::OkStatus();
}

absl::StatusOr<Shape> HandleShape(ShapeContext& c) {
  const Shape value = TypeOf(c.node(), {}).entry.value;
  HR_REQUIRE(value.known() && value.rank() <= 1, "a value must be a scalar or a vector, but has shape ", value);
  if (IsDense(c.node())) HR_RETURN_IF_ERROR(CheckDense(c));
  return c.output_type() == kResource ? Shape() : Shape({2});
}

using Maker = std::function<absl::StatusOr<std::shared_ptr<Table>>(const RunContext&)>;
using MakerOf = Maker (*)(const NodeContext&);

Maker Static(const NodeContext& c) {
  return [type = TypeOf(c.node(), {})](const RunContext&) { return MakeStaticTable(type); };
}

Maker Mutable(const NodeContext& c) {
  return [type = TypeOf(c.node(), {})](const RunContext&) { return MakeMutableTable(type); };
}

Maker Dense(const NodeContext& c) {
  return
      [type = TypeOf(c.node(), c.input(0)), inputs = c.num_inputs(), buckets = c.attr<int64_t>("initial_num_buckets"),
       load = c.attr<float>("max_load_factor")](const RunContext& run) {
        const auto key = [&](int i) { return i < inputs ? Lend(run, i, type.key, type.entry.key) : Tensor(); };
        return MakeDenseTable(type, {key(0), key(1), buckets, load});
      };
}

// A session's place for one table, which the first node to run fills.
struct Slot {
  std::mutex mutex;
  std::shared_ptr<Table> table;
};

std::string SlotKey(const Node& node) {
  const auto& shared_name = node.attr<std::string>("shared_name");
  const bool shared = !shared_name.empty() || node.attr<bool>("use_node_name_sharing");
  return absl::StrCat(shared ? "table:" : "private table:", shared_name.empty() ? node.name() : shared_name);
}

// An anonymous table is new in each run, and lives for as long as its handle.
absl::StatusOr<Kernel> PrepareHandle(PrepareContext& c, const Maker& make) {
  const bool named = Declares(c.node(), "shared_name");
  return [make, type = TypeOf(c.node(), {}),
          kept = named ? FindInContainer<Slot>(*Preparation::Of(c).resources, c.node(), SlotKey(c.node()))
                       : nullptr](RunContext& run) {
    Slot fresh;
    Slot& slot = kept != nullptr ? *kept : fresh;
    const std::lock_guard lock(slot.mutex);
    if (slot.table == nullptr) {
      HR_ASSIGN_OR_RETURN(slot.table, make(run));
    }
    SetHandle(run, 0, slot.table);
    return CheckTableTypes(slot.table->type(), type.key, type.value);
  };
}

void Named(Op& op) {
  op.Optional("container", std::string())
      .Optional("shared_name", std::string())
      .Optional("use_node_name_sharing", false);
}

// Registers a kind of table as NAME + "V2", as "Anonymous" + NAME, and as NAME, whose handle is a string.
struct Kind {
  Kind(const std::string& name, MakerOf maker, void (*attrs)(Op&)) noexcept {
    const auto declare = [&](const std::string& op, std::string_view inputs, std::string_view handle) {
      return Op(op, absl::StrCat(inputs, "-> table_handle: ", handle))
          .Type("key_dtype", kKeyTypes)
          .Type("value_dtype", kAllTypes)
          .With(attrs)
          .Stateful()
          .With(HasNoEffect)
          .With(HoldsOutputs)
          .ShapeRule(HandleShape)
          .Cpu([maker](PrepareContext& c) { return PrepareHandle(c, maker(c)); })
          .NoGradient();
    };
    // The oldest dense table has no deleted key, so it needs a successor of its own.
    const bool dense = maker == Dense;
    const std::string_view inputs = dense ? "empty_key: key_dtype, deleted_key: key_dtype " : "";
    const std::string_view old_inputs = dense ? "empty_key: key_dtype " : "";
    [[maybe_unused]] const RegisteredOp forms[] = {
        declare(name + "V2", inputs, "resource").With(Named),
        declare("Anonymous" + name, inputs, "resource"),
        declare(name, old_inputs, "ref string").With(Named).With(RunsAs(dense ? "_" + name : name + "V2")),
    };
    if (dense) [[maybe_unused]]
      const RegisteredOp successor = declare("_" + name, old_inputs, "resource").With(Named);
  }
};

void HasValueShape(Op& op) { op.Optional("value_shape", Shape()); }

const Kind kKinds[] = {
    {"HashTable", Static, [](Op&) {}},
    {"MutableHashTable", Mutable, [](Op&) {}},
    {"MutableHashTableOfTensors", Mutable, HasValueShape},
    {"MutableDenseHashTable", Dense,
     [](Op& op) {
       op.With(HasValueShape).Optional("initial_num_buckets", int64_t{1} << 17).Optional("max_load_factor", 0.8F);
     }},
};

}  // namespace

std::optional<TableDeclaration> DeclarationOfTable(const NodeContext& c) {
  for (const Node* node = c.node().inputs()[0].node; OpOf(*node) != nullptr && node->status().ok();
       node = node->inputs()[0].node) {
    if (OpOf(*node)->outputs.size() == 1 && OpOf(*node)->outputs[0].name == "table_handle") {
      return TableDeclaration{TypeOf(*node, IsDense(*node) ? node->inputs()[0].shape() : Shape()), IsDense(*node)};
    }
    if (!OpOf(*node)->passes_refs) break;
  }
  return std::nullopt;
}

absl::Status CheckTableTypes(const Table::Type& table, DType key, DType value) {
  HR_REQUIRE(table.key == key && table.value == value, "the table maps ", table.key, " to ", table.value, ", not ", key,
             " to ", value);
  return absl::OkStatus();
}

TableUser::TableUser(std::string_view name, std::string_view rest, absl::FunctionRef<void(Op&)> declare) noexcept {
  const std::string successor = absl::StrCat(name, "V2");
  const auto form = [&](std::string_view op, std::string_view handle) {
    return Op(op, absl::StrCat("table_handle: ", handle, rest)).Stateful().NoGradient().With(declare);
  };
  [[maybe_unused]] const RegisteredOp forms[] = {form(successor, "resource"),
                                                 form(name, "ref string").With(RunsAs(successor))};
}

}  // namespace hr::ops
