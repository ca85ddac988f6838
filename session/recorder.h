// Fills a Profile, for one run.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "session/plan.h"
#include "session/profile.h"

namespace hr {

// Only the run's thread may use it, but for Worked.
class Recorder {
 public:
  explicit Recorder(Profile& profile);

  // Times `perform`, which runs the step and may time others within it. `tensors` are the frame's, by slot.
  absl::Status Time(const std::shared_ptr<const Plan>& plan, const Step& step, absl::Span<const Tensor> tensors,
                    absl::FunctionRef<absl::Status()> perform);
  // See Observer::worked.
  void Worked(int worker, absl::Time start, absl::Time end);

  // Adds what a task has recorded, with `task` before the names of its devices.
  void Add(const Profile& other, const std::string& task);

 private:
  struct Known {
    std::shared_ptr<const Plan> plan;  // so that the step's address is not used again
    int place = 0;                     // in the profile's steps
  };

  int PlaceOf(Profile::Step step);
  void AddSpan(const Profile::Span& span);

  Profile& profile_;
  absl::flat_hash_map<std::string, int> places_;
  absl::flat_hash_map<const Step*, Known> known_;
  absl::Duration inner_;  // what the step under way has spent on those within it, and on recording them

  std::mutex mutex_;
  std::vector<Profile::Span> helped_;  // during the step under way
};

}  // namespace hr
