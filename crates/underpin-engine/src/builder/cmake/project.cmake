# Included after each project() call, below the variable that underpin sets for it.

if(COMMAND _underpin_finish)
  return()
endif()

# Runs on every target once the project has been read.
function(_underpin_finish folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    # The needed files lie in the build folder, which an exported target must not name.
    foreach(property INTERFACE_INCLUDE_DIRECTORIES INTERFACE_LINK_DIRECTORIES)
      get_property(old TARGET ${target} PROPERTY ${property})
      string(REPLACE "${_underpin_needs}/" "@needs@" marked "${old}")
      string(REGEX REPLACE "(^|;)@needs@([^;>]*)"
        "\\1$<BUILD_INTERFACE:@needs@\\2>;$<INSTALL_INTERFACE:\\2>" new "${marked}")
      if(NOT new STREQUAL marked)
        string(REPLACE "@needs@" "${_underpin_needs}/" new "${new}")
        set_property(TARGET ${target} PROPERTY ${property} "${new}")
      endif()
    endforeach()
    # A launcher that the project has found would want folders and sockets outside the build.
    foreach(language C CXX)
      foreach(kind COMPILER LINKER)
        set_property(TARGET ${target} PROPERTY ${language}_${kind}_LAUNCHER "")
      endforeach()
    endforeach()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    _underpin_finish("${inner}")
  endforeach()
endfunction()

if(NOT CMAKE_VERSION VERSION_LESS 3.19)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _underpin_finish "${CMAKE_SOURCE_DIR}")
endif()
