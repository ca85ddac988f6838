#include "core/io/checkpoint.h"

#include <snappy.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <thread>

#include "core/io/coding.h"
#include "core/io/file.h"
#include "core/io/table.h"
#include "tests/support.h"
#include "train/saver.h"

namespace hr::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Fails at its nth call, and if it is dying, at all later ones. It also watches that a file has been synced before it
// gets a name, and that the name has been synced before the next is given.
class FaultyDisk : public Disk {
 public:
  FaultyDisk(int nth, bool dying, bool links) : left_(nth), dying_(dying), links_(links) {}

  bool has_failed() const { return left_ < 0; }

  int Create(const std::string& path) override { return Fails() ? -1 : Disk::Create(path); }
  ssize_t Write(int file, std::string_view bytes) override {
    if (Fails()) return -1;
    unsynced_.insert(About(file).st_ino);
    return Disk::Write(file, bytes.substr(0, 100));
  }
  int Sync(int file) override {
    if (Fails()) return -1;
    unsynced_.erase(About(file).st_ino);
    folder_unsynced_ &= !S_ISDIR(About(file).st_mode);
    return 0;
  }
  int Rename(const std::string& from, const std::string& to) override {
    return Fails() ? -1 : Disk::Rename(Publishing(from), to);
  }
  int Link(const std::string& from, const std::string& to) override {
    return Fails() || !links_ ? -1 : Disk::Link(Publishing(from), to);
  }
  int Remove(const std::string& path) override { return Fails() ? -1 : Disk::Remove(path); }

 private:
  static struct stat About(int file) {
    struct stat about = {};
    fstat(file, &about);
    return about;
  }
  bool Fails() {
    errno = ENOSPC;
    --left_;
    return left_ == -1 || (dying_ && left_ < 0);
  }
  std::string Publishing(const std::string& path) {
    EXPECT_FALSE(unsynced_.contains(About(OpenFile::ForReading(path).get()).st_ino)) << path;
    EXPECT_FALSE(folder_unsynced_) << path;
    folder_unsynced_ = true;
    return path;
  }

  int left_;
  bool dying_;
  bool links_;
  std::set<ino_t> unsynced_;
  bool folder_unsynced_ = false;
};

class CheckpointTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string Path(const std::string& name) const { return folder_ + "/" + name; }
  std::set<std::string> Files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) names.insert(entry.path().filename());
    return names;
  }

  absl::Status Save(const std::string& name, int version, Disk& disk = Disk::Real()) const {
    const Tensor words = Tensor::Of<std::string>({2}, {"version", std::to_string(version)});
    return WriteCheckpoint(Path(name), {{"numbers", Filled({20 + version % 3}, version)}, {"words", words}}, disk);
  }

  // The version that Save wrote, if all of the checkpoint is of that one.
  absl::StatusOr<int> Version(const std::string& name) const {
    HR_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(Path(name)));
    HR_ASSIGN_OR_RETURN(const Tensor numbers, reader.Read("numbers"));
    HR_ASSIGN_OR_RETURN(const Tensor words, reader.Read("words"));
    const int version = static_cast<int>(*numbers.data<float>());
    EXPECT_TRUE(Identical(numbers, Filled({20 + version % 3}, version)));
    EXPECT_THAT(words.values<std::string>(), ElementsAre("version", std::to_string(version)));
    return version;
  }

  std::string folder_ = testing::TempDir() + "checkpoint-XXXXXX";
};

TEST_F(CheckpointTest, AFaultAtAnyStepLeavesAWholeCheckpoint) {
  for (const auto& [dying, links] : {std::pair(false, false), {false, true}, {true, false}, {true, true}}) {
    std::set<int> seen;
    for (int nth = 0;; ++nth) {
      SCOPED_TRACE(absl::StrCat("call ", nth, dying ? ", dying" : "", links ? "" : ", no links"));
      ASSERT_TRUE(Save("m", 1).ok());
      ASSERT_THAT(Files(), ElementsAre("m.data-00000-of-00001", "m.index"));
      FaultyDisk disk(nth, dying, links);
      const absl::Status status = Save("m", 2, disk);
      const int version = Must(Version("m"));
      if (status.ok()) {
        EXPECT_EQ(version, 2);
      } else {
        EXPECT_THAT(status.ToString(), AllOf(HasSubstr("RESOURCE_EXHAUSTED"), HasSubstr(folder_)));
        EXPECT_TRUE(dying || Files().size() == 2);
        seen.insert(version);
      }
      if (!disk.has_failed()) break;
    }
    EXPECT_THAT(seen, ElementsAre(1, 2));
  }
}

