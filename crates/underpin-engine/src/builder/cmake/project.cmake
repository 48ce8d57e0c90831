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
    # Any other entry would name a folder of this machine, or one that exists nowhere.
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      get_property(entries TARGET ${target} PROPERTY INSTALL_RPATH)
      string(REPLACE ":" ";" entries "${entries}")
      list(FILTER entries INCLUDE REGEX "^\\$[{]?ORIGIN")
      set_target_properties(${target} PROPERTIES INSTALL_RPATH "${entries}" INSTALL_RPATH_USE_LINK_PATH OFF)
    endif()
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

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(CMAKE_SKIP_INSTALL_RPATH ON CACHE BOOL "" FORCE)
else()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _underpin_finish "${CMAKE_SOURCE_DIR}")
endif()
