#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/reports.h"

namespace hr::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Such as "1,234,567".
std::string Grouped(Dim number) {
  std::string digits = absl::StrCat(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string Counted(Dim number, std::string_view noun) {
  return absl::StrCat(Grouped(number), " ", noun, number.size() == 1 ? "" : "s");
}

// Such as "1.23 MB".
std::string Scaled(Dim number, std::string_view unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  auto value = static_cast<double>(number.size());
  size_t prefix = 0;
  for (; value >= 999.5; ++prefix) value /= 1000;
  return absl::StrFormat("%.3g %s%s", value, kPrefixes[prefix], unit);
}

// Each of `sides` is 'l' or 'r', for a column.
std::string Table(const Rows& rows, std::string_view sides) {
  constexpr size_t kWidest = 60;  // a longer cell does not move the other rows
  std::vector<int> widths(sides.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kWidest) widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppendFormat(&text, "  %*s", sides[i] == 'l' ? -widths[i] : widths[i], row[i]);
    absl::StripTrailingAsciiWhitespace(&text);
    text += "\n";
  }
  return text;
}

// A name from a file must not be able to steer the terminal.
std::string Printable(std::string text) {
  std::ranges::replace_if(text, [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; }, '?');
  return text;
}

std::string SignaturesText(const OpenModel& model) {
  if (model.signatures.empty()) return absl::StrCat("\n", model.FindSignature("").status().message(), "\n");
  std::string text;
  for (const auto& [name, signature] : model.signatures) {
    Rows rows;
    for (const auto& [role, specs] : {std::pair("input", &signature.inputs), std::pair("output", &signature.outputs)}) {
      for (const auto& [key, spec] : *specs)
        rows.push_back({role, key, absl::StrCat(spec.dtype), spec.shape.ToString(), spec.tensor});
    }
    absl::StrAppend(&text, "\n", model.stored.signatures.empty() ? "Likely inputs and outputs" : "Signature " + name,
                    "\n", rows.empty() ? "  none\n" : Table(rows, "lllll"));
  }
  return text;
}

std::string AmountText(const Amount& amount, std::string_view noun) {
  return absl::StrCat(Grouped(amount.elements), " in ", Counted(amount.tensors, noun));
}

Rows FlopsRows(const Flops& flops, const std::vector<FeedSpec>& assumed) {
  Rows rows = {{"FLOPs", (flops.uncounted > 0 ? "at least " : "") + Grouped(flops.Total())}};
  if (flops.Total().size() >= 1000) absl::StrAppend(&rows[0][1], " (", Scaled(flops.Total(), "FLOP"), ")");
  if (flops.measured) rows.push_back({"", "counted in a run"});
  for (const FeedSpec& feed : assumed)
    rows.push_back({"", absl::StrCat("assuming that '", feed.value.node->name(), "' is ", feed.shape)});
  if (flops.loops > 0) rows.push_back({"", "counting one iteration of " + Counted(flops.loops, "loop")});
  if (flops.uncounted > 0)
    rows.push_back({"", "without " + Counted(flops.uncounted, "node") + " whose cost cannot be told in advance"});
  if (!flops.complete())
    rows.push_back({"", "Given feeds with which it runs, or --random-feeds, a run counts them all."});
  return rows;
}

std::string CostsText(const Request& request, const Inspection& found) {
  std::vector<std::string> asked = request.names;
  for (const Node* target : request.targets) asked.push_back(target->name());
  constexpr size_t kMostNamed = 6;
  if (asked.size() > kMostNamed) {
    asked[kMostNamed - 1] = absl::StrCat("and ", asked.size() - kMostNamed + 1, " more");
    asked.resize(kMostNamed);
  }
  const Amount &variables = found.variables, &constants = found.constants;
  Rows rows = {{"nodes", (asked.empty() ? "" : Grouped(found.total.needed) + " of ") + Grouped(found.total.nodes)},
               {"parameters", absl::StrCat(Grouped(variables.elements + constants.elements), " (",
                                           Scaled(variables.bytes + constants.bytes, "B"), ")")}};
  if (variables.tensors > 0) rows.push_back({"", AmountText(variables, "variable")});
  if (constants.tensors > 0) rows.push_back({"", AmountText(constants, "constant")});
  if (found.flops) std::ranges::copy(FlopsRows(*found.flops, found.assumed), std::back_inserter(rows));
  return absl::StrCat("\n", asked.empty() ? "The whole graph" : "To compute ", absl::StrJoin(asked, ", "), "\n",
                      Table(rows, "ll"));
}

// The costliest first, and then the commonest.
std::string OpsText(const Inspection& found) {
  Flops flops = found.flops.value_or(Flops());
  std::vector<std::pair<std::string, OpCount>> ops(found.ops.begin(), found.ops.end());
  std::ranges::stable_sort(ops, std::greater(), [&](const auto& op) {
    return std::tuple(flops.by_op[op.first].size(), op.second.needed, op.second.nodes);
  });
  Rows rows = {{"op", "nodes", "needed", "FLOPs"}};
  for (const auto& [op, count] : ops) {
    const Dim cost = flops.by_op[op];
    rows.push_back({op, Grouped(count.nodes), Grouped(count.needed), cost.known() ? Grouped(cost) : ""});
  }
  return "\nOps\n" + Table(rows, "lrrr");
}

std::string CheckpointText(const CheckpointContents& checkpoint) {
  Rows rows;
  for (const auto& [key, spec] : checkpoint.tensors)
    rows.push_back({key, absl::StrCat(spec.dtype), spec.shape.ToString()});
  const Amount& total = checkpoint.total;
  std::string text = absl::StrCat("Checkpoint ", checkpoint.prefix, ": ", Counted(total.tensors, "tensor"), ", ",
                                  Counted(total.elements, "element"), " (", Scaled(total.bytes, "B"), ")\n");
  text += Table(rows, "lll");
  if (!checkpoint.status.ok()) absl::StrAppend(&text, "  It cannot be read: ", checkpoint.status.message(), "\n");
  return text;
}

std::string UnsupportedText(const std::vector<Obstacle>& unsupported) {
  if (unsupported.empty()) return "\nUnsupported: nothing\n";
  const auto place = [](std::string_view word, const std::string& first, size_t count) {
    return absl::StrCat(word, " '", first, "'", count > 1 ? absl::StrCat(" and ", count - 1, " more") : "");
  };
  Rows rows;
  for (const bool needed : {true, false}) {
    for (const Obstacle& item : unsupported) {
      if (item.needed != needed) continue;
      std::vector<std::string> places;
      if (!item.nodes.empty()) places.push_back(place("at", item.nodes[0]->name(), item.nodes.size()));
      if (!item.functions.empty())
        places.push_back(place("in function", *item.functions.begin(), item.functions.size()));
      rows.push_back({item.op, needed ? "needed" : "not needed",
                      absl::StrCat(absl::StrJoin(places, ", "), item.reason.empty() ? "" : ": ", item.reason)});
    }
  }
  return "\nUnsupported\n" + Table(rows, "lll");
}

}  // namespace

std::string TextReport(const Request& request, const Inspection& found) {
  const StoredModel& stored = request.model->stored;
  std::string text = absl::StrCat(stored.format == ModelFormat::kSavedModel  ? "SavedModel "
                                  : stored.format == ModelFormat::kMetaGraph ? "MetaGraph "
                                                                             : "GraphDef ",
                                  stored.file, "\n");
  absl::StrAppend(&text, SignaturesText(*request.model), CostsText(request, found), OpsText(found));
  if (found.checkpoint) absl::StrAppend(&text, "\n", CheckpointText(*found.checkpoint));
  text += UnsupportedText(found.unsupported);
  if (!found.status.ok()) absl::StrAppend(&text, "\nIt cannot run: ", found.status.message(), "\n");
  return Printable(std::move(text));
}

std::string TextReport(const CheckpointContents& checkpoint) { return Printable(CheckpointText(checkpoint)); }

}  // namespace hr::cli
