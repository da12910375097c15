# paramgen's CMake rules. docs/cmake.md is their manual.

cmake_policy(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/description.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/job.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/flags.cmake")

# paramgen_add_library(<name> MANIFEST <file> [TARGET <target>] [EMIT <emitter>] [DEPENDS <file>...]
#                      [VARIABLES <name>=<value>...])
#
# A library of a manifest's tensors and the runtime. What links to it can include its header.
#   TARGET   the manifest's target; needed if it has several
#   EMIT     object (default), c, asm or llvm
#   DEPENDS  the files that the manifest reads and the build makes
#   VARIABLES  values for the manifest's variables
function(paramgen_add_library name)
  _paramgen_parse("MANIFEST;TARGET;EMIT" "DEPENDS;VARIABLES")
  _paramgen_add_job(${name})
  _paramgen_choose_emitter(emit)
  _paramgen_folder(folder ${name})
  cmake_path(GET arg_MANIFEST STEM LAST_ONLY stem)
  foreach(role header table runtime_header runtime)
    _paramgen_outputs(${role} "${folder}" "${stem}" ${role})
  endforeach()

  # The first output is the one that paramgen writes last: only its time says that all is done.
  _paramgen_outputs(outputs "${folder}" "${stem}" data ${emit})
  list(REVERSE outputs)
  list(GET outputs -1 data)
  set(arguments -q --emit ${emit} -o "${folder}")
  if(emit STREQUAL "llvm")
    _paramgen_record_command(${name}_paramgen_probe compiler)
    list(APPEND arguments --cc ${compiler})
  endif()
  _paramgen_add_step(${name}_paramgen ${name} build
    OUTPUTS ${outputs} "${table}" BYPRODUCTS "${header}" "${runtime_header}" "${runtime}"
    ARGUMENTS ${arguments})

  # Each library has the runtime in its archive, and the linker takes it from the first.
  add_library(${name} STATIC)
  _paramgen_add_source(${name} "${table}")
  _paramgen_add_source(${name} "${runtime}")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  add_dependencies(${name} ${name}_paramgen)
  set(followers ${name}_paramgen_probe)

  if(NOT emit STREQUAL "object")
    _paramgen_compile_data(${name} ${emit} "${data}")
    list(APPEND followers ${name}_paramgen_data)
    set(data "$<TARGET_OBJECTS:${name}_paramgen_data>")
  endif()
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _paramgen_finish ${name} [==[${data}]==] ${followers})")
endfunction()

# paramgen_add_pack(<name> LIBRARY <library> [OUTPUT <file>] [LABEL <text>] [HEX <address>])
# paramgen_add_pack(<name> MANIFEST <file> [TARGET <target>] [DEPENDS <file>...] [OUTPUT ...] ...)
#
# A pack, built by default: of a library's tensors, or of a manifest's with this directory's flags.
#   OUTPUT  in the build folder; default <name>.pack, .hex or .uf2
#   VARIABLES  with LIBRARY, values that take the place of the library's
#   LABEL   text to store in the pack
#   ADDRESS where an OUTPUT named .hex, .srec or .uf2 is flashed
#   FAMILY  the chip that a .uf2 is for
#   HEX     write Intel HEX for this address
function(paramgen_add_pack name)
  _paramgen_parse("LIBRARY;MANIFEST;TARGET;OUTPUT;LABEL;HEX;ADDRESS;FAMILY" "DEPENDS;VARIABLES")
  if(NOT DEFINED arg_LIBRARY)
    _paramgen_add_job(${name})
    set(arg_LIBRARY ${name})
  elseif(DEFINED arg_MANIFEST OR DEFINED arg_TARGET OR DEFINED arg_DEPENDS)
    message(FATAL_ERROR "${name}: LIBRARY gives the MANIFEST, TARGET and DEPENDS; leave them out")
  endif()
  string(REPLACE ";" "$<SEMICOLON>" label "${arg_LABEL}")
  set(arguments -q "--label=${label}")
  set(output ${name}.pack)
  foreach(option HEX ADDRESS FAMILY)
    if(DEFINED arg_${option})
      string(TOLOWER ${option} word)
      list(APPEND arguments "--${word}=${arg_${option}}")
    endif()
  endforeach()
  if(DEFINED arg_FAMILY)
    set(output ${name}.uf2)
  elseif(DEFINED arg_HEX OR DEFINED arg_ADDRESS)
    set(output ${name}.hex)
  endif()
  if(DEFINED arg_OUTPUT)
    set(output "${arg_OUTPUT}")
  endif()
  _paramgen_per_config(folder "${CMAKE_CURRENT_BINARY_DIR}")
  cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY "${folder}")
  _paramgen_variables(variables)
  _paramgen_add_step(${name} ${arg_LIBRARY} pack ALL VARIABLES ${variables}
    OUTPUTS "${output}" ARGUMENTS ${arguments} -o "${output}")
