# Debian 12's CMake fails here on a library that CUDA no longer has, but only for projects that ask for 3.25.
set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
find_package(CUDAToolkit 13 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA 13 toolkit was found, so only the CPU back end is built")
  return()
endif()

# These serve rows/ alone; fused kernels are compiled at run time for the device at hand. Each family
# gets machine code, because a driver that is older than the toolkit refuses its PTX.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real 100-real 120-real)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)

# What needs no driver, such as the way from a kernel to machine code.
set(compiler_sources attention_geometry.c attention_source.c compiler.c defects.c disk.c generate.c geometry.c packing.c)
add_library(cuda_compiler STATIC ${compiler_sources})
target_link_libraries(cuda_compiler PUBLIC kernels_core CUDA::nvrtc ${CMAKE_DL_LIBS})
file(GLOB headers CONFIGURE_DEPENDS
  templates/*.cuh rows/overlap.cuh *arguments.h ${PROJECT_SOURCE_DIR}/kernels/formulas/*.h ${PROJECT_SOURCE_DIR}/proto/half.h)
list(FILTER headers EXCLUDE REGEX "/(formula|formulas)\\.h$")
embed_files(cuda_compiler kernel_headers ${headers})

file(GLOB rows CONFIGURE_DEPENDS rows/*.cu)
add_library(cuda_rows STATIC ${rows})
set_target_properties(cuda_rows PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY None)
target_compile_options(cuda_rows PRIVATE --threads=0)
target_link_libraries(cuda_rows PUBLIC CUDA::cudart_static CUDA::cuda_driver)

# Tests link these objects directly, to share their fault points.
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${compiler_sources})
add_library(cuda_backend OBJECT ${sources} cusolver/calls.c cusolver/library.c)

# cuDNN is no part of the toolkit. It is loaded at run time, so only its headers are needed here.
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(CUDNN_INCLUDE_DIR)
  target_sources(cuda_backend PRIVATE cudnn/graph.c cudnn/library.c cudnn/plans.c)
  target_include_directories(cuda_backend SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
else()
  message(STATUS "The headers of cuDNN 9 were not found, so convolutions will be slow on a GPU; see CUDNN_INCLUDE_DIR")
  target_sources(cuda_backend PRIVATE cudnn/absent.c)
endif()
target_link_libraries(cuda_backend PUBLIC cuda_compiler cuda_rows matrices CUDA::cublasLt)

add_library(tensord-cuda MODULE)
target_link_libraries(tensord-cuda PRIVATE cuda_backend)
target_link_options(tensord-cuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT TENSORD_SANITIZE) # only a machine with a driver would otherwise notice a missing symbol
  target_link_options(tensord-cuda PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(tensord-cuda PROPERTIES PREFIX "" LINKER_LANGUAGE CXX
  INSTALL_RPATH "${CUDAToolkit_LIBRARY_DIR};/usr/local/cuda/lib64") # where it was built, and where it usually is
install(TARGETS tensord-cuda LIBRARY DESTINATION lib/tensord)
