# gputape_cuda_program(SOURCE [NAME name] [RUNTIME static|shared|none] [NVCC_OPTION...]) builds one
# file as a program that stands in for a user's job: it takes none of the project's flags, and does
# nothing where nvcc is missing.
include_guard(GLOBAL)
find_program(GPUTAPE_NVCC nvcc PATHS /usr/local/cuda/bin)

function(gputape_cuda_program source)
  if(NOT GPUTAPE_NVCC)
    return()
  endif()
  get_filename_component(source ${source} ABSOLUTE)
  get_filename_component(name ${source} NAME_WE)
  cmake_parse_arguments(given "" "NAME;RUNTIME" "" NAME ${name} RUNTIME static ${ARGN})
  set(name ${given_NAME})
  if(given_RUNTIME STREQUAL shared)
    get_filename_component(toolkit ${GPUTAPE_NVCC}/../.. ABSOLUTE)
    list(APPEND given_UNPARSED_ARGUMENTS -Xlinker -rpath=${toolkit}/lib64)
  endif()
  set(program ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${program}
    COMMAND ${GPUTAPE_NVCC} -std=c++17 -O2 -gencode arch=compute_90,code=[sm_90,compute_90]
            -cudart ${given_RUNTIME} -Xcompiler -Wall -I${PROJECT_SOURCE_DIR}/src
            -MD -MF ${program}.d ${source} ${given_UNPARSED_ARGUMENTS} -o ${program}
    DEPENDS ${source}
    DEPFILE ${program}.d
    VERBATIM)
  add_custom_target(cuda_${name} ALL DEPENDS ${program})
endfunction()
