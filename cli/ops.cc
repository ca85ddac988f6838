// headrace ops
#include <algorithm>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "graph/op_record.h"

namespace hr::cli {
namespace {

constexpr std::string_view kPreamble = R"(# Ops

`headrace ops --markdown` writes this page from the registry. The ops' inputs, outputs and attrs are TensorFlow's.

**Types** gives what each type attr may be. An op without such attrs lists the fixed types of its inputs and outputs.
These names stand for groups:

| group | types |
|---|---|
)";

constexpr std::string_view kHeader = R"(
| gradient | means |
|---|---|
| yes | The op has a rule of its own. A few rules refuse, and say why, as that of PreventGradient does. |
| by its parts | The op is rewritten into other ops, and is differentiated through those if they allow it. |
| constant | Its results count as constants. |
| no | Asking for a gradient through it is an error. |
| n/a | It takes no floats, or gives none. |

**Devices** says where it has a kernel of its own. [GPUs](gpu.md#what-runs-on-a-gpu) gives the types that they take.

| op | types | gradient | devices |
|---|---|---|---|
)";

// Larger groups come before those that they contain.
constexpr std::pair<std::string_view, DTypeSet> kGroups[] = {
    {"any", kAllTypes},      {"numbers", kNumbers},   {"reals", kReals},        {"floats", kFloats},
    {"complex", kComplexes}, {"integers", kIntegers}, {"quantised", kQuantized}};

std::vector<DType> Members(DTypeSet set) {
  std::vector<DType> members;
  for (int number = kFloat; number <= kUint64; ++number) {
    if (set.contains(static_cast<DType>(number))) members.push_back(static_cast<DType>(number));
  }
  return members;
}

std::string InGroups(DTypeSet set) {
  std::vector<DType> rest = Members(set);
  std::vector<std::string> names;
  for (const auto& [name, group] : kGroups) {
    if (!std::ranges::includes(rest, Members(group))) continue;
    names.emplace_back(name);
    std::erase_if(rest, [&group = group](DType dtype) { return group.contains(dtype); });
  }
  std::ranges::transform(rest, std::back_inserter(names), DTypeName);
  return absl::StrJoin(names, ", ");
}

DTypeSet TypesOf(const OpRecord& op, const std::vector<ArgRecord>& args) {
  DTypeSet types = {};
  for (const ArgRecord& arg : args) {
    const AttrRecord* attr = op.FindAttr(arg.type_attr);
    types = types | (attr != nullptr ? attr->allowed : DTypeSet{arg.dtype});
  }
  return types;
}

std::string DescribeTypes(const OpRecord& op) {
  std::vector<std::string> parts;
  for (const AttrRecord& attr : op.attrs) {
    if (std::holds_alternative<DType>(attr.example) || std::holds_alternative<std::vector<DType>>(attr.example))
      parts.push_back(absl::StrCat("`", attr.name, "`: ", InGroups(attr.allowed)));
  }
  return parts.empty() ? InGroups(TypesOf(op, op.inputs) | TypesOf(op, op.outputs)) : absl::StrJoin(parts, "; ");
}

std::string_view DescribeGradient(const OpRecord& op) {
  if (op.constant_outputs) return "constant";
  if (op.gradient || op.FindAttr("flow") != nullptr) return "yes";  // backpropagation itself handles those with regions
  for (const std::vector<ArgRecord>* args : {&op.inputs, &op.outputs}) {
    const auto is_inexact = [](DType dtype) { return (kFloats | kComplexes).contains(dtype); };
    if (std::ranges::none_of(Members(TypesOf(op, *args)), is_inexact)) return "n/a";
  }
  return op.lowerings.empty() || op.cpu || op.pointwise ? "no" : "by its parts";
}

std::string_view DescribeDevices(const OpRecord& op) {
  if (op.pointwise || op.on_gpu) return "CPU, GPU";
  return op.cpu ? "CPU" : op.lowerings.empty() ? "any" : "by its parts";
}

void PrintTable(const std::vector<const OpRecord*>& ops) {
  std::cout << kPreamble;
  for (const auto& [name, group] : kGroups) std::cout << "| " << name << " | " << group.ToString() << " |\n";
  std::cout << kHeader;
  for (const OpRecord* op : ops)
    std::cout << "| " << op->name << " | " << DescribeTypes(*op) << " | " << DescribeGradient(*op) << " | "
              << DescribeDevices(*op) << " |\n";
}

void PrintSignatures(const std::vector<const OpRecord*>& ops) {
  const auto names = [](const std::vector<ArgRecord>& args) {
    return absl::StrJoin(args, ", ", [](std::string* text, const ArgRecord& arg) {
      absl::StrAppend(text, arg.name, arg.is_list() ? "..." : "");
    });
  };
  for (const OpRecord* op : ops)
    std::cout << op->name << " (" << names(op->inputs) << ") -> (" << names(op->outputs) << ")\n";
}

}  // namespace

absl::Status ListOps(bool markdown) {
  std::vector<const OpRecord*> ops = AllOps();
  std::erase_if(ops, [](const OpRecord* op) { return op->name.starts_with('_'); });
  (markdown ? PrintTable : PrintSignatures)(ops);
  return absl::OkStatus();
}

}  // namespace hr::cli
