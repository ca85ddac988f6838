// How a kernel on a device reports bad data. NVRTC compiles this file too, so it includes nothing.
#pragma once

namespace hr {

enum class FaultKind : int {  // NOLINT(performance-enum-size): it is a word of device memory
  kIndex,
  kLabel,
  kSegment,
  kDivision,
  kPower,
};

// Where a kernel stands, and what can go wrong in it.
struct FaultSite {
  const void* node = nullptr;
  FaultKind kind = FaultKind::kIndex;
};

// One for each run and device, in the device's memory. The first kernel to fail fills it in. Later kernels still run,
// on values that mean nothing, but none of them writes to a variable.
struct DeviceFault {
  unsigned long long node = 0;  // a `const Node*`; 0 while all is well
  FaultKind kind = FaultKind::kIndex;
  long long position = 0;
  long long value = 0;
  long long limit = 0;
  long long mark = 0;
};

// A record lies at a multiple of kFaultSpan. A kernel is given an address some steps further on, and their number is
// its launch's *mark*. So the host can tell which launch failed, and the device has no more to do while none does.
inline constexpr unsigned long long kFaultSpan = 16384, kMarkStep = 16;

}  // namespace hr
