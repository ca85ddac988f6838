#include "session/profile.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/io/json.h"

namespace hr {
namespace {

std::string NameOf(const Profile::Step& step) { return step.nodes.empty() ? "" : step.nodes[0]; }

// In thousands of millions a second.
std::string Rate(int64_t amount, absl::Duration time) {
  const double nanoseconds = absl::ToDoubleNanoseconds(time);
  return amount > 0 && nanoseconds > 0 ? absl::StrFormat("%.1f", static_cast<double>(amount) / nanoseconds) : "-";
}

std::string Shortened(const std::string& text, size_t most) {
  return text.size() <= most ? text : text.substr(0, most - 3) + "...";
}

}  // namespace

std::string Profile::Table(int rows) const {
  std::vector<const Step*> order;
  std::set<std::string_view> devices;
  absl::Duration total;
  int64_t flops = 0;
  for (const Step& step : steps) {
    order.push_back(&step);
    devices.insert(step.device);
    total += step.time;
    flops += step.flops;
  }
  std::ranges::stable_sort(order, std::greater(), &Step::time);
  const auto each_run = [&](double amount) { return amount / static_cast<double>(std::max<int64_t>(runs, 1)); };
  const auto share = [&](absl::Duration time) {
    return total > absl::ZeroDuration() ? 100 * absl::FDivDuration(time, total) : 0;
  };

  std::string text = absl::StrFormat("%11s %6s %7s %8s %7s  %s\n", "us/run", "%", "calls", "GFLOP/s", "GB/s", "step");
  absl::Duration rest = total;
  const size_t shown = std::min<size_t>(std::max(rows, 0), order.size());
  for (const Step* step : absl::MakeSpan(order).first(shown)) {
    rest -= step->time;
    absl::StrAppendFormat(&text, "%11.1f %6.1f %7.6g %8s %7s  %s '%s'%s\n",
                          each_run(absl::ToDoubleMicroseconds(step->time)), share(step->time),
                          each_run(static_cast<double>(step->calls)), Rate(step->flops, step->time),
                          Rate(step->bytes, step->time), Shortened(step->ops, 60), NameOf(*step),
                          devices.size() > 1 ? " on " + step->device : "");
    for (const std::string& detail : {Shortened(step->shapes, 110), step->declared_at}) {
      if (!detail.empty()) absl::StrAppendFormat(&text, "%47s%s\n", "", detail);
    }
  }
  if (shown < order.size()) {
    absl::StrAppendFormat(&text, "%11.1f %6.1f %26s%d more steps\n", each_run(absl::ToDoubleMicroseconds(rest)),
                          share(rest), "", order.size() - shown);
  }
  absl::StrAppendFormat(&text, "%11.1f %6.1f %7s %8s %7s  in all, as the mean of %d run%s\n",
                        each_run(absl::ToDoubleMicroseconds(total)), share(total), "", Rate(flops, total), "", runs,
                        runs == 1 ? "" : "s");
  return text;
}

// Each device is a process, with a track for each thread.
std::string Profile::Trace() const {
  Json events = Json::Array();
  std::map<std::string_view, int> processes;
  std::set<int> threads;
  absl::Time origin = absl::InfiniteFuture();
  for (const Span& span : spans) origin = std::min(origin, span.start);
  for (const Span& span : spans) {
    const Step& step = steps.at(span.step);
    const auto [process, is_new] = processes.try_emplace(step.device, std::ssize(processes) + 1);
    // A thread's number must differ from those of all other processes.
    const int pid = process->second, tid = pid * 1000 + span.thread;
    const auto event = [&](const char* phase, std::string_view name, const Json& arguments) {
      return Json::Object().Add("ph", phase).Add("name", name).Add("pid", pid).Add("tid", tid).Add("args", arguments);
    };
    // Perfetto would take a name that starts with a slash for a path, and leave out the task.
    const char* lead = step.device.starts_with('/') ? " " : "";
    if (is_new) events.Add(event("M", "process_name", Json::Object().Add("name", lead + step.device)));
    if (threads.insert(tid).second) {
      const std::string name = span.thread == 0 ? "steps" : absl::StrCat("helper ", span.thread);
      events.Add(event("M", "thread_name", Json::Object().Add("name", name)));
    }
    Json details = Json::Object();
    details.Add("nodes", absl::StrJoin(step.nodes, ", "))
        .Add("shapes", step.shapes)
        .Add("declared at", step.declared_at);
    events.Add(event("X", NameOf(step), details)
                   .Add("cat", step.ops)
                   .Add("ts", absl::ToDoubleMicroseconds(span.start - origin))
                   .Add("dur", absl::ToDoubleMicroseconds(span.duration)));
  }
  return Json::Object().Add("traceEvents", events).text();
}

}  // namespace hr
