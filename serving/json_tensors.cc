#include "serving/json_tensors.h"

#include <boost/json/src.hpp>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "core/dispatch.h"
#include "core/elements.h"

namespace hr::serving {
namespace {

namespace json = boost::json;

constexpr int kDeepest = 64;

absl::Status Read(const Json& value, std::string& bytes) {
  if (value.is_string()) {
    bytes = value.get_string();
    return absl::OkStatus();
  }
  HR_REQUIRE(IsBase64(value), Describe(value), " is not a string");
  const std::string_view text = value.get_object().begin()->value().get_string();
  HR_REQUIRE(absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes), Describe(value),
             " is not base64");
  return absl::OkStatus();
}

template <class T>
absl::Status Read(const Json& value, T& number) {
  if constexpr (std::is_same_v<T, bool>) {
    HR_REQUIRE(value.is_bool(), Describe(value), " is not true or false");
    number = value.get_bool();
  } else if constexpr (std::is_floating_point_v<T>) {
    HR_REQUIRE(value.is_number(), Describe(value), " is not a number");
    number = value.is_double()  ? static_cast<T>(value.get_double())
             : value.is_int64() ? static_cast<T>(value.get_int64())
                                : static_cast<T>(value.get_uint64());
  } else {
    HR_REQUIRE(value.is_int64() || value.is_uint64(), Describe(value), " is not an integer");
    HR_REQUIRE(value.is_int64() ? std::in_range<T>(value.get_int64()) : std::in_range<T>(value.get_uint64()),
               Describe(value), " is out of range");
    number = value.is_int64() ? static_cast<T>(value.get_int64()) : static_cast<T>(value.get_uint64());
  }
  return absl::OkStatus();
}

absl::Status CollectLeaves(const Json& value, const Shape& shape, int axis, std::vector<const Json*>& leaves) {
  const json::array* list = value.if_array();
  HR_REQUIRE(axis == shape.rank() ? list == nullptr : list != nullptr && list->size() == shape[axis],
             "the lists are ragged: their first items have the shape ", shape, ", which ", Describe(value),
             " does not fit");
  if (list == nullptr) leaves.push_back(&value);
  for (size_t i = 0; list != nullptr && i < list->size(); ++i)
    HR_RETURN_IF_ERROR(CollectLeaves((*list)[i], shape, axis + 1, leaves));
  return absl::OkStatus();
}

template <class T>
absl::StatusOr<Tensor> ReadAll(const std::vector<const Json*>& leaves, const Shape& shape) {
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(kDTypeOf<T>, shape));
  for (T* element = tensor.data<T>(); const Json* leaf : leaves) HR_RETURN_IF_ERROR(Read(*leaf, *element++));
  return tensor;
}

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text) {
  json::parse_options options;
  options.max_depth = kDeepest;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  options.allow_invalid_utf8 = true;
  json::stream_parser parser({}, options);
  parser.reset(json::make_shared_resource<json::monotonic_resource>());
  boost::system::error_code error;
  const size_t read = parser.write_some(text.data(), text.size(), error);
  if (!error && !parser.done()) parser.finish(error);
  HR_REQUIRE(error != json::error::too_deep, "The JSON is nested more than ", kDeepest, " deep");
  HR_REQUIRE(!error, "The body is not JSON: ", error.message(), " at byte ", read);
  return parser.release();
}

std::string Describe(const Json& json) {
  std::array<char, 48> text = {};
  if (json.is_double()) {
    const std::string number = absl::StrCat(json.get_double());
    return number.find_first_not_of("-0123456789") == number.npos ? number + ".0" : number;
  }
  json::serializer serializer;
  serializer.reset(&json);
  const std::string_view start = serializer.read(text.data(), text.size());
  return absl::StrCat(start, serializer.done() ? "" : "...");
}

bool IsBase64(const Json& json) {
  const json::object* object = json.if_object();
  return object != nullptr && object->size() == 1 && object->begin()->key() == "b64" &&
         object->begin()->value().is_string();
}

absl::StatusOr<Tensor> TensorOf(absl::Span<const Json* const> items, bool stacked, DType dtype) {
  Shape shape = stacked ? Shape({std::ssize(items)}) : Shape();
  for (const json::array* list = items[0]->if_array(); list != nullptr;
       list = list->empty() ? nullptr : list->front().if_array()) {
    shape.Append(std::ssize(*list));
  }
  std::vector<const Json*> leaves;
  for (const Json* item : items) HR_RETURN_IF_ERROR(CollectLeaves(*item, shape, stacked ? 1 : 0, leaves));
  if (dtype == kString) return ReadAll<std::string>(leaves, shape);
  if (dtype == kBool) return ReadAll<bool>(leaves, shape);
  HR_REQUIRE(kReals.contains(dtype), "JSON cannot spell that type; use gRPC");
  if (!kHalves.contains(dtype)) return Dispatch<RealTypes>(dtype, [&]<class T>() { return ReadAll<T>(leaves, shape); });
  HR_ASSIGN_OR_RETURN(const Tensor floats, ReadAll<float>(leaves, shape));
  return Convert(floats, dtype);
}

absl::Status ReadFeature(const Json& json, headrace::Feature& feature) {
  const json::array* list = json.if_array();
  for (const Json& value : list != nullptr ? absl::MakeConstSpan(list->data(), list->size()) : absl::Span(&json, 1)) {
    const headrace::Feature::KindCase kind = feature.kind_case();
    if (value.is_double()) {
      feature.mutable_float_list()->add_value(static_cast<float>(value.get_double()));
    } else if (value.is_bool()) {
      feature.mutable_int64_list()->add_value(value.get_bool() ? 1 : 0);
    } else if (value.is_number()) {
      HR_RETURN_IF_ERROR(Read(value, *feature.mutable_int64_list()->mutable_value()->Add()));
    } else {
      HR_RETURN_IF_ERROR(Read(value, *feature.mutable_bytes_list()->add_value()));
    }
    HR_REQUIRE(kind == headrace::Feature::KIND_NOT_SET || kind == feature.kind_case(), Describe(json),
               " mixes types. Note that 1 is an integer and 1.0 a float.");
  }
  return absl::OkStatus();
}

}  // namespace hr::serving
