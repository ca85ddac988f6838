// A plan: a program bound to the shapes of its feeds, as a flat list of actions over memory that is already laid
// out. Immutable, and shared by the threads that run it.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "session/program.h"

namespace hr {

struct Plan {
  // Where a slot's elements are.
  enum class Home : uint8_t {
    kFeed,
    kConstant,  // in its info; also what the plan could compute from shapes
    kArena,
    kHeap,     // allocated by each run: results, which leave the session, and strings
    kHeld,     // handed over by its kernel, and perhaps shared with others
    kView,     // within its root
    kDynamic,  // allocated by a step that is prepared as it runs
    kTile,     // never there as a whole: see session/tile.h
  };

  struct Slot {
    TensorInfo info;
    Home home = Home::kConstant;
    int root = 0;            // the slot that owns the memory: itself, unless it is a view
    int64_t offset = 0;      // in bytes, within the arena or the root
    Queue* queue = nullptr;  // the GPU in whose memory it is, if any

    int64_t bytes() const { return info.shape.num_elements() * SizeOf(info.dtype); }
  };

  struct Action {
    // kCheck comes before an effect on the host: see DeviceWork::Check.
    enum Kind : uint8_t { kRun, kRunOnGpu, kRunDynamic, kCheck, kAllocate, kView, kRelease };

    Kind kind;
    uint8_t weight = 0;  // rises with the work; the run looks for a reason to stop whenever these add up to 255
    int index = 0;       // for kRunOnGpu, a place in `gpus`; for kRunDynamic, in the frame; for the last three, a slot
    const Step* step = nullptr;
    const int* inputs = nullptr;  // slots, followed by those of the outputs
    int num_inputs = 0;
    int64_t scratch = 0;  // an offset in the arena
    Kernel kernel;

    bool runs() const { return kind <= kRunDynamic; }
  };

  struct Gpu {
    Queue* queue;
    int64_t arena_bytes = 0;
  };

  struct Fetch {
    int slot;
    bool takes_root;  // the root's memory may be handed over, and need not be copied
  };

  std::shared_ptr<const Program> program;
  std::list<Step> tiled_steps;
  std::vector<Slot> slots;
  std::vector<Action> actions;
  std::vector<int> operands;  // what Action::inputs points into
  std::vector<Fetch> fetches;
  int64_t arena_bytes = 0;
  std::vector<Gpu> gpus;           // those that it uses
  std::vector<int> gpu_constants;  // the slots that must be copied there
  int num_dynamic = 0;
  Services services;

  bool Suits(FeedReader feed) const {
    for (int i = 0; i < program->num_feeds(); ++i) {
      const Tensor& tensor = feed(i);
      if (tensor.dtype() != slots[i].info.dtype || tensor.shape() != slots[i].info.shape) return false;
    }
    return true;
  }

  // What is known of some slots. A frame's `tensors` add the shapes that show only during its run.
  std::vector<TensorInfo> InfosOf(absl::Span<const int> some, absl::Span<const Tensor> tensors = {}) const;

  // Whether the arena and the results fit in memory together. Each is allocated before any is written, so no single
  // allocation would fail.
  absl::Status CheckMemory() const;
  // An error about memory, in the name of the largest tensor.
  absl::Status BlameLargest(const absl::Status& status, const Queue* queue = nullptr) const;
  std::string ToString() const;
};

// It cannot fail: a step that cannot be prepared becomes dynamic, and reports its error if the run gets that far.
std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const Program> program, FeedReader feed, const Services& services);
// The same for feeds whose sizes may be unknown. It can only be looked at.
std::shared_ptr<const Plan> SketchPlan(std::shared_ptr<const Program> program, absl::Span<const TensorInfo> feeds,
                                       const Services& services);

}  // namespace hr
