#include <atomic>
#include <thread>

#include "core/device_name.h"
#include "core/io/literal.h"
#include "core/near_miss.h"
#include "core/thread_pool.h"
#include "tests/support.h"

namespace hr::test {
namespace {

using testing::HasSubstr;

TEST(Shape, CountsWhatIsKnown) {
  EXPECT_EQ(Shape({2, 3}).num_elements(), 6);
  EXPECT_EQ(Shape({2, -1}).num_elements(), -1);
  EXPECT_EQ(Shape({0, -1}).num_elements(), 0);
  EXPECT_EQ(Shape::Unknown().num_elements(), -1);
  EXPECT_EQ(Shape({int64_t{1} << 40, int64_t{1} << 40}).num_elements(), std::numeric_limits<int64_t>::max());
}

TEST(Shape, MergesAndBroadcasts) {
  EXPECT_EQ(Merge({2, -1}, {-1, 3}), Shape({2, 3}));
  EXPECT_EQ(Merge(Shape::Unknown(), {4}), Shape({4}));
  EXPECT_EQ(Merge({2}, {3}), std::nullopt);
  EXPECT_EQ(Broadcast({-1, 1, -1}, {5, 3}), Shape({-1, 5, 3}));
  EXPECT_EQ(Broadcast({-1}, {1}), Shape({-1}));
  EXPECT_EQ(Broadcast({0}, {2}), std::nullopt);
}

TEST(Tensor, RefusesMoreThanTheMachineHas) {
  EXPECT_THAT(ErrorOf(Tensor::Allocate(kFloat, {1 << 24, 1 << 24})), HasSubstr("needs 1 PiB"));
  EXPECT_THAT(ErrorOf(Tensor::Allocate(kFloat, {-1})), HasSubstr("shape [?]"));
}

TEST(Tensor, ViewsShareAndClonesDoNot) {
  const Tensor whole = Tensor::Of<std::string>({3}, {"a", "b", "c"});
  const Tensor view = whole.View({2}, 1), clone = Must(view.Clone());
  whole.data<std::string>()[2] = "d";
  EXPECT_EQ(Text(view), R"(string[2] ["b", "d"])");
  EXPECT_EQ(Text(clone), R"(string[2] ["b", "c"])");
}

TEST(Tensor, PreviewStaysShort) {
  EXPECT_EQ(Filled({100}, 0.1f).Preview(), "[0.1, 0.1, 0.1, ..., 0.1, 0.1, 0.1]");
  EXPECT_LT(Filled({9, 9, 9, 9, 9}, 1).Preview().size(), 300);
  EXPECT_EQ(Filled({2, 0}, 1).Preview(), "[[], []]");
}

TEST(Literal, ReadsPythonAndJson) {
  EXPECT_EQ(Text(Must(ParseLiteral(" [[1, 2.5], [nan,-inf],]", kFloat))), "float32[2, 2] [[1, 2.5], [nan, -inf]]");
  EXPECT_EQ(Text(Must(ParseLiteral("[True false]", kBool))), "bool[2] [true, false]");
  EXPECT_EQ(Text(Must(ParseLiteral("18446744073709551615", kUint64))), "uint64[] 18446744073709551615");
  EXPECT_EQ(Text(Must(ParseLiteral("[1e-1-2e+0j, 3j]", kComplex64))), "complex64[2] [0.1-2j, 0+3j]");
  EXPECT_EQ(Text(Must(ParseLiteral(R"(['a, b', "\x00"])", kString))), R"(string[2] ["a, b", "\x00"])");
  EXPECT_EQ(Text(Must(ParseLiteral("[[]]", kHalf))), "float16[1, 0] [[]]");
  EXPECT_EQ(Text(Must(ParseLiteral("[1, 2.0]", kUnknownType))), "float32[2] [1, 2]");
}

TEST(Literal, SaysWhatIsWrong) {
  EXPECT_THAT(ErrorOf(ParseLiteral("[[1], [2, 3]]", kInt32)), HasSubstr("differ in length"));
  EXPECT_THAT(ErrorOf(ParseLiteral("[1, [2]]", kInt32)), HasSubstr("different depths"));
  EXPECT_THAT(ErrorOf(ParseLiteral("[[], 2]", kInt32)), HasSubstr("different depths"));
  EXPECT_THAT(ErrorOf(ParseLiteral("[1, 2", kInt32)), HasSubstr("']' is missing"));
  EXPECT_THAT(ErrorOf(ParseLiteral("1,2", kInt32)), HasSubstr("[brackets]"));
  EXPECT_THAT(ErrorOf(ParseLiteral("1.5", kInt32)), HasSubstr("not a value of type int32"));
  EXPECT_THAT(ErrorOf(ParseLiteral("256", kUint8)), HasSubstr("not a value of type uint8"));
  EXPECT_THAT(ErrorOf(ParseLiteral(std::string(100'000, '['), kFloat)), HasSubstr("too deeply"));
}

TEST(NearMiss, FindsTyposAndLostScopes) {
  const std::vector<std::string_view> names = {"logits", "import/input", "dense_1/MatMul"};
  EXPECT_EQ(NearMiss("logit", names), "logits");
  EXPECT_EQ(NearMiss("lgoits", names), "logits");
  EXPECT_EQ(NearMiss("input", names), "import/input");
  EXPECT_EQ(NearMiss("dense/matmul", names), "dense_1/MatMul");
  EXPECT_EQ(NearMiss("softmax", names), "");
}

TEST(DeviceName, AcceptsEverySpelling) {
  const DeviceName cpu = Must(DeviceName::Parse("/job:localhost/replica:0/task:0/device:CPU:0"));
  for (const char* name : {"", "/cpu:0", "CPU:0", "/device:CPU:*", "/device:CPU", "/job:localhost/task:0"}) {
    EXPECT_TRUE(Must(DeviceName::Parse(name)).Accepts(cpu)) << name;
  }
  for (const char* name : {"GPU:0", "/job:ps", "/cpu:1"})
    EXPECT_FALSE(Must(DeviceName::Parse(name)).Accepts(cpu)) << name;
  EXPECT_THAT(ErrorOf(DeviceName::Parse("/cpu:x")), HasSubstr("not a device name"));
}

TEST(ForkJoin, RunsEachTaskOnceWhoeverElseIsCalling) {
  const auto caller = [](int threads) {
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 40);
      std::vector<std::atomic<bool>> busy(threads);
      ForkJoin(std::ssize(runs), threads, [&](int64_t i, int worker) {
        EXPECT_FALSE(busy.at(worker).exchange(true));
        ++runs[i];
        busy[worker] = false;
        return true;
      });
      ASSERT_THAT(runs, testing::Each(1));
    }
  };
  const std::jthread a(caller, 2), b(caller, 5), c(caller, 1);
}

TEST(ForkJoin, WakesItsWorkers) {
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::atomic<int> arrived = 0;
    ForkJoin(3, 3, [&](int64_t, int) {
      for (++arrived; arrived < 3;) std::this_thread::yield();
      return true;
    });
    EXPECT_EQ(arrived, 3);
  }
}

}  // namespace
}  // namespace hr::test
