// The shape of a small GPT, and its memory. reference.py has the same sizes, and the weights in this order.
//
// Matrices are in column order, with a column for each token. Tokens go by position first and by sequence
// second, so that all heads of all sequences lie one stride apart and attention is one batch of products.
#pragma once

constexpr int VOCABULARY = 13, POSITIONS = 8, SEQUENCES = 2, LAYERS = 2, HEADS = 2, HEAD_WIDTH = 8,
              HIDDEN = 32;
constexpr int WIDTH = HEADS * HEAD_WIDTH, TOKENS = POSITIONS * SEQUENCES, ALL_HEADS = SEQUENCES * HEADS;
constexpr int STEPS = 12, STEPS_WITHOUT_GRAPH = 3;

constexpr float NORM_EPSILON = 1e-5f;
constexpr float LEARNING_RATE = 0.02f, BETA_1 = 0.9f, BETA_2 = 0.99f, WEIGHT_DECAY = 0.1f;
// The keys' bias has no gradient but rounding errors, which a smaller epsilon would turn into steps.
constexpr float ADAM_EPSILON = 1e-4f;

struct Norm {
    float gain[WIDTH], bias[WIDTH];
};

template <int IN, int OUT> struct Linear {
    float weight[IN * OUT], bias[OUT];
};

struct Layer {
    Norm attention_norm;
    Linear<WIDTH, 3 * WIDTH> qkv;  // for each head: its query, its key and its value
    Linear<WIDTH, WIDTH> merge;
    Norm mlp_norm;
    Linear<WIDTH, HIDDEN> up;
    Linear<HIDDEN, WIDTH> down;
};

struct Weights {
    float token_embedding[VOCABULARY * WIDTH];  // the output layer too
    float position_embedding[POSITIONS * WIDTH];
    Layer layers[LAYERS];
    Norm final_norm;
};
constexpr int WEIGHT_COUNT = sizeof(Weights) / sizeof(float);

// What the forward pass leaves for the backward one.
struct Normed {
    float standard[TOKENS * WIDTH], output[TOKENS * WIDTH], inverse_deviation[TOKENS];
};

struct LayerActivations {
    Normed attention_input, mlp_input;
    float qkv[TOKENS * 3 * WIDTH], attention[ALL_HEADS * POSITIONS * POSITIONS], attended[TOKENS * WIDTH];
    float before_gelu[TOKENS * HIDDEN], after_gelu[TOKENS * HIDDEN];
};

struct Activations {
    float residual[TOKENS * WIDTH];
    LayerActivations layers[LAYERS];
    Normed final;
    float logits[TOKENS * VOCABULARY], losses[TOKENS];
};

// The loss's derivatives with respect to activations. The layers take turns with them.
struct Flow {
    float logits[TOKENS * VOCABULARY], residual[TOKENS * WIDTH], normed[TOKENS * WIDTH];
    float before_gelu[TOKENS * HIDDEN];
    float attended[TOKENS * WIDTH], attention[ALL_HEADS * POSITIONS * POSITIONS], qkv[TOKENS * 3 * WIDTH];
};

// A token's target is the next one of its sequence.
struct Batch {
    int tokens[(POSITIONS + 1) * SEQUENCES];
};

struct Training {
    Weights weights, gradients, mean, mean_square;
    Activations activations;
    Flow flow;
    Batch batch;
    float loss;
    int step;  // on the device, since a graph's arguments are fixed
};
