#include "tests/fuzz/mutator.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/op_record.h"
#include "headrace/proto/tensor.pb.h"

namespace hr::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// A field, or one item of a repeated one.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int item;

  const Reflection& reflection() const { return *message->GetReflection(); }
  Message& child() const {
    return field->is_repeated() ? *reflection().MutableRepeatedMessage(message, field, item)
                                : *reflection().MutableMessage(message, field);
  }
  std::string text() const {
    return field->is_repeated() ? reflection().GetRepeatedString(*message, field, item)
                                : reflection().GetString(*message, field);
  }
  // Takes the three methods of Reflection for the field's type. An item of -1 is added.
  template <class Set, class SetItem, class Add, class T>
  void Put(Set set, SetItem set_item, Add add, T value) const {
    if (!field->is_repeated()) return (reflection().*set)(message, field, value);
    item < 0 ? (reflection().*add)(message, field, value) : (reflection().*set_item)(message, field, item, value);
  }
};

void ListPlaces(Message& message, std::vector<Place>& places) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    for (int item = 0; item < count && (item < 4 || field->message_type() != nullptr); ++item) {
      const Place place = places.emplace_back(&message, field, item);
      if (field->message_type() != nullptr) ListPlaces(place.child(), places);
    }
  }
}

class Mutator {
 public:
  Mutator(Message& root, std::mt19937& random, absl::FunctionRef<void(std::string&)> mutate_bytes)
      : root_(root), random_(random), mutate_bytes_(mutate_bytes) {
    ListPlaces(root, places_);
  }

  void Run() {
    if (places_.empty()) return Grow(root_);
    if (Below(3) > 0 && ChangeValue()) return;
    const Place place = Pick(places_);
    const size_t choice = Below(10);
    if (choice == 0) return Remove(place);
    if (choice == 1) return Grow(*place.message);
    Change(choice == 2 ? Place{place.message, place.field, -1} : place);
  }

 private:
  size_t Below(size_t count) { return random_() % count; }
  template <class Items>
  Items::value_type Pick(const Items& items) {
    return items[Below(items.size())];
  }

  int64_t Number() {
    if (Below(3) > 0) return static_cast<int64_t>(Below(12)) - 3;
    const auto power = static_cast<int64_t>(uint64_t{1} << Pick(std::array{4, 7, 8, 16, 31, 32, 40, 62, 63}));
    return (Below(4) == 0 ? -power : power) + static_cast<int64_t>(Below(3)) - 1;
  }

  double Real() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return Pick(std::array{static_cast<double>(Number()), 0.5, 1e-30, 1e30, kInfinity, -kInfinity, kInfinity * 0});
  }

  // Another value of the same field, or of any field of its type.
  const Place* Donor(const Place& place) {
    const bool any = place.field->message_type() == nullptr && Below(2) == 0;
    for (int tries = 0; tries < 50 && !places_.empty(); ++tries) {
      const Place& other = places_[Below(places_.size())];
      if (any ? other.field->type() == place.field->type() : other.field == place.field) return &other;
    }
    return nullptr;
  }

  std::string Text(const Place& place) {
    static const auto* ops = new std::vector(AllOps());
    if (place.field->name() == "op" && Below(2) == 0) return Pick(*ops)->name;
    std::string text = place.item < 0 ? "" : place.text();
    if (const Place* donor = Below(3) > 0 ? Donor(place) : nullptr)
      return Pick(std::array{"", "", "", "^"}) + donor->text() + Pick(std::array{"", "", "", ":1", ":7"});
    mutate_bytes_(text);
    if (place.field->type() == FieldDescriptor::TYPE_STRING) {
      for (char& byte : text) byte &= 0x7F;  // the parser would refuse what is not UTF-8
    }
    return text;
  }

  // Most changes to a graph would break it before any shape rule or kernel is reached. These keep it whole.
  bool ChangeValue() {
    std::vector<Place> values;
    std::ranges::copy_if(places_, std::back_inserter(values), [](const Place& place) {
      return place.field->name().size() == 1 || place.field->message_type() == headrace::TensorProto::descriptor();
    });
    if (values.empty()) return false;
    const Place place = Pick(values);
    place.field->message_type() != nullptr ? ChangeTensor(static_cast<headrace::TensorProto&>(place.child()))
                                           : Change(place);
    return true;
  }

  void ChangeTensor(headrace::TensorProto& tensor) {
    std::string& content = *tensor.mutable_tensor_content();
    const auto dtype = static_cast<DType>(tensor.dtype());
    const size_t size = SizeOf(dtype);
    if (size > 0 && content.size() >= size && Below(2) == 0) {
      const double real = Real();
      const auto single = static_cast<float>(real);
      const int64_t whole = Number();
      const void* value = dtype == kFloat ? &single : dtype == kDouble ? static_cast<const void*>(&real) : &whole;
      std::memcpy(&content[Below(content.size() / size) * size], value, std::min<size_t>(size, sizeof whole));
      return;
    }
    auto& sizes = *tensor.mutable_tensor_shape()->mutable_dim();
    if (!sizes.empty() && Below(6) == 0) {
      sizes.RemoveLast();
    } else {
      auto& axis = sizes.empty() || Below(6) == 0 ? *sizes.Add() : sizes[static_cast<int>(Below(sizes.size()))];
      axis.set_size(Pick(std::array{0, 0, 1, 1, 2, 3, 4, 7, 17, 65}));
    }
    size_t bytes = size;
    for (const auto& axis : sizes) bytes *= axis.size();
    if (bytes > 4096) return content.clear();  // it is then all zeros
    while (!content.empty() && content.size() < bytes) content += std::string(content);
    content.resize(std::min(content.size(), bytes));
  }

  void Remove(const Place& place) {
    const auto [message, field, item] = place;
    if (!field->is_repeated()) return place.reflection().ClearField(message, field);
    for (int i = item + 1; i < place.reflection().FieldSize(*message, field); ++i)
      place.reflection().SwapElements(message, field, i - 1, i);
    place.reflection().RemoveLast(message, field);
  }

  void Grow(Message& message) {
    const google::protobuf::Descriptor& kind = *message.GetDescriptor();
    if (kind.field_count() > 0) Change({&message, kind.field(static_cast<int>(Below(kind.field_count()))), -1});
  }

  void ChangeMessage(const Place& place) {
    std::string copy;
    if (const Place* donor = Donor(place)) copy = donor->child().SerializeAsString();
    const bool adds = place.field->is_repeated() && place.item < 0;
    Message& child = adds ? *place.reflection().AddMessage(place.message, place.field) : place.child();
    places_.clear();  // some may have gone with another member of a oneof
    if (copy.empty() || Below(2) == 0 || !child.ParseFromString(copy)) Grow(child);
  }

