/* Part of `kernel.c`: a dense layer's passes on Intel's matrix units (AMX), in bf16.
 *
 * All work is on blocks of 32 x 32. Tiles 0 to 3 hold a block of sums, and tiles 4 to 7 the two operands. A tile can't
 * be loaded until the stores to it have landed, so each operand is packed one block ahead of its use.
 */

enum { HALF = ROW / 2, ROW_BYTES = 4 * ROW };

/* A block in bf16, as two tiles. Terms k and k + 16 of a sum share a word. */
typedef struct { bits tile[2][HALF]; } __attribute__((may_alias)) Packed;

/* GCC's tile instructions don't tell it which memory they read and write. */
#define FENCE __asm__ volatile("" ::: "memory")

INLINE void configure_tiles(void) {
    static const struct { uint8_t palette, unused[15]; uint16_t bytes[16]; uint8_t rows[16]; } ALIGNED shapes = {
        1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

INLINE bits pair(vec a, vec b) { return rounded(b) | ((bits)a + 0x8000) >> 16; }
INLINE void pack_row(Packed *to, int r, const vec *row) { to->tile[r / HALF][r % HALF] = pair(row[0], row[1]); }

/* A left operand, whose sums run along its rows. Those from `rows` on count as zeros. The block `soon` is fetched. */
INLINE void pack_left(Packed *to, const float *block, int64_t rows, const float *soon) {
    UNROLL for (int r = 0; r < ROW; r++) {
        if (soon) __builtin_prefetch(soon + r * ROW, 0, 2), __builtin_prefetch(soon + r * ROW + HALF, 0, 2);
        pack_row(to, r, (vec[]){half_row(block, r, 0, rows), half_row(block, r, 1, rows)});
    }
}

/* A right operand, whose sums run down its rows. */
INLINE void pack_right(Packed *to, const float *block, int64_t rows) {
    EACH(HALF) to->tile[v][r] = pair(half_row(block, r, v, rows), half_row(block, r + HALF, v, rows));
}

INLINE void clear_sums(void) { _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3); }

INLINE void add_product(const Packed *left, const Packed *right) {
    FENCE;
    _tile_loadd(4, left->tile[0], 64);
    _tile_loadd(6, right->tile[0], 64);
    _tile_dpbf16ps(0, 4, 6);
    _tile_loadd(7, right->tile[1], 64);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, left->tile[1], 64);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
    FENCE;
}

INLINE void store_sums(float *block) {
    FENCE;
    _tile_stored(0, block, ROW_BYTES);
    _tile_stored(1, block + HALF, ROW_BYTES);
    _tile_stored(2, block + HALF * ROW, ROW_BYTES);
    _tile_stored(3, block + HALF * ROW + HALF, ROW_BYTES);
    FENCE;
}

INLINE void multiply(int add, float *sums, const Packed *left, const Packed *right, int64_t count) {
    ALIGNED float products[BLOCK];
    clear_sums();
    for (int64_t n = 0; n < count; n++) add_product(left + n, right + n);
    store_sums(add ? products : sums);
    for (int n = 0; add && n < BLOCK; n++) sums[n] += products[n];
}

static void forward(const Layer *layer, const float *in, float *out, float *spare) {
    int64_t outputs = layer->outputs, panels = padded(layer->inputs) / ROW, panel = outputs * ROW;
    const float *bias = layer->w + panels * panel;
    Packed *x = (Packed *)spare, weights[2];
    for (int64_t p = 0; p < panels; p++) pack_right(x + p, in + p * BLOCK, ROW);
    for (int64_t o = 0; o < outputs; o += ROW) {
        const float *w = layer->w + o * ROW;
        clear_sums();
        for (int64_t p = 0; p <= panels; p++) {
            const float *soon = p + 1 < panels ? w + (p + 1) * panel : w + BLOCK;
            if (p < panels) ON_ROWS(outputs - o, pack_left(weights + p % 2, w + p * panel, rows, soon));
            if (p) add_product(weights + (p - 1) % 2, x + p - 1);
        }
        store_sums(out + o * ROW);
    }
    for (int64_t r = 0; r < outputs; r++)
        for (int v = 0; v < VECS; v++) AT(out) += bias[r];
}

/* Step `rows` rows of weights, and fetch the next block. An exact root and quotient would take most of Adam's time,
 * and these are good to 14 bits, where the gradient has 8. */
