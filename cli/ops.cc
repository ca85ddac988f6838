// headrace ops
#include <iostream>

#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "graph/op_record.h"

namespace hr::cli {

absl::Status ListOps() {
  const auto names = [](const std::vector<ArgRecord>& args) {
    return absl::StrJoin(args, ", ", [](std::string* text, const ArgRecord& arg) {
      absl::StrAppend(text, arg.name, arg.is_list() ? "..." : "");
    });
  };
  for (const OpRecord* op : AllOps()) {
    if (!op->name.starts_with('_'))
      std::cout << op->name << " (" << names(op->inputs) << ") -> (" << names(op->outputs) << ")\n";
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
