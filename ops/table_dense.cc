// The open-addressed table. Its hash, its order of probing and its growth are TensorFlow's, since checkpoints hold its
// buckets as they lie.
#include <algorithm>
#include <bit>
#include <string>

#include "core/elements.h"
#include "core/fingerprint.h"
#include "ops/table.h"

namespace hr::ops {
namespace {

class DenseTable final : public Table {
 public:
  DenseTable(Type type, DenseOptions options)
      : Table(std::move(type)),
        options_(std::move(options)),
        empty_(Keys(options_.empty_key)),
        deleted_(Keys(options_.deleted_key)) {}

  EntryShapes stored() const override { return {{width()}, {type().entry.value.num_elements()}}; }
  int64_t size() const override { return size_; }

  absl::Status Find(const Tensor& keys, const Tensor& defaults, const Tensor& values) const override {
    HR_RETURN_IF_ERROR(CheckKeys(keys));
    const Rows wanted = Keys(keys), held = Values(values_), otherwise = Values(defaults), results = Values(values);
    for (int64_t i = 0; i < Count(keys); ++i) {
      const Place place = Probe(wanted, i);
      results.Set(i, place.found ? held : otherwise, place.found ? place.bucket : 0);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::pair<Tensor, Tensor>> Export() const override {
    HR_ASSIGN_OR_RETURN(const Tensor keys, keys_.Clone());
    HR_ASSIGN_OR_RETURN(const Tensor values, values_.Clone());
    return std::pair(keys, values);
  }

  absl::Status Insert(const Tensor& keys, const Tensor& values) override {
    HR_RETURN_IF_ERROR(CheckKeys(keys));
    const auto wanted = static_cast<float>(size_ + Count(keys));
    int64_t count = buckets();
    while (wanted > static_cast<float>(count) * options_.max_load && count < kTooManyBuckets) count *= 2;
    if (count > buckets()) {
      const Tensor old_keys = keys_, old_values = values_;
      HR_RETURN_IF_ERROR(Reset(count));
      Add(old_keys, old_values);
    }
    Add(keys, values);
    return absl::OkStatus();
  }

  absl::Status Remove(const Tensor& keys) override {
    HR_REQUIRE(options_.deleted_key, "nothing can be removed from a table without a deleted key");
    HR_RETURN_IF_ERROR(CheckKeys(keys));
    const Rows unwanted = Keys(keys), held = Keys(keys_);
    for (int64_t i = 0; i < Count(keys); ++i) {
      const Place place = Probe(unwanted, i);
      if (!place.found) continue;
      held.Set(place.bucket, deleted_, 0);
      --size_;
    }
    return absl::OkStatus();
  }

  absl::Status Import(const Tensor& keys, const Tensor& values) override {
    HR_REQUIRE(keys.shape().rank() == 2 && std::has_single_bit<uint64_t>(keys.shape()[0]),
               "a dense table imports buckets, whose number is a power of 2, but the keys have shape ", keys.shape());
    HR_ASSIGN_OR_RETURN(const Tensor own_keys, keys.Clone());
    HR_ASSIGN_OR_RETURN(values_, values.Clone());
    keys_ = own_keys;
    size_ = 0;
    const Rows held = Keys(keys_);
    for (int64_t i = 0; i < buckets(); ++i) size_ += IsMarker(held, i) ? 0 : 1;
    return absl::OkStatus();
  }

  // Starts afresh with so many buckets.
  absl::Status Reset(int64_t count) {
    HR_ASSIGN_OR_RETURN(const Tensor keys, Tensor::Allocate(type().key, Shape({count}).Append(stored().key)));
    HR_ASSIGN_OR_RETURN(values_, Tensor::Allocate(type().value, Shape({count}).Append(stored().value)));
    keys_ = keys;
    size_ = 0;
    const Rows held = Keys(keys_);
    for (int64_t i = 0; i < count; ++i) held.Set(i, empty_, 0);
    FillElements(type().value, nullptr, values_.raw(), values_.num_elements());
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kTooManyBuckets = int64_t{1} << 60;  // to be allocated

  struct Place {
    bool found = false;
    int64_t bucket = -1;  // if it was not found, the first free one on its way
  };

  int64_t width() const { return type().entry.key.num_elements(); }
  int64_t buckets() const { return keys_.shape()[0]; }
  int64_t Count(const Tensor& keys) const { return keys.num_elements() / width(); }
  Rows Keys(const Tensor& keys) const { return {keys, type().entry.key}; }
  Rows Values(const Tensor& values) const { return {values, type().entry.value}; }

  bool IsMarker(const Rows& keys, int64_t i) const {
    return keys.Equal(i, empty_, 0) || (options_.deleted_key && keys.Equal(i, deleted_, 0));
  }

  absl::Status CheckKeys(const Tensor& keys) const {
    const Rows rows = Keys(keys);
    for (int64_t i = 0; i < Count(keys); ++i) {
      HR_REQUIRE(!IsMarker(rows, i), "the table's empty key and its deleted key cannot be used as keys");
    }
    return absl::OkStatus();
  }

  uint64_t Hash(const void* key) const {
    const auto element = [&](int64_t i) -> uint64_t {
      if (type().key == kString) return MurmurHash64(static_cast<const std::string*>(key)[i]);
      return type().key == kInt32 ? static_cast<const int32_t*>(key)[i] : static_cast<const int64_t*>(key)[i];
    };
    if (width() == 1) return element(0);
    uint64_t hash = 0;
    for (int64_t i = 0; i < width(); ++i) hash ^= element(i) + 0x9E3779B97F4A7800 + (hash << 10) + (hash >> 4);
    return hash;
  }

  // Steps of 1, 2, 3 and so on reach every bucket.
  Place Probe(const Rows& keys, int64_t i) const {
    const Rows held = Keys(keys_);
    Place place;
    uint64_t at = Hash(keys.At(i));
    for (int64_t step = 1; step <= buckets(); at += step++) {
      const auto bucket = static_cast<int64_t>(at & (buckets() - 1));
      if (held.Equal(bucket, keys, i)) return {true, bucket};
      if (place.bucket < 0 && IsMarker(held, bucket)) place.bucket = bucket;
      if (held.Equal(bucket, empty_, 0)) break;
    }
    return place;
  }

  // There must be room. Markers among the keys are passed over.
  void Add(const Tensor& keys, const Tensor& values) {
    const Rows new_keys = Keys(keys), new_values = Values(values), held_keys = Keys(keys_), held = Values(values_);
    for (int64_t i = 0; i < Count(keys); ++i) {
      if (IsMarker(new_keys, i)) continue;
      const Place place = Probe(new_keys, i);
      HR_CHECK(place.bucket >= 0);
      held_keys.Set(place.bucket, new_keys, i);
      held.Set(place.bucket, new_values, i);
      size_ += place.found ? 0 : 1;
    }
  }

  DenseOptions options_;
  Rows empty_;
  Rows deleted_;
  Tensor keys_;
  Tensor values_;
  int64_t size_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Table>> MakeDenseTable(Table::Type type, const DenseOptions& options) {
  DenseOptions own = options;
  HR_ASSIGN_OR_RETURN(own.empty_key, options.empty_key.Clone());
  if (options.deleted_key) {
    HR_REQUIRE(!Identical(options.empty_key, options.deleted_key), "the empty key and the deleted key must differ");
    HR_ASSIGN_OR_RETURN(own.deleted_key, options.deleted_key.Clone());
  }
  auto table = std::make_shared<DenseTable>(std::move(type), std::move(own));
  HR_RETURN_IF_ERROR(table->Reset(options.buckets));
  return table;
}

}  // namespace hr::ops
