# For find_package(paramgen). Finds the paramgen that was installed with this file, unless
# PARAMGEN_EXECUTABLE names another, and loads the rules that belong to it.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(paramgen_FOUND FALSE)
  set(paramgen_NOT_FOUND_MESSAGE "paramgen needs CMake 3.21 or later")
  return()
endif()

function(_paramgen_locate)
  set(prefixes ../../..)  # from share/cmake/paramgen, or from a `pip install --target` folder
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../../pyproject.toml")
    set(prefixes ../../.venv)  # a checkout
  elseif(EXISTS "${CMAKE_CURRENT_LIST_DIR}/paramgen.cmake")
    # Above site-packages: a Windows user's, Lib/ on Windows, and lib/python3.X/ elsewhere.
    list(APPEND prefixes ../../../.. ../../../../.. ../../../../../..)
  endif()
  set(folders "")
  foreach(prefix IN LISTS prefixes)
    cmake_path(SET prefix NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/${prefix}")
    list(APPEND folders "${prefix}/bin" "${prefix}/Scripts")
  endforeach()
  # The first is not cached, so that it follows paramgen_DIR.
  find_program(PARAMGEN_EXECUTABLE paramgen
    PATHS ${folders} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(NOT PARAMGEN_EXECUTABLE)
    unset(PARAMGEN_EXECUTABLE)
    find_program(PARAMGEN_EXECUTABLE paramgen NO_CMAKE_FIND_ROOT_PATH DOC "The paramgen command")
  endif()

  execute_process(COMMAND "${PARAMGEN_EXECUTABLE}" path cmake RESULT_VARIABLE status
    OUTPUT_VARIABLE rules ERROR_VARIABLE said OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8)
  if(NOT status EQUAL 0)
    set(paramgen_FOUND FALSE PARENT_SCOPE)
    set(paramgen_NOT_FOUND_MESSAGE "cannot run ${PARAMGEN_EXECUTABLE} (${status}); set \
PARAMGEN_EXECUTABLE to the full path of the paramgen command\n${said}" PARENT_SCOPE)
    return()
  endif()
  set_property(GLOBAL PROPERTY PARAMGEN_EXECUTABLE "${PARAMGEN_EXECUTABLE}")
  set(PARAMGEN_EXECUTABLE "${PARAMGEN_EXECUTABLE}" PARENT_SCOPE)
  include("${rules}/paramgen.cmake")
endfunction()

_paramgen_locate()
