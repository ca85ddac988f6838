#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "session/plan.h"

namespace hr {

// The plans that were last used for one request, or for one body. Thread-safe.
class PlanCache {
 public:
  // The plan for the shapes of these feeds; null if there is none.
  std::shared_ptr<const Plan> Find(FeedReader feed) {
    const std::lock_guard lock(mutex_);
    for (auto plan = plans_.end(); plan != plans_.begin();) {
      if ((*--plan)->Suits(feed)) return *std::rotate(plan, plan + 1, plans_.end());
    }
    return nullptr;
  }

  // A program for their types and ranks; null if there is none.
  std::shared_ptr<const Program> FindProgram(FeedReader feed) {
    const std::lock_guard lock(mutex_);
    const auto plan = std::ranges::find_if(plans_, [&](const auto& plan) { return plan->program->Suits(feed); });
    return plan != plans_.end() ? (*plan)->program : nullptr;
  }

  void Add(std::shared_ptr<const Plan> plan) {
    constexpr size_t kMostPlans = 64;
    const std::lock_guard lock(mutex_);
    if (plans_.size() == kMostPlans) plans_.erase(plans_.begin());
    plans_.push_back(std::move(plan));
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    plans_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;  // the most recently used last
};

}  // namespace hr
