# find_package(headrace) gives two targets:
#   headrace::c         for headrace_c.h
#   headrace::headrace  for that and headrace.h, in programs and in plugins
if(TARGET headrace::c)
  return()
endif()

get_filename_component(_headrace_root "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_headrace_root "${_headrace_root}/../../.." ABSOLUTE)

add_library(headrace::c SHARED IMPORTED)
set_target_properties(headrace::c PROPERTIES
  IMPORTED_LOCATION "${_headrace_root}/lib/libheadrace.so"
  IMPORTED_SONAME libheadrace.so
  INTERFACE_INCLUDE_DIRECTORIES "${_headrace_root}/include")

add_library(headrace::headrace INTERFACE IMPORTED)
set_target_properties(headrace::headrace PROPERTIES
  INTERFACE_LINK_DIRECTORIES "${_headrace_root}/lib"
  INTERFACE_LINK_LIBRARIES "headrace::c;headrace_abseil")
if(CMAKE_CXX_COMPILER_LOADED)
  set_target_properties(headrace::headrace PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()

unset(_headrace_root)