#define HR_PUT(Type, value) \
  place.Put(&Reflection::Set##Type, &Reflection::SetRepeated##Type, &Reflection::Add##Type, value)

  void Change(const Place& place) {
    const auto [message, field, item] = place;
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return HR_PUT(Int32, static_cast<int32_t>(Number()));
      case FieldDescriptor::CPPTYPE_INT64:
        return HR_PUT(Int64, Number());
      case FieldDescriptor::CPPTYPE_UINT32:
        return HR_PUT(UInt32, static_cast<uint32_t>(Number()));
      case FieldDescriptor::CPPTYPE_UINT64:
        return HR_PUT(UInt64, static_cast<uint64_t>(Number()));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return HR_PUT(Float, static_cast<float>(Real()));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return HR_PUT(Double, Real());
      case FieldDescriptor::CPPTYPE_BOOL:
        return HR_PUT(Bool, Below(2) == 0);
      case FieldDescriptor::CPPTYPE_ENUM:
        return HR_PUT(EnumValue, static_cast<int>(Below(5) > 0 ? Below(25) : Below(130)));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return ChangeMessage(place);
      case FieldDescriptor::CPPTYPE_STRING:
        break;
    }
    std::string text = Text(place);
    if (!field->is_repeated()) return place.reflection().SetString(message, field, std::move(text));
    if (item < 0) return place.reflection().AddString(message, field, std::move(text));
    place.reflection().SetRepeatedString(message, field, item, std::move(text));
  }

  Message& root_;
  std::mt19937& random_;
  absl::FunctionRef<void(std::string&)> mutate_bytes_;
  std::vector<Place> places_;
};

}  // namespace

std::string Mutant(const Target& target, std::string_view input, unsigned seed,
                   absl::FunctionRef<void(std::string&)> mutate_bytes) {
  std::mt19937 random(seed);
  Parts parts = Split(input);
  const size_t place = random() % 2 == 0 ? 0 : random() % parts.size();
  const Message* kind = target.kind != nullptr ? target.kind(place) : nullptr;
  const std::unique_ptr<Message> message(kind != nullptr ? kind->New() : nullptr);
  if (message != nullptr && random() % 8 > 0 && message->ParseFromString(parts[place])) {
    for (size_t changes = 1 + random() % 2; changes > 0; --changes) Mutator(*message, random, mutate_bytes).Run();
    parts[place] = message->SerializeAsString();
  } else {
    mutate_bytes(parts[place]);
  }
  return absl::StrJoin(parts, kSeparator);
}

}  // namespace hr::fuzz
