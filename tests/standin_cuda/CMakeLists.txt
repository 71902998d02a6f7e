# Put this folder of the build on LD_LIBRARY_PATH to get the stand-ins for the driver and CUPTI.
if(NOT GPUTAPE_HAVE_CUDA)
  return()
endif()
set(CMAKE_C_VISIBILITY_PRESET default)
link_libraries(deps::nvidia Threads::Threads ${CMAKE_DL_LIBS})

add_library(standin_driver SHARED driver.c driver_events.c driver_memory.c)
target_link_options(standin_driver PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(standin_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

# Like the real one, it calls its own functions whatever becomes of their symbols.
add_library(standin_cupti SHARED cupti_activity.c cupti_callbacks.c cupti_sampling.c
            ${PROJECT_SOURCE_DIR}/src/base/stalls.c)
target_link_options(standin_cupti PRIVATE LINKER:-Bsymbolic)
set_target_properties(standin_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
target_sources(standin_cupti PRIVATE cupti_host.c cupti_pm_sampling.c cupti_meters.c)

add_executable(plan_metrics plan_metrics.c)
target_link_libraries(plan_metrics PRIVATE gputape_recorder)

foreach(binding now lazy)
  add_library(guest_${binding} MODULE guest.c)
  target_link_libraries(guest_${binding} PRIVATE standin_cupti)
  target_link_options(guest_${binding} PRIVATE LINKER:-z,relro,-z,${binding})
endforeach()
add_library(guest_dlsym MODULE guest.c)
target_compile_definitions(guest_dlsym PRIVATE THROUGH_DLSYM)

add_library(capture MODULE ../fixtures/capture.c)
target_link_libraries(capture PRIVATE standin_cupti)
# On a GPU it must find the real CUPTI.
set_target_properties(capture PROPERTIES SKIP_BUILD_RPATH ON)

add_executable(standin_job job.c replay.c)
target_link_libraries(standin_job PRIVATE standin_driver)
target_compile_definitions(standin_job PRIVATE PROBE_LIBRARY="$<TARGET_FILE:gputape_probe>")

add_executable(reaching reaching.c)
target_link_libraries(reaching PRIVATE standin_driver)

add_library(standin_launcher MODULE launcher.c)
target_link_libraries(standin_launcher PRIVATE standin_driver)
target_compile_options(standin_launcher PRIVATE -g -fno-optimize-sibling-calls)

add_custom_target(standin_cuda)
add_dependencies(standin_cuda gputape standin_job standin_launcher standin_nvml capture
                 guest_now guest_lazy guest_dlsym plan_metrics reaching)

# For test_backend_layouts.py, which a sanitizer would add nothing to.
if(NOT GPUTAPE_SANITIZE)
  file(GENERATE OUTPUT headers-13.txt
       CONTENT "$<TARGET_PROPERTY:deps::nvidia,INTERFACE_INCLUDE_DIRECTORIES>")
  foreach(release 12.0 12.9)
    gputape_cuda12_headers(${release})
    if(TARGET deps::cuda${release})
      file(GENERATE OUTPUT headers-${release}.txt
           CONTENT "$<TARGET_PROPERTY:deps::cuda${release},INTERFACE_INCLUDE_DIRECTORIES>")
    endif()
  endforeach()
endif()
