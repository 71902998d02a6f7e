# The Python package. In a build folder it is python/gputape, ready for PYTHONPATH. In a wheel the
# package's folder is the installation's prefix, so bin, lib and include lie inside it.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Python 3.11 or newer with its headers was not found: install python3-dev, "
                      "or configure with -DGPUTAPE_PYTHON_MODULE=OFF")
endif()
set(package ${CMAKE_CURRENT_BINARY_DIR}/gputape)

file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(gputape_python MODULE ${extension_sources})
target_include_directories(gputape_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(gputape_python PRIVATE Py_LIMITED_API=0x030B0000)
target_compile_options(gputape_python PRIVATE -fno-plt)
target_link_libraries(gputape_python PRIVATE gputape_probe)
set_target_properties(gputape_python PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
add_dependencies(gputape_python gputape)

file(GLOB modules CONFIGURE_DEPENDS gputape/*.py gputape/*.pyi gputape/py.typed)
add_custom_target(gputape_python_modules
  COMMAND ${CMAKE_COMMAND} -E make_directory ${package}/bin
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../../gputape ${package}/bin/gputape
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package}
  COMMENT "Copying the Python package"
  VERBATIM)
add_dependencies(gputape_python gputape_python_modules)

add_executable(gputape_launcher launcher.c)

if(SKBUILD)
  # pip hides the warnings of a build that succeeds.
  if(GPUTAPE_CUDA AND NOT GPUTAPE_HAVE_CUDA)
    message(FATAL_ERROR "NVIDIA's headers could not be had: install the CUDA 13 toolkit, let pip "
                        "reach PyPI, or build without GPU support: -Ccmake.define.GPUTAPE_CUDA=OFF")
  endif()
  include(CarriedLibraries.cmake)
  install(TARGETS gputape_python DESTINATION .)
  install(PROGRAMS $<TARGET_FILE:gputape_launcher> DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME gputape)
endif()
