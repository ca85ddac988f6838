#include "ops/cpu/lstm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/cpu/gemm.h"
#include "ops/cpu/loops.h"

namespace hr::cpu {
namespace {

// The inputs of both kernels, and then those of the backward one alone.
enum Input : uint8_t { kLength, kX, kCsPrev, kHPrev, kW, kWci, kWcf, kWco, kB };
constexpr int kResults = 9, kCsGrad = 16, kHGrad = 17;
// What each step gives, in the order of the forward kernel's outputs.
enum Result : uint8_t { kI, kCs, kF, kO, kCi, kCo, kH };

// What the two directions have in common.
struct Lstm {
  Lstm(const NodeContext& c, GateOrder order)
      : steps(c.input(kX)[0]),
        batch(c.input(kX)[1]),
        inputs(c.input(kX)[2]),
        cells(c.input(kCsPrev)[1]),
        order(order),
        peephole(c.attr<bool>("use_peephole")) {}

  // Multiplies one step's rows by the weights, which are [inputs + cells, 4 * cells], or by their transpose.
  absl::StatusOr<Gemm> Product(PrepareContext& c, bool transposed) const {
    const int64_t depth = transposed ? 4 * cells : inputs + cells, columns = transposed ? inputs + cells : 4 * cells;
    GemmLayout layout = {.rows = batch,
                         .segments = {{0, depth}},
                         .right_input = kW,
                         .right_row_stride = transposed ? 1 : 4 * cells,
                         .right_column_stride = transposed ? 4 * cells : 1,
                         .columns = columns,
                         .output_stride = columns};
    layout.row_starts.Add(batch, {depth});
    return Gemm::Prepare(c, std::move(layout));
  }

  absl::StatusOr<int64_t> Length(const RunContext& run) const {
    const int64_t length = *run.input<int64_t>(kLength);
    HR_REQUIRE(length >= 0 && length <= steps, "'seq_len_max' is ", length, ", but 'x' has ", steps, " steps");
    return length;
  }

  // A row is one example at one step. This gives a state as it was before that step.
  const float* Before(const float* first, const float* all, int64_t row) const {
    return row < batch ? first + row * cells : all + (row - batch) * cells;
  }

  int64_t steps, batch, inputs, cells;
  GateOrder order;
  bool peephole;
};

struct Forward : Lstm {
  void Activate(const RunContext& run, int64_t row, const float* products) const {
    const auto result = [&](Result which) { return run.output<float>(which) + row * cells; };
    const auto gate = [&](Result which, int place, float bias, const float* state, Input weights, Loop activation) {
      const float *sums = products + place * cells, *biases = run.input<float>(kB) + place * cells;
      float* out = result(which);
      for (int64_t k = 0; k < cells; ++k) out[k] = sums[k] + biases[k] + bias;
      if (peephole && state != nullptr) {
        const float* peep = run.input<float>(weights);
        for (int64_t k = 0; k < cells; ++k) out[k] += state[k] * peep[k];
      }
      activation(out, nullptr, nullptr, out, cells, 0);
      return out;
    };
    const float* before = Before(run.input<float>(kCsPrev), run.output<float>(kCs), row);
    const float* i = gate(kI, 0, 0, before, kWci, sigmoid);
    const float* f = gate(kF, order.forget, forget_bias, before, kWcf, sigmoid);
    const float* ci = gate(kCi, order.candidate, 0, nullptr, kWci, tanh);
    float *cs = result(kCs), *co = result(kCo), *h = result(kH);
    for (int64_t k = 0; k < cells; ++k) cs[k] = ci[k] * i[k] + f[k] * before[k];
    for (int64_t k = 0; clip > 0 && k < cells; ++k) cs[k] = std::clamp(cs[k], -clip, clip);
    tanh(cs, nullptr, nullptr, co, cells, 0);
    const float* o = gate(kO, 3, 0, cs, kWco, sigmoid);
    for (int64_t k = 0; k < cells; ++k) h[k] = o[k] * co[k];
  }

