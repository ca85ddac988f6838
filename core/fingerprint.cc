#include "core/fingerprint.h"

#include <bit>
#include <cstring>
#include <utility>

#include "core/io/coding.h"

namespace hr {
namespace {

constexpr uint64_t kPrime0 = 0xC3A5C85C97CB3127;
constexpr uint64_t kPrime1 = 0xB492B66FBE98F273;
constexpr uint64_t kPrime2 = 0x9AE16A3B2F90404F;
constexpr uint64_t kMurmurFactor = 0xC6A4A7935BD1E995;

uint64_t Word(std::string_view bytes, size_t offset) { return FixedAt<uint64_t>(bytes, offset); }

// The bytes after the last whole word, as a number.
uint64_t Leftover(std::string_view bytes) {
  uint64_t number = 0;
  if (const size_t count = bytes.size() % 8; count > 0) std::memcpy(&number, &bytes[bytes.size() - count], count);
  return number;
}

uint64_t Fold(uint64_t x) { return x ^ x >> 47; }

uint64_t Mix(uint64_t u, uint64_t v, uint64_t factor) { return Fold((v ^ Fold((u ^ v) * factor)) * factor) * factor; }

// Up to 16 bytes.
uint64_t ShortFingerprint(std::string_view bytes) {
  const size_t size = bytes.size();
  const uint64_t factor = kPrime2 + 2 * size;
  if (size >= 8) {
    const uint64_t head = Word(bytes, 0) + kPrime2, tail = Word(bytes, size - 8);
    return Mix(std::rotr(tail, 37) * factor + head, (std::rotr(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) {
    return Mix(size + (uint64_t{FixedAt<uint32_t>(bytes, 0)} << 3), FixedAt<uint32_t>(bytes, size - 4), factor);
  }
  if (size == 0) return kPrime2;
  const auto byte = [&](size_t i) -> uint64_t { return static_cast<uint8_t>(bytes[i]); };
  return Fold((byte(0) + (byte(size / 2) << 8)) * kPrime2 ^ (size + (byte(size - 1) << 2)) * kPrime0) * kPrime2;
}

// From 17 to 64 bytes: the outer 16 at each end, and then the inner ones.
uint64_t MediumFingerprint(std::string_view bytes) {
  const size_t size = bytes.size();
  const uint64_t factor = kPrime2 + 2 * size;
  const auto round = [&](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t salt) {
    const uint64_t sum = std::rotr(a + b, 43) + std::rotr(c, 30) + d;
    return std::pair(sum, Mix(sum, a + std::rotr(b + salt, 18) + c, factor));
  };
  const uint64_t head = Word(bytes, 0) * (size <= 32 ? kPrime1 : kPrime2);
  const auto [sum, outer] =
      round(head, Word(bytes, 8), Word(bytes, size - 8) * factor, Word(bytes, size - 16) * kPrime2, kPrime2);
  if (size <= 32) return outer;
  return round(Word(bytes, 16) * factor, Word(bytes, 24), (sum + Word(bytes, size - 32)) * factor,
               (outer + Word(bytes, size - 24)) * factor, head)
      .second;
}

// The state for longer strings, which takes in blocks of 64 bytes.
class Farm {
 public:
  explicit Farm(uint64_t first_word) : x_(kSeed * kPrime2 + first_word) {}

  void Absorb(std::string_view block, uint64_t factor = kPrime1, uint64_t weight = 1) {
    x_ = std::rotr(x_ + y_ + v_[0] + Word(block, 8), 37) * factor ^ w_[1] * weight;
    y_ = std::rotr(y_ + v_[1] + Word(block, 48), 42) * factor + v_[0] * weight + Word(block, 40);
    z_ = std::rotr(z_ + w_[0], 33) * factor;
    v_ = Half(block, v_[1] * factor, x_ + w_[0]);
    w_ = Half(block.substr(32), z_ + w_[1], y_ + Word(block, 16));
    std::swap(x_, z_);
  }

  // The last block may overlap the one before it.
  uint64_t Finish(std::string_view bytes) {
    const uint64_t factor = kPrime1 + 2 * (z_ & 0xFF);
    w_[0] += (bytes.size() - 1) % 64;
    v_[0] += w_[0];
    w_[0] += v_[0];
    Absorb(bytes.substr(bytes.size() - 64), factor, 9);
    return Mix(Mix(v_[0], w_[0], factor) + Fold(y_) * kPrime0 + z_, Mix(v_[1], w_[1], factor) + x_, factor);
  }

 private:
  using Pair = std::array<uint64_t, 2>;
  static constexpr uint64_t kSeed = 81;

  static Pair Half(std::string_view block, uint64_t a, uint64_t b) {
    const uint64_t one = a + Word(block, 0), three = one + Word(block, 8) + Word(block, 16), last = Word(block, 24);
    return {three + last, std::rotr(b + one + last, 21) + std::rotr(three, 44) + one};
  }

  uint64_t x_;
  uint64_t y_ = kSeed * kPrime1 + 113;
  uint64_t z_ = Fold(y_ * kPrime2 + 113) * kPrime2;
  Pair v_ = {};
  Pair w_ = {};
};

void SipRounds(std::array<uint64_t, 4>& v, int rounds) {
  const auto step = [&](int sum, int other, int turn) {
    v[sum] += v[other];
    v[other] = std::rotl(v[other], turn) ^ v[sum];
  };
  for (int i = 0; i < rounds; ++i) {
    step(0, 1, 13);
    step(2, 3, 16);
    v[0] = std::rotl(v[0], 32);
    step(0, 3, 21);
    step(2, 1, 17);
    v[2] = std::rotl(v[2], 32);
  }
}

uint64_t MurmurStep(uint64_t hash, uint64_t word) {
  return (hash ^ Fold(word * kMurmurFactor) * kMurmurFactor) * kMurmurFactor;
}

uint64_t MurmurFinish(uint64_t hash) { return Fold(Fold(hash) * kMurmurFactor); }

}  // namespace

uint64_t Fingerprint64(std::string_view bytes) {
  if (bytes.size() <= 16) return ShortFingerprint(bytes);
  if (bytes.size() <= 64) return MediumFingerprint(bytes);
  Farm farm(Word(bytes, 0));
  for (size_t at = 0; at + 64 < bytes.size(); at += 64) farm.Absorb(bytes.substr(at));
  return farm.Finish(bytes);
}

uint64_t FingerprintCat64(uint64_t first, uint64_t second) {
  return MurmurFinish(MurmurStep(first ^ kMurmurFactor, second));
}

uint64_t StrongHash(std::array<uint64_t, 2> key, std::string_view bytes) {
  std::array<uint64_t, 4> v = {key[0] ^ 0x736F6D6570736575, key[1] ^ 0x646F72616E646F6D, key[0] ^ 0x6C7967656E657261,
                               key[1] ^ 0x7465646279746573};
  const auto absorb = [&](uint64_t word) {
    v[3] ^= word;
    SipRounds(v, 2);
    v[0] ^= word;
  };
  for (size_t at = 0; at + 8 <= bytes.size(); at += 8) absorb(Word(bytes, at));
  absorb(Leftover(bytes) | uint64_t{bytes.size()} << 56);
  v[2] ^= 0xFF;
  SipRounds(v, 4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t MurmurHash64(std::string_view bytes) {
  uint64_t hash = 0xDECAFCAFFE ^ bytes.size() * kMurmurFactor;
  for (size_t at = 0; at + 8 <= bytes.size(); at += 8) hash = MurmurStep(hash, Word(bytes, at));
  if (bytes.size() % 8 > 0) hash = (hash ^ Leftover(bytes)) * kMurmurFactor;
  return MurmurFinish(hash);
}

}  // namespace hr
