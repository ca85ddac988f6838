// Lookup tables, which a session keeps.
#pragma once

#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <utility>

#include "graph/objects.h"

namespace hr::ops {

inline constexpr DTypeSet kKeyTypes = {kInt32, kInt64, kString};

// The shapes of one key and of one value.
struct EntryShapes {
  Shape key;
  Shape value;
};

// The shape of the values that belong to keys of this shape.
absl::StatusOr<Shape> ValuesShape(const EntryShapes& entry, const Shape& keys);

// Keys and values come in batches of any shape, which the caller has checked against the table's types and shapes. The
// caller also holds `mutex`: shared for the const methods, and alone for the others.
class Table : public Object {
 public:
  struct Type {
    DType key;
    DType value;
    EntryShapes entry;
  };

  explicit Table(Type type) : type_(std::move(type)) {}

  const Type& type() const { return type_; }
  // The shapes that Import takes and Export gives, after the batch axis.
  virtual EntryShapes stored() const { return type_.entry; }
  // Whether it is filled once, by Import, and never changes.
  virtual bool is_static() const { return false; }

  virtual int64_t size() const = 0;
  // `defaults` is one value, or one for each key.
  virtual absl::Status Find(const Tensor& keys, const Tensor& defaults, const Tensor& values) const = 0;
  virtual absl::StatusOr<std::pair<Tensor, Tensor>> Export() const = 0;

  virtual absl::Status Insert(const Tensor& keys, const Tensor& values) = 0;
  virtual absl::Status Remove(const Tensor& keys) = 0;
  // Replaces all that it holds.
  virtual absl::Status Import(const Tensor& keys, const Tensor& values) = 0;

  mutable std::shared_mutex mutex;

 private:
  Type type_;
};

// Their keys are scalars. They export their entries in an order that depends only on what was done to them.
std::shared_ptr<Table> MakeStaticTable(Table::Type type);
std::shared_ptr<Table> MakeMutableTable(Table::Type type);

// An open-addressed table. It exports its buckets, used or not, so a checkpoint depends on where each key lies.
struct DenseOptions {
  Tensor empty_key;
  Tensor deleted_key;   // may be nothing
  int64_t buckets = 0;  // a power of 2
  float max_load = 0;
};
absl::StatusOr<std::shared_ptr<Table>> MakeDenseTable(Table::Type type, const DenseOptions& options);

// The elements of a tensor as rows of one width.
class Rows {
 public:
  Rows(const Tensor& tensor, const Shape& row)
      : data_(static_cast<char*>(tensor.raw())),
        dtype_(tensor.dtype()),
        width_(row.num_elements()),
        bytes_(width_ * SizeOf(dtype_)) {}

  void Set(int64_t i, const Rows& from, int64_t j) const;
  bool Equal(int64_t i, const Rows& other, int64_t j) const;
  const void* At(int64_t i) const { return data_ + i * bytes_; }

 private:
  char* data_;
  DType dtype_;
  int64_t width_;
  int64_t bytes_;
};

}  // namespace hr::ops
