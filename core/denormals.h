#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hr {

// While one is alive, its thread treats denormal floats as zero. TensorFlow's kernels do, and on many
// processors a denormal costs a hundred cycles.
class FlushDenormals {
#if defined(__x86_64__)
 public:
  FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | kFlushResults | kFlushInputs); }
  FlushDenormals(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResults = 0x8000;
  static constexpr unsigned kFlushInputs = 0x40;
  unsigned saved_;
#endif
};

}  // namespace hr