TEST_F(CheckpointTest, SoDoTwoCrashesInARow) {
  for (int first = 0, more = 1; more; ++first) {
    for (int second = 0, again = 1; again; ++second) {
      FaultyDisk sound(1000, false, true);
      FaultyDisk one(first, true, true);
      FaultyDisk two(second, true, true);
      ASSERT_TRUE(Save("m", 1, sound).ok());
      Save("m", 2, one).IgnoreError();
      const int before = Must(Version("m"));
      Save("m", 3, two).IgnoreError();
      ASSERT_THAT(Must(Version("m")), AnyOf(before, 3)) << first << " " << second;
      more = one.has_failed();
      again = two.has_failed();
    }
  }
}

TEST_F(CheckpointTest, TheNextSaveClearsUpAfterACrashUnderAnotherName) {
  for (int nth = 0, more = 1; more; ++nth) {
    FaultyDisk disk(nth, true, true);
    Save("a", 1, disk).IgnoreError();
    more = disk.has_failed();
    ASSERT_TRUE(Save("b", 2).ok());
    EXPECT_EQ(Files().size(), Version("a").ok() ? 4 : 2) << nth;
    ASSERT_TRUE(RemoveCheckpoint(Path("a")).ok());
  }
}

TEST_F(CheckpointTest, AMergeIsAtomicToo) {
  for (int nth = 0, more = 1; more; ++nth) {
    ASSERT_TRUE(Save("m", 1).ok() && Save("part", 2).ok());
    FaultyDisk disk(nth, true, true);
    const bool merged = MergeCheckpoints({Path("part")}, Path("m"), disk).ok();
    more = disk.has_failed();
    EXPECT_THAT(Must(Version("m")), AnyOf(merged ? 2 : 1, 2)) << nth;
  }
  EXPECT_THAT(Files(), ElementsAre("m.data-00000-of-00001", "m.index"));
}

TEST_F(CheckpointTest, AFileIsReplacedWholeOrNotAtAll) {
  const std::string longer(250, 'x');
  for (int nth = 0, more = 1; more; ++nth) {
    ASSERT_TRUE(ReplaceFile(Disk::Real(), Path("state"), "old").ok());
    ASSERT_THAT(Files(), ElementsAre("state"));
    FaultyDisk disk(nth, true, true);
    const bool replaced = ReplaceFile(disk, Path("state"), longer).ok();
    more = disk.has_failed();
    EXPECT_THAT(Must(ReadFile(Path("state"))), AnyOf(replaced ? longer : "old", longer));
  }
}

TEST_F(CheckpointTest, WritersTakeTurnsAndReadersSeeWholeCheckpoints) {
  ASSERT_TRUE(Save("m", 0).ok());
  std::atomic<int> writing = 2;
  const auto write = [&](int first) {
    for (int version = first; version < first + 20; ++version) EXPECT_EQ(Save("m", version), absl::OkStatus());
    --writing;
  };
  const std::jthread one(write, 100);
  const std::jthread two(write, 200);
  while (writing > 0) EXPECT_EQ(Version("m").status(), absl::OkStatus());
  EXPECT_THAT(Must(Version("m")), AnyOf(119, 219));
}

TEST_F(CheckpointTest, NoFlippedBitOrLostTailGivesWrongValues) {
  ASSERT_TRUE(Save("m", 5).ok());
  for (const std::string name : {"m.index", "m.data-00000-of-00001"}) {
    const std::string good = Must(ReadFile(Path(name)));
    const auto is_caught = [&](const std::string& damaged) {
      EXPECT_TRUE(WriteFile(Path(name), damaged).ok());
      const absl::StatusOr<int> version = Version("m");
      EXPECT_THAT(ErrorOf(version), AnyOf("OK", AllOf(HasSubstr("DATA_LOSS"), HasSubstr(name))));
      EXPECT_EQ(version.value_or(5), 5);
      return !version.ok();
    };
    for (size_t size = 0; size < good.size(); ++size) EXPECT_TRUE(is_caught(good.substr(0, size))) << size;
    for (size_t bit = 0; bit < 8 * good.size(); bit += 5) {
      std::string damaged = good;
      damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
      // An index has padding and a block that are never read.
      EXPECT_TRUE(is_caught(damaged) || name == "m.index") << bit;
    }
    ASSERT_TRUE(WriteFile(Path(name), good).ok());
  }
}

