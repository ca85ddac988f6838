#include "tests/cuda/fake_runtime.h"

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "ops/cuda/kernels.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

using Work = FakeRuntime::Work;
using Time = std::optional<float>;  // an event, which is empty until the stream reaches it

FakeRuntime* fake = nullptr;

template <class T>
cudaError_t Make(T** handle, T value = {}) {
  ++fake->live;
  *handle = new T(std::move(value));
  return cudaSuccess;
}

template <class T>
cudaError_t Destroy(T* handle) {
  --fake->live;
  delete handle;
  return cudaSuccess;
}

cudaError_t Later(std::function<void()> work) {
  fake->Enqueue(std::move(work));
  return cudaSuccess;
}

template <class Job>
bool Launches(const void* entry, void** parameters) {
  if (entry != EntryOf<Job>(kFloat, Team::kThread)) return false;
  fake->Enqueue([job = *static_cast<Job*>(parameters[0]), args = *static_cast<gpu::Args*>(parameters[1]),
                 count = *static_cast<int64_t*>(parameters[2]), step = *static_cast<int64_t*>(parameters[3])] {
    for (int64_t item = 0; item < count; item += step) job.template Run<float>(args, item);
  });
  return true;
}

CUresult GetContext(void** context) { return *context = fake->context, CUDA_SUCCESS; }
CUresult SetContext(void* context) { return fake->context = context, CUDA_SUCCESS; }

}  // namespace

FakeRuntime::FakeRuntime() { fake = this; }

FakeRuntime::~FakeRuntime() {
  EXPECT_EQ(live, 0);
  EXPECT_EQ(context, this);
  EXPECT_FALSE(capture);
  fake = nullptr;
}

void FakeRuntime::Drain() {
  for (const auto& work : std::exchange(queue, {})) work();
}

// BUILD.bazel lists these. Each handle is a pointer, so it can have the type that is handy here.
#define HR_FAKE(name) extern "C" cudaError_t __wrap_##name

HR_FAKE(cudaGetDriverEntryPointByVersion)(const char* name, void** address, unsigned, uint64_t, void*) {
  const bool get = std::string_view(name) == "cuCtxGetCurrent";
  *address = get ? reinterpret_cast<void*>(GetContext) : reinterpret_cast<void*>(SetContext);
  return cudaSuccess;
}
HR_FAKE(cudaSetDevice)(int) { return fake->context = nullptr, cudaSuccess; }
HR_FAKE(cudaFuncGetAttributes)(void*, const void*) { return cudaSuccess; }

HR_FAKE(cudaMalloc)(void** block, size_t bytes) {
  if (fake->out_of_memory) return cudaErrorMemoryAllocation;
  ++fake->live;
  *block = std::aligned_alloc(256, bytes);
  return cudaSuccess;
}
HR_FAKE(cudaFree)(void* block) {
  EXPECT_TRUE(fake->queue.empty());
  --fake->live;
  std::free(block);
  return cudaSuccess;
}

HR_FAKE(cudaStreamCreateWithFlags)(int** stream, unsigned) { return Make(stream); }
HR_FAKE(cudaStreamDestroy)(int* stream) { return Destroy(stream); }
HR_FAKE(cudaStreamSynchronize)(int*) { return fake->Drain(), cudaSuccess; }

HR_FAKE(cudaMemcpyAsync)(void* to, const void* from, size_t bytes, int, int*) {
  return Later([=] { std::memcpy(to, from, bytes); });
}
HR_FAKE(cudaMemsetAsync)(void* to, int value, size_t bytes, int*) {
  return Later([=] { std::memset(to, value, bytes); });
}
HR_FAKE(cudaLaunchKernel)(const void* entry, dim3, dim3, void** parameters, size_t, int*) {
  const bool known = Launches<Sample>(entry, parameters) || Launches<Compare>(entry, parameters) ||
                     Launches<gpu::Product>(entry, parameters);
  return known ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

HR_FAKE(cudaEventCreateWithFlags)(Time** event, unsigned) { return ++fake->events_made, Make(event); }
HR_FAKE(cudaEventDestroy)(Time* event) { return Destroy(event); }
HR_FAKE(cudaEventRecord)(Time* event, int*) {
  event->reset();
  return Later([event] { *event = fake->milliseconds; });
}
HR_FAKE(cudaEventQuery)(Time* event) { return *event ? cudaSuccess : cudaErrorNotReady; }
HR_FAKE(cudaEventElapsedTime)(float* milliseconds, Time* begin, Time* end) {
  if (!*begin || !*end) return cudaErrorNotReady;
  *milliseconds = **end - **begin;
  return cudaSuccess;
}

HR_FAKE(cudaStreamBeginCapture)(int*, int) { return fake->capture.emplace(), cudaSuccess; }
HR_FAKE(cudaStreamEndCapture)(int*, Work** graph) {
  return Make(graph, std::exchange(fake->capture, std::nullopt).value_or(Work()));
}
HR_FAKE(cudaGraphInstantiate)(Work** executable, Work* graph, uint64_t) { return Make(executable, *graph); }
HR_FAKE(cudaGraphDestroy)(Work* graph) { return Destroy(graph); }
HR_FAKE(cudaGraphExecDestroy)(Work* executable) { return Destroy(executable); }
HR_FAKE(cudaGraphLaunch)(Work* executable, int*) {
  for (const auto& work : *executable) fake->Enqueue(work);
  return cudaSuccess;
}

}  // namespace hr::cuda
