# cmake -B build/cmake --toolchain board/cortex-m4.cmake -Dparamgen_DIR="$(paramgen path cmake)"
# cmake --build build/cmake --target all run
#
# Without the toolchain file, it builds for this machine.
cmake_minimum_required(VERSION 3.21)
project(digits C)
find_package(paramgen CONFIG REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Werror)
add_executable(digits.elf main.c)
add_executable(cnn.elf run_cnn.c)

if(CMAKE_CROSSCOMPILING)
  paramgen_add_library(digits MANIFEST digits.yaml TARGET m4)
  paramgen_add_pack(digits_pack LIBRARY digits OUTPUT digits.pack LABEL example)

  set(script "${CMAKE_CURRENT_SOURCE_DIR}/board/mps2.ld")
  foreach(program digits.elf cnn.elf)
    target_sources(${program} PRIVATE board/startup.c)
    target_link_options(${program} PRIVATE
      --specs=rdimon.specs -nostartfiles -Wl,--gc-sections "-T${script}")
    set_property(TARGET ${program} PROPERTY LINK_DEPENDS "${script}")
  endforeach()
else()
  paramgen_add_library(digits MANIFEST digits.yaml TARGET host)
endif()
paramgen_add_library(samples MANIFEST samples.yaml)
target_link_libraries(digits.elf PRIVATE digits samples)
paramgen_add_library(cnn MANIFEST cnn.yaml)
target_link_libraries(cnn.elf PRIVATE cnn samples)

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  paramgen_verify(digits.elf LIBRARY digits)
endif()
add_custom_target(run COMMAND digits.elf COMMAND cnn.elf USES_TERMINAL)
