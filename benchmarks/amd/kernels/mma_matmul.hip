#include "tensor_tiles.h"
#include "tensor_twin.h"

MATMUL(mma_matmul) { twin(c, a, b, n, k); }
