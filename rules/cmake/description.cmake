# What `paramgen describe` says: the outputs' names, the probe's path and the like.

get_property(paramgen GLOBAL PROPERTY PARAMGEN_EXECUTABLE)
execute_process(COMMAND "${paramgen}" describe OUTPUT_VARIABLE description COMMAND_ERROR_IS_FATAL ANY)
set_property(GLOBAL PROPERTY PARAMGEN_DESCRIPTION "${description}")
# An upgrade may change the answer.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${paramgen}")

# The value at a path of keys.
function(_paramgen_described out)
  get_property(description GLOBAL PROPERTY PARAMGEN_DESCRIPTION)
  string(JSON value GET "${description}" ${ARGN})
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

# With GET, the items of the list at a path of keys. With MEMBER, the keys of the object there.
function(_paramgen_described_list out how)
  _paramgen_described(json ${ARGN})
  string(JSON count LENGTH "${json}")
  math(EXPR last "${count} - 1")
  set(items "")
  foreach(place RANGE ${last})
    string(JSON item ${how} "${json}" ${place})
    list(APPEND items "${item}")
  endforeach()
  set(${out} "${items}" PARENT_SCOPE)
endfunction()

# The path of a manifest's output with one role, or the paths of `data <emitter>`.
function(_paramgen_outputs out folder stem role)
  if(role STREQUAL "data")
    _paramgen_described_list(names GET outputs data ${ARGN})
  else()
    _paramgen_described(names outputs ${role})
  endif()
  string(REPLACE "<stem>" "${stem}" names "${names}")
  list(TRANSFORM names PREPEND "${folder}/")
  set(${out} "${names}" PARENT_SCOPE)
endfunction()
