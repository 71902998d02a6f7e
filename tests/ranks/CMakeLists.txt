add_library(many_ranks STATIC many_ranks.c)
target_link_libraries(many_ranks PUBLIC gputape_tape Threads::Threads)
target_include_directories(many_ranks INTERFACE .)

add_executable(make_ranks make_ranks.c)
target_link_libraries(make_ranks PRIVATE many_ranks)

if(GPUTAPE_HAVE_CUDA)
  add_executable(nccl_job nccl_job.c standin_nccl.c)
  target_link_libraries(nccl_job PRIVATE standin_driver deps::nvidia ${CMAKE_DL_LIBS})
  target_include_directories(nccl_job PRIVATE ..)
  target_compile_definitions(nccl_job PRIVATE PROBE_LIBRARY="$<TARGET_FILE:gputape_probe>")
  add_dependencies(nccl_job standin_cuda)

  # Under the name that NCCL loads unasked.
  foreach(version 4 7 8)
    add_library(users_profiler_${version} MODULE users_profiler.c)
    target_compile_definitions(users_profiler_${version} PRIVATE VERSION=${version})
    set_target_properties(users_profiler_${version} PROPERTIES OUTPUT_NAME nccl-profiler
                          LIBRARY_OUTPUT_DIRECTORY users_${version} C_VISIBILITY_PRESET default)
    add_dependencies(nccl_job users_profiler_${version})
  endforeach()
endif()
