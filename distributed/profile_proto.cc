#include "distributed/profile_proto.h"

#include "headrace/proto/worker.pb.h"

namespace hr::distributed {

using Proto = headrace::wire::Profile;

std::string SerializeProfile(const Profile& profile) {
  Proto proto;
  for (const Profile::Step& step : profile.steps) {
    Proto::Step& written = *proto.add_steps();
    written.set_ops(step.ops);
    written.mutable_nodes()->Assign(step.nodes.begin(), step.nodes.end());
    written.set_declared_at(step.declared_at);
    written.set_device(step.device);
    written.set_shapes(step.shapes);
    written.set_calls(step.calls);
    written.set_time(absl::ToInt64Nanoseconds(step.time));
    written.set_flops(step.flops);
    written.set_bytes(step.bytes);
  }
  for (const Profile::Span& span : profile.spans) {
    Proto::Span& written = *proto.add_spans();
    written.set_step(span.step);
    written.set_thread(span.thread);
    written.set_start(absl::ToUnixNanos(span.start));
    written.set_duration(absl::ToInt64Nanoseconds(span.duration));
  }
  return proto.SerializeAsString();
}

absl::StatusOr<Profile> ParseProfile(const std::string& bytes) {
  Proto proto;
  HR_REQUIRE(proto.ParseFromString(bytes), "A task's profile is malformed");
  Profile profile;
  for (const Proto::Step& s : proto.steps()) {
    profile.steps.push_back({s.ops(),
                             {s.nodes().begin(), s.nodes().end()},
                             s.declared_at(),
                             s.device(),
                             s.shapes(),
                             s.calls(),
                             absl::Nanoseconds(s.time()),
                             s.flops(),
                             s.bytes()});
  }
  for (const Proto::Span& s : proto.spans())
    profile.spans.push_back({s.step(), s.thread(), absl::FromUnixNanos(s.start()), absl::Nanoseconds(s.duration())});
  return profile;
}

}  // namespace hr::distributed
