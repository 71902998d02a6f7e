# A wheel goes to machines where its user can install no system package, so it carries the libraries
# that gputape opens at run time. They lie apart from lib/, which users put on their own paths.
set(carried ${CMAKE_INSTALL_LIBDIR}/carried)

function(gputape_carry soname package)
  find_library(${soname}_FILE ${soname})
  if(NOT ${soname}_FILE)
    message(FATAL_ERROR "${soname} was not found: install ${package}, or run scripts/setup")
  endif()
  file(REAL_PATH ${${soname}_FILE} file)
  install(FILES ${file} DESTINATION ${carried} RENAME ${soname})
endfunction()

gputape_carry(libmicrohttpd.so.12 libmicrohttpd12)
gputape_carry(libdw.so.1 libdw1)
gputape_carry(libelf.so.1 libelf1)
gputape_carry(libunwind.so.8 libunwind8)

# An RPATH, unlike a RUNPATH, also serves libdw's own search for libelf.
target_link_options(gputape PRIVATE LINKER:--disable-new-dtags)
set_target_properties(gputape PROPERTIES INSTALL_RPATH $ORIGIN/../${carried})
set_target_properties(gputape_probe PROPERTIES INSTALL_RPATH $ORIGIN/carried)
