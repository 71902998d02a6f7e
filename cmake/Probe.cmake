# libgputape.so: all that runs inside the job. It links only the C library.
file(GLOB_RECURSE probe_sources CONFIGURE_DEPENDS src/probe/*.c)
if(NOT GPUTAPE_HAVE_CUDA)
  list(FILTER probe_sources EXCLUDE REGEX "/src/probe/(cuda|nvtx)/")
endif()
list(FILTER probe_sources EXCLUDE REGEX "/src/probe/rocm/preload/")
if(NOT GPUTAPE_HAVE_ROCPROFILER)
  list(FILTER probe_sources EXCLUDE REGEX "/src/probe/rocm/")
endif()
add_library(gputape_probe SHARED ${probe_sources})
target_link_libraries(gputape_probe PRIVATE gputape_rings deps::nvidia deps::rocprofiler
                      Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gputape_probe PRIVATE -fno-plt)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(gputape_probe PRIVATE -mprfchw) # a no-op where it is not supported
endif()
# Never unloaded: threads, fork and exit all hold pointers into it.
target_link_options(gputape_probe PRIVATE
  LINKER:-z,nodelete LINKER:-z,now LINKER:-Bsymbolic-functions
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/probe/exports.map)
set_target_properties(gputape_probe PROPERTIES OUTPUT_NAME gputape SOVERSION 0)

# libgputape-rocm.so is preloaded into every program of a job, which need have no sanitizer.
if(GPUTAPE_HAVE_ROCPROFILER)
  add_library(gputape_rocm MODULE src/probe/rocm/preload/preload.c)
  target_link_libraries(gputape_rocm PRIVATE deps::rocprofiler ${CMAKE_DL_LIBS})
  target_compile_options(gputape_rocm PRIVATE -fno-sanitize=all)
  target_link_options(gputape_rocm PRIVATE -fno-sanitize=all LINKER:-z,nodelete)
  set_target_properties(gputape_rocm PROPERTIES OUTPUT_NAME gputape-rocm)
  install(TARGETS gputape_rocm DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