  float forget_bias;
  float clip;
  Loop sigmoid = FindSimdLoop(Fn::kSigmoid, kFloat);
  Loop tanh = FindSimdLoop(Fn::kTanh, kFloat);
};

// Writes a row's gates' gradients. `state` comes with what the next step owes this one's cells, and leaves with what
// this one owes those of the step before. `recurrent` is the same for the output.
void Differentiate(const Lstm& lstm, const RunContext& run, int64_t row, const float* recurrent, float* state,
                   float* gates) {
  const int64_t cells = lstm.cells;
  const auto given = [&](int input) { return run.input<float>(input) + row * cells; };
  const float *i = given(kResults + kI), *f = given(kResults + kF), *o = given(kResults + kO);
  const float *ci = given(kResults + kCi), *co = given(kResults + kCo);
  const float *cs_grad = given(kCsGrad), *h_grad = given(kHGrad);
  const float* before = lstm.Before(run.input<float>(kCsPrev), run.input<float>(kResults + kCs), row);
  const auto peep = [&](Input weights, int64_t k, float grad) {
    return lstm.peephole ? grad * run.input<float>(weights)[k] : 0;
  };
  for (int64_t k = 0; k < cells; ++k) {
    const float dh = h_grad[k] + recurrent[k], d_o = o[k] * (1 - o[k]) * dh * co[k];
    const float dcs = (1 - co[k] * co[k]) * dh * o[k] + (cs_grad[k] + state[k]) + peep(kWco, k, d_o);
    const float di = i[k] * (1 - i[k]) * dcs * ci[k], df = f[k] * (1 - f[k]) * dcs * before[k];
    gates[k] = di;
    gates[lstm.order.candidate * cells + k] = (1 - ci[k] * ci[k]) * dcs * i[k];
    gates[lstm.order.forget * cells + k] = df;
    gates[3 * cells + k] = d_o;
    state[k] = dcs * f[k] + peep(kWci, k, di) + peep(kWcf, k, df);
  }
}

}  // namespace

absl::StatusOr<Kernel> PrepareLstm(PrepareContext& c, GateOrder order, float forget_bias) {
  const Forward lstm = {{c, order}, forget_bias, c.attr<float>("cell_clip")};
  HR_ASSIGN_OR_RETURN(Gemm gemm, lstm.Product(c, /*transposed=*/false));
  const int64_t width = lstm.inputs + lstm.cells;
  const int64_t joined = c.Reserve(Dim(lstm.batch) * width * sizeof(float));
  const int64_t products = c.Reserve(Dim(lstm.batch) * 4 * lstm.cells * sizeof(float));
  return [=, gemm = std::move(gemm)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const int64_t length, lstm.Length(run));
    const int64_t batch = lstm.batch, cells = lstm.cells;
    for (int64_t first = 0; first < length * batch && !run.Stopped(); first += batch) {
      float* next = run.scratch<float>(joined);
      for (int64_t row = first; row < first + batch; ++row) {
        next = std::copy_n(run.input<float>(kX) + row * lstm.inputs, lstm.inputs, next);
        next = std::copy_n(lstm.Before(run.input<float>(kHPrev), run.output<float>(kH), row), cells, next);
      }
      gemm.Run(run, run.scratch(joined), run.scratch(products));
      run.ParallelFor(batch, 16 * cells, [&](int64_t begin, int64_t end, int) {
        for (int64_t b = begin; b < end; ++b)
          lstm.Activate(run, first + b, run.scratch<float>(products) + b * 4 * cells);
      });
    }
    for (int i = kI; i <= kH; ++i) {
      std::fill(run.output<float>(i) + length * batch * cells, run.output<float>(i) + lstm.steps * batch * cells, 0);
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareLstmBackward(PrepareContext& c, GateOrder order) {
  const Lstm lstm(c, order);
  HR_ASSIGN_OR_RETURN(Gemm gemm, lstm.Product(c, /*transposed=*/true));
  const int64_t joined = c.Reserve(Dim(lstm.batch) * (lstm.inputs + lstm.cells) * sizeof(float));
  std::array<int64_t, 4> counts = {};
  for (int i = 0; i < 4; ++i) counts[i] = c.output(i).num_elements();
  return [=, gemm = std::move(gemm)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const int64_t length, lstm.Length(run));
    for (int i = 0; i < 4; ++i) std::fill_n(run.output<float>(i), counts[i], 0);
    const int64_t batch = lstm.batch, inputs = lstm.inputs, cells = lstm.cells;
    float *dx = run.output<float>(0), *dcs = run.output<float>(1), *dh = run.output<float>(2);
    for (int64_t first = (length - 1) * batch; first >= 0 && !run.Stopped(); first -= batch) {
      float* gates = run.output<float>(3) + first * 4 * cells;
      run.ParallelFor(batch, 16 * cells, [&](int64_t begin, int64_t end, int) {
        for (int64_t b = begin; b < end; ++b)
          Differentiate(lstm, run, first + b, dh + b * cells, dcs + b * cells, gates + b * 4 * cells);
      });
      gemm.Run(run, gates, run.scratch(joined));
      for (int64_t b = 0; b < batch; ++b) {
        const float* row = run.scratch<float>(joined) + b * (inputs + cells);
        std::copy_n(row, inputs, dx + (first + b) * inputs);
        std::copy_n(row + inputs, cells, dh + b * cells);
      }
    }
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
