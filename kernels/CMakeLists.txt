pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

# What the CUDA module shares with the daemon.
add_library(kernels_core STATIC cache.c gemm.c run.c formulas/formula.c plan/block.c)
target_link_libraries(kernels_core PUBLIC proto Threads::Threads)

add_library(matrices STATIC matrices/job.c matrices/lapack.c matrices/helpers.c)
target_link_libraries(matrices PUBLIC kernels_core PkgConfig::openblas)
add_executable(tensord-lapack matrices/helper_main.c)
target_link_libraries(tensord-lapack PRIVATE matrices)
set_target_properties(tensord-lapack PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS tensord-lapack DESTINATION lib/tensord)

file(GLOB sources CONFIGURE_DEPENDS *.c graph/*.c routines/*.c rewrite/*.c trace/*.c ops/*.c plan/*.c cpu/*.c
  cpu/fourier/*.c)
list(FILTER sources EXCLUDE REGEX "/kernels/(cache|gemm|run|plan/block|cpu/loops)\\.c$")
add_library(kernels STATIC ${sources} all_routines.c)

# Each file of routines/ defines the routine of its name.
file(GLOB routines RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/routines CONFIGURE_DEPENDS routines/*.c)
list(TRANSFORM routines REPLACE "\\.c$" "_routine")
list(JOIN routines ", " names)
list(JOIN routines ", &" addresses)
file(CONFIGURE OUTPUT all_routines.c @ONLY CONTENT [[
#include "kernels/routines/routines.h"
extern const struct routine @names@;
const struct routine *const all_routines[] = {&@addresses@, NULL};
]])

target_link_libraries(kernels PUBLIC matrices ${CMAKE_DL_LIBS})
add_dependencies(kernels tensord-lapack)
# A daemon that is built with sanitizers verifies every plan too.
string(COMPARE NOTEQUAL "${TENSORD_SANITIZE}" "" verifies)
set_source_files_properties(engine.c PROPERTIES COMPILE_DEFINITIONS TENSORD_VERIFIES=${verifies})
set_source_files_properties(cpu/tile.c cpu/interpret.c cpu/sort.c cpu/conv.c cpu/conv_work.c cpu/depthwise.c
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
set_source_files_properties(cpu/panels.c PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
set_source_files_properties(cpu/attention_loops.c cpu/fourier/butterflies.c cpu/fourier/smooth.c
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;$<$<CONFIG:Release>:-O3>")

# The formulas are written once for many types, so the compiler would remark on their conversions.
set(formula_options -ffp-contract=off -Wno-conversion -Wno-type-limits -Wno-int-in-bool-context -Wno-bool-compare)
set_source_files_properties(formulas/formula.c PROPERTIES COMPILE_OPTIONS "${formula_options}")

function(add_loops name)
  add_library(loops_${name} OBJECT cpu/loops.c)
  target_compile_definitions(loops_${name} PRIVATE LOOPS_NAME=loops_${name})
  target_compile_options(loops_${name} PRIVATE
    ${formula_options} -fopenmp-simd -fno-math-errno -fno-trapping-math $<$<CONFIG:Release>:-O3> ${ARGN})
  target_sources(kernels PRIVATE $<TARGET_OBJECTS:loops_${name}>)
endfunction()
add_loops(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT TENSORD_SANITIZE)
  add_loops(avx2 -march=x86-64-v3)
  add_loops(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
  target_compile_definitions(kernels PRIVATE HAS_WIDE_LOOPS)
endif()

if(TENSORD_CUDA)
  add_subdirectory(cuda)
endif()
