#include "graph/op.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/editor.h"
#include "graph/op_record.h"

namespace hr {
namespace {

std::vector<ArgRecord> ParseArgs(std::string_view text) {
  std::vector<ArgRecord> args;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::vector<std::string_view> words = absl::StrSplit(item, absl::ByAnyChar(":* "), absl::SkipEmpty());
    HR_CHECK(words.size() == 2 || words.size() == 3);
    ArgRecord& arg = args.emplace_back();
    arg.name = words[0];
    arg.is_ref = words.size() == 3 && words[1] == "ref";
    if (words.size() == 3 && !arg.is_ref) arg.count_attr = words[1];
    std::string_view type = words.back();
    arg.type_list = absl::ConsumeSuffix(&type, "...");
    arg.dtype = DTypeNamed(type);
    if (arg.dtype == kUnknownType) arg.type_attr = type;
  }
  return args;
}

bool ReadsHalves(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](Value input) { return kHalves.contains(input.dtype()); });
}

Values ComputeInFloat(Rewrite& r) {
  Values inputs = r.node().inputs();
  for (Value& input : inputs) {
    if (kHalves.contains(input.dtype())) input = r.Add("Cast", {input}, {{"DstT", kFloat}});
  }
  Attrs attrs = AttrsOf(r.node());
  for (auto& [name, attr] : attrs) {
    if (auto* dtype = std::get_if<DType>(&attr); dtype != nullptr && kHalves.contains(*dtype)) *dtype = kFloat;
  }
  Values outputs = r.AddAll(r.node().op_name(), std::move(inputs), std::move(attrs));
  for (int i = 0; i < r.node().num_outputs(); ++i) {
    const DType dtype = r.node().output(i).dtype();
    if (kHalves.contains(dtype)) outputs[i] = r.Add("Cast", {outputs[i]}, {{"DstT", dtype}});
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Shape> BroadcastInputs(ShapeContext& c) {
  Shape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const std::optional<Shape> wider = Broadcast(shape, c.input(i));
    HR_REQUIRE(wider, "shapes ", shape, " and ", c.input(i), " are incompatible: they cannot be broadcast together");
    shape = *wider;
  }
  return shape;
}

std::optional<Ints> BroadcastAxes(const NodeContext& c, int axis) {
  Ints axes(c.num_inputs(), -1);
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!InputArg(c.node(), i).decides) axes[i] = std::max(-1, axis + c.input(i).rank() - c.output().rank());
  }
  return axes;
}

Ints AlongFirstInput(const NodeContext& c, int64_t axis) {
  Ints axes(c.num_inputs(), -1);
  axes[0] = axis;
  return axes;
}

void IndependentElements(Op& op) { op.With(IndependentAlong(AlongFirstInput)); }

void IndependentRows(Op& op) {
  op.With(IndependentAlong(
      [](const NodeContext& c, int axis) { return axis == 0 ? std::optional(AlongFirstInput(c, 0)) : std::nullopt; }));
}

Op::Op(std::string_view name, std::string_view signature) : record_(std::make_unique<OpRecord>()) {
  const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(signature, "->");
  record_->name = name;
  record_->inputs = ParseArgs(sides.first);
  record_->outputs = ParseArgs(sides.second);

  for (const auto* args : {&record_->inputs, &record_->outputs}) {
    for (const ArgRecord& arg : *args) {
      if (!arg.count_attr.empty()) Required<int64_t>(arg.count_attr);
      if (arg.type_list) Required<std::vector<DType>>(arg.type_attr);
      if (!arg.type_list && !arg.type_attr.empty()) Required<DType>(arg.type_attr);
    }
  }
}

Op::Op(const Op& other) : record_(std::make_unique<OpRecord>(*other.record_)) {}
Op::~Op() = default;

Op& Op::Declare(std::string name, Attr example) {
  std::erase_if(record_->attrs, [&](const AttrRecord& attr) { return attr.name == name; });
  record_->attrs.push_back({.name = std::move(name), .example = std::move(example)});
  return *this;
}

Op& Op::Type(std::string name, DTypeSet allowed, DType fallback) {
  Declare(std::move(name), fallback);
  record_->attrs.back().has_default = fallback != kUnknownType;
  record_->attrs.back().allowed = allowed;
  return *this;
}

Op& Op::Optional(std::string name, Attr fallback) {
  Declare(std::move(name), std::move(fallback));
  record_->attrs.back().has_default = true;
  return *this;
}

Op& Op::Choice(std::string name, std::initializer_list<std::string_view> choices) {
  Optional(std::move(name), std::string(*choices.begin()));
  record_->attrs.back().choices.assign(choices.begin(), choices.end());
  return *this;
}

Op& Op::ShapeRule(std::function<absl::StatusOr<Shape>(ShapeContext&)> rule) {
  return ShapesRule([rule = std::move(rule)](ShapeContext& c) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Shape shape, rule(c));
    for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shape);
    return absl::OkStatus();
  });
}

Op& Op::ShapesRule(std::function<absl::Status(ShapeContext&)> rule) {
  record_->shape_rule = std::move(rule);
  return *this;
}

Op& Op::DecidedBy(std::initializer_list<std::string_view> inputs) {
  for (const std::string_view name : inputs) {
    const auto arg = std::ranges::find(record_->inputs, name, &ArgRecord::name);
    HR_CHECK(arg != record_->inputs.end());
    arg->decides = true;
  }
  return *this;
}

Op& Op::Cpu(KernelFactory factory) {
  record_->cpu = std::move(factory);
  return *this;
}

Op& Op::Pointwise(std::function<Expr(const Node&, absl::Span<const Expr>)> fn) {
  HR_CHECK(record_->outputs.size() == 1);
  record_->pointwise = std::move(fn);
  record_->splits = BroadcastAxes;
  return record_->shape_rule ? *this : ShapeRule(BroadcastInputs);
}

Op& Op::Pointwise(Expr (*fn)(Expr)) {
  return Pointwise([fn](const Node&, absl::Span<const Expr> x) { return fn(x[0]); });
}

Op& Op::Pointwise(Expr (*fn)(Expr, Expr)) {
  return Pointwise([fn](const Node&, absl::Span<const Expr> x) { return fn(x[0], x[1]); });
}

Op& Op::Lower(Lowering lowering) {
  return LowerIf([](const Node&) { return true; }, std::move(lowering));
}

Op& Op::LowerIf(std::function<bool(const Node&)> when, Lowering lowering) {
  record_->lowerings.emplace_back(std::move(when), std::move(lowering));
  return *this;
}

Op& Op::HalvesInFloat() { return LowerIf(ReadsHalves, ComputeInFloat); }

Op& Op::Gradient(GradientFunction gradient) {
  record_->gradient = std::move(gradient);
  record_->constant_outputs = false;
  return *this;
}

Op& Op::NoGradient() {
  record_->gradient = nullptr;
  record_->constant_outputs = true;
  return *this;
}

Op& Op::Stateful() {
  record_->stateful = true;
  return *this;
}

}  // namespace hr
