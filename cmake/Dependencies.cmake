find_package(Threads REQUIRED)

# Archives are preferred so that one build can be copied to any machine of a cluster.
function(gputape_dependency name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} was not found: install ${package}, or run scripts/setup")
  endif()
  add_library(deps::${name} UNKNOWN IMPORTED)
  set_target_properties(deps::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

gputape_dependency(zstd zstd.h libzstd-dev)
gputape_dependency(jansson jansson.h libjansson-dev)
gputape_dependency(iberty libiberty/demangle.h libiberty-dev)
gputape_dependency(xxhash xxhash.h libxxhash-dev)
gputape_dependency(yajl_s yajl/yajl_parse.h libyajl-dev)
gputape_dependency(z zlib.h zlib1g-dev)
include_directories(SYSTEM ${xxhash_INCLUDE_DIR})
# Only its header: `gputape monitor --listen` opens the library at run time.
find_path(microhttpd_INCLUDE_DIR microhttpd.h)
if(NOT microhttpd_INCLUDE_DIR)
  message(FATAL_ERROR "microhttpd was not found: install libmicrohttpd-dev, or run scripts/setup")
endif()
include_directories(SYSTEM ${microhttpd_INCLUDE_DIR})
# Only its header too: the recorder opens the library for --stacks.
find_path(dw_INCLUDE_DIR elfutils/libdwfl.h)
if(NOT dw_INCLUDE_DIR)
  message(FATAL_ERROR "libdw was not found: install libdw-dev and libelf-dev, or run scripts/setup")
endif()
include_directories(SYSTEM ${dw_INCLUDE_DIR})
