pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
find_library(nanopb_library NAMES libprotobuf-nanopb.a protobuf-nanopb REQUIRED)
find_path(nanopb_headers pb_decode.h PATH_SUFFIXES nanopb REQUIRED)
find_library(csv_library csv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c *.cc onnx/*.c)
add_library(proto STATIC ${sources})
target_link_libraries(proto PUBLIC PkgConfig::jansson PkgConfig::zip ${nanopb_library} ${csv_library} m)
target_include_directories(proto SYSTEM PRIVATE ${nanopb_headers})

file(GLOB onnx_ops CONFIGURE_DEPENDS onnx/ops/*.ops)
embed_files(proto onnx_ops ${onnx_ops})
