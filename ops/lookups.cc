// The ops that read and change a table.
#include <mutex>

#include "ops/common.h"
#include "ops/table_handles.h"

namespace hr::ops {
namespace {

constexpr int kKeys = 1;
constexpr int kValues = 2;

// One of a kernel's inputs.
class Input {
 public:
  Input(const NodeContext& c, int input) : input_(input), dtype_(c.input_type(input)), shape_(c.input(input)) {}
  Tensor operator()(const RunContext& run) const { return Lend(run, input_, dtype_, shape_); }

 private:
  int input_;
  DType dtype_;
  Shape shape_;
};

// The kernel that calls `fn(run, table)` under the lock, which is shared if the table is const. The types of the keys
// and the values are checked first, where they are given.
template <class Access, class Function>
absl::StatusOr<Kernel> OnTable(DType key, DType value, const Function& fn) {
  return [=](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Access * table, ObjectInput<Table>(run, 0, "a table"));
    const Table::Type& type = table->type();
    HR_RETURN_IF_ERROR(
        CheckTableTypes(type, key != kUnknownType ? key : type.key, value != kUnknownType ? value : type.value));
    using Lock = std::conditional_t<std::is_const_v<Access>, std::shared_lock<std::shared_mutex>,
                                    std::unique_lock<std::shared_mutex>>;
    const Lock lock(table->mutex);
    return fn(run, *table);
  };
}

// Without the declaration, a scalar default is taken to mean scalar keys, which only a dense table may not have.
absl::StatusOr<Shape> FoundShape(ShapeContext& c) {
  const std::optional<TableDeclaration> table = DeclarationOfTable(c);
  if (table) return ValuesShape(table->type.entry, c.input(kKeys));
  return c.input(kValues).rank() == 0 ? c.input(kKeys) : Shape::Unknown();
}

absl::StatusOr<Kernel> PrepareFind(PrepareContext& c) {
  const auto find = [keys = Input(c, kKeys), defaults = Input(c, kValues), expected = c.output()](
                        RunContext& run, const Table& table) -> absl::Status {
    const auto& [key, value, entry] = table.type();
    const Tensor wanted = keys(run), otherwise = defaults(run);
    HR_ASSIGN_OR_RETURN(const Shape shape, ValuesShape(entry, wanted.shape()));
    HR_REQUIRE(otherwise.shape() == entry.value || otherwise.shape() == shape, "the default must have shape ",
               entry.value, " or ", shape, ", but has ", otherwise.shape());
    HR_REQUIRE(expected.CouldBe(shape), "the table gives values of shape ", shape, " where ", expected,
               " was expected, since its handle is shared or comes into a loop");
    if (!expected.known()) HR_RETURN_IF_ERROR(run.AllocateOutput(0, value, shape));
    return table.Find(wanted, otherwise, Tensor::Borrow(value, shape, run.output()));
  };
  return OnTable<const Table>(c.input_type(kKeys), c.output_type(), find);
}

const TableUser kFind("LookupTableFind", ", keys: Tin, default_value: Tout -> values: Tout", [](Op& op) {
  op.With(HasNoEffect)
      .With(IndependentAlong(
          [](const NodeContext&, int axis) { return axis == 0 ? std::optional(Ints{-1, 0, -1}) : std::nullopt; }))
      .ShapeRule(FoundShape)
      .Cpu(PrepareFind);
});

absl::StatusOr<Kernel> PrepareSize(PrepareContext&) {
  return OnTable<const Table>(kUnknownType, kUnknownType, [](RunContext& run, const Table& table) {
    *run.output<int64_t>() = table.size();
    return absl::OkStatus();
  });
}

const TableUser kSize("LookupTableSize", " -> size: int64", [](Op& op) {
  op.With(HasNoEffect).ShapeRule([](ShapeContext&) { return Shape(); }).Cpu(PrepareSize);
});

absl::Status ExportedShapes(ShapeContext& c) {
  const std::optional<TableDeclaration> table = DeclarationOfTable(c);
  for (const int i : {0, 1}) {
    const Shape entry = !table ? Shape::Unknown() : i == 0 ? table->type.entry.key : table->type.entry.value;
    c.set_output(i, Shape({Dim()}).Append(table && table->dense ? Shape({entry.num_elements()}) : entry));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareExport(PrepareContext& c) {
  const auto give = [expected = EntryShapes{c.output(0), c.output(1)}](RunContext& run,
                                                                       const Table& table) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const auto entries, table.Export());
    HR_REQUIRE(expected.key.CouldBe(entries.first.shape()) && expected.value.CouldBe(entries.second.shape()),
               "a table of another shape has the same shared name");
    SetOutput(run, 0, entries.first);
    SetOutput(run, 1, entries.second);
    return absl::OkStatus();
  };
  return OnTable<const Table>(c.output_type(0), c.output_type(1), give);
}

const TableUser kExport("LookupTableExport", " -> keys: Tkeys, values: Tvalues", [](Op& op) {
  op.With(HasNoEffect).With(HoldsOutputs).ShapesRule(ExportedShapes).Cpu(PrepareExport);
});

enum class Filling : uint8_t { kInsert, kImport, kInitialize };

KernelFactory Fills(Filling filling) {
  return [filling](PrepareContext& c) {
    const auto fill = [filling, keys = Input(c, kKeys), values = Input(c, kValues)](RunContext& run,
                                                                                    Table& table) -> absl::Status {
      HR_REQUIRE(filling != Filling::kInitialize || table.is_static(), "only a static table can be initialized");
      const bool inserts = filling == Filling::kInsert;
      const Tensor new_keys = keys(run), new_values = values(run);
      HR_ASSIGN_OR_RETURN(const Shape shape,
                          ValuesShape(inserts ? table.type().entry : table.stored(), new_keys.shape()));
      HR_REQUIRE(new_values.shape() == shape, "keys of shape ", new_keys.shape(), " need values of shape ", shape,
                 ", but these have ", new_values.shape());
      return inserts ? table.Insert(new_keys, new_values) : table.Import(new_keys, new_values);
    };
    return OnTable<Table>(c.input_type(kKeys), c.input_type(kValues), fill);
  };
}

const TableUser kInsert("LookupTableInsert", ", keys: Tin, values: Tout ->",
                        [](Op& op) { op.Cpu(Fills(Filling::kInsert)); });
const TableUser kImport("LookupTableImport", ", keys: Tin, values: Tout ->",
                        [](Op& op) { op.Cpu(Fills(Filling::kImport)); });
const TableUser kInitialize("InitializeTable", ", keys: Tkey, values: Tval ->", [](Op& op) {
  op.Cpu(Fills(Filling::kInitialize)).ShapesRule([](ShapeContext& c) {
    HR_RETURN_IF_ERROR(c.RequireRank(kKeys, 1));
    return CommonShape(c, kKeys, kValues + 1).status();
  });
});

const RegisteredOp kRemove =
    Op("LookupTableRemoveV2", "table_handle: resource, keys: Tin ->").Stateful().Cpu([](PrepareContext& c) {
      return OnTable<Table>(c.input_type(kKeys), kUnknownType, [keys = Input(c, kKeys)](RunContext& run, Table& table) {
        const Tensor unwanted = keys(run);
        HR_RETURN_IF_ERROR(ValuesShape(table.type().entry, unwanted.shape()).status());
        return table.Remove(unwanted);
      });
    });

}  // namespace
}  // namespace hr::ops
