#include "session/slurm_lists.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace hr {
namespace {

using Texts = std::vector<std::string>;

absl::Status CheckRoom(size_t listed, int64_t more) {
  HR_REQUIRE(more <= kLongestList - static_cast<int64_t>(listed), "it lists more than ", kLongestList, " items");
  return absl::OkStatus();
}

absl::StatusOr<Texts> ExpandRanges(std::string_view ranges) {
  Texts numbers;
  for (const std::string_view range : absl::StrSplit(ranges, ',')) {
    const std::vector<std::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    const absl::StatusOr<int64_t> first = ParseNatural(ends.front()), last = ParseNatural(ends.back());
    HR_REQUIRE(first.ok() && last.ok() && *first <= *last, "'", range, "' is neither a number nor a rising range");
    HR_RETURN_IF_ERROR(CheckRoom(numbers.size(), *last - *first));
    for (int64_t step = 0; step <= *last - *first; ++step)
      numbers.push_back(absl::StrFormat("%0*d", ends.front().size(), *first + step));
  }
  return numbers;
}

// Takes one host's pattern from the front of `text`.
absl::StatusOr<Texts> ExpandPattern(std::string_view& text, size_t listed) {
  Texts hosts = {""};
  do {
    const bool is_range = text.starts_with('[');
    const size_t end = is_range ? text.find(']') : std::min(text.find_first_of("[], \t\n"), text.size());
    HR_REQUIRE(end != 0 && end != std::string_view::npos, "it must be a list of hosts, such as 'n[1-3,7],login'");
    Texts pieces = {std::string(text.substr(0, end))};
    if (is_range) {
      HR_ASSIGN_OR_RETURN(pieces, ExpandRanges(text.substr(1, end - 1)));
    }
    text.remove_prefix(is_range ? end + 1 : end);
    HR_RETURN_IF_ERROR(CheckRoom(listed, std::ssize(hosts) * std::ssize(pieces)));
    for (const std::string& start : std::exchange(hosts, {})) {
      for (const std::string& piece : pieces) hosts.push_back(start + piece);
    }
  } while (!text.empty() && !text.starts_with(','));
  return hosts;
}

}  // namespace

absl::StatusOr<int64_t> ParseNatural(std::string_view text) {
  int64_t number = 0;
  HR_REQUIRE(std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number), "'", text,
             "' is not a whole number of 0 or more");
  return number;
}

absl::StatusOr<Texts> ExpandHosts(std::string_view text) {
  Texts hosts;
  do {
    HR_ASSIGN_OR_RETURN(const Texts more, ExpandPattern(text, hosts.size()));
    hosts.insert(hosts.end(), more.begin(), more.end());
  } while (absl::ConsumePrefix(&text, ","));
  return hosts;
}

absl::StatusOr<std::vector<int>> ExpandCounts(std::string_view text) {
  std::vector<int> counts;
  for (std::string_view part : absl::StrSplit(text, ',')) {
    std::pair<std::string_view, std::string_view> sides = {part, "1"};
    if (absl::ConsumeSuffix(&part, ")")) sides = absl::StrSplit(part, absl::MaxSplits("(x", 1));
    const absl::StatusOr<int64_t> count = ParseNatural(sides.first), times = ParseNatural(sides.second);
    HR_REQUIRE(count.ok() && times.ok() && *count <= kLongestList, "it must be a list of counts, such as '3(x2),1'");
    HR_RETURN_IF_ERROR(CheckRoom(counts.size(), *times));
    counts.insert(counts.end(), *times, static_cast<int>(*count));
  }
  return counts;
}

}  // namespace hr
