// A GPU for tests, as unforgiving as a real one can be. The host cannot read its addresses, and it refuses the host's.
// Its streams have a thread each, and leave their work until somebody waits for it. Memory starts out as NaNs.
#include <dlfcn.h>

#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "core/denormals.h"
#include "core/machine.h"
#include "core/memory.h"
#include "graph/gpus.h"
#include "ops/gpu/guests.h"
#include "ops/gpu/on_host.h"

namespace hr::gpu {
namespace {

constexpr int kPoison = 0xFF;

// An address on the device is the real one, with the device's number in bits that no mapping has.
constexpr int kTagShift = 52;
uintptr_t TagOf(const void* address) { return reinterpret_cast<uintptr_t>(address) >> kTagShift; }
void* Retagged(const void* address, uintptr_t tag) {
  const uintptr_t bits = (reinterpret_cast<uintptr_t>(address) & ((uintptr_t{1} << kTagShift) - 1)) | tag << kTagShift;
  return reinterpret_cast<void*>(bits);  // NOLINT(performance-no-int-to-ptr)
}

struct VirtualLauncher final : Launcher {
  explicit VirtualLauncher(HostTask task) : task(std::move(task)) {}

  HostTask task;
};

struct VirtualRecording final : Recording {
  explicit VirtualRecording(absl::Span<const Command> commands) : commands(commands.begin(), commands.end()) {}

  std::vector<Command> commands;
};

// With HEADRACE_CHECK_NVRTC, a machine without a GPU still compiles each kernel that CUDA would generate.
absl::Status CheckWithNvrtc(const Map& map) {
  if (std::getenv("HEADRACE_CHECK_NVRTC") == nullptr) return absl::OkStatus();
  static void* const plugin = dlopen(CudaPluginPath().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* check = plugin != nullptr ? dlsym(plugin, "headrace_cuda_check_map") : nullptr;
  HR_REQUIRE(check != nullptr, "HEADRACE_CHECK_NVRTC is set, but ", CudaPluginPath(), " cannot be loaded");
  const char* error = reinterpret_cast<const char* (*)(const void*)>(check)(&map);
  return error == nullptr ? absl::OkStatus() : absl::InternalError(error);
}

class VirtualDevice final : public Gpu, public GuestHost {
 public:
  explicit VirtualDevice(int ordinal)
      : properties_{ordinal, "a virtual device, for tests", UsableMemory() / 2, 0, /*is_virtual=*/true} {}

  const Properties& properties() const override { return properties_; }

  absl::StatusOr<void*> Allocate(Memory memory, int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    const bool own = memory == Memory::kOwn;
    void* block =
        own && used_ + bytes > properties_.memory_bytes ? nullptr : std::aligned_alloc(256, RoundUp(bytes, 256));
    if (block == nullptr) return absl::ResourceExhaustedError("out of memory");
    std::memset(block, kPoison, bytes);
    if (!own) return block;
    used_ += bytes;
    return blocks_.emplace(static_cast<char*>(Retagged(block, properties_.ordinal + 1)), bytes).first->first;
  }

  void Free(Memory memory, void* block) override {
    const std::lock_guard lock(mutex_);
    if (memory == Memory::kOwn) used_ -= blocks_.extract(static_cast<char*>(block)).mapped();
    std::free(Retagged(block, 0));
  }

  int64_t FreeBytes() override {
    const std::lock_guard lock(mutex_);
    return properties_.memory_bytes - used_;
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  absl::Status AwaitOthers() override { return absl::OkStatus(); }

  absl::StatusOr<std::shared_ptr<const Launcher>> Compile(const Job& job) override {
    if (const Map* map = std::get_if<Map>(&job)) HR_RETURN_IF_ERROR(CheckWithNvrtc(*map));
    HR_ASSIGN_OR_RETURN(HostTask task, CompileForHost(job));
    return std::make_shared<VirtualLauncher>(std::move(task));
  }

  std::shared_ptr<const Launcher> Admit(Work work) override {
    return std::make_shared<VirtualLauncher>(std::bind_front(std::move(work), nullptr));
  }
  absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> fn) override { return fn(); }
  absl::StatusOr<std::string> Identity() override { return absl::StrCat("virtual ", properties_.ordinal); }

  absl::Status Check(const Command& command) {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < command.args.size(); ++i) {
      char* arg = static_cast<char*>(command.args[i]);
      const bool launch = command.kind == Command::kLaunch;
      const bool fits = command.kind == (i == 0 ? Command::kUpload : Command::kDownload)
                            ? TagOf(arg) == 0
                            : (launch && arg == nullptr) || Holds(arg, command.bytes);
      if (!fits) return absl::InternalError(absl::StrCat("argument ", i, " of a command is in the wrong memory"));
      if (launch && reinterpret_cast<uintptr_t>(arg) % kDeviceAlignment != 0)
        return absl::InternalError(absl::StrCat("argument ", i, " of a launch is not aligned"));
    }
    return absl::OkStatus();
  }

 private:
  bool Holds(char* address, int64_t bytes) const {
    auto block = blocks_.upper_bound(address);
    if (block == blocks_.begin()) return false;
    --block;
    return address + bytes <= block->first + block->second;
  }

  const Properties properties_;
  std::mutex mutex_;
  std::map<char*, int64_t> blocks_;
  int64_t used_ = 0;
};

class VirtualStream final : public Stream {
 public:
  explicit VirtualStream(VirtualDevice& device) : device_(device), worker_([this] { Work(); }) {}

