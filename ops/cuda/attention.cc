#include "ops/cuda/attention.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/memory.h"

namespace hr::cuda {
namespace {

// Routines that run one after another. They share a workspace, which follows the temporaries.
class Chain {
 public:
  // An argument of the whole, or else an offset in its workspace, or else null.
  struct Place {
    int arg = -1;
    int64_t offset = -1;
  };

  Place Temporary(int64_t bytes) { return {.offset = std::exchange(end_, end_ + RoundUp(bytes, kWorkspaceAlignment))}; }

  absl::Status Add(absl::StatusOr<Routine> routine, std::vector<Place> places) {
    HR_RETURN_IF_ERROR(routine.status());
    links_.push_back({*std::move(routine), std::move(places)});
    return absl::OkStatus();
  }

  Routine Finish() const {
    Routine whole([links = links_, end = end_](const Lane& lane, Pointers args, void* workspace) {
      char* memory = static_cast<char*>(workspace);
      for (const Link& link : links) {
        absl::InlinedVector<void*, 6> own;
        for (const auto [arg, offset] : link.places) {
          own.push_back(arg >= 0 ? args[arg] : offset >= 0 ? memory + offset : nullptr);
        }
        HR_RETURN_IF_ERROR(link.routine.start(lane, own, link.routine.workspace_bytes > 0 ? memory + end : nullptr));
      }
      return absl::OkStatus();
    });
    for (const Link& link : links_) {
      whole.workspace_bytes = std::max(whole.workspace_bytes, end_ + link.routine.workspace_bytes);
      whole.libraries |= link.routine.libraries;
    }
    return whole;
  }

 private:
  struct Link {
    Routine routine;
    std::vector<Place> places;
  };

  std::vector<Link> links_;
  int64_t end_ = 0;
};

constexpr Chain::Place kQueries = {0}, kKeys = {1}, kValues = {2}, kMask = {3}, kResult = {4}, kNull = {};

gpu::Map Conversion(DType from, DType to, int64_t count) {
  gpu::Map map = {.buffers = {{from, {true}}, {to, {true}}}, .stores = {{1, 1}}, .sizes = {count}};
  map.program.code = {{Fn::kOperand, from}, {Fn::kCast, to, {0, -1, -1}}};
  return map;
}

// scores = scores * scale + mask. (scores, mask, no fault)
gpu::Map Scaling(const gpu::Attention& job) {
  const auto [by_batch, by_head, by_query] = job.mask_strides;
  gpu::Map map = {
      .buffers = {{kFloat, {true, true, true, true}}, {kFloat, {by_batch != 0, by_head != 0, by_query != 0, true}}},
      .stores = {{0, job.masked ? 4 : 2}},
      .sizes = {job.batch, job.heads, job.queries, job.keys}};
  map.program.code = {{.fn = Fn::kOperand, .dtype = kFloat, .operand = 0},
                      {.fn = Fn::kNumber, .dtype = kFloat, .number = job.scale},
                      {Fn::kMul, kFloat, {0, 1, -1}},
                      {.fn = Fn::kOperand, .dtype = kFloat, .operand = 1},
                      {Fn::kAdd, kFloat, {2, 3, -1}}};
  return map;
}

}  // namespace

absl::StatusOr<Routine> AttentionInHalves(const gpu::Attention& job, const Routine& fused, CompileJob compile) {
  const DType half = job.precision == Precision::kFloat16 ? kHalf : kBfloat16;
  const int64_t queries = job.count(), keys = job.batch * job.heads * job.keys * job.depth;
  Chain chain;
  std::vector<Chain::Place> halves;
  for (const auto& [operand, count] : {std::pair(kQueries, queries), {kKeys, keys}, {kValues, keys}}) {
    halves.push_back(chain.Temporary(count * SizeOf(half)));
    HR_RETURN_IF_ERROR(chain.Add(compile(Conversion(kFloat, half, count)), {operand, halves.back(), kNull}));
  }
  halves.push_back(chain.Temporary(queries * SizeOf(half)));
  HR_RETURN_IF_ERROR(chain.Add(fused, halves));
  HR_RETURN_IF_ERROR(chain.Add(compile(Conversion(half, kFloat, queries)), {halves.back(), kResult, kNull}));
  return chain.Finish();
}

absl::StatusOr<Routine> AttentionByProducts(const gpu::Attention& job, CompileJob compile) {
  const int64_t matrices = job.batch * job.heads;
  // Read as column-major, each matrix is its own transpose. So the products are K Q^T, and then V^T times that.
  const auto product = [&](int64_t m, int64_t k, bool transposed) {
    return gpu::Product{.dtype = kFloat,
                        .precision = job.precision,
                        .batch = matrices,
                        .m = m,
                        .n = job.queries,
                        .k = k,
                        .a = {transposed, job.depth, job.keys, job.depth * job.keys},
                        .b = {false, k, job.queries, k * job.queries}};
  };
  const gpu::Softmax softmax = {.dtype = kFloat, .rows = matrices * job.queries, .width = job.keys};
  Chain chain;
  const Chain::Place scores = chain.Temporary(softmax.rows * softmax.width * SizeOf(kFloat));
  HR_RETURN_IF_ERROR(chain.Add(compile(product(job.keys, job.depth, true)), {kKeys, kQueries, kNull, scores}));
  HR_RETURN_IF_ERROR(chain.Add(compile(Scaling(job)), {scores, kMask, kNull}));
  HR_RETURN_IF_ERROR(chain.Add(compile(softmax), {scores, scores}));
  HR_RETURN_IF_ERROR(chain.Add(compile(product(job.depth, job.keys, false)), {kValues, scores, kNull, kResult}));
  return chain.Finish();
}

}  // namespace hr::cuda
