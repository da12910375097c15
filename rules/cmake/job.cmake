# A job is a manifest, its target, its generated inputs and a compiled probe. A step runs one
# paramgen command on a job.

# From the caller's arg_MANIFEST, arg_TARGET, arg_DEPENDS and arg_VARIABLES. The probe's target
# holds the job.
function(_paramgen_add_job name)
  if("${arg_MANIFEST}" STREQUAL "")
    message(FATAL_ERROR "${name}: MANIFEST is missing; give the path of a manifest")
  elseif(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "${name}: paramgen's runtime is C; add C to project()'s languages")
  endif()
  set(probe ${name}_paramgen_probe)
  _paramgen_add_probe(${probe})

  _paramgen_find_file("${arg_MANIFEST}" manifest manifest_place)
  cmake_path(GET manifest_place PARENT_PATH base)
  set(depends "${manifest}" ${probe} "$<TARGET_OBJECTS:${probe}>")
  set(arguments --probe "$<TARGET_OBJECTS:${probe}>")
  if(NOT "${arg_TARGET}" STREQUAL "")
    list(APPEND arguments "--target=${arg_TARGET}")
  endif()
  foreach(input IN LISTS arg_DEPENDS)
    if(NOT TARGET "${input}")
      _paramgen_find_file("${input}" input place)
      cmake_path(RELATIVE_PATH place BASE_DIRECTORY "${base}")
      list(APPEND arguments --optional-input "./${place}" "${input}")
    endif()
    list(APPEND depends "${input}")
  endforeach()
  _paramgen_variables(variables)
  set_target_properties(${probe} PROPERTIES PARAMGEN_VARIABLES "${variables}"
    PARAMGEN_MANIFEST "${manifest}" PARAMGEN_ARGUMENTS "${arguments}" PARAMGEN_DEPENDS "${depends}")
endfunction()

# The caller's arg_VARIABLES, in a form that keeps a value's semicolons through any list.
function(_paramgen_variables out)
  set(variables "")
  foreach(variable IN LISTS arg_VARIABLES)
    if(NOT variable MATCHES "^[A-Za-z_][A-Za-z0-9_]*=")
      message(FATAL_ERROR "VARIABLES takes name=value, but found '${variable}'")
    endif()
    string(REPLACE ";" "$<SEMICOLON>" variable "${variable}")
    list(APPEND variables "${variable}")
  endforeach()
  set(${out} "${variables}" PARENT_SCOPE)
endfunction()

