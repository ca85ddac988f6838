// Tensors to and from DLPack's capsules, without copies. headrace/_dlpack.py speaks the protocol around them.
#include <nanobind/ndarray.h>

#include <memory>
#include <type_traits>

#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "session/devices.h"

namespace hr::python {
namespace {

using Description = nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

// DLPack's numbers. A virtual GPU's memory is kExtension, which no other library takes for memory that it can read.
enum DeviceType : uint8_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kExtension = 12, kCudaManaged = 13 };

// What a capsule points at, before version 1 of DLPack and since. Its consumer renames it, and later calls `release`.
struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Description description;
  void* context = nullptr;
  void (*release)(Unversioned*) = nullptr;
};
struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr uint64_t kIsCopy = 2;

  uint32_t major_version = 1;
  uint32_t minor_version = 0;
  void* context = nullptr;
  void (*release)(Versioned*) = nullptr;
  uint64_t flags = 0;
  Description description;
};

nb::dlpack::dtype ElementOf(DType dtype) {
  const Code code = dtype == kBool                    ? Code::Bool
                    : dtype == kBfloat16              ? Code::Bfloat
                    : kFloats.contains(dtype)         ? Code::Float
                    : kComplexes.contains(dtype)      ? Code::Complex
                    : kSignedIntegers.contains(dtype) ? Code::Int
                                                      : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

absl::StatusOr<DType> TypeOf(nb::dlpack::dtype element) {
  for (int number = 0; number <= kUint64; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (kSharedTypes.contains(dtype) && ElementOf(dtype) == element) return dtype;
  }
  return Invalid("no tensor has its type (DLPack's code ", element.code, ", ", element.bits, " bits, ", element.lanes,
                 " lanes)");
}

std::pair<int, int> DeviceOf(const Tensor& tensor) {
  const std::optional<GpuPlace> gpu = GpuOf(tensor);
  return gpu ? std::pair<int, int>(gpu->is_virtual ? kExtension : kCuda, gpu->ordinal) : std::pair<int, int>(kCpu, 0);
}

template <class Managed>
struct Export {
  // It touches nothing of Python's, so any thread may call it at any time.
  static void Release(Managed* managed) { delete static_cast<Export*>(managed->context); }

  Managed managed;
  Tensor tensor;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

template <class Managed>
nb::capsule ToCapsule(const Tensor& tensor, bool is_copy) {
  const std::vector<int64_t> sizes = Map(tensor.shape().sizes(), std::identity());
  auto* exported = new Export<Managed>{.tensor = tensor, .sizes = sizes, .strides = sizes};
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) exported->strides[axis] = stride;

  const auto [device_type, ordinal] = DeviceOf(tensor);
  Managed& managed = exported->managed;
  managed.description = {.data = tensor.raw(),
                         .device = {device_type, ordinal},
                         .ndim = tensor.shape().rank(),
                         .dtype = ElementOf(tensor.dtype()),
                         .shape = exported->sizes.data(),
                         .strides = exported->strides.data()};
  managed.context = exported;
  managed.release = Export<Managed>::Release;
  if constexpr (std::is_same_v<Managed, Versioned>) managed.flags = is_copy ? Versioned::kIsCopy : 0;

  PyObject* capsule = PyCapsule_New(&managed, Managed::kName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::kName))  // nobody has taken it
      Export<Managed>::Release(static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kName)));
  });
  if (capsule != nullptr) return nb::steal<nb::capsule>(capsule);
  delete exported;
  throw nb::python_error();
}

bool IsDense(const Description& from) {
  int64_t stride = 1;
  for (int axis = from.ndim; from.strides != nullptr && axis-- > 0; stride *= from.shape[axis]) {
    if (from.shape[axis] != 1 && from.strides[axis] != stride) return false;
  }
  return true;
}

absl::StatusOr<Tensor> Borrow(const Description& from, bool is_ours, std::shared_ptr<const void> owner) {
  HR_ASSIGN_OR_RETURN(const DType dtype, TypeOf(from.dtype));
  Shape shape(absl::MakeConstSpan(from.shape, from.ndim));
  if (shape.num_elements() == 0) return Tensor::Allocate(dtype, std::move(shape));
  HR_REQUIRE(IsDense(from), "it is not C-contiguous. Make a contiguous copy first");
  const char* data = static_cast<const char*>(from.data) + from.byte_offset;
  const int alignment = SizeOf(dtype) / (kComplexes.contains(dtype) ? 2 : 1);
  HR_REQUIRE(reinterpret_cast<uintptr_t>(data) % alignment == 0, "its elements are not aligned. Make a copy first");

  const int type = from.device.device_type;
  if (type == kCpu || type == kCudaHost) return Tensor::Borrow(dtype, std::move(shape), data, owner);
  HR_REQUIRE(type == kCuda || type == kCudaManaged || (type == kExtension && is_ours), "it lies on a device of type ",
             type, ", in DLPack's numbers, which is neither the CPU nor a CUDA GPU");
  const GpuPlace place = {.ordinal = from.device.device_id, .is_virtual = type == kExtension};
  return Unlocked([&] { return BorrowFromGpu(place, dtype, std::move(shape), data, std::move(owner)); });
}

template <class Managed>
Tensor Consume(const nb::capsule& capsule) {
  auto* managed = static_cast<Managed*>(capsule.data());
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major_version != 1) Check(Invalid("it has version ", managed->major_version, " of DLPack, and not 1"));
  }
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const std::shared_ptr<Managed> owner(managed, [](Managed* used) {
    if (used->release != nullptr) used->release(used);
  });
  return Unwrap(Borrow(managed->description, managed->release == Export<Managed>::Release, owner));
}

Tensor FromCapsule(const nb::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName)) return Consume<Versioned>(capsule);
  if (!PyCapsule_IsValid(capsule.ptr(), Unversioned::kName)) Check(Invalid("its __dlpack__ gave no unused capsule"));
  return Consume<Unversioned>(capsule);
}

const Binding kDlpack([](nb::module_& module) {
  nb::class_<Tensor>(module, "Array")
      .def_static("from_capsule", FromCapsule)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return static_cast<int>(tensor.dtype()); })
      .def_prop_ro("shape", [](const Tensor& tensor) { return nb::tuple(nb::cast(*ToSizes(tensor.shape()))); })
      .def_prop_ro("device", DeviceOf)
      .def("numpy", FetchToNumpy)
      .def("copy_on_host",
           [](const Tensor& tensor) {
             return Unwrap(Unlocked([&] { return GpuOf(tensor) ? ToHost(tensor) : tensor.Clone(); }));
           })
      .def("to_capsule", [](const Tensor& tensor, bool versioned, bool is_copy) {
        return versioned ? ToCapsule<Versioned>(tensor, is_copy) : ToCapsule<Unversioned>(tensor, is_copy);
      });
});

}  // namespace
}  // namespace hr::python
