// Our matrix multiplication and convolution beside oneDNN's. Both have constant, prepacked weights, a fused bias and
// ReLU, channels last, and the same pool. Ours is timed as a whole run, and so also allocates its result.
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "bench/support.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace hr::bench {
namespace {

using Memory = dnnl::memory;
using Tag = Memory::format_tag;

// A square image and window with SAME padding, at stride 1. With a side of 1 it is a MatMul of `batch` rows.
struct Layer {
  int64_t batch, side, channels, window, filters;
  bool depthwise = false;

  bool is_product() const { return side == 1; }
  int64_t depth() const { return depthwise ? 1 : channels; }
  void Report(benchmark::State& state) const {
    state.counters["flops"] = {2.0 * batch * side * side * window * window * depth() * filters,
                               benchmark::Counter::kIsIterationInvariantRate};
  }
};

void Ours(benchmark::State& state, const Layer& l) {
  Model model(l.is_product() ? Shape({l.batch, l.channels}) : Shape({l.batch, l.side, l.side, l.channels}));
  const Shape filter = {l.window, l.window, l.channels, l.depthwise ? 1 : l.filters};
  const Value y = l.is_product() ? model.Node("MatMul", {model.input(), model.Const(Random(filter.Sub(2)))})
                                 : model.Node(l.depthwise ? "DepthwiseConv2dNative" : "Conv2D",
                                              {model.input(), model.Const(Random(filter))},
                                              {{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}});
  model.Time(state, model.Node("Relu", {model.Node("BiasAdd", {y, model.Const(Random({l.filters}))})}));
  l.Report(state);
}

class OurPool : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return inside_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& fn) override {
    ForkJoin(count, threads_, [&](int64_t i, int) {
      inside_ = true;
      fn(static_cast<int>(i), count);
      inside_ = false;
      return true;
    });
  }

 private:
  const int threads_ = UsableCores();
  static inline thread_local bool inside_ = false;
};

template <class Primitive>
void TimePrimitive(benchmark::State& state, const dnnl::engine& engine, OurPool& pool,
                   const typename Primitive::primitive_desc& desc) {
  std::vector<Tensor> buffers;
  std::unordered_map<int, Memory> args;
  for (const auto& [arg, layout] : {std::pair(DNNL_ARG_SRC, desc.src_desc()),
                                    {DNNL_ARG_WEIGHTS, desc.weights_desc()},
                                    {DNNL_ARG_BIAS, desc.bias_desc()},
                                    {DNNL_ARG_DST, desc.dst_desc()}}) {
    args[arg] =
        Memory(layout, engine, buffers.emplace_back(Random({static_cast<int64_t>(layout.get_size() / 4)})).raw());
  }
  const Primitive primitive(desc);
  const dnnl::stream stream = dnnl::threadpool_interop::make_stream(engine, &pool);
  primitive.execute(stream, args);
  while (state.KeepRunning()) primitive.execute(stream, args);
}

void OneDnn(benchmark::State& state, const Layer& l) {
  OurPool pool;
  dnnl_threadpool_interop_set_max_concurrency(pool.get_num_threads());
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto floats = [](const Memory::dims& dims, Tag tag) { return Memory::desc(dims, Memory::data_type::f32, tag); };
  dnnl::post_ops relu;
  relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attr;
  attr.set_post_ops(relu);
  if (l.is_product()) {
    TimePrimitive<dnnl::matmul>(
        state, engine, pool,
        {engine, floats({l.batch, l.channels}, Tag::ab), floats({l.channels, l.filters}, Tag::any),
         floats({1, l.filters}, Tag::ab), floats({l.batch, l.filters}, Tag::ab), attr});
  } else {
    const Memory::dims padding = {l.window / 2, l.window / 2};
    const Memory::dims filter = l.depthwise ? Memory::dims{l.channels, 1, 1, l.window, l.window}
                                            : Memory::dims{l.filters, l.channels, l.window, l.window};
    TimePrimitive<dnnl::convolution_forward>(
        state, engine, pool,
        {engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
         floats({l.batch, l.channels, l.side, l.side}, Tag::nhwc), floats(filter, Tag::any),
         floats({l.filters}, Tag::a), floats({l.batch, l.filters, l.side, l.side}, Tag::nhwc), Memory::dims{1, 1},
         padding, padding, attr});
  }
  l.Report(state);
}

const bool kRegistered = [] {
  const std::pair<const char*, Layer> layers[] = {
      {"matmul_1x784x512", {1, 1, 784, 1, 512}},
      {"matmul_32x256x256", {32, 1, 256, 1, 256}},
      {"matmul_128x768x3072", {128, 1, 768, 1, 3072}},
      {"matmul_1024x1024x1024", {1024, 1, 1024, 1, 1024}},
      {"conv_112x112x3_k3_32", {1, 112, 3, 3, 32}},
      {"conv_56x56x64_k3_64", {1, 56, 64, 3, 64}},
      {"conv_7x7x512_k3_512", {1, 7, 512, 3, 512}},
      {"conv_56x56x24_k1_144", {1, 56, 24, 1, 144}},
      {"depthwise_56x56x144_k3", {1, 56, 144, 3, 144, true}},
  };
  for (const auto& [name, layer] : layers) {
    benchmark::RegisterBenchmark(absl::StrCat(name, "/headrace"), Ours, layer)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
    benchmark::RegisterBenchmark(absl::StrCat(name, "/onednn"), OneDnn, layer)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}();

}  // namespace
}  // namespace hr::bench
