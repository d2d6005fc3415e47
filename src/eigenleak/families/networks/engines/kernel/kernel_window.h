/* Part of `kernel.c`: SGD's steps on a first layer that is too large for the cache, delayed for WINDOW batches.
 *
 * SGD is linear in its gradients. At step t of a window the weights are where the first weights and momenta would have
 * coasted with no gradient, plus a share of each pending gradient, which is a product of errors and inputs. The
 * inputs are known ahead. So the layer is read once a window for all its outputs, and rewritten once for all its steps.
 * A batch has at most 32 records.
 */

enum { WINDOW = 8 /* divides `loop.py`'s, so it is of no account where an epoch is cut */ };
enum { GROUP = 4 /* panels whose weights share the L1 cache */, BAND = 16 /* blocks of outputs that share the L2 */ };

typedef struct {
    const Layer *layer;
    int64_t panels, blocks, steps;
    Packed *inputs, *by_record; /* [step][panel] */
    Packed *to_fold, *errors;   /* the inputs again by [panel][step], and [block][step] */
    float *ahead;               /* [block][step]: the outputs of the coasting weights */
    float of_weight[WINDOW], of_momentum[WINDOW], of_gradient[WINDOW]; /* their shares in a weight, t steps later */
} Window;

static Window window_of(const Layer *layer, float *room, Step step) {
    int64_t panels = padded(layer->inputs) / ROW, blocks = padded(layer->outputs) / ROW, each = WINDOW * panels;
    Packed *inputs = (Packed *)room, *errors = inputs + 3 * each;
    Window window = {layer, panels, blocks, 0, inputs, inputs + each, inputs + 2 * each, errors,
                     (float *)(errors + WINDOW * blocks)};
    double w[] = {1, 0, -step.rate}, m[] = {0, 1, 1};
    for (int t = 0; t < WINDOW; t++) {
        window.of_weight[t] = w[0], window.of_momentum[t] = w[1], window.of_gradient[t] = w[2];
        for (int n = 0; n < 3; n++) {
            m[n] = step.momentum * m[n] + step.decay * w[n];
            w[n] -= step.rate * m[n];
        }
    }
    return window;
}

INLINE void pack_rows(Packed *to, const float *block) {
    for (int r = 0; r < ROW; r++) pack_row(to, r, (const vec *)block + r * VECS);
}

/* Keep the layer's present inputs as those of the window's next step. */
static void foresee(Window *window) {
    ALIGNED float turned[BLOCK];
    int64_t t = window->steps++;
    for (int64_t p = 0; p < window->panels; p++) {
        const float *block = window->layer->a + p * BLOCK;
        transpose(turned, block);
        pack_right(window->inputs + t * window->panels + p, block, ROW);
        pack_rows(window->by_record + t * window->panels + p, turned);
        pack_right(window->to_fold + p * WINDOW + t, turned, ROW);
    }
}

/* Fetch step t's part of the block after this one. */
INLINE void fetch_next(const float *w, const float *m, int64_t t) {
    int64_t part = BLOCK + t * BLOCK / WINDOW;
    UNROLL for (int n = 0; n < BLOCK / WINDOW; n += 16)
        __builtin_prefetch(w + part + n, 0, 2), __builtin_prefetch(m + part + n, 0, 2);
}

/* They are mixed before they are rounded, or bf16 would lose the momentum's small share. */
INLINE void coast(int64_t rows, Packed *to, const float *w, const float *m, float of_weight, float of_momentum) {
    for (int r = 0; r < ROW; r++) {
        vec row[VECS];
        UNROLL for (int v = 0; v < VECS; v++)
            row[v] = of_weight * half_row(w, r, v, rows) + of_momentum * half_row(m, r, v, rows);
        pack_row(to, r, row);
    }
}

