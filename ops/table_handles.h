// What the ops that use a table know of the op that made it.
#pragma once

#include <optional>
#include <string_view>

#include "graph/op_record.h"
#include "ops/table.h"

namespace hr::ops {

struct TableDeclaration {
  Table::Type type;  // whose shapes may be partly known
  bool dense = false;
};

// That of input 0. Nothing if the handle comes from elsewhere, such as a function's argument or a loop's variable.
std::optional<TableDeclaration> DeclarationOfTable(const NodeContext& c);

absl::Status CheckTableTypes(const Table::Type& table, DType key, DType value);

// Registers an op whose first input is a table: as NAME + "V2", which takes a resource, and as NAME, which takes the
// string that stood for a table before there were resources. `rest` is the signature after that input.
struct TableUser {
  TableUser(std::string_view name, std::string_view rest, absl::FunctionRef<void(Op&)> declare) noexcept;
};

}  // namespace hr::ops
