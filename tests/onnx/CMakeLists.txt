foreach(subject graphs ops)
  add_python_test(onnx_${subject} test_${subject}.py)
endforeach()
