// Gives seeded random ops numbers that do not depend on the order in which threads get to them.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace hr::ops {

// While one lives, the seeded ops that its thread runs draw from streams that belong to its number, from their start.
class RandomTurn {
 public:
  explicit RandomTurn(uint64_t number);
  RandomTurn(const RandomTurn&) = delete;
  ~RandomTurn();

  // Null if the thread has none.
  static RandomTurn* Current();

  uint64_t number() const { return number_; }
  // Counts the blocks that a node takes, and returns how many it had taken before.
  uint64_t Take(const void* node, uint64_t blocks);

 private:
  uint64_t number_;
  RandomTurn* outer_;
  std::vector<std::pair<const void*, uint64_t>> taken_;
};

}  // namespace hr::ops
