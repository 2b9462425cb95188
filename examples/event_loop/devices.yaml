version: 1
cards:
  - xclbin: "{target}/vector_mult.xclbin"
    kernels: [krnl_VectorMult]
fallback:
  krnl_VectorMult: { source: vector_mult.cl, global: size }
