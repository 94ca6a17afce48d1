// Twins of kernels.cu. A runtime is credited with the fastest of the kernels named NAME and NAME_by_*.

#define TILE 16
#define ITEMS 16
#define BINS 256
#define GROUP 256

kernel void vector_add(global float *sum, global const float *a, global const float *b, int count) {
    int i = get_global_id(0);
    if (i < count) sum[i] = a[i] + b[i];
}

kernel void tiled_matmul(global float *product, global const float *a, global const float *b, int n) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int row = get_global_id(1), column = get_global_id(0);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    product[row * n + column] = sum;
}

static int own_sum(global const int *values, int count) {
    int sum = 0;
    for (int item = 0; item < ITEMS; item++) {
        int i = (get_group_id(0) * ITEMS + item) * get_local_size(0) + get_local_id(0);
        if (i < count) sum += values[i];
    }
    return sum;
}

kernel void shuffle_reduction_by_tree(global int *total, global const int *values, int count) {
    local int partial[GROUP];
    int thread = get_local_id(0);
    partial[thread] = own_sum(values, count);
    for (int offset = GROUP / 2; offset; offset /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < offset) partial[thread] += partial[thread + offset];
    }
    if (thread == 0) atomic_add(total, partial[0]);
}

kernel void shuffle_reduction_by_subgroups(global int *total, global const int *values, int count) {
    local int partial[GROUP];
    int sum = sub_group_reduce_add(own_sum(values, count));
    if (get_sub_group_local_id() == 0) partial[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (int group = 1; group < get_num_sub_groups(); group++) sum += partial[group];
        atomic_add(total, sum);
    }
}

kernel void atomic_histogram(global uint *bins, global const uchar *bytes, int count, int items) {
    local uint own[BINS];
    int thread = get_local_id(0);
    own[thread] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int item = 0; item < items; item++) {
        int i = (get_group_id(0) * items + item) * get_local_size(0) + thread;
        if (i < count) atomic_inc(&own[bytes[i]]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[thread], own[thread]);
}

kernel void mandelbrot(global int *steps, int side, int limit) {
    int column = get_global_id(0), row = get_global_id(1);
    float scale = 3.0f / side, cx = column * scale - 2.0f, cy = row * scale - 1.5f, x = 0, y = 0;
    int step = 0;
    for (; step < limit && x * x + y * y <= 4.0f; step++) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    steps[row * side + column] = step;
}
