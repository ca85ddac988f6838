// A warm run allocates nothing but its results. The C library's allocator is counted, so nothing can go around it.
#include <atomic>

#include "tests/support.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own entry points
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return ++allocations, __libc_memalign(alignment, size); }
}
// NOLINTEND(bugprone-reserved-identifier)

namespace hr::test {
namespace {

template <class Run>
int64_t AllocationsOfWarm(Run run) {
  // A pool thread may allocate as it starts, some time after the run that started it.
  int64_t fewest = std::numeric_limits<int64_t>::max();
  for (int round = 0; round < 5; ++round) {
    const int64_t before = allocations;
    for (int i = 0; i < 10; ++i) Must(run());
    fewest = std::min(fewest, allocations - before);
  }
  return (fewest + 9) / 10;
}

TEST(WarmRun, AllocatesOnlyItsResults) {
  TestGraph g;
  const Attrs same = {{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
  Attrs pool = same;
  pool["ksize"] = Ints{1, 2, 2, 1};
  const Value x = g.Input("a_name_that_is_too_long_for_a_short_string", {-1, 32, 32, 3});
  Value y = g.Node("Conv2D", {x, g.Const(Filled({3, 3, 3, 24}, 0.1f))}, same);
  y = g.Node("Tanh", {g.Node("BiasAdd", {y, g.Const(Filled({24}, 1))})});
  y = g.Node("DepthwiseConv2dNative", {y, g.Const(Filled({3, 3, 24, 1}, 0.1f))}, same);
  y = g.Node("ResizeBilinear", {g.Node("MaxPool", {y}, pool), g.List({20, 20})});
  y = g.Node("ConcatV2", {y, g.Node("Transpose", {y, g.List({0, 2, 1, 3})}), g.Const(Tensor::Scalar(3))});
  y = g.Node("Reshape", {g.Node("Mean", {y, g.List({1})}), g.List({-1, 48})});
  y = g.Node("MatMul", {y, y}, {{"transpose_a", true}});
  const Value scores = g.Node("Softmax", {g.Node("Gather", {y, g.List({3, 1})})});
  const Value best = g.Node("ArgMax", {scores, g.Const(Tensor::Scalar(1))});

  for (const int threads : {1, 2}) {
    Session session(g, {.threads = threads});
    const Tensor image = Filled({4, 32, 32, 3}, 1);
    const std::string input = x.name(), output = best.name();
    const Callable call = Must(session.MakeCallable({x}, {scores}));
    // One for the vector, and one for each tensor in it.
    EXPECT_EQ(AllocationsOfWarm([&] { return session.Run({{input, image}}, {scores, output}); }), 3);
    EXPECT_EQ(AllocationsOfWarm([&] { return call({image}); }), 2);
  }
}

}  // namespace
}  // namespace hr::test
