# The fuzz preset links these with libFuzzer. The others only compile them, for the warnings and clang-tidy.
if(NOT TENSORD_SANITIZE MATCHES "fuzzer")
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(fuzz_sources OBJECT ${sources})
  target_link_libraries(fuzz_sources PRIVATE kernels)
  return()
endif()

add_custom_target(fuzzers)

# add_fuzzer(NAME RUNS [SOURCE]...): the test is a short run from the seeds, with a fixed random seed.
function(add_fuzzer name runs)
  add_executable(fuzz_${name} fuzz_${name}.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE test_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
  add_test(NAME fuzz_${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:fuzz_${name}> -seed=1 -runs=${runs})
  set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz)
endfunction()

add_fuzzer(json 20000)
add_fuzzer(npy 100000)
add_fuzzer(npz 20000)
add_fuzzer(csv 10000)
add_fuzzer(safetensors 30000)
add_fuzzer(onnx 5000)
add_fuzzer(program 10000 guard.c)
add_fuzzer(envelope 20000 ${PROJECT_SOURCE_DIR}/server/inference/envelope.c)
