#include "core/near_miss.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace hr {
namespace {

constexpr size_t kLongestCompared = 512;

// Insertions, deletions, changes and swaps of neighbours, ignoring case. Anything over `limit` may be overstated.
size_t EditDistance(std::string_view a, std::string_view b, size_t limit) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit || a.size() > kLongestCompared) {
    return limit + 1;
  }
  const auto same = [&](size_t i, size_t j) { return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]); };
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    if (std::ranges::min(row) > limit) return limit + 1;
  }
  return row.back();
}

bool IsUnderScope(std::string_view full, std::string_view name) {
  return full.size() > name.size() && full.ends_with(name) && full[full.size() - name.size() - 1] == '/';
}

}  // namespace

std::string_view NearMiss(std::string_view name, absl::Span<const std::string_view> candidates) {
  const size_t limit = std::clamp<size_t>((name.size() + 1) / 3, 1, 4);
  std::string_view best;
  size_t best_distance = limit + 1;
  for (const std::string_view candidate : candidates) {
    const bool rescoped = IsUnderScope(candidate, name) || IsUnderScope(name, candidate);
    const size_t distance = rescoped ? 1 : EditDistance(name, candidate, limit);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string DidYouMean(std::string_view guess) {
  return guess.empty() ? "" : absl::StrCat(" Did you mean '", guess, "'?");
}

}  // namespace hr
