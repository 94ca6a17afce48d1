// Trains a small GPT: `train GIVEN RESULTS`. The first steps are launched directly, and the rest as a graph.
#include "kernels.cuh"
#include "products.h"

struct Given {
    Weights weights;
    Batch batches[STEPS];
};

struct Results {
    float losses[STEPS];
    Weights first_gradients, final_weights;
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int threads, Arguments... arguments) {
    constexpr int BLOCK = 64;
    static_assert(TOKENS * WARP % BLOCK == 0, "kernels with a warp for each token have none to spare");
    kernel<<<(threads + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(arguments...);
    CHECK(cudaGetLastError());
}

// y = W x + b + beta y; and then GELU, if there is a place for its input.
template <int IN, int OUT> void linear(const Linear<IN, OUT> &layer, const float *x, float beta, float *y,
                                       float *before_gelu = nullptr) {
    auto kind = before_gelu ? CUBLASLT_EPILOGUE_GELU_AUX_BIAS : CUBLASLT_EPILOGUE_BIAS;
    matmul(OUT, TOKENS, IN, PLAIN, layer.weight, PLAIN, x, beta, y, {kind, layer.bias, before_gelu});
}

// If x came out of a GELU, `dx` is taken back through that too.
template <int IN, int OUT> void linear_backward(const Linear<IN, OUT> &layer, const float *x, const float *dy,
                                                Linear<IN, OUT> &gradient, float *dx,
                                                const float *before_gelu = nullptr) {
    matmul(OUT, IN, TOKENS, PLAIN, dy, TRANSPOSED, x, 0, gradient.weight,
           {CUBLASLT_EPILOGUE_BGRADA, gradient.bias});
    auto kind = before_gelu ? CUBLASLT_EPILOGUE_DGELU : CUBLASLT_EPILOGUE_DEFAULT;
    matmul(IN, TOKENS, OUT, TRANSPOSED, layer.weight, PLAIN, dy, 0, dx, {kind, nullptr, before_gelu});
}

struct Heads {
    PerHead queries, keys, values, attention, attended;

    Heads(float *qkv, float *scores, float *merged)
        : queries{qkv, SEQUENCES * 3 * WIDTH, 3 * HEAD_WIDTH},
          keys{qkv + HEAD_WIDTH, queries.ld, queries.stride},
          values{qkv + 2 * HEAD_WIDTH, queries.ld, queries.stride},
          attention{scores, POSITIONS, POSITIONS * POSITIONS},
          attended{merged, SEQUENCES * WIDTH, HEAD_WIDTH} {}
};

const float SCORE_SCALE = 1 / sqrtf(HEAD_WIDTH);

void attend(Heads x) {
    for_each_head(POSITIONS, HEAD_WIDTH, SCORE_SCALE, TRANSPOSED, x.keys, PLAIN, x.queries, x.attention);
    launch(causal_softmax, ALL_HEADS * POSITIONS, x.attention.first);
    for_each_head(HEAD_WIDTH, POSITIONS, 1, PLAIN, x.values, PLAIN, x.attention, x.attended);
}

void attend_backward(Heads x, Heads d) {
    for_each_head(HEAD_WIDTH, POSITIONS, 1, PLAIN, d.attended, TRANSPOSED, x.attention, d.values);
    for_each_head(POSITIONS, HEAD_WIDTH, 1, TRANSPOSED, x.values, PLAIN, d.attended, d.attention);
    launch(softmax_backward, ALL_HEADS * POSITIONS, x.attention.first, d.attention.first);
    for_each_head(HEAD_WIDTH, POSITIONS, SCORE_SCALE, PLAIN, x.keys, PLAIN, d.attention, d.queries);
    for_each_head(HEAD_WIDTH, POSITIONS, SCORE_SCALE, PLAIN, x.queries, TRANSPOSED, d.attention, d.keys);
}

// Here and below, the references are to device memory, and only give addresses.
void layer_forward(const Layer &layer, LayerActivations &x, float *residual) {
    launch(normalize, TOKENS * WARP, &layer.attention_norm, residual, &x.attention_input);
    linear(layer.qkv, x.attention_input.output, 0, x.qkv);
    attend({x.qkv, x.attention, x.attended});
    linear(layer.merge, x.attended, 1, residual);

    launch(normalize, TOKENS * WARP, &layer.mlp_norm, residual, &x.mlp_input);
    linear(layer.up, x.mlp_input.output, 0, x.after_gelu, x.before_gelu);
    linear(layer.down, x.after_gelu, 1, residual);
}

void norm_backward(const Norm &norm, const Normed &x, Flow &d, Norm &gradient) {
    launch(normalize_backward, TOKENS * WARP, &norm, &x, d.normed, d.residual, &gradient);
}

void layer_backward(const Layer &layer, LayerActivations &x, Flow &d, Layer &gradient) {
    linear_backward(layer.down, x.after_gelu, d.residual, gradient.down, d.before_gelu, x.before_gelu);
    linear_backward(layer.up, x.mlp_input.output, d.before_gelu, gradient.up, d.normed);
    norm_backward(layer.mlp_norm, x.mlp_input, d, gradient.mlp_norm);

    linear_backward(layer.merge, x.attended, d.residual, gradient.merge, d.attended);
    attend_backward({x.qkv, x.attention, x.attended}, {d.qkv, d.attention, d.attended});
    linear_backward(layer.qkv, x.attention_input.output, d.qkv, gradient.qkv, d.normed);
    norm_backward(layer.attention_norm, x.attention_input, d, gradient.attention_norm);
}

void forward(Training &t) {
    Activations &x = t.activations;
    launch(embed, TOKENS * WIDTH, &t.weights, &t.batch, x.residual);
    for (int i = 0; i < LAYERS; i++) layer_forward(t.weights.layers[i], x.layers[i], x.residual);
    launch(normalize, TOKENS * WARP, &t.weights.final_norm, x.residual, &x.final);
    gemm(VOCABULARY, TOKENS, WIDTH, TRANSPOSED, t.weights.token_embedding, PLAIN, x.final.output, x.logits);
    launch(cross_entropy, TOKENS * WARP, x.logits, &t.batch, x.losses, t.flow.logits);

    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    CHECK(cublasSasum(blas, TOKENS, x.losses, 1, &t.loss));
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
}

void backward(Training &t) {
    Activations &x = t.activations;
    Flow &d = t.flow;
    CHECK(cudaMemsetAsync(&t.gradients, 0, sizeof t.gradients, stream));
    CHECK(cudaMemsetAsync(d.residual, 0, sizeof d.residual, stream));
    gemm(WIDTH, VOCABULARY, TOKENS, PLAIN, x.final.output, TRANSPOSED, d.logits, t.gradients.token_embedding);
    gemm(WIDTH, TOKENS, VOCABULARY, PLAIN, t.weights.token_embedding, PLAIN, d.logits, d.normed);
    norm_backward(t.weights.final_norm, x.final, d, t.gradients.final_norm);
    for (int i = LAYERS; i--;) layer_backward(t.weights.layers[i], x.layers[i], d, t.gradients.layers[i]);
    launch(embed_backward, TOKENS * WIDTH, d.residual, &t.batch, &t.gradients);
}

void train_step(Training &t) {
    forward(t);
    backward(t);
    auto flat = [](Weights &weights) { return reinterpret_cast<float *>(&weights); };
    launch(count_step, 1, &t.step);
    launch(adamw, 128, flat(t.weights), flat(t.gradients), flat(t.mean), flat(t.mean_square), &t.step);
}

cudaGraphExec_t captured_step(Training &t) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    train_step(t);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

template <class T> void copy(T &to, const T &from) {
    CHECK(cudaMemcpyAsync(&to, &from, sizeof(T), cudaMemcpyDefault, stream));
}

void train(const Given &given, Results &results) {
    Training *t;
    CHECK(cudaMalloc(&t, sizeof *t));
    CHECK(cudaMemsetAsync(t, 0, sizeof *t, stream));
    copy(t->weights, given.weights);
    cudaGraphExec_t graph = captured_step(*t);
    for (int step = 0; step < STEPS; step++) {
        copy(t->batch, given.batches[step]);
        if (step < STEPS_WITHOUT_GRAPH) train_step(*t);
        else CHECK(cudaGraphLaunch(graph, stream));
        copy(results.losses[step], t->loss);
        if (step == 0) copy(results.first_gradients, t->gradients);
    }
    copy(results.final_weights, t->weights);
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(graph));
    CHECK(cudaFree(t));
}

int main(int count, char **arguments) {
    static Given given;
    static Results results;
    CHECK(count != 3);
    FILE *input = fopen(arguments[1], "rb"), *output = fopen(arguments[2], "wb");
    CHECK(!input || !output || fread(&given, sizeof given, 1, input) != 1 || fgetc(input) != EOF);

    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));
    CHECK(cublasLtCreate(&lt));
    train(given, results);
    CHECK(cublasLtDestroy(lt));
    CHECK(cublasDestroy(blas));

    CHECK(fwrite(&results, sizeof results, 1, output) != 1 || fclose(output));
}
