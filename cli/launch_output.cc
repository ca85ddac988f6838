#include "cli/launch_output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hr::cli {
namespace {

constexpr size_t kLongestLine = 1 << 20;

}  // namespace

// Opened for writing too, a pipe neither waits for its task nor ends with it.
absl::Status LabelledOutput::Add(const std::string& path, std::string label, int sink) {
  const int pipe = mkfifo(path.c_str(), 0600) == 0 ? open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
  if (pipe < 0) return absl::ErrnoToStatus(errno, "Cannot make the pipe " + path);
  sources_.push_back({pipe, sink, std::move(label)});
  return absl::OkStatus();
}

void LabelledOutput::Move(int wake) {
  std::vector<pollfd> watched = {{wake, POLLIN}};
  if (!pending_.empty()) {
    watched.push_back({pending_.front().first, POLLOUT});
    if (poll(watched.data(), watched.size(), 100) > 0 && watched[1].revents != 0) WriteSome();
    return;
  }
  for (const Source& source : sources_) watched.push_back({source.pipe, POLLIN});
  poll(watched.data(), watched.size(), 100);
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (watched[i + 1].revents != 0) Read(sources_[i]);
  }
}

void LabelledOutput::Finish() {
  for (Source& source : sources_) {
    while (Read(source)) {
    }
    if (!source.unfinished.empty()) Queue(source, source.unfinished);
  }
  while (!pending_.empty()) Move(-1);
}

// A progress bar ends its lines with a carriage return alone, and so does its copy.
bool LabelledOutput::Read(Source& source) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(source.pipe, buffer.data(), buffer.size());
  if (count <= 0) return false;
  std::string_view rest = source.unfinished.append(buffer.data(), count);
  for (size_t end = 0; (end = rest.find_first_of("\r\n")) != std::string_view::npos; rest.remove_prefix(end + 1)) {
    if (rest.substr(end) == "\r") break;  // a line feed may follow
    if (rest.substr(end, 2) == "\r\n") ++end;
    Queue(source, rest.substr(0, end + 1));
  }
  if (rest.size() >= kLongestLine) Queue(source, std::exchange(rest, {}));
  source.unfinished = std::string(rest);
  return true;
}

void LabelledOutput::Queue(const Source& source, std::string_view line) {
  if (pending_.empty() || pending_.back().first != source.sink ||
      pending_.back().second.size() + line.size() > PIPE_BUF)
    pending_.emplace_back(source.sink, "");
  absl::StrAppend(&pending_.back().second, source.label, line,
                  line.ends_with('\n') || line.ends_with('\r') ? "" : "\n");
}

// A pipe that is ready takes PIPE_BUF bytes without waiting.
void LabelledOutput::WriteSome() {
  auto& [sink, text] = pending_.front();
  const ssize_t count = write(sink, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
  broken_ |= count < 0;
  text.erase(0, count < 0 ? text.size() : count);
  if (text.empty()) pending_.pop_front();
}

}  // namespace hr::cli
