// Random numbers by Philox 4x32-10 (Salmon et al., 2011): block n of a stream is a function of the key and of n alone,
// so any thread can make any part. Bits become numbers as in TensorFlow, so the same seeds give the same values.
#pragma once

#include <array>
#include <cstdint>

namespace hr::cpu {

// A place in a stream of blocks of four words.
struct Philox {
  uint64_t key = 0;
  uint64_t stream = 0;
  uint64_t block = 0;

  Philox operator+(uint64_t blocks) const { return {key, stream + (block + blocks < block ? 1 : 0), block + blocks}; }
};

// The functions below work a tile at a time, which is a whole number of vectors on any processor.
inline constexpr int kTileBlocks = 64;
inline constexpr int kTileWords = 4 * kTileBlocks;

// The blocks `from`, `from + stride`, ..., one after another.
void RandomTile(Philox from, uint64_t stride, uint32_t* words);

// These turn a tile of words into as many floats, or half as many doubles. Uniform numbers lie in [0, 1), and have as
// many random bits as the type has after its point, so that adding 1 is exact.
void ToUniform(const uint32_t* words, float* numbers);
void ToUniform(const uint32_t* words, double* numbers);
void ToNormal(const uint32_t* words, float* numbers);
void ToNormal(const uint32_t* words, double* numbers);

// Reads a stream word by word. It is a bit generator for <random>.
class RandomWords {
 public:
  using result_type = uint32_t;

  explicit RandomWords(Philox from) : next_(from) {}

  static constexpr uint32_t min() { return 0; }
  static constexpr uint32_t max() { return UINT32_MAX; }
  uint32_t operator()();
  uint64_t TwoWords();
  double Uniform();

 private:
  Philox next_;
  std::array<uint32_t, 4> words_ = {};
  int used_ = 4;
};

}  // namespace hr::cpu