TEST_F(CheckpointTest, AnIndexWithAbsurdEntriesAllocatesNothing) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  TensorSlice half({2 * kHuge});
  half.extents = {{0, kHuge}};
  ASSERT_TRUE(Save("m", 1).ok());
  for (const CheckpointEntry& entry : std::vector<CheckpointEntry>{
           {.dtype = kFloat, .shape = {kHuge}, .size = 4},
           {.dtype = kFloat, .shape = {kHuge}, .size = 4 * kHuge},
           {.dtype = kFloat, .shape = {kHuge, kHuge, kHuge}, .size = 0},
           {.dtype = kString, .shape = {kHuge}, .size = 8},
           {.dtype = kFloat, .shape = {-3}, .size = 4},
           {.dtype = kFloat, .shard = 7, .size = 4},
           {.dtype = kFloat, .offset = INT64_MAX, .size = 4},
           {.dtype = kFloat, .offset = -4, .size = 4},
           {.dtype = kFloat, .shape = {2 * kHuge}, .slices = {half}},
           {.dtype = kFloat, .shape = {2}, .slices = {half}},
       }) {
    ASSERT_TRUE(WriteFile(Path("m.index"), EncodeIndex({.entries = {{"w", entry}}})).ok());
    const auto refuse = [](DType, const Shape&) -> absl::StatusOr<Tensor> { return Invalid("allocated"); };
    const absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open(Path("m"));
    EXPECT_THAT(reader.ok() ? ErrorOf(reader->Read("w", std::nullopt, refuse)) : ErrorOf(reader),
                AllOf(HasSubstr("DATA_LOSS"), HasSubstr("tensor 'w'"), HasSubstr(Path("m."))));
  }
}

TEST_F(CheckpointTest, NorDoesAMalformedIndexWhoseChecksumHolds) {
  const Tensor half = Filled({1, 2}, 7);
  ASSERT_TRUE(WriteCheckpoint(Path("m"), {{"w", half, Must(TensorSlice::Parse("2 2 0,1:-"))},
                                          {"w", half, Must(TensorSlice::Parse("2 2 1,1:-"))}})
                  .ok());
  const std::string good = Must(ReadFile(Path("m.index")));
  std::string_view footer = std::string_view(good).substr(good.size() - 48);
  uint64_t end = 0;  // of the one data block, where the meta-index begins
  ASSERT_TRUE(TakeVarint(footer, end));
  const size_t checked = end - sizeof(uint32_t);
  for (size_t place = 0; place < checked; ++place) {
    for (const int change : {1, 0x80, 0xFF}) {
      std::string file = good.substr(0, checked);
      file[place] = static_cast<char>(file[place] ^ change);
      PutFixed(Masked(absl::ComputeCrc32c(file)), file);
      ASSERT_TRUE(WriteFile(Path("m.index"), file + good.substr(end)).ok());
      const absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open(Path("m"));
      const absl::StatusOr<Tensor> w = reader.ok() ? reader->Read("w") : reader.status();
      EXPECT_THAT(w.ok() ? Text(*w) : ErrorOf(w),
                  AnyOf("float32[2, 2] [[7, 7], [7, 7]]", HasSubstr(Path("m")), HasSubstr("is not supported")))
          << place;
    }
  }
}

TEST_F(CheckpointTest, SaverRestoresAllOrNothing) {
  Graph graph;
  const Value a = graph.Variable("a", Filled({2}, 1));
  graph.Variable("b", Tensor::Scalar<int64_t>(3));
  const Saver saver(graph);
  Session first(graph);
  Must(first.Run({}, {}, {graph.Initializer()}));
  ASSERT_EQ(saver.Save(first, Path("new/m")), absl::OkStatus());

  Session second(graph);
  ASSERT_EQ(saver.Restore(second, Path("new/m")), absl::OkStatus());
  ASSERT_TRUE(WriteCheckpoint(Path("m"), {{"a", Filled({2}, 9)}, {"b", Tensor::Of<int64_t>({1}, {9})}}).ok());
  EXPECT_THAT(saver.Restore(second, Path("m")).message(), HasSubstr("'b' has shape [1]"));
  EXPECT_EQ(Text(Must(second.Run({}, {a}))[0]), "float32[2] [1, 1]");
}

TEST(TableTest, ManyBlocksComeBack) {
  Table table;
  for (int i = 0; i < 3000; ++i) table[absl::StrCat("layer_", i, "/kernel")] = std::string(i % 400, 'v');
  EXPECT_EQ(Must(DecodeTable(EncodeTable(table))), table);
}

TEST(TableTest, CompressedBlocksAreRead) {
  std::string file;
  const auto put = [&](const std::string& entry) {
    const std::string block = entry + std::string("\0\0\0\0\1\0\0\0", 8);  // one restart, at 0
    std::string packed;
    snappy::Compress(block.data(), block.size(), &packed);
    std::string handle = {static_cast<char>(file.size()), static_cast<char>(packed.size())};
    packed += '\1';
    PutFixed(Masked(absl::ComputeCrc32c(packed)), file += packed);
    return handle;
  };
  const std::string index = put(std::string{0, 1, 2, 'k'} + put(std::string{0, 1, 100, 'k'} + std::string(100, 'v')));
  file += index + index + EncodeTable({}).substr(EncodeTable({}).size() - 44);
  EXPECT_EQ(Must(DecodeTable(file)), (Table{{"k", std::string(100, 'v')}}));
}

}  // namespace
}  // namespace hr::test