INLINE void update(int adam, int64_t rows, float *w, float *m, float *squares, const float *gradient,
                   const float *noise, Step at) {
    for (int64_t r = 0; r < rows; r++)
        UNROLL for (int v = 0; v < VECS; v++) {
            __builtin_prefetch(&AT(w + BLOCK), 1, 2), __builtin_prefetch(&AT(m + BLOCK), 1, 2);
            vec weight = AT(w), g = AT(gradient) + at.decay * weight;
            if (noise) g += AT(noise);
            if (!adam) {
                AT(w) = weight - at.rate * (AT(m) = g + at.momentum * AT(m));
                continue;
            }
            __builtin_prefetch(&AT(squares + BLOCK), 1, 2);
            vec first = AT(m) = at.momentum * AT(m) + at.new_mean * g;
            vec second = AT(squares) = at.beta2 * AT(squares) + at.new_square * g * g;
            vec deviation = second * _mm512_rsqrt14_ps(second + 1e-37f);
            AT(w) = at.shrink * weight - at.rate * first * _mm512_rcp14_ps(deviation + at.epsilon);
        }
}

/* The errors of one panel's inputs. The product gives them by record, so each block is turned back. */
INLINE void pass_down(const Layer *layer, int64_t p, int64_t records, const Packed *by_record, Packed *weights,
                      float kept_scale) {
    int64_t outputs = layer->outputs, blocks = padded(outputs) / ROW, in_units = padded(layer->inputs);
    const float *w = layer->w + p * outputs;
    ALIGNED float sums[BLOCK];
    for (int64_t b = 0; b < records; b += ROW, by_record += blocks) {
        clear_sums();
        for (int64_t n = 0; n <= blocks; n++) {
            if (!b && n < blocks) ON_ROWS(outputs - n * ROW, pack_right(weights + n, w + n * BLOCK, rows));
            if (n) add_product(by_record + n - 1, weights + n - 1);
        }
        store_sums(sums);
        transpose(layer->error + b * in_units + p * ROW, sums);
        through_relu(layer->error + b * in_units + p * ROW, layer->a + b * in_units + p * ROW, ROW, kept_scale);
    }
}

/* Step one panel's weights, each block while the next one's gradient is worked out. */
INLINE void step_panel(int adam, int noisy, const Layer *layer, int64_t p, int64_t batches, const Packed *by_unit,
                       const Packed *inputs, Step step) {
    int64_t outputs = layer->outputs, blocks = padded(outputs) / ROW;
    ALIGNED float gradient[BLOCK];
    for (int64_t n = 0; n <= blocks; n++) {
        if (n) store_sums(gradient);
        clear_sums();
        for (int64_t b = 0; b < batches && n < blocks; b++) add_product(by_unit + b * blocks + n, inputs + b);
        int64_t at = p * outputs + (n - 1) * BLOCK;
        if (n)
            update(adam, least(ROW, outputs - (n - 1) * ROW), layer->w + at, layer->m + at, layer->v + at, gradient,
                   noisy ? layer->noise + at : 0, step);
    }
}

INLINE void backward(int adam, int noisy, const Layer *layer, int first, int64_t records, float *spare,
                     float kept_scale, const Step *step) {
    int64_t in_units = padded(layer->inputs), blocks = padded(layer->outputs) / ROW, batches = padded(records) / ROW;
    Packed *inputs = (Packed *)spare, *by_unit = inputs + batches, *by_record = by_unit + batches * blocks;
    Packed *weights = by_record + batches * blocks;
    ALIGNED float turned[BLOCK];
    for (int64_t n = 0; n < blocks; n++) {
        ALIGNED float of_biases[ROW] = {0};
        for (int64_t at = n; at < batches * blocks; at += blocks) {
            pack_left(by_unit + at, layer[1].error + at * BLOCK, ROW, 0);
            transpose(turned, layer[1].error + at * BLOCK);
            if (!first) pack_left(by_record + at, turned, ROW, 0);
            EACH(ROW) ((vec *)of_biases)[v] += AT(turned);
        }
        if (!step) continue;
        int64_t at = in_units * layer->outputs + n * ROW;
        for (int64_t o = 0; noisy && o < least(ROW, layer->outputs - n * ROW); o++) of_biases[o] += layer->noise[at + o];
        update(adam, 1, layer->w + at, layer->m + at, layer->v + at, of_biases, 0, *step);
    }
    for (int64_t p = 0; p < in_units; p += ROW) {
        for (int64_t b = 0; b < batches && step; b++) {
            transpose(turned, layer->a + (b * in_units + p) * ROW);
            pack_right(inputs + b, turned, ROW);
        }
        if (!first) pass_down(layer, p, records, by_record, weights, kept_scale);
        if (step) step_panel(adam, noisy, layer, p, batches, by_unit, inputs, *step);
    }
}
