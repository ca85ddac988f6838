#include "core/fingerprint.h"

#include <limits>

#include "tests/support.h"

namespace hr {
namespace {

TEST(Fingerprint, ChainsAsInAHashedCross) {
  const uint64_t hash = FingerprintCat64(FingerprintCat64(0xDECAFCAFFE, Fingerprint64("a")), Fingerprint64("b"));
  EXPECT_EQ(hash % std::numeric_limits<int64_t>::max(), 5527121959452899179U);
}

TEST(StrongHash, GivesTheExampleOfTheSipHashPaper) {
  const std::string_view message("\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e", 15);
  EXPECT_EQ(StrongHash({0x0706050403020100, 0x0F0E0D0C0B0A0908}, message), 0xA129CA6149BE45E5);
}

}  // namespace
}  // namespace hr
