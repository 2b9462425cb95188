# The manifest of examples/vector_mult.rs: on cards if there are any, and else from OpenCL C.
version: 1
cards:
  - xclbin: "{target}/vector_mult.xclbin"
    kernels: [krnl_VectorMult]
fallback:
  krnl_VectorMult: { source: ../src/bin/xclhost/workloads/vector_mult.cl, global: size, local: 256, elementwise: true }
