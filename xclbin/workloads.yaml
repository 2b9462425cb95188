# All five workloads, on every card that the image fits. `make xclbin` builds it.
version: 1
cards:
  - xclbin: "{target}/workloads.xclbin"
    kernels: [krnl_VectorMult, vec_add_normal_io, vec_add_vector_io, VectorMul, factorial, migration_test]
