#include "ops/table.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/elements.h"

namespace hr::ops {

absl::StatusOr<Shape> ValuesShape(const EntryShapes& entry, const Shape& keys) {
  if (!keys.has_rank() || !entry.key.has_rank()) return Shape::Unknown();
  const int batch = keys.rank() - entry.key.rank();
  HR_REQUIRE(batch >= 0 && keys.Sub(batch).CouldBe(entry.key), "the shape of the keys, ", keys,
             ", must end with that of the table's, ", entry.key);
  return keys.Sub(0, batch).Append(entry.value);
}

void Rows::Set(int64_t i, const Rows& from, int64_t j) const {
  CopyElements(dtype_, from.At(j), data_ + i * bytes_, width_);
}

bool Rows::Equal(int64_t i, const Rows& other, int64_t j) const {
  if (dtype_ != kString) return std::memcmp(At(i), other.At(j), bytes_) == 0;
  const auto* texts = static_cast<const std::string*>(At(i));
  return std::equal(texts, texts + width_, static_cast<const std::string*>(other.At(j)));
}

namespace {

// The values are the rows of one tensor, and a hash map gives the row of each key.
template <class Key>
class MutableTable : public Table {
 public:
  using Table::Table;

  int64_t size() const override { return std::ssize(rows_); }

  absl::Status Find(const Tensor& keys, const Tensor& defaults, const Tensor& values) const override {
    const Rows held = AsRows(values_), otherwise = AsRows(defaults), results = AsRows(values);
    // As in TensorFlow, a static table takes the first default for all.
    const bool default_each = defaults.shape() == values.shape() && !is_static();
    for (int64_t i = 0; const Key& key : keys.values<Key>()) {
      if (const auto found = rows_.find(key); found != rows_.end()) {
        results.Set(i, held, found->second);
      } else {
        results.Set(i, otherwise, default_each ? i : 0);
      }
      ++i;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::pair<Tensor, Tensor>> Export() const override {
    std::vector<std::pair<int64_t, const Key*>> entries;
    entries.reserve(rows_.size());
    for (const auto& [key, row] : rows_) entries.emplace_back(row, &key);
    std::ranges::sort(entries);
    HR_ASSIGN_OR_RETURN(const Tensor keys, Tensor::Allocate(type().key, {size()}));
    HR_ASSIGN_OR_RETURN(const Tensor values, AllocateValues(size()));
    const Rows held = AsRows(values_), results = AsRows(values);
    for (int64_t i = 0; i < size(); ++i) {
      keys.data<Key>()[i] = *entries[i].second;
      results.Set(i, held, entries[i].first);
    }
    return std::pair(keys, values);
  }

  absl::Status Insert(const Tensor& keys, const Tensor& values) override { return Add(keys, values, /*replace=*/true); }

  absl::Status Remove(const Tensor& keys) override {
    for (const Key& key : keys.values<Key>()) {
      if (const auto entry = rows_.extract(key)) vacant_.push_back(entry.mapped());
    }
    return absl::OkStatus();
  }

  absl::Status Import(const Tensor& keys, const Tensor& values) override {
    Clear();
    return Insert(keys, values);
  }

 protected:
  absl::Status Add(const Tensor& keys, const Tensor& values, bool replace) {
    HR_RETURN_IF_ERROR(Reserve(size() + keys.num_elements()));
    const Rows held = AsRows(values_), given = AsRows(values);
    for (int64_t i = 0; const Key& key : keys.values<Key>()) {
      const auto [entry, is_new] = rows_.try_emplace(key, vacant_.empty() ? size() : vacant_.back());
      if (is_new && !vacant_.empty()) vacant_.pop_back();
      if (!is_new && !replace && !held.Equal(entry->second, given, i)) {
        return absl::FailedPreconditionError(absl::StrCat("the key ", keys.View({}, i).Preview(), " has two values, ",
                                                          values_.View({}, entry->second).Preview(), " and ",
                                                          values.View({}, i).Preview()));
      }
      held.Set(entry->second, given, i++);
    }
    return absl::OkStatus();
  }

  void Clear() {
    rows_.clear();
    vacant_.clear();
    values_ = Tensor();
  }

 private:
  Rows AsRows(const Tensor& values) const { return {values, type().entry.value}; }

  absl::StatusOr<Tensor> AllocateValues(int64_t count) const {
    return Tensor::Allocate(type().value, Shape({count}).Append(type().entry.value));
  }

  absl::Status Reserve(int64_t count) {
    const int64_t capacity = values_ ? values_.shape()[0] : 0;
    if (count <= capacity) return absl::OkStatus();
    HR_ASSIGN_OR_RETURN(const Tensor larger, AllocateValues(std::max(count, 2 * capacity)));
    if (values_) CopyElements(type().value, values_.raw(), larger.raw(), values_.num_elements());
    values_ = larger;
    rows_.reserve(count);
    return absl::OkStatus();
  }

  absl::flat_hash_map<Key, int64_t> rows_;
  std::vector<int64_t> vacant_;  // the rows of removed keys
  Tensor values_;
};

template <class Key>
class StaticTable final : public MutableTable<Key> {
 public:
  using Base = MutableTable<Key>;
  using Base::Base;

  bool is_static() const override { return true; }

  absl::Status Find(const Tensor& keys, const Tensor& defaults, const Tensor& values) const override {
    if (!initialized_) return absl::FailedPreconditionError(kUninitialized);
    return Base::Find(keys, defaults, values);
  }

  absl::StatusOr<std::pair<Tensor, Tensor>> Export() const override {
    if (!initialized_) return absl::AbortedError(kUninitialized);
    return Base::Export();
  }

  absl::Status Insert(const Tensor&, const Tensor&) override { return absl::UnimplementedError(kUnchangeable); }
  absl::Status Remove(const Tensor&) override { return absl::UnimplementedError(kUnchangeable); }

  // A second initialisation does nothing. As in TensorFlow, it is judged only by the number of its keys.
  absl::Status Import(const Tensor& keys, const Tensor& values) override {
    HR_REQUIRE(keys.num_elements() > 0, "a static table needs at least one key");
    if (initialized_) {
      if (keys.num_elements() == this->size()) return absl::OkStatus();
      return absl::FailedPreconditionError("the table was already initialized with different data");
    }
    const absl::Status status = this->Add(keys, values, /*replace=*/false);
    initialized_ = status.ok();
    if (!initialized_) this->Clear();
    return status;
  }

 private:
  static constexpr std::string_view kUninitialized = "Table not initialized. Run tables_initializer() first.";
  static constexpr std::string_view kUnchangeable = "a static table cannot be changed";

  bool initialized_ = false;
};

template <template <class> class Kind>
std::shared_ptr<Table> Make(Table::Type type) {
  if (type.key == kString) return std::make_shared<Kind<std::string>>(std::move(type));
  if (type.key == kInt32) return std::make_shared<Kind<int32_t>>(std::move(type));
  return std::make_shared<Kind<int64_t>>(std::move(type));
}

}  // namespace

std::shared_ptr<Table> MakeStaticTable(Table::Type type) { return Make<StaticTable>(std::move(type)); }
std::shared_ptr<Table> MakeMutableTable(Table::Type type) { return Make<MutableTable>(std::move(type)); }

}  // namespace hr::ops
