pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
find_package(nanopb REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c *.cc onnx/*.c)
add_library(proto STATIC ${sources})
target_link_libraries(proto PUBLIC PkgConfig::jansson PkgConfig::zip nanopb::protobuf-nanopb-static m)

file(GLOB onnx_ops CONFIGURE_DEPENDS onnx/ops/*.ops)
embed_files(proto onnx_ops ${onnx_ops})
