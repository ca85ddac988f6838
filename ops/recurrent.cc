// Recurrent cells as single ops: one step of an LSTM or a GRU, or an LSTM over a whole sequence.
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/editor.h"
#include "ops/composite.h"
#include "ops/cpu/lstm.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// Each tensor of these ops has a shape that its name gives. The gradient of one has its name with "_grad" or "d_".
Shape ShapeByName(std::string_view name, const Shape& x, Dim cells) {
  if (name.ends_with("_grad")) name.remove_suffix(5);
  if (name.starts_with("d_")) name.remove_prefix(2);
  const Dim depth = x.dim(-1) + cells;
  if (name == "x") return x;
  if (name == "seq_len_max") return {};
  if (name == "cs_prev" || name == "h_prev") return {x.dim(-2), cells};
  if (name == "wci" || name == "wcf" || name == "wco" || name == "b_c") return {cells};
  if (name == "b" || name == "b_ru") return {cells * (name == "b" ? 4 : 2)};
  if (name.starts_with('w')) return {depth, cells * (name == "w" ? 4 : name == "w_ru" ? 2 : 1)};
  return Shape(x).Set(-1, cells * (name == "dicfo" ? 4 : name == "r_bar_u_bar" ? 2 : 1));
}

absl::Status CellShapes(ShapeContext& c) {
  const OpRecord& op = *OpOf(c.node());
  const int first = op.inputs[0].name == "x" ? 0 : 1;
  HR_ASSIGN_OR_RETURN(Shape x, c.WithRank(first, 2 + first));
  HR_ASSIGN_OR_RETURN(const Shape state, c.WithRank(first + 1, 2));
  x.Set(-2, x.dim(-2).Or(state.dim(0)));
  for (int i = 0; i < c.num_inputs(); ++i)
    HR_RETURN_IF_ERROR(RequireShape(c, i, ShapeByName(op.inputs[i].name, x, state.dim(1))));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, ShapeByName(op.outputs[i].name, x, state.dim(1)));
  return absl::OkStatus();
}

// The inputs and outputs are names with spaces between them.
Op Cell(std::string_view name, std::string_view inputs, std::string_view outputs, DTypeSet types) {
  const auto typed = [](std::string_view names) {
    return absl::StrJoin(absl::StrSplit(names, ' '), ", ", [](std::string* text, std::string_view one) {
      absl::StrAppend(text, one, one == "seq_len_max" ? ": int64" : ": T");
    });
  };
  return Op(name, typed(inputs) + " -> " + typed(outputs)).Type("T", types).ShapesRule(CellShapes).HalvesInFloat();
}

// Gives a node's inputs by their names.
auto ByName(const Composition& c) {
  return [&c](std::string_view name) {
    const std::vector<ArgRecord>& args = OpOf(c.node())->inputs;
    return c.inputs()[std::ranges::find(args, name, &ArgRecord::name) - args.begin()];
  };
}

Values Parts(Value x, int64_t count) { return BuildAll("Split", {1, x}, {{"num_split", count}}); }

Value Affine(Value x, Value h, Value w, Value b) { return Build("BiasAdd", {MatMul(Concat({x, h}, 1), w), b}); }

// The slopes of the activations, from their results.
Value SigmoidSlope(Value y) { return y * (1 - y); }
Value TanhSlope(Value y) { return 1 - y * y; }

Op Lstm(std::string_view name, std::string_view first) {
  return Cell(name, absl::StrCat(first, "x cs_prev h_prev w wci wcf wco b"), "i cs f o ci co h", {kHalf, kFloat})
      .Optional("use_peephole", false);
}

void HasForgetBias(Op& op) { op.Optional("forget_bias", 1.0f).Optional("cell_clip", 3.0f); }

// Adds a peephole's share to a sum, if the op has peepholes.
Value Peeping(const Composition& c, Value sum, Value x, std::string_view weights) {
  return c.attr<bool>("use_peephole") ? sum + x * ByName(c)(weights) : sum;
}

