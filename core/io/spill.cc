#include "core/io/spill.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "core/io/disk.h"
#include "core/memory.h"

namespace hr {
namespace {

// The most that reading one byte can make resident: a huge page.
constexpr int64_t kStretch = int64_t{2} << 20;

std::vector<std::string> TemporaryFolders() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return {chosen};
  return {"/var/tmp", "/tmp"};
}

// A file system in memory would only take the tensors out of the process's own figures.
bool IsDiskWithRoom(const std::string& folder, int64_t size) {
  struct statfs about = {};
  return statfs(folder.c_str(), &about) == 0 && about.f_type != TMPFS_MAGIC && about.f_type != RAMFS_MAGIC &&
         about.f_bavail * about.f_bsize >= 2 * size;
}

// Writing past the limit would kill the process.
bool MayWrite(int64_t size) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= static_cast<rlim_t>(size);
}

OpenFile NamelessFile(int64_t size) {
  for (const std::string& folder : TemporaryFolders()) {
    if (!IsDiskWithRoom(folder, size)) continue;
    std::string path = folder + "/headrace-XXXXXX";
    OpenFile file(mkostemp(path.data(), O_CLOEXEC));
    if (file && unlink(path.c_str()) == 0) return file;
  }
  return OpenFile();
}

bool WriteAt(const OpenFile& file, int64_t offset, const Tensor& tensor) {
  const auto* bytes = static_cast<const char*>(tensor.raw());
  for (int64_t done = 0; done < tensor.num_bytes();) {
    const ssize_t count = pwrite(file.get(), bytes + done, tensor.num_bytes() - done, offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

}  // namespace

std::shared_ptr<const Spill> Spill::Move(absl::Span<Tensor* const> tensors) {
  std::vector<int64_t> offsets;
  int64_t size = 0;
  for (const Tensor* tensor : tensors) size = offsets.emplace_back(RoundUp(size, kAlignment)) + tensor->num_bytes();
  if (size < kWorthAFile || !MayWrite(size)) return nullptr;
  const OpenFile file = NamelessFile(size);
  if (!file) return nullptr;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!WriteAt(file, offsets[i], *tensors[i])) return nullptr;
  }
  // A network's file system tells of a failed write only when a descriptor is closed.
  if (close(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)) != 0) return nullptr;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;

  std::shared_ptr<const Spill> spill(new Spill(static_cast<char*>(start), size));
  for (size_t i = 0; i < tensors.size(); ++i) {
    *tensors[i] = Tensor::Borrow(tensors[i]->dtype(), tensors[i]->shape(), spill->start_ + offsets[i], spill);
  }
  malloc_trim(0);  // freed tensors of a middling size would stay resident
  return spill;
}

Spill::~Spill() { munmap(start_, size_); }

bool Spill::Holds(const Tensor& tensor) const {
  const std::less<const void*> before;
  return !before(tensor.raw(), start_) && before(tensor.raw(), start_ + size_);
}

void Spill::Read(const Tensor& tensor, char* to) const {
  HR_CHECK(Holds(tensor));
  const int64_t begin = static_cast<char*>(tensor.raw()) - start_, end = begin + tensor.num_bytes();
  for (int64_t stretch = begin / kStretch * kStretch; stretch < end; stretch += kStretch) {
    const int64_t from = std::max(stretch, begin);
    std::memcpy(to + (from - begin), start_ + from, std::min(stretch + kStretch, end) - from);
    // The system maps pages on both sides of those that are read.
    const int64_t behind = std::max<int64_t>(stretch - kStretch, 0);
    madvise(start_ + behind, std::min(stretch + kStretch, size_) - behind, MADV_DONTNEED);
  }
}

}  // namespace hr