# Where a file really is, and its place if the build tree is laid over the source tree.
function(_paramgen_find_file file out_path out_place)
  cmake_path(ABSOLUTE_PATH file NORMALIZE OUTPUT_VARIABLE path)
  cmake_path(ABSOLUTE_PATH file NORMALIZE OUTPUT_VARIABLE made
    BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  get_source_file_property(is_made "${made}" GENERATED)
  get_source_file_property(is_made_in_source "${path}" GENERATED)
  if(is_made OR NOT (EXISTS "${path}" OR is_made_in_source))
    set(path "${made}")
  endif()
  set(place "${path}")
  foreach(tree CMAKE_CURRENT CMAKE)
    cmake_path(IS_PREFIX ${tree}_BINARY_DIR "${path}" inside)
    if(inside)
      cmake_path(RELATIVE_PATH place BASE_DIRECTORY "${${tree}_BINARY_DIR}")
      set(place "${${tree}_SOURCE_DIR}/${place}")
      break()
    endif()
  endforeach()
  set(${out_path} "${path}" PARENT_SCOPE)
  set(${out_place} "${place}" PARENT_SCOPE)
endfunction()

# Adds a custom target that runs `paramgen <verb>` when one of the job's inputs has changed.
function(_paramgen_add_step name job verb)
  cmake_parse_arguments(PARSE_ARGV 3 step ALL IMAGE "OUTPUTS;BYPRODUCTS;ARGUMENTS;VARIABLES")
  if(NOT TARGET "${job}_paramgen_probe")
    message(FATAL_ERROR "LIBRARY is '${job}'; give a name from an earlier paramgen_add_library()")
  endif()
  get_property(paramgen GLOBAL PROPERTY PARAMGEN_EXECUTABLE)
  get_target_property(manifest ${job}_paramgen_probe PARAMGEN_MANIFEST)
  get_target_property(arguments ${job}_paramgen_probe PARAMGEN_ARGUMENTS)
  get_target_property(depends ${job}_paramgen_probe PARAMGEN_DEPENDS)
  get_target_property(variables ${job}_paramgen_probe PARAMGEN_VARIABLES)
  foreach(variable IN LISTS step_VARIABLES)
    string(REGEX MATCH "^[^=]*=" start "${variable}")
    list(FILTER variables EXCLUDE REGEX "^${start}")
    list(APPEND variables "${variable}")
  endforeach()
  list(TRANSFORM variables PREPEND "--set=")
  list(APPEND arguments ${variables})
  if(DEFINED step_IMAGE)
    list(PREPEND arguments "$<TARGET_FILE:${step_IMAGE}>")
    list(APPEND depends "$<TARGET_FILE:${step_IMAGE}>")
  endif()
  _paramgen_folder(folder ${name})
  cmake_path(GET manifest FILENAME shown)
  _paramgen_add_check("${folder}/inputs.d" ${depends})
  list(APPEND depends "${folder}/inputs.d.changed")
  set(afterwards "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # They never miss a byproduct. As an input with an empty rule, a deleted one reruns the step.
    foreach(file IN LISTS step_BYPRODUCTS ITEMS "${folder}/inputs.d")
      add_custom_command(OUTPUT "${file}" COMMAND "" COMMENT "")
      list(APPEND depends "${file}")
    endforeach()
    set(step_BYPRODUCTS "")
    set(afterwards
      COMMAND "${CMAKE_COMMAND}" -E touch_nocreate ${step_OUTPUTS}
      # They add each depfile to the earlier ones, so a deleted input would rerun this for ever.
      COMMAND "${CMAKE_COMMAND}" -E rm -f CMakeFiles/${name}.dir/compiler_depend.internal)
  endif()
  add_custom_command(
    OUTPUT ${step_OUTPUTS}
    BYPRODUCTS ${step_BYPRODUCTS}
    COMMAND "${paramgen}" ${verb} "${manifest}" ${arguments}
      --depfile "${folder}/inputs.d" ${step_ARGUMENTS}
    ${afterwards}
    DEPENDS ${depends} "${paramgen}"  # an installer may keep the times of all other files
    DEPFILE "${folder}/inputs.d"
    COMMENT "paramgen ${verb} ${shown}"
    VERBATIM)
  set(all "")
  if(step_ALL)
    set(all ALL)
  endif()
  add_custom_target(${name} ${all} DEPENDS ${step_OUTPUTS})
  if(NOT verb STREQUAL "build" AND TARGET ${job}_paramgen)
    add_dependencies(${name} ${job}_paramgen)  # or two Makefiles would make its inputs at once
  endif()
endfunction()

# Ninja and Make notice only newer files. This check runs in every build, and touches
# <depfile>.changed if an input was replaced in any way. It waits for the files that follow.
function(_paramgen_add_check depfile)
  set(check sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check.sh" "${depfile}")
  if(CMAKE_HOST_WIN32)
    set(check "${CMAKE_COMMAND}" "-DDEPFILE=${depfile}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check.cmake")
  endif()
  set(comment "")
  if(NOT CMAKE_GENERATOR MATCHES "Makefiles")  # they would start CMake just to print it
    set(comment "Checking the weights")
  endif()
  set(always "${CMAKE_CURRENT_BINARY_DIR}/paramgen/always")  # never made, so never up to date
  get_source_file_property(is_declared "${always}" SYMBOLIC)
  if(NOT is_declared)
    add_custom_command(OUTPUT "${always}" COMMAND "" COMMENT "${comment}")
    set_source_files_properties("${always}" PROPERTIES SYMBOLIC ON)
  endif()
  add_custom_command(OUTPUT "${depfile}.changed" COMMAND ${check} DEPENDS "${always}" ${ARGN}
    COMMENT "${comment}" VERBATIM)
endfunction()

function(_paramgen_folder out name)
  _paramgen_per_config(folder "${CMAKE_CURRENT_BINARY_DIR}/paramgen/${name}")
  set(${out} "${folder}" PARENT_SCOPE)
endfunction()

function(_paramgen_per_config out folder)
  get_property(multi GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi)
    string(APPEND folder "/$<CONFIG>")
  endif()
  set(${out} "${folder}" PARENT_SCOPE)
endfunction()