const CompositeOp kLstmBlockCell(Lstm("LSTMBlockCell", "").With(HasForgetBias), [](const Composition& c) {
  const auto x = ByName(c);
  const Values gates = Parts(Affine(x("x"), x("h_prev"), x("w"), x("b")), 4);
  const Value i = Sigmoid(Peeping(c, gates[0], x("cs_prev"), "wci")), ci = Tanh(gates[1]);
  const Value f = Sigmoid(Peeping(c, gates[2] + c.attr<float>("forget_bias"), x("cs_prev"), "wcf"));
  Value cs = ci * i + f * x("cs_prev");
  if (const float clip = c.attr<float>("cell_clip"); clip > 0) cs = Minimum(Maximum(cs, -clip), clip);
  const Value o = Sigmoid(Peeping(c, gates[3], cs, "wco")), co = Tanh(cs);
  return Values{i, cs, f, o, ci, co, o * co};
});

Value PeepholeGradient(const Composition& c, Value gate, Value state) {
  return c.attr<bool>("use_peephole") ? Sum(gate * state, 0) : ZerosLike(ByName(c)("wci"));
}

const CompositeOp kLstmBlockCellGrad(
    Cell("LSTMBlockCellGrad", "x cs_prev h_prev w wci wcf wco b i cs f o ci co cs_grad h_grad",
         "cs_prev_grad dicfo wci_grad wcf_grad wco_grad", {kHalf, kFloat})
        .Required<bool>("use_peephole"),
    [](const Composition& c) {
      const auto x = ByName(c);
      const Value d_o = SigmoidSlope(x("o")) * x("h_grad") * x("co");
      const Value dcs = Peeping(c, TanhSlope(x("co")) * x("h_grad") * x("o") + x("cs_grad"), d_o, "wco");
      const Value di = SigmoidSlope(x("i")) * dcs * x("ci"), df = SigmoidSlope(x("f")) * dcs * x("cs_prev");
      return Values{Peeping(c, Peeping(c, dcs * x("f"), di, "wci"), df, "wcf"),
                    Concat({di, TanhSlope(x("ci")) * dcs * x("i"), df, d_o}, 1), PeepholeGradient(c, di, x("cs_prev")),
                    PeepholeGradient(c, df, x("cs_prev")), PeepholeGradient(c, d_o, x("cs"))};
    });

// The second version of the sequence ops has the gates in Keras's order, and no forget bias.
constexpr cpu::GateOrder OrderOf(bool second) { return second ? cpu::GateOrder{2, 1} : cpu::GateOrder{1, 2}; }

Grads SequenceGradient(const GradContext& g, bool second) {
  for (const int gate : {0, 2, 3, 4, 5}) {
    if (g.grad(gate)) return {{}, Fault(absl::NotFoundError("only its outputs 'cs' and 'h' have gradients"))};
  }
  Values inputs = g.node().inputs();
  inputs.reserve(inputs.size() + 9);
  for (int i = 0; i < 7; ++i) inputs.push_back(g.output(i));
  const Values grads = BuildAll(second ? "BlockLSTMGradV2" : "BlockLSTMGrad", {inputs, {g.dy(1), g.dy(6)}},
                                AttrsNamed(g.node(), {"use_peephole"}));
  Grads result(grads.begin(), grads.end());
  result.insert(result.begin(), Grad());
  return result;
}

// One product with the weights, input 4, for each step of each sequence.
int64_t SequenceFlops(const NodeContext& c) {
  return 2 * c.input(1).Sub(0, 2).num_elements() * c.input(4).num_elements();
}

Op Sequence(bool second) {
  Op op = Lstm(second ? "BlockLSTMV2" : "BlockLSTM", "seq_len_max ");
  return (second ? op.Optional("cell_clip", 0.0f) : op.With(HasForgetBias))
      .With(Costs(SequenceFlops))
      .Cpu([second](PrepareContext& c) {
        return cpu::PrepareLstm(c, OrderOf(second), second ? 0 : c.attr<float>("forget_bias"));
      })
      .Gradient([second](const GradContext& g) { return SequenceGradient(g, second); });
}

const RegisteredOp kBlockLstms[] = {Sequence(false), Sequence(true)};

