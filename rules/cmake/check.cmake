# For Windows hosts: `cmake -DDEPFILE=FILE -P check.cmake` touches FILE.changed unless each input
# has the size and time that paramgen recorded.

cmake_policy(VERSION 3.21)

function(paramgen_expect path expected)
  if(EXISTS "${path}")
    file(SIZE "${path}" size)
    file(TIMESTAMP "${path}" time "%s" UTC)
  endif()
  if(NOT "${size} ${time}" STREQUAL expected)
    file(TOUCH "${DEPFILE}.changed")
  endif()
endfunction()

unset(ENV{SOURCE_DATE_EPOCH})  # it would stand in for every file's time
include("${DEPFILE}.cmake" OPTIONAL RESULT_VARIABLE recorded)
if(NOT recorded OR NOT EXISTS "${DEPFILE}.changed")
  file(WRITE "${DEPFILE}.changed" "")
endif()