  ~VirtualStream() override {
    std::unique_lock lock(mutex_);
    closing_ = true;
    lock.unlock();
    wanted_more_.notify_one();
    worker_.join();
  }

  absl::Status Submit(absl::Span<const Command> commands) override {
    for (const Command& command : commands) HR_RETURN_IF_ERROR(device_.Check(command));
    const std::lock_guard lock(mutex_);
    batches_.push_back(commands);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Recording>> Record(absl::Span<const Command> commands) override {
    return std::make_shared<VirtualRecording>(commands);
  }

  absl::Status Replay(const Recording& recording) override {
    return Submit(static_cast<const VirtualRecording&>(recording).commands);
  }

  absl::StatusOr<bool> HasFinished(int64_t batch) override {
    const std::lock_guard lock(mutex_);
    wanted_ = std::max(wanted_, batch);
    wanted_more_.notify_one();
    return finished_ >= batch;
  }

 private:
  void Work() {
    [[maybe_unused]] const FlushDenormals flush;
    for (std::unique_lock lock(mutex_);; ++finished_) {
      wanted_more_.wait(lock, [&] { return closing_ || finished_ < wanted_; });
      if (batches_.empty()) return;
      const absl::Span<const Command> commands = batches_.front();
      batches_.pop_front();
      lock.unlock();
      for (const Command& command : commands) Perform(command);
      lock.lock();
    }
  }

  static void Perform(Command command) {
    for (void*& arg : command.args) arg = Retagged(arg, 0);
    if (command.kind == Command::kLaunch)
      return static_cast<const VirtualLauncher&>(*command.launcher).task(command.args);
    std::memcpy(command.args[1], command.args[0], command.bytes);
  }

  VirtualDevice& device_;
  std::mutex mutex_;
  std::condition_variable wanted_more_;
  std::deque<absl::Span<const Command>> batches_;
  int64_t wanted_ = 0, finished_ = 0;
  bool closing_ = false;
  std::thread worker_;
};

absl::StatusOr<std::unique_ptr<Stream>> VirtualDevice::NewStream() { return std::make_unique<VirtualStream>(*this); }

const RegisteredVirtualGpus kVirtualGpus([](int ordinal) -> Device* {
  static auto* mutex = new std::mutex;
  static auto* devices = new std::map<int, VirtualDevice>;
  const std::lock_guard lock(*mutex);
  return &devices->try_emplace(ordinal, ordinal).first->second;
});

}  // namespace
}  // namespace hr::gpu