Op Backward(std::string_view name, std::string_view outputs = "w_grad wci_grad wcf_grad wco_grad b_grad") {
  return Cell(name, "seq_len_max x cs_prev h_prev w wci wcf wco b i cs f o ci co h cs_grad h_grad",
              absl::StrCat("x_grad cs_prev_grad h_prev_grad ", outputs), {kHalf, kFloat})
      .Required<bool>("use_peephole")
      .Gradient([](const GradContext&) {
        return Grads{{}, Fault(absl::NotFoundError("it has no gradient: for a second derivative, use LSTMBlockCell"))};
      });
}

const RegisteredOp kLstmBackward =
    Backward("_LstmBackward", "dicfo").Required<bool>("second").With(Costs(SequenceFlops)).Cpu([](PrepareContext& c) {
      return cpu::PrepareLstmBackward(c, OrderOf(c.attr<bool>("second")));
    });

// Only the recurrence goes step by step. The weights' gradients are sums over all steps at once.
Values ThroughTime(const Composition& c, bool second) {
  const auto x = ByName(c);
  const Values steps =
      BuildAll("_LstmBackward", c.inputs(), {{"use_peephole", c.attr<bool>("use_peephole")}, {"second", second}});
  const Value count = Product(Between(ShapeOf(x("x")), 0, 2));
  const auto rows = [&](Value all) { return Reshape(all, Stack({count, At(ShapeOf(all), 2)})); };
  const auto before = [&](const char* first, const char* all) {
    return rows(Between(Concat({ExpandDims(x(first), 0), x(all)}, 0), 0, -1));
  };
  const Value sums = rows(steps[3]), states = before("cs_prev", "cs");
  const Values gates = Parts(sums, 4);
  return {steps[0],
          steps[1],
          steps[2],
          MatMul(Concat({rows(x("x")), before("h_prev", "h")}, 1), sums, /*transpose_a=*/true),
          PeepholeGradient(c, gates[0], states),
          PeepholeGradient(c, gates[OrderOf(second).forget], states),
          PeepholeGradient(c, gates[3], rows(x("cs"))),
          Sum(sums, 0)};
}

const CompositeOp kBlockLstmGrad(Backward("BlockLSTMGrad"), [](const Composition& c) { return ThroughTime(c, false); });
const CompositeOp kBlockLstmGradV2(Backward("BlockLSTMGradV2"),
                                   [](const Composition& c) { return ThroughTime(c, true); });

const CompositeOp kGruBlockCell(Cell("GRUBlockCell", "x h_prev w_ru w_c b_ru b_c", "r u c h", {kFloat}),
                                [](const Composition& c) {
                                  const auto x = ByName(c);
                                  const Values gates =
                                      Parts(Sigmoid(Affine(x("x"), x("h_prev"), x("w_ru"), x("b_ru"))), 2);
                                  const Value fresh = Tanh(Affine(x("x"), x("h_prev") * gates[0], x("w_c"), x("b_c")));
                                  return Values{gates[0], gates[1], fresh, gates[1] * (x("h_prev") - fresh) + fresh};
                                });

const CompositeOp kGruBlockCellGrad(
    Cell("GRUBlockCellGrad", "x h_prev w_ru w_c b_ru b_c r u c d_h", "d_x d_h_prev d_c_bar d_r_bar_u_bar", {kFloat}),
    [](const Composition& c) {
      const auto x = ByName(c);
      const Value sizes = Stack({At(ShapeOf(x("x")), 1), At(ShapeOf(x("h_prev")), 1)});
      const auto back = [&](Value grad, const char* weights) {
        return BuildAll("SplitV", {MatMul(grad, x(weights), false, true), sizes, 1}, {{"num_split", int64_t{2}}});
      };
      const Value dc = x("d_h") * (1 - x("u")) * TanhSlope(x("c"));
      const Values by_c = back(dc, "w_c");
      const Value dgates = Concat(
          {by_c[1] * x("h_prev") * SigmoidSlope(x("r")), x("d_h") * (x("h_prev") - x("c")) * SigmoidSlope(x("u"))}, 1);
      const Values by_gates = back(dgates, "w_ru");
      return Values{by_gates[0] + by_c[0], by_gates[1] + by_c[1] * x("r") + x("d_h") * x("u"), dc, dgates};
    });

}  // namespace
}  // namespace hr::ops