endfunction()

# paramgen_verify(<program> LIBRARY <library>)
#
# Adds the target <program>_verify_<library>, built by default, which fails unless the linked
# program holds the library's tensors.
function(paramgen_verify program)
  _paramgen_parse(LIBRARY "")
  set(name ${program}_verify_${arg_LIBRARY})
  _paramgen_folder(folder ${name})
  _paramgen_add_step(${name} "${arg_LIBRARY}" verify ALL IMAGE ${program}
    OUTPUTS "${folder}/verified" ARGUMENTS --stamp "${folder}/verified")
endfunction()

macro(_paramgen_parse values lists)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "${values}" "${lists}")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    string(JOIN ", " known ${values} ${lists})
    message(FATAL_ERROR "unknown arguments '${arg_UNPARSED_ARGUMENTS}'; the keywords are ${known}")
  endif()
endmacro()

function(_paramgen_choose_emitter out_emit)
  set(emit "${arg_EMIT}")
  if(emit MATCHES "^(object)?$")
    # Only ELF is written directly. For the rest, CMake runs the compiler with its real flags.
    if(MSVC)
      set(emit c)
    elseif(WIN32 OR CYGWIN OR APPLE)
      set(emit asm)
    else()
      set(emit object)
    endif()
  elseif(emit STREQUAL "llvm" AND NOT CMAKE_C_COMPILER_ID MATCHES "Clang|LLVM")
    message(FATAL_ERROR "EMIT llvm needs Clang, but the C compiler is ${CMAKE_C_COMPILER}")
  endif()
  _paramgen_described_list(emitters MEMBER outputs data)
  if(NOT emit IN_LIST emitters)
    list(JOIN emitters ", " emitters)
    message(FATAL_ERROR "unknown emitter '${emit}'; EMIT takes one of ${emitters}")
  endif()
  set(${out_emit} ${emit} PARENT_SCOPE)
endfunction()

# Assembly and IR go through the C compiler, so they get C's flags and need no other language.
function(_paramgen_compile_data name emit source)
  set(properties_asm LANGUAGE C COMPILE_FLAGS "-w -x assembler-with-cpp")
  set(properties_llvm LANGUAGE C COMPILE_FLAGS "-w -x ir")
  add_library(${name}_paramgen_data OBJECT)
  _paramgen_add_source(${name}_paramgen_data "${source}" ${properties_${emit}})
  if(emit STREQUAL "asm")  # an old GCC does not pass its include path on to `.incbin`
    _paramgen_folder(folder ${name})
    target_compile_options(${name}_paramgen_data PRIVATE "SHELL:-Xassembler \"-I${folder}\"")
  endif()
  add_dependencies(${name}_paramgen_data ${name}_paramgen)
  add_dependencies(${name} ${name}_paramgen_data)
endfunction()

# A source's own path may not hold $<CONFIG>, so each configuration's is added by itself.
function(_paramgen_add_source target source)
  set(configs "$<CONFIG>")
  if(source MATCHES "\\$<CONFIG>")
    set(configs ${CMAKE_CONFIGURATION_TYPES})
  endif()
  foreach(config IN LISTS configs)
    string(REPLACE "$<CONFIG>" "${config}" path "${source}")
    set_source_files_properties("${path}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON ${ARGN})
    if(NOT path STREQUAL source)
      set(path "$<$<CONFIG:${config}>:${path}>")
    endif()
    target_sources(${target} PRIVATE "${path}")
  endforeach()
endfunction()

# Runs when the whole project has been read, and so the library's flags and users are known.
function(_paramgen_finish name data)
  _paramgen_programs(${name} "${CMAKE_SOURCE_DIR}" programs)
  _paramgen_check_cpu(${name} "${programs}")
  _paramgen_adopt_flags(${name} "${programs}")
  foreach(program IN LISTS programs)
    get_target_property(type ${program} TYPE)
    if(NOT type STREQUAL "EXECUTABLE")
      set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE ON)
    endif()
  endforeach()
  foreach(follower IN LISTS ARGN)
    _paramgen_copy_flags(${name} ${follower})
  endforeach()
  _paramgen_copy_dependencies(${name} ${name}_paramgen_probe)
  # Not in the archive, from which a linker would not take tensors that only `keep` holds. As the
  # last item it depends on nothing, so CMake never repeats it for a cycle of libraries.
  set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<BUILD_INTERFACE:${data}>")
endfunction()
