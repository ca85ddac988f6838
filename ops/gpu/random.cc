#include "ops/random.h"

#include "ops/gpu/primitives.h"

namespace hr::gpu {

absl::StatusOr<Kernel> PrepareRandom(PrepareContext& c, Random::Kind kind, bool has_limits) {
  const DType dtype = c.output_type();
  const int64_t count = c.output().num_elements(), size = SizeOf(dtype);
  Launches launches(c);
  const Arg place = launches.Scratch(sizeof(Draw), kUint8);
  launches.Add(Random{kFloats.contains(dtype) ? dtype : WordOf(size), kind, size == 8 ? 2 : 4, count}, {place, Out()});
  HR_ASSIGN_OR_RETURN(LaunchList list, launches.Build());
  return [=, list = std::move(list), stream = ops::RandomStream(c), queue = QueueOf(c), limits = c.num_inputs() - 2,
          widen = FindConverter(dtype, kUint64)](RunContext& run) {
    const cpu::Philox start = stream.Take(run, count * ops::RandomStream::kBlocksPerSample);
    Draw draw = {start.key, start.stream, start.block};
    if (has_limits) {
      widen(run.input(limits), &draw.low, 1);
      widen(run.input(limits + 1), &draw.range, 1);
      draw.range -= draw.low;
    }
    HR_RETURN_IF_ERROR(queue->Upload(&draw, run.scratch(place.index), sizeof draw));
    return list(run);
  };
}

}  // namespace hr::gpu
