// Products, in the terms of the libraries that compute them on a GPU. Run() says what each one means: it is what the
// virtual device does, and what a GPU falls back on if the library declines. Each comment ends with the arguments.
#pragma once

#include "core/precision.h"
#include "ops/gpu/row_kernels.h"

namespace hr::gpu {

template <class T>
HR_ANYWHERE T Rounded(T x, Precision precision) {
  if constexpr (kSame<T, float>) {
    if (precision == Precision::kFloat16) return Widen(ToHalf(x));
    if (precision == Precision::kBfloat16) return Widen(ToBfloat16(x));
    if (precision == Precision::kTf32 && x == x) return BitCast<float>((BitCast<unsigned>(x) + 0x1000) & ~0x1FFFU);
  }
  return x;
}

// A sum of products. Blocks of terms keep its error small.
template <class T>
struct Dot {
  HR_ANYWHERE void Add(const T* x, int64_t x_step, const T* y, int64_t y_step, int64_t count) {
    constexpr int64_t kBlock = 128;
    for (int64_t i = 0; i < count;) {
      T part = 0;
      for (const int64_t end = i + kBlock < count ? i + kBlock : count; i < end; ++i, x += x_step, y += y_step) {
        part = scalar::Add(part, precision == Precision::kFloat32
                                     ? scalar::Mul(*x, *y)
                                     : scalar::Mul(Rounded(*x, precision), Rounded(*y, precision)));
      }
      total = scalar::Add(total, part);
    }
  }

  Precision precision;
  T total = 0;
};

// D = relu(op(A) op(B) + bias) as cuBLASLt has it: matrices are column-major, D is m x n with a leading dimension of m,
// and the bias has an element for each of its rows. No size is 0. (A, B, bias or null, D)
struct Product {
  using Types = Numbers;

  struct Matrix {
    bool operator==(const Matrix&) const = default;

    bool transposed;
    int64_t rows, columns;  // as it is stored, with a leading dimension of `rows`
    int64_t batch_stride;   // 0 if all products share it
  };

  HR_ANYWHERE int64_t count() const { return batch * n * m; }
  bool operator==(const Product&) const = default;

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t row = item % m, column = item / m % n, matrix = item / m / n;
    Dot<T> dot = {precision};
    dot.Add(args.at<T>(0) + matrix * a.batch_stride + (a.transposed ? row * a.rows : row), a.transposed ? 1 : a.rows,
            args.at<T>(1) + matrix * b.batch_stride + (b.transposed ? column : column * b.rows),
            b.transposed ? b.rows : 1, k);
    const T sum = bias ? scalar::Add(dot.total, args.at<T>(2)[row]) : dot.total;
    args.at<T>(3)[item] = relu ? scalar::Max(sum, T(0)) : sum;
  }

  DType dtype;
  Precision precision;
  bool bias, relu;  // only for float
  int64_t batch, m, n, k;
  Matrix a, b;
};

// softmax(scale * Q K^T + mask) V, for [batch, heads, queries or keys, depth]. The mask is [batch or 1, heads or 1,
// queries or 1, keys]. cuDNN takes only the half precisions. (Q, K, V, mask or null, result)
struct Attention {
  using Types = Among<float>;

  HR_ANYWHERE int64_t count() const { return batch * heads * queries * depth; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t row = item / depth, matrix = row / queries;
    const T *k = args.at<T>(1) + matrix * keys * depth, *v = args.at<T>(2) + matrix * keys * depth + item % depth;
    const int64_t mask =
        matrix / heads * mask_strides[0] + matrix % heads * mask_strides[1] + row % queries * mask_strides[2];
    T top = Lowest<T>(), total = 0, mixed = 0;
    for (int64_t key = 0; key < keys; ++key) {
      Dot<T> dot = {precision};
      dot.Add(args.at<T>(0) + row * depth, 1, k + key * depth, 1, depth);
      const T score = dot.total * scale + (masked ? args.at<T>(3)[mask + key] : 0), next = scalar::Max(top, score);
      const T fading = scalar::Exp(top - next), weight = scalar::Exp(score - next);
      total = total * fading + weight;
      mixed = mixed * fading + weight * Rounded(v[key * depth], precision);
      top = next;
    }
    args.at<T>(4)[item] = mixed / total;
  }

  DType dtype = kFloat;
  Precision precision;
  bool masked;
  float scale;
  int64_t batch, heads, queries, keys, depth;
  int64_t mask_strides[3];  // along the batch, the heads and the queries; 0 where it is broadcast
};

}  // namespace hr::gpu
