// The parts of the transformer that are not products of matrices.
#pragma once

#include "model.h"

constexpr int WARP = 32;
static_assert(WIDTH <= WARP && VOCABULARY <= WARP, "a warp holds a token's column");

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float warp_sum(float x) {
    for (int distance = WARP / 2; distance; distance /= 2) x += __shfl_xor_sync(~0u, x, distance);
    return x;
}

__device__ float warp_max(float x) {
    for (int distance = WARP / 2; distance; distance /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, distance));
    return x;
}

// A thread for each element of the result.
__global__ void embed(const Weights *weights, const Batch *batch, float *residual) {
    int token = thread_index() / WIDTH, channel = thread_index() % WIDTH;
    if (token >= TOKENS) return;
    residual[thread_index()] = weights->token_embedding[batch->tokens[token] * WIDTH + channel] +
                               weights->position_embedding[token / SEQUENCES * WIDTH + channel];
}

// Adds to the gradients.
__global__ void embed_backward(const float *d_residual, const Batch *batch, Weights *gradients) {
    int token = thread_index() / WIDTH, channel = thread_index() % WIDTH;
    if (token >= TOKENS) return;
    atomicAdd(&gradients->token_embedding[batch->tokens[token] * WIDTH + channel],
              d_residual[thread_index()]);
    atomicAdd(&gradients->position_embedding[token / SEQUENCES * WIDTH + channel],
              d_residual[thread_index()]);
}

// A warp for each token.
__global__ void normalize(const Norm *norm, const float *input, Normed *normed) {
    int token = thread_index() / WARP, channel = threadIdx.x % WARP, at = token * WIDTH + channel;
    bool inside = channel < WIDTH;
    float x = inside ? input[at] : 0;
    float mean = warp_sum(x) / WIDTH;
    float centred = inside ? x - mean : 0;
    float inverse_deviation = rsqrtf(warp_sum(centred * centred) / WIDTH + NORM_EPSILON);
    if (!inside) return;
    if (channel == 0) normed->inverse_deviation[token] = inverse_deviation;
    normed->standard[at] = centred * inverse_deviation;
    normed->output[at] = centred * inverse_deviation * norm->gain[channel] + norm->bias[channel];
}

// Adds to `d_input` and to the gradient.
__global__ void normalize_backward(const Norm *norm, const Normed *normed, const float *d_output,
                                   float *d_input, Norm *gradient) {
    int token = thread_index() / WARP, channel = threadIdx.x % WARP, at = token * WIDTH + channel;
    bool inside = channel < WIDTH;
    float standard = inside ? normed->standard[at] : 0;
    float d_standard = inside ? d_output[at] * norm->gain[channel] : 0;
    float along_mean = warp_sum(d_standard) / WIDTH,
          along_deviation = warp_sum(d_standard * standard) / WIDTH;
    if (!inside) return;
    d_input[at] += (d_standard - along_mean - standard * along_deviation) * normed->inverse_deviation[token];
    atomicAdd(&gradient->gain[channel], d_output[at] * standard);
    atomicAdd(&gradient->bias[channel], d_output[at]);
}

// A thread for each query of each head, in place. A query sees the keys up to its own position.
__global__ void causal_softmax(float *scores) {
    if (thread_index() >= ALL_HEADS * POSITIONS) return;
    float *column = scores + thread_index() * POSITIONS;
    int seen = thread_index() % POSITIONS + 1;
    float largest = -INFINITY, total = 0;
    for (int key = 0; key < seen; key++) largest = fmaxf(largest, column[key]);
    for (int key = 0; key < seen; key++) total += column[key] = expf(column[key] - largest);
    for (int key = 0; key < POSITIONS; key++) column[key] = key < seen ? column[key] / total : 0;
}

__global__ void softmax_backward(const float *attention, float *derivatives) {
    if (thread_index() >= ALL_HEADS * POSITIONS) return;
    const float *p = attention + thread_index() * POSITIONS;
    float *d = derivatives + thread_index() * POSITIONS, expected = 0;
    for (int key = 0; key < POSITIONS; key++) expected += p[key] * d[key];
    for (int key = 0; key < POSITIONS; key++) d[key] = p[key] * (d[key] - expected);
}

// A warp for each token: its share of the mean loss, and the derivatives of that.
__global__ void cross_entropy(const float *logits, const Batch *batch, float *losses, float *d_logits) {
    int token = thread_index() / WARP, word = threadIdx.x % WARP, at = token * VOCABULARY + word;
    bool inside = word < VOCABULARY, is_target = word == batch->tokens[token + SEQUENCES];
    float logit = inside ? logits[at] : -INFINITY;
    logit -= warp_max(logit);
    float total = warp_sum(expf(logit));
    if (is_target) losses[token] = (logf(total) - logit) / TOKENS;
    if (inside) d_logits[at] = (expf(logit) / total - is_target) / TOKENS;
}

__global__ void count_step(int *step) {
    if (thread_index() == 0) ++*step;
}

// Each thread takes many weights, so that the powers are computed seldom.
__global__ void adamw(float *weights, const float *gradients, float *mean, float *mean_square,
                      const int *step) {
    float mean_share = 1 - powf(BETA_1, *step), square_share = 1 - powf(BETA_2, *step);
    for (int i = thread_index(); i < WEIGHT_COUNT; i += gridDim.x * blockDim.x) {
        float m = mean[i] = BETA_1 * mean[i] + (1 - BETA_1) * gradients[i];
        float v = mean_square[i] = BETA_2 * mean_square[i] + (1 - BETA_2) * gradients[i] * gradients[i];
        float direction = m / mean_share / (sqrtf(v / square_share) + ADAM_EPSILON);
        weights[i] -= LEARNING_RATE * (direction + WEIGHT_DECAY * weights[i]);
    }
}
