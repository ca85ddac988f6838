// One step of each optimizer, as formulas over a variable, its slots and its gradient.
#include <string>

#include "absl/strings/str_replace.h"
#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/updates.h"

namespace hr::ops {
namespace {

// Registers ApplyNAME and ResourceApplyNAME. If there are `sparse` inputs, so it does SparseApplyNAME and
// ResourceSparseApplyNAME. Inputs without a type have type T.
struct Descent {
  Descent(std::string_view name, std::string_view variables, std::string_view dense, std::string_view sparse,
          const std::vector<Formula>& formulas, const Attrs& attrs = {}) noexcept {
    for (const std::string_view inputs : {dense, sparse}) {
      for (const bool by_ref : {true, false}) {
        if (inputs.empty()) continue;
        const std::string_view kind = by_ref ? ": ref T," : ": resource,";
        std::string typed =
            absl::StrReplaceAll(absl::StrCat(inputs, ","), {{"indices,", "indices: Tindices,"}, {",", ": T,"}});
        typed.pop_back();
        const bool by_rows = inputs == sparse;
        Op op(
            absl::StrCat(by_ref ? "" : "Resource", by_rows ? "Sparse" : "", "Apply", name),
            absl::StrCat(absl::StrReplaceAll(variables, {{",", kind}}), kind, typed, by_ref ? "-> out: ref T" : "->"));
        op.Type("T", kInexact).With(Updates(inputs.ends_with("delta") ? "delta" : "grad", formulas));
        if (by_rows) op.Type("Tindices", kIndexTypes);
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

const Descent kAdagrad("Adagrad", "var, accum", "lr, grad", "lr, grad, indices",
                       {{"accum",
                         [](Elements x, const Node& node) {
                           return x("accum") + (node.attr<bool>("update_slots") ? Squared(x("grad")) : 0);
                         }},
                        {"var",
                         [](Elements x, const Node&) { return x("var") - x("lr") * x("grad") / Sqrt(x("accum")); }}},
                       {{"update_slots", true}});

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

const Descent kAdam("Adam", "var, m, v", "beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad", "",
                    {{"m", [](Elements x, const Node&) { return Towards(x("m"), x("grad"), x("beta1")); }},
                     {"v", [](Elements x, const Node&) { return Towards(x("v"), Squared(x("grad")), x("beta2")); }},
                     {"var",
                      [](Elements x, const Node& node) {
                        const Expr rate = x("lr") * Sqrt(1 - x("beta2_power")) / (1 - x("beta1_power"));
                        const Expr mean =
                            node.attr<bool>("use_nesterov") ? Towards(x("m"), x("grad"), x("beta1")) : x("m");
                        return x("var") - mean * rate / (Sqrt(x("v")) + x("epsilon"));
                      }}},
                    {{"use_nesterov", false}});

}  // namespace
}  // namespace hr::ops
