// The few functions of Open MPI that we call, found at run time. Its binary interface has been the same since version
// 3, so no header of its own is needed: a handle is the address of an object that the library exports.
#pragma once

#include "core/status.h"

namespace hr::collectives {

struct Mpi {
  using Handle = void*;
  static constexpr int kAnySource = -1;

  // Loads the library, and starts nothing.
  static absl::StatusOr<Mpi> Load();

  // Returns once every rank has called it. Any one thread at a time may then use the rest, but only this one finalizes.
  absl::Status Initialize();

  // What one of the functions below returned.
  absl::Status Check(int code) const;
  // Moves all requests on, and says whether this one is complete, which makes it null. A null one is complete.
  absl::StatusOr<bool> Done(Handle& request) const;

  int rank = 0;
  int size = 1;

  Handle world, errors_return, byte, float32, float64, int32, int64, sum, min, max;

  int (*initialized)(int* answer);
  int (*init_thread)(int* argc, char*** argv, int wanted, int* granted);
  int (*finalize)();
  int (*comm_rank)(Handle comm, int* rank);
  int (*comm_size)(Handle comm, int* size);
  int (*comm_set_errhandler)(Handle comm, Handle handler);
  int (*error_string)(int code, char* text, int* length);
  int (*test)(Handle* request, int* done, void* status);
  int (*cancel)(Handle* request);
  int (*isend)(const void* from, int count, Handle type, int rank, int tag, Handle comm, Handle* request);
  int (*irecv)(void* to, int count, Handle type, int rank, int tag, Handle comm, Handle* request);
  int (*ibcast)(void* data, int count, Handle type, int root, Handle comm, Handle* request);
  int (*iallreduce)(const void* from, void* to, int count, Handle type, Handle op, Handle comm, Handle* request);
  int (*iallgather)(const void* from, int count, Handle type, void* to, int each, Handle to_type, Handle comm,
                    Handle* request);
  int (*iallgatherv)(const void* from, int count, Handle type, void* to, const int* counts, const int* offsets,
                     Handle to_type, Handle comm, Handle* request);
};

}  // namespace hr::collectives
