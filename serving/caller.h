// What the layers of the server know about the client of one request.
#pragma once

#include <cstdint>
#include <new>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "core/cancellation.h"

namespace hr::serving {

class ModelMetrics;

enum class Api : uint8_t { kPredict, kClassify, kRegress, kMultiInference };

// A front end keeps it until the request has been answered.
struct Caller {
  Cancellation cancellation;  // the client has gone, or has waited long enough
  absl::Time start;
  absl::Time deadline = absl::InfiniteFuture();
  Api api = Api::kPredict;
  bool is_rest = false;
  ModelMetrics* metrics = nullptr;  // null until the model is known, so that no client can make up a label

  // OK as long as the answer is wanted.
  absl::Status Patience() const {
    if (deadline != absl::InfiniteFuture() && absl::Now() >= deadline)
      return absl::DeadlineExceededError("The request's deadline has passed");
    return cancellation.cancelled() ? absl::CancelledError("The client has gone") : absl::OkStatus();
  }
};

// Calls `work`, which returns a Status or a StatusOr. A request that is too large for the machine fails alone.
template <class Work>
auto OrOutOfMemory(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("The server has too little memory for this");
  }
}

}  // namespace hr::serving