/* Add to block o's outputs at every step, from the group of panels that starts at p. */
INLINE void add_ahead(const Window *window, int64_t p, int64_t o) {
    const Layer *layer = window->layer;
    int64_t count = least(GROUP, window->panels - p);
    ALIGNED Packed weights[GROUP];
    for (int64_t t = 0; t < window->steps; t++) {
        for (int64_t n = 0; n < count; n++) {
            int64_t at = ((p + n) * layer->outputs + o * ROW) * ROW;
            fetch_next(layer->w + at, layer->m + at, t);
            ON_ROWS(layer->outputs - o * ROW, coast(rows, weights + n, layer->w + at, layer->m + at,
                                                    window->of_weight[t], window->of_momentum[t]));
        }
        float *ahead = window->ahead + (o * WINDOW + t) * BLOCK;
        multiply(p > 0, ahead, weights, window->inputs + t * window->panels + p, count);
    }
}

/* Run over every `stride`th panel p and every block o, a band of outputs at a time. */
#define EACH_BLOCK(stride) \
    for (int64_t band = 0; band < window->blocks; band += BAND) \
        for (int64_t p = 0; p < window->panels; p += (stride)) \
            for (int64_t o = band; o < least(band + BAND, window->blocks); o++)

static __attribute__((noinline)) void look_ahead(const Window *window) { EACH_BLOCK(GROUP) add_ahead(window, p, o); }

/* The biases are few, and step at once, as a layer with no inputs. */
INLINE Layer biases_of(const Layer *layer) {
    int64_t at = padded(layer->inputs) * layer->outputs;
    return (Layer){0, layer->outputs, layer->w + at, layer->m + at, layer->v + at};
}

/* Step s's gradient adds its errors to step t's outputs, as far as their records' inputs overlap. */
static __attribute__((noinline)) void forward_delayed(const Window *window, int64_t t, float *out, float *spare) {
    ALIGNED Packed overlaps[WINDOW];
    ALIGNED float sums[BLOCK];
    for (int64_t s = 0; s < t; s++) {
        multiply(0, sums, window->by_record + s * window->panels, window->inputs + t * window->panels, window->panels);
        for (int n = 0; n < BLOCK; n++) sums[n] *= window->of_gradient[t - 1 - s];
        pack_right(overlaps + s, sums, ROW);
    }
    Layer biases = biases_of(window->layer);
    forward(&biases, 0, out, spare);
    for (int64_t o = 0; o < window->blocks; o++) {
        float *ahead = window->ahead + (o * WINDOW + t) * BLOCK;
        multiply(1, ahead, window->errors + o * WINDOW, overlaps, t);
        for (int n = 0; n < BLOCK; n++) out[o * BLOCK + n] += ahead[n];
    }
}

/* Take all the pending steps, on one block while it is in the cache. */
static __attribute__((noinline)) void fold(const Window *window, Step step) {
    const Layer *layer = window->layer;
    ALIGNED float gradient[BLOCK];
    EACH_BLOCK(1) {
        int64_t at = (p * layer->outputs + o * ROW) * ROW, rows = least(ROW, layer->outputs - o * ROW);
        float *w = layer->w + at, *m = layer->m + at;
        for (int64_t t = 0; t < window->steps; t++) {
            fetch_next(w, m, t);
            multiply(0, gradient, window->errors + o * WINDOW + t, window->to_fold + p * WINDOW + t, 1);
            for (int64_t r = 0; r < rows; r++)
                UNROLL for (int v = 0; v < VECS; v++) {
                    vec weight = AT(w), velocity = AT(gradient) + step.decay * weight + step.momentum * AT(m);
                    AT(m) = velocity;
                    AT(w) = weight - step.rate * velocity;
                }
        }
    }
}

/* Keep step t's errors. The window's last step folds them in, and empties it. */
static void backward_delayed(Window *window, int64_t t, int64_t records, float *spare, Step step) {
    Layer layers[] = {biases_of(window->layer), window->layer[1]};
    backward_sgd(layers, 1, records, spare, 1, step);
    for (int64_t o = 0; o < window->blocks; o++)
        pack_rows(window->errors + o * WINDOW + t, layers[1].error + o * BLOCK);
    if (t + 1 < window->steps) return;
    fold(window, step);
    window->steps = 0;
}
