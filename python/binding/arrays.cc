#include "python/binding/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "core/quantized.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "session/devices.h"

namespace hr::python {
namespace {

// NumPy has two numbers for a 64-bit integer.
constexpr std::pair<DType, int> kTypeNumbers[] = {
    {kFloat, NPY_FLOAT32},       {kDouble, NPY_FLOAT64},        {kInt32, NPY_INT32},   {kInt64, NPY_INT64},
    {kBool, NPY_BOOL},           {kUint8, NPY_UINT8},           {kInt8, NPY_INT8},     {kInt16, NPY_INT16},
    {kUint16, NPY_UINT16},       {kUint32, NPY_UINT32},         {kUint64, NPY_UINT64}, {kHalf, NPY_FLOAT16},
    {kComplex64, NPY_COMPLEX64}, {kComplex128, NPY_COMPLEX128}, {kString, NPY_OBJECT}, {kInt64, NPY_LONGLONG},
    {kUint64, NPY_ULONGLONG},
};

nb::object Checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

// TensorFlow spells a quantised type as a record with one field, which has the type's name.
DType QuantizedTypeOf(PyArrayObject* array) {
  const nb::object names = nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array))).attr("names");
  const DType dtype =
      names.is_none() || nb::len(names) != 1 ? kUnknownType : DTypeNamed(nb::str(nb::object(names[0])).c_str());
  return kQuantized.contains(dtype) && PyArray_ITEMSIZE(array) == SizeOf(dtype) ? dtype : kUnknownType;
}

DType TypeOf(PyArrayObject* array) {
  for (const auto& [dtype, number] : kTypeNumbers) {
    if (number == PyArray_TYPE(array)) return dtype;
  }
  const std::string_view name = PyArray_DESCR(array)->typeobj->tp_name;
  if (name.ends_with("bfloat16")) return kBfloat16;
  if (const DType dtype = QuantizedTypeOf(array); dtype != kUnknownType) return dtype;
  throw nb::type_error(absl::StrCat("Cannot feed an array of ", name).c_str());
}

// A new reference. Codes come back as plain integers, as from TensorFlow.
PyArray_Descr* Describe(DType dtype) {
  for (const auto& [known, number] : kTypeNumbers) {
    if (known == PlainType(dtype)) return PyArray_DescrFromType(number);
  }
  PyArray_Descr* description = nullptr;
  if (!PyArray_DescrConverter(nb::module_::import_("ml_dtypes").attr("bfloat16").ptr(), &description))
    throw nb::python_error();
  return description;
}

std::string_view BytesOf(PyObject* item) {
  if (item != nullptr && PyBytes_Check(item))
    return {PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))};
  if (item == nullptr || !PyUnicode_Check(item)) {
    throw nb::type_error(
        absl::StrCat("A string tensor takes bytes or str, not ", item ? Py_TYPE(item)->tp_name : "None").c_str());
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(item, &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool IsPlainArray(nb::handle object, nb::handle dtype) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  return PyArray_CheckExact(object.ptr()) && PyArray_ISCARRAY_RO(array) &&
         reinterpret_cast<PyObject*>(PyArray_DESCR(array)) == dtype.ptr();
}

Tensor BorrowArray(nb::handle object) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  if (!PyArray_Check(object.ptr()) || !PyArray_ISCARRAY_RO(array)) throw nb::type_error("Expected a plain NumPy array");
  Shape shape(absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)));
  const DType dtype = TypeOf(array);
  if (dtype != kString) return Tensor::Borrow(dtype, std::move(shape), PyArray_DATA(array));
  Tensor tensor = Unwrap(Tensor::Allocate(kString, std::move(shape)));
  auto** item = static_cast<PyObject**>(PyArray_DATA(array));
  for (std::string& text : tensor.values<std::string>()) text = BytesOf(*item++);
  return tensor;
}

Tensor BorrowFeed(nb::handle array) {
  return PyArray_Check(array.ptr()) ? BorrowArray(array) : nb::cast<Tensor>(array);
}

nb::object ToNumpy(const Tensor& tensor) {
  const bool strings = tensor.dtype() == kString;
  nb::object result = Checked(PyArray_NewFromDescr(
      &PyArray_Type, Describe(tensor.dtype()), tensor.shape().rank(), tensor.shape().sizes().data(), nullptr,
      strings ? nullptr : tensor.raw(), strings ? 0 : NPY_ARRAY_CARRAY, nullptr));
  auto* array = reinterpret_cast<PyArrayObject*>(result.ptr());
  if (strings) {
    auto** item = static_cast<PyObject**>(PyArray_DATA(array));
    for (const std::string& text : tensor.values<std::string>()) {
      Py_XDECREF(std::exchange(*item++, nb::bytes(text.data(), text.size()).release().ptr()));
    }
  } else if (tensor.shape().rank() > 0) {
    using Buffer = std::shared_ptr<void>;
    nb::capsule owner(new Buffer(tensor.buffer()), [](void* buffer) noexcept { delete static_cast<Buffer*>(buffer); });
    if (PyArray_SetBaseObject(array, owner.release().ptr()) < 0) throw nb::python_error();
  }
  result.release();
  return Checked(PyArray_Return(array));
}

nb::object FetchToNumpy(const Tensor& tensor) {
  return ToNumpy(Unwrap(Unlocked([&] { return ToHost(tensor); })));
}

}  // namespace hr::python
