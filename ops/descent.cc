// One step of each optimizer, as formulas over a variable, its slots and its gradient.
#include <string>

#include "absl/strings/str_replace.h"
#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/updates.h"

namespace hr::ops {
namespace {

// A scatter also takes indices of any rank, and one scalar for all of them.
void TakesOneRowEach(Op& op) {
  op.ShapesRule([rule = OpRecord::Of(op).shape_rule](ShapeContext& c) -> absl::Status {
    for (int i = 0; i < c.num_inputs(); ++i) {
      const std::string& name = InputArg(c.node(), i).name;
      if (name == "grad") HR_RETURN_IF_ERROR(c.RequireMinRank(i, 1));
      if (name == "indices") HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
    }
    return rule(c);
  });
}

// Which of an optimizer's ops exist.
struct Forms {
  DTypeSet types = kInexact;
  bool on_refs = true;
};

// Registers ApplyNAME and ResourceApplyNAME. If there are `sparse` inputs, so it does SparseApplyNAME and
// ResourceSparseApplyNAME. Inputs without a type have type T.
struct Descent {
  Descent(std::string_view name, std::string_view variables, std::string_view dense, std::string_view sparse,
          const std::vector<Formula>& formulas, const Attrs& attrs = {}, Forms forms = {}) noexcept {
    for (const std::string_view inputs : {dense, sparse}) {
      for (const bool by_ref : {true, false}) {
        if (inputs.empty() || (by_ref && !forms.on_refs)) continue;
        const std::string_view kind = by_ref ? ": ref T," : ": resource,";
        std::string typed =
            absl::StrReplaceAll(absl::StrCat(inputs, ","), {{"indices,", "indices: Tindices,"}, {",", ": T,"}});
        typed.pop_back();
        const bool by_rows = inputs == sparse;
        Op op(
            absl::StrCat(by_ref ? "" : "Resource", by_rows ? "Sparse" : "", "Apply", name),
            absl::StrCat(absl::StrReplaceAll(variables, {{",", kind}}), kind, typed, by_ref ? "-> out: ref T" : "->"));
        op.Type("T", forms.types).With(Updates(inputs.ends_with("delta") ? "delta" : "grad", formulas));
        if (by_rows) op.Type("Tindices", kIndexTypes).With(TakesOneRowEach);
        for (const auto& [attr, fallback] : attrs) op.Optional(attr, fallback);
        [[maybe_unused]] const RegisteredOp registered = op;
      }
    }
  }
};

Expr Squared(Expr x) { return x * x; }

// Moves an average a little towards a value.
Expr Towards(Expr average, Expr value, Expr decay) { return average + (value - average) * (1 - decay); }

const Descent kGradientDescent("GradientDescent", "var", "alpha, delta", "",
                               {{"var", [](Elements x, const Node&) { return x("var") - x("alpha") * x("delta"); }}});

const Descent kMomentum("Momentum", "var, accum", "lr, grad, momentum", "lr, grad, indices, momentum",
                        {{"accum", [](Elements x, const Node&) { return x("accum") * x("momentum") + x("grad"); }},
                         {"var",
                          [](Elements x, const Node& node) {
                            const Expr step =
                                node.attr<bool>("use_nesterov") ? x("grad") + x("accum") * x("momentum") : x("accum");
                            return x("var") - x("lr") * step;
                          }}},
                        {{"use_nesterov", false}});

// Keras keeps the steps in `accum`, and not the gradients.
Expr KerasVelocity(Elements x, const Node&) { return x("accum") * x("momentum") - x("grad") * x("lr"); }

const Descent kKerasMomentum("KerasMomentum", "var, accum", "lr, grad, momentum", "lr, grad, indices, momentum",
                             {{"accum", KerasVelocity},
                              {"var",
                               [](Elements x, const Node& node) {
                                 return x("var") +
                                        (node.attr<bool>("use_nesterov") ? KerasVelocity(x, node) : x("accum"));
                               }}},
                             {{"use_nesterov", false}}, {.on_refs = false});

std::vector<Formula> Adagrad(bool has_epsilon) {
  return {{"accum",
           [](Elements x, const Node& node) {
             return x("accum") + (node.attr<bool>("update_slots") ? Squared(x("grad")) : 0);
           }},
          {"var", [has_epsilon](Elements x, const Node&) {
             const Expr root = Sqrt(x("accum"));
             return x("var") - x("lr") * x("grad") / (has_epsilon ? root + x("epsilon") : root);
           }}};
}

const Descent kAdagrad("Adagrad", "var, accum", "lr, grad", "lr, grad, indices", Adagrad(false),
                       {{"update_slots", true}});
const Descent kAdagradV2("AdagradV2", "var, accum", "lr, epsilon, grad", "lr, epsilon, grad, indices", Adagrad(true),
                         {{"update_slots", true}});

// Moves `x` towards zero by `amount`, and no further.
Expr Shrunk(Expr x, Expr amount) { return x - Max(Min(x, amount), -amount); }

Expr ProximalStep(Elements x, Expr rate, Expr grad) {
  return Shrunk(x("var") - rate * grad, rate * Max(x("l1"), 0)) / (1 + x("l2") * rate);
}

// The dense and the sparse op have different names for the gradient.
const Descent kProximalDescent("ProximalGradientDescent", "var", "alpha, l1, l2, delta", "",
                               {{"var",
                                 [](Elements x, const Node&) { return ProximalStep(x, x("alpha"), x("delta")); }}},
                               {}, {.types = kFloats});
const Descent kSparseProximalDescent("ProximalGradientDescent", "var", "", "alpha, l1, l2, grad, indices",
                                     {{"var",
                                       [](Elements x, const Node&) { return ProximalStep(x, x("alpha"), x("grad")); }}},
                                     {}, {.types = kFloats});

const Descent kProximalAdagrad(
    "ProximalAdagrad", "var, accum", "lr, l1, l2, grad", "lr, l1, l2, grad, indices",
    {{"accum", [](Elements x, const Node&) { return x("accum") + Squared(x("grad")); }},
     {"var", [](Elements x, const Node&) { return ProximalStep(x, x("lr") / Sqrt(x("accum")), x("grad")); }}},
    {}, {.types = kFloats});

std::vector<Formula> Ftrl(bool shrinks) {
  const auto scaled = [](const Node& node) { return node.attr<bool>("multiply_linear_by_lr"); };
  const auto power = [](Elements x, Expr accum) { return Pow(accum, -x("lr_power")); };
  return {{"linear",
           [=](Elements x, const Node& node) {
             const Expr grad = shrinks ? x("grad") + 2 * x("l2_shrinkage") * x("var") : x("grad");
             const Expr growth = power(x, x("accum") + Squared(x("grad"))) - power(x, x("accum"));
             return x("linear") +
                    (scaled(node) ? grad * x("lr") - growth * x("var") : grad - growth / x("lr") * x("var"));
           }},
          {"accum", [](Elements x, const Node&) { return x("accum") + Squared(x("grad")); }},
          {"var", [=](Elements x, const Node& node) {
             const Expr pull = Shrunk(x("linear"), scaled(node) ? x("l1") * x("lr") : x("l1"));
             const Expr weight = power(x, x("accum"));
             const Expr stiffness = scaled(node) ? weight + 2 * x("l2") * x("lr") : weight / x("lr") + 2 * x("l2");
             return Select(pull == 0, pull, -pull / stiffness);
           }}};
}

const Descent kFtrl("Ftrl", "var, accum, linear", "grad, lr, l1, l2, lr_power", "grad, indices, lr, l1, l2, lr_power",
                    Ftrl(false), {{"multiply_linear_by_lr", false}}, {.types = kFloats});
const Descent kFtrlV2("FtrlV2", "var, accum, linear", "grad, lr, l1, l2, l2_shrinkage, lr_power",
                      "grad, indices, lr, l1, l2, l2_shrinkage, lr_power", Ftrl(true),
                      {{"multiply_linear_by_lr", false}}, {.types = kFloats});

Expr AdadeltaStep(Elements x) {
  return Sqrt(x("accum_update") + x("epsilon")) / Sqrt(x("accum") + x("epsilon")) * x("grad");
}

const Descent kAdadelta(
    "Adadelta", "var, accum, accum_update", "lr, rho, epsilon, grad", "lr, rho, epsilon, grad, indices",
    {{"accum", [](Elements x, const Node&) { return Towards(x("accum"), Squared(x("grad")), x("rho")); }},
     {"var", [](Elements x, const Node&) { return x("var") - x("lr") * AdadeltaStep(x); }},
     {"accum_update",
      [](Elements x, const Node&) { return Towards(x("accum_update"), Squared(AdadeltaStep(x)), x("rho")); }}});

std::vector<Formula> RmsProp(bool centered) {
  std::vector<Formula> formulas = {
      {"ms", [](Elements x, const Node&) { return Towards(x("ms"), Squared(x("grad")), x("rho")); }},
      {"mom",
       [centered](Elements x, const Node&) {
         const Expr spread = centered ? x("ms") - Squared(x("mg")) : x("ms");
         return x("mom") * x("momentum") + x("lr") * x("grad") / Sqrt(spread + x("epsilon"));
       }},
      {"var", [](Elements x, const Node&) { return x("var") - x("mom"); }}};
  if (centered)
    formulas.insert(formulas.begin(),
                    {"mg", [](Elements x, const Node&) { return Towards(x("mg"), x("grad"), x("rho")); }});
  return formulas;
}

const Descent kRmsProp("RMSProp", "var, ms, mom", "lr, rho, momentum, epsilon, grad",
                       "lr, rho, momentum, epsilon, grad, indices", RmsProp(false));
const Descent kCenteredRmsProp("CenteredRMSProp", "var, mg, ms, mom", "lr, rho, momentum, epsilon, grad",
                               "lr, rho, momentum, epsilon, grad, indices", RmsProp(true));

Expr AdamMean(Elements x, const Node&) { return Towards(x("m"), x("grad"), x("beta1")); }
Expr AdamSquares(Elements x, const Node&) { return Towards(x("v"), Squared(x("grad")), x("beta2")); }

Expr AdamStep(Elements x, Expr mean, Expr squares) {
  const Expr rate = x("lr") * Sqrt(1 - x("beta2_power")) / (1 - x("beta1_power"));
  return x("var") - mean * rate / (Sqrt(squares) + x("epsilon"));
}

constexpr std::string_view kAdamInputs = "beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad";

const Descent kAdam("Adam", "var, m, v", kAdamInputs, "",
                    {{"m", AdamMean},
                     {"v", AdamSquares},
                     {"var",
                      [](Elements x, const Node& node) {
                        return AdamStep(x, node.attr<bool>("use_nesterov") ? AdamMean(x, node) : x("m"), x("v"));
                      }}},
                    {{"use_nesterov", false}});

const Descent kAmsgrad("AdamWithAmsgrad", "var, m, v, vhat", kAdamInputs, "",
                       {{"m", AdamMean},
                        {"v", AdamSquares},
                        {"vhat", [](Elements x, const Node&) { return Max(x("vhat"), x("v")); }},
                        {"var", [](Elements x, const Node&) { return AdamStep(x, x("m"), x("vhat")); }}},
                       {}, {.types = kFloats, .on_refs = false});

const Descent kAdaMax("AdaMax", "var, m, v", "beta1_power, lr, beta1, beta2, epsilon, grad", "",
                      {{"m", AdamMean},
                       {"v", [](Elements x, const Node&) { return Max(x("beta2") * x("v"), Abs(x("grad"))); }},
                       {"var",
                        [](Elements x, const Node&) {
                          return x("var") - x("lr") / (1 - x("beta1_power")) * (x("m") / (x("v") + x("epsilon")));
                        }}},
                      {}, {.types = kFloats});

}  // namespace
}  // namespace hr::ops
