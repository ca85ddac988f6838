#include "data/dataset_op.h"

#include <numeric>

#include "core/elements.h"
#include "graph/held.h"
#include "graph/variables.h"

namespace hr::data {
namespace {

constexpr int64_t kMostStages = 5000;  // reading recurses through them

absl::StatusOr<Shape> CheckRanks(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    const ArgRecord& arg = InputArg(c.node(), i);
    if (arg.name == "filenames" || arg.name == "optimizations") {
      HR_REQUIRE(c.input(i).rank() <= 1, "'", arg.name, "' must be a scalar or a vector, but has shape ", c.input(i));
    } else if (arg.dtype != kUnknownType) {
      HR_RETURN_IF_ERROR(c.RequireRank(i, arg.is_list() && arg.dtype != kVariant ? 1 : 0));
    }
  }
  return Shape();
}

// An input, as far as it is known before the run.
struct Input {
  DType dtype;
  Shape shape;
  Tensor constant;   // which can be shared
  bool is_variable;  // whose handle has no value
};

absl::StatusOr<Element> KeepInputs(const Node& node, const std::vector<Input>& inputs, const RunContext& run) {
  Element kept(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    if (input.is_variable) continue;
    HR_REQUIRE(SizeOf(input.dtype) > 0 || Owner(run, i), "'", node.inputs()[i].name(), "' cannot be kept");
    HR_ASSIGN_OR_RETURN(kept[i], Keep(input.constant ? input.constant : Lend(run, i, input.dtype, input.shape)));
    if (InputArg(node, i).dtype == kVariant) HR_RETURN_IF_ERROR(Dataset::In(kept[i]).status());
  }
  return kept;
}

absl::StatusOr<Kernel> PrepareDataset(PrepareContext& c, const std::function<Made(const Arguments&)>& make) {
  std::vector<Input> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const bool is_variable = c.input_type(i) == kResource && FindVariable(c.node().inputs()[i]) != nullptr;
    HR_REQUIRE(!is_variable || InputArg(c.node(), i).type_attr.ends_with("args") ||
                   InputArg(c.node(), i).type_attr.ends_with("arguments"),
               "the handle of a variable cannot be an element");
    inputs.push_back({c.input_type(i), c.input(i), c.value(i) != nullptr ? *c.value(i) : Tensor(), is_variable});
  }
  return [&node = c.node(), &make, inputs = std::move(inputs)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Patron patron, Patron::Current());
    HR_ASSIGN_OR_RETURN(Element kept, KeepInputs(node, inputs, run));
    const Arguments given(node, std::move(patron), std::move(kept));
    HR_REQUIRE(given.stages() <= kMostStages, "the pipeline has more than ", kMostStages,
               " stages. To join many datasets, use flat_map.");
    HR_ASSIGN_OR_RETURN(Dataset::Opener opener, make(given));
    SetOutput(run, 0, given.Stage(std::move(opener)).AsTensor());
    return absl::OkStatus();
  };
}

}  // namespace

Arguments::Arguments(const Node& node, Patron patron, Element inputs)
    : node_(node),
      patron_(std::move(patron)),
      inputs_(std::move(inputs)),
      sizes_(OpOf(node)->InputSizes(AttrsOf(node), static_cast<int>(inputs_.size())).value_or(Ints())) {
  for (const Tensor& input : inputs_) {
    if (input.dtype() != kVariant) continue;
    if (const absl::StatusOr<Dataset> dataset = Dataset::In(input); dataset.ok()) stages_ += dataset->stages();
  }
}

std::string Arguments::label() const { return Label(node_); }

absl::Span<const Tensor> Arguments::list(std::string_view name) const {
  const std::vector<ArgRecord>& args = OpOf(node_)->inputs;
  const auto place = std::ranges::find(args, name, &ArgRecord::name) - args.begin();
  if (place == std::ssize(args)) return {};
  return absl::MakeSpan(inputs_).subspan(std::reduce(sizes_.begin(), sizes_.begin() + place), sizes_[place]);
}

int64_t Arguments::number(std::string_view name, int64_t fallback) const {
  const absl::Span<const Tensor> given = list(name);
  return given.empty() ? fallback : given[0].dtype() == kBool ? *given[0].data<bool>() : ToInts(given[0])[0];
}

std::string Arguments::text(std::string_view name) const {
  return list(name).empty() ? "" : *list(name)[0].data<std::string>();
}

absl::StatusOr<int64_t> Arguments::Positive(std::string_view name) const {
  HR_REQUIRE(number(name) > 0, "'", name, "' must be greater than 0, but is ", number(name));
  return number(name);
}

Dataset Arguments::dataset(std::string_view name, int i) const { return Dataset::In(list(name)[i]).value(); }

absl::StatusOr<Function> Arguments::function(std::string_view role, std::string_view captures) const {
  const absl::Span<const Tensor> captured = list(captures);
  const int first = captured.empty() ? 0 : static_cast<int>(captured.data() - inputs_.data());
  return Function::Bind(patron_, node_, role, first, captured);
}

Op DatasetOp(std::string_view name, std::string_view inputs, std::function<Made(const Arguments&)> make) {
  return Op(name, absl::StrCat(inputs, " -> handle: variant"))
      .With(TakesHandles)
      .Stateful()
      .With(HasNoEffect)
      .With(HoldsOutputs)
      .NoGradient()
      .ShapeRule(CheckRanks)
      .Cpu([make = std::move(make)](PrepareContext& c) { return PrepareDataset(c, make); });
}

Op Transformation(std::string_view name, std::string_view more, std::function<Made(const Arguments&)> make) {
  return DatasetOp(name, absl::StrCat("input_dataset: variant", more.empty() ? "" : ", ", more), std::move(make))
      .With(DescribesElements);
}

void DescribesElements(Op& op) {
  op.Required<std::vector<DType>>("output_types").Required<std::vector<Shape>>("output_shapes").With(TakesHandles);
}

}  // namespace hr::data
