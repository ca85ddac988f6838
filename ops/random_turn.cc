#include "ops/random_turn.h"

#include <algorithm>

namespace hr::ops {
namespace {

thread_local RandomTurn* current = nullptr;

}  // namespace

RandomTurn::RandomTurn(uint64_t number) : number_(number), outer_(std::exchange(current, this)) {}

RandomTurn::~RandomTurn() { current = outer_; }

RandomTurn* RandomTurn::Current() { return current; }

uint64_t RandomTurn::Take(const void* node, uint64_t blocks) {
  const auto known = std::ranges::find(taken_, node, [](const auto& entry) { return entry.first; });
  uint64_t& taken = known != taken_.end() ? known->second : taken_.emplace_back(node, 0).second;
  return std::exchange(taken, taken + blocks);
}

}  // namespace hr::ops
