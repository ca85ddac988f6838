// Reads the messages of proto/example.proto where they lie: only the features that are asked for are decoded, and no
// string is copied on the way. Unknown fields are skipped.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/status.h"

namespace hr {

// The two maps of a SequenceExample. An Example has only the first.
enum class FeatureMap : uint8_t { kFeatures = 1, kFeatureLists = 2 };

// Visits each key of one map, with its serialized Feature or FeatureList. Of entries with the same key, the last one
// counts. False if the record is damaged.
bool ForEachFeature(std::string_view record, FeatureMap map,
                    absl::FunctionRef<void(std::string_view key, std::string_view value)> visit);

// Visits each serialized Feature of a FeatureList, up to the first error.
absl::Status ForEachStep(std::string_view feature_list, absl::FunctionRef<absl::Status(std::string_view)> visit);

// The values of many features of one type, end to end. The records must outlive it.
class FeatureValues {
 public:
  static constexpr DTypeSet kTypes = {kFloat, kInt64, kString};

  explicit FeatureValues(DType dtype) : dtype_(dtype) {}

  // Adds those of a serialized Feature. False if it holds no list at all, not even an empty one.
  absl::StatusOr<bool> Append(std::string_view feature);

  int64_t size() const { return std::ssize(floats_) + std::ssize(ints_) + std::ssize(strings_); }
  void CopyTo(int64_t first, int64_t count, void* elements) const;

 private:
  bool AppendList(std::string_view list);

  DType dtype_;
  absl::InlinedVector<float, 16> floats_;
  Ints ints_;
  absl::InlinedVector<std::string_view, 4> strings_;
};

}  // namespace hr
