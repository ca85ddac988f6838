// Tensors that may never be read, moved from memory into a temporary file, which is mapped. A page becomes resident
// when it is read, and the system can take it back without swap. The file has no name, so nothing that happens to
// other files can change a tensor, and it goes with the last of them or with the process.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "core/tensor.h"

namespace hr {

// Thread-safe.
class Spill {
 public:
  static constexpr int64_t kWorthAFile = int64_t{16} << 20;  // bytes

  // Puts read-only tensors of the same values in the place of these, which must hold numbers.
  //
  // The file is in TMPDIR, or if that is not set in /var/tmp or /tmp. Nothing changes, and the result is null, if the
  // tensors are not worth a file, or if the folder is itself in memory, cannot be written, or is short of room.
  static std::shared_ptr<const Spill> Move(absl::Span<Tensor* const> tensors);

  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;
  ~Spill();

  bool Holds(const Tensor& tensor) const;
  // Copies the bytes of a tensor that it holds, and does not leave them resident.
  void Read(const Tensor& tensor, char* to) const;

 private:
  Spill(char* start, int64_t size) : start_(start), size_(size) {}

  char* start_;
  int64_t size_;
};

}  // namespace hr
