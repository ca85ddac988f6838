#include "graph/signature.h"

#include <array>

#include "absl/strings/str_join.h"
#include "graph/attr_proto.h"

namespace hr {
namespace {

// More outputs than any real node has. It keeps a damaged count from taking all the memory there is.
constexpr int64_t kMaxOutputs = 1 << 20;

std::string_view KindOf(const Attr& attr) {
  constexpr std::array<std::string_view, std::variant_size_v<Attr> - 1> kKinds = {
      "an int",           "a float",
      "a bool",           "a string",
      "a type",           "a shape",
      "a tensor",         "a list of ints",
      "a list of floats", "a list of strings",
      "a list of types",  "a list of shapes",
      "a tensor",         "the inside of a loop or a branch"};
  const auto* opaque = std::get_if<internal::OpaqueAttr>(&attr);
  return opaque != nullptr ? opaque->kind : kKinds[attr.index()];
}

template <class T>
const T* Given(const Attrs& attrs, std::string_view name) {
  const auto found = attrs.find(name);
  return found == attrs.end() ? nullptr : std::get_if<T>(&found->second);
}

template <class T>
const T* GivenOrDefault(const OpRecord& op, const Attrs& attrs, std::string_view name) {
  if (attrs.contains(name)) return Given<T>(attrs, name);
  const AttrRecord* declared = op.FindAttr(name);
  return declared->has_default ? std::get_if<T>(&declared->example) : nullptr;
}

absl::Status CheckAttr(const AttrRecord& declared, Attr& attr) {
  // A file does not say what an empty list is a list of.
  if (const Ints* list = std::get_if<Ints>(&attr);
      list && list->empty() && KindOf(declared.example).starts_with("a list")) {
    attr = std::visit([]<class T>(const T&) { return Attr(std::in_place_type<T>); }, declared.example);
  }
  HR_REQUIRE(KindOf(attr) == KindOf(declared.example), "attr '", declared.name, "' must be ", KindOf(declared.example),
             ", but is ", KindOf(attr));
  if (const DType* dtype = std::get_if<DType>(&attr); dtype != nullptr && !declared.allowed.contains(*dtype)) {
    return Invalid("attr '", declared.name, "' is ", *dtype, ", but must be one of ", declared.allowed.ToString());
  }
  if (const auto* dtypes = std::get_if<std::vector<DType>>(&attr)) {
    for (const DType dtype : *dtypes) {
      HR_REQUIRE(declared.allowed.contains(dtype), "attr '", declared.name, "' lists ", dtype, ", which is not one of ",
                 declared.allowed.ToString());
    }
  }
  if (!declared.choices.empty() && std::ranges::count(declared.choices, std::get<std::string>(attr)) == 0) {
    return Invalid("attr '", declared.name, "' is '", std::get<std::string>(attr), "', but must be one of ",
                   absl::StrJoin(declared.choices, ", "));
  }
  return absl::OkStatus();
}

absl::Status CheckType(const ArgRecord& arg, Value input, DType wanted) {
  HR_REQUIRE(input.dtype() == wanted || input.dtype() == kUnknownType, "input '", arg.name, "' must be ", wanted,
             ", but '", input.name(), "' is ", input.dtype());
  return absl::OkStatus();
}

// Sets the attrs that the argument's inputs imply, or checks the inputs against them.
absl::Status BindArg(const ArgRecord& arg, absl::Span<const Value> inputs, Attrs& attrs) {
  if (arg.type_list) {
    std::vector<DType> dtypes;
    for (const Value input : inputs) dtypes.push_back(input.dtype());
    if (std::ranges::count(dtypes, kUnknownType) == 0) attrs.try_emplace(arg.type_attr, dtypes);
    const auto* wanted = Given<std::vector<DType>>(attrs, arg.type_attr);
    if (wanted == nullptr) return absl::OkStatus();
    HR_REQUIRE(wanted->size() == inputs.size(), "attr '", arg.type_attr, "' lists ", wanted->size(), " types for ",
               inputs.size(), " inputs");
    for (size_t i = 0; i < inputs.size(); ++i) HR_RETURN_IF_ERROR(CheckType(arg, inputs[i], (*wanted)[i]));
    return absl::OkStatus();
  }
  if (arg.is_list()) {
    const int64_t count = std::get<int64_t>(attrs.try_emplace(arg.count_attr, std::ssize(inputs)).first->second);
    HR_REQUIRE(count == inputs.size(), "attr '", arg.count_attr, "' is ", count, ", but input '", arg.name, "' has ",
               inputs.size(), " tensors");
  }
  for (const Value input : inputs) {
    // In a program, a handle stands for each ref.
    if (input.dtype() == kUnknownType || (arg.is_ref && input.dtype() == kResource)) continue;
    const DType wanted = arg.type_attr.empty()
                             ? arg.dtype
                             : std::get<DType>(attrs.try_emplace(arg.type_attr, input.dtype()).first->second);
    HR_RETURN_IF_ERROR(CheckType(arg, input, wanted));
  }
  return absl::OkStatus();
}

// Only a constant may stay short. Any other op's code expects a Tensor.
absl::Status WriteOut(std::string_view name, Attr& attr) {
  constexpr int64_t kMostElements = 1 << 20;
  const auto* brief = std::get_if<internal::ShortTensor>(&attr);
  if (brief == nullptr) return absl::OkStatus();
  HR_REQUIRE(brief->shape.num_elements() <= kMostElements, "attr '", name, "' lists too few values for its shape ",
             brief->shape);
  HR_ASSIGN_OR_RETURN(attr, WholeTensor(attr));
  return absl::OkStatus();
}

absl::Status CheckGivenAttrs(const OpRecord& op, Attrs& attrs) {
  for (const AttrRecord& declared : op.attrs) {
    if (const auto given = attrs.find(declared.name); given != attrs.end()) {
      HR_RETURN_IF_ERROR(CheckAttr(declared, given->second));
      if (op.name != "Const") HR_RETURN_IF_ERROR(WriteOut(declared.name, given->second));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInputsAndAttrs(const OpRecord& op, NodeSpec& node) {
  HR_RETURN_IF_ERROR(CheckGivenAttrs(op, node.attrs));
  const int64_t lists = std::ranges::count_if(op.inputs, &ArgRecord::is_list);
  const Ints sizes = op.InputSizes(node.attrs, std::ssize(node.inputs)).value_or(Ints{-1});
  HR_REQUIRE(sizes != Ints{-1}, "takes ", lists > 0 ? "at least " : "", op.inputs.size() - lists, " inputs",
             lists > 1 ? " and lists of the lengths that its attrs give" : "", ", but has ", node.inputs.size());
  const size_t given = node.attrs.size();
  absl::Span<const Value> rest = node.inputs;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const ArgRecord& arg = op.inputs[i];
    HR_REQUIRE(sizes[i] > 0 || arg.type_list || (lists > 1 && arg.type_attr.empty()), "input '", arg.name,
               "' must not be an empty list");
    HR_RETURN_IF_ERROR(BindArg(arg, rest.first(sizes[i]), node.attrs));
    rest.remove_prefix(sizes[i]);
  }
  if (node.attrs.size() > given) HR_RETURN_IF_ERROR(CheckGivenAttrs(op, node.attrs));
  for (const AttrRecord& declared : op.attrs) {
    const bool follows_inputs = std::ranges::count(op.inputs, declared.name, &ArgRecord::type_attr) > 0;
    HR_REQUIRE(declared.has_default || follows_inputs || node.attrs.contains(declared.name), "attr '", declared.name,
               "' is missing");
  }
  return absl::OkStatus();
}

absl::Status ListOutputs(const OpRecord& op, const Attrs& attrs, std::vector<DType>& outputs) {
  for (const ArgRecord& arg : op.outputs) {
    if (arg.type_list) {
      const auto* dtypes = GivenOrDefault<std::vector<DType>>(op, attrs, arg.type_attr);
      if (dtypes != nullptr) outputs.insert(outputs.end(), dtypes->begin(), dtypes->end());
      continue;
    }
    const int64_t* listed = arg.is_list() ? GivenOrDefault<int64_t>(op, attrs, arg.count_attr) : nullptr;
    const int64_t count = listed != nullptr ? *listed : 1;
    HR_REQUIRE(count >= 0 && count <= kMaxOutputs, "attr '", arg.count_attr, "' is ", count,
               ", which is not a possible number of outputs");
    const DType* dtype = arg.type_attr.empty() ? &arg.dtype : GivenOrDefault<DType>(op, attrs, arg.type_attr);
    outputs.insert(outputs.end(), count, dtype != nullptr ? *dtype : kUnknownType);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSignature(const OpRecord& op, NodeSpec& node, std::vector<DType>& outputs) {
  absl::Status status = CheckInputsAndAttrs(op, node);
  // In a program, an update has no output: whoever wants the new value reads the variable.
  const bool by_handle =
      op.ForwardsRef() && !op.passes_refs && !node.inputs.empty() && node.inputs[0].dtype() == kResource;
  if (!by_handle) status.Update(ListOutputs(op, node.attrs, outputs));
  return status;
}

DType DemandedType(const OpRecord& op, const Attrs& attrs, int num_inputs, int input) {
  const Ints sizes = op.InputSizes(attrs, num_inputs).value_or(Ints());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const ArgRecord& arg = op.inputs[i];
    const int count = static_cast<int>(sizes[i]);
    if (input >= count) {
      input -= count;
    } else if (arg.type_list) {
      const auto* dtypes = Given<std::vector<DType>>(attrs, arg.type_attr);
      return dtypes != nullptr && input < dtypes->size() ? (*dtypes)[input] : kUnknownType;
    } else {
      const DType* dtype = Given<DType>(attrs, arg.type_attr);
      return dtype != nullptr && !arg.type_attr.empty() ? *dtype : arg.dtype;
    }
  }
  return kUnknownType;
}

}  // namespace hr
