// Shows ThreadSanitizer the one order that the prebuilt gRPC keeps out of its sight: what precedes the start of an
// operation also precedes its completion. A plugin's definitions come before those of the libraries that it loads.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#define HR_REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

#ifdef HR_TAGS_ARE_CALLBACKS
struct Relay : grpc_completion_queue_functor {
  grpc_completion_queue_functor* callback;
};

void* Begin(void* tag) {
  const auto run = [](grpc_completion_queue_functor* relay, int ok) {
    __tsan_acquire(relay);
    grpc_completion_queue_functor* callback = static_cast<Relay*>(relay)->callback;
    delete static_cast<Relay*>(relay);
    callback->functor_run(callback, ok);
  };
  auto* relay = new Relay{{run}, static_cast<grpc_completion_queue_functor*>(tag)};
  __tsan_release(relay);
  return relay;
}
#else
void* Begin(void* tag) {
  __tsan_release(tag);
  return tag;
}
#endif

}  // namespace

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t count, void* tag, void* reserved) {
  static const auto real = HR_REAL(grpc_call_start_batch);
  return real(call, ops, count, Begin(tag), reserved);
}

#ifndef HR_TAGS_ARE_CALLBACKS
grpc_call_error grpc_server_request_registered_call(grpc_server* server, void* method, grpc_call** call,
                                                    gpr_timespec* deadline, grpc_metadata_array* metadata,
                                                    grpc_byte_buffer** payload, grpc_completion_queue* bound,
                                                    grpc_completion_queue* notified, void* tag) {
  static const auto real = HR_REAL(grpc_server_request_registered_call);
  return real(server, method, call, deadline, metadata, payload, bound, notified, Begin(tag));
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* queue, gpr_timespec deadline, void* reserved) {
  static const auto real = HR_REAL(grpc_completion_queue_next);
  const grpc_event event = real(queue, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}
#endif
