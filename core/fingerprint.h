// Hashes whose values are fixed for ever. Trained weights are indexed by them, so they match TensorFlow's bit for bit.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hr {

// FarmHash's 64-bit fingerprint.
uint64_t Fingerprint64(std::string_view bytes);

// The fingerprint of a pair, from those of its parts. The order matters.
uint64_t FingerprintCat64(uint64_t first, uint64_t second);

// SipHash-2-4.
uint64_t StrongHash(std::array<uint64_t, 2> key, std::string_view bytes);

// MurmurHash64A, with TensorFlow's seed.
uint64_t MurmurHash64(std::string_view bytes);

}  // namespace hr
