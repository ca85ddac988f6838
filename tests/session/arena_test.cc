#include "session/arena.h"

#include <random>

#include "gtest/gtest.h"

namespace hr {
namespace {

TEST(ArenaLayout, JoinsFreedNeighbours) {
  ArenaLayout layout;
  const int64_t a = layout.Allocate(64), b = layout.Allocate(1), c = layout.Allocate(64);
  layout.Free(a, 64);
  layout.Free(c, 64);
  layout.Free(b, 1);
  EXPECT_EQ(layout.Allocate(256), 0);
  EXPECT_EQ(layout.size(), 256);
}

TEST(ArenaLayout, LiveBlocksNeverOverlap) {
  ArenaLayout layout;
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::pair<int64_t, int64_t>> live;
  for (int i = 0; i < 5000; ++i) {
    if (live.size() > random() % 40) {
      std::swap(live[random() % live.size()], live.back());
      layout.Free(live.back().first, live.back().second);
      live.pop_back();
    }
    const int64_t bytes = 1 + random() % 5000, offset = layout.Allocate(bytes);
    ASSERT_LE(offset + bytes, layout.size());
    for (const auto& [start, size] : live) ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
    live.emplace_back(offset, bytes);
  }
  EXPECT_LT(layout.size(), 41 * 5000);
}

}  // namespace
}  // namespace hr
