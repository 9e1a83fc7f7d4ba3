#include "sim/texture/fetch.h"

#include "base/float16.h"
#include "sim/shadow/register_shadow.h"

#include <math.h>
#include <sys/param.h>

typedef struct {
    alignas(64) uint32_t results[4][GT_LANES];
    uint32_t shadows[4][GT_LANES]; /* valid for the lanes in `unset_results` */
    gt_mask unset_operands, unset_results;
    gt_mask by_piece_size[5]; /* the lanes whose texels are read in pieces of so many bytes */
    uint8_t tags[GT_LANES];   /* of the unset operands */
    const gputest_texture *textures[GT_LANES];
    gt_fetch_operands operands[GT_LANES];
} instruction_state;

static _Thread_local instruction_state current;

static const char *const geometry_names[] = {"linear",      "1-D",         "2-D",  "3-D",
                                             "layered 1-D", "layered 2-D", "cube", "layered cube"};

/* A GPU reads zeros unless the two are alike, in a way that differs for textures and surfaces. */
static bool fits_geometry(gt_fetch_detail detail, gputest_geometry geometry) {
#define IS(name) (1u << GPUTEST_GEOMETRY_##name)
    const unsigned flat = IS(1D) | IS(2D) | IS(2D_LAYERED), cubes = IS(CUBE) | IS(CUBE_LAYERED);
    const unsigned rows = IS(1D) | IS(1D_LAYERED), planes = IS(2D) | IS(2D_LAYERED) | cubes;
    const unsigned textures[] = {
        IS(BUFFER) | IS(1D_LAYERED), flat, flat, IS(3D), IS(1D_LAYERED), flat, cubes, cubes};
    const unsigned surfaces[] = {0, rows, planes | IS(3D), IS(3D), rows, planes, 0, 0};
#undef IS
    return detail.is_query ||
           (detail.is_surface ? surfaces : textures)[detail.geometry] >> geometry & 1;
}

/* NULL after a fault. */
static inline __attribute__((always_inline)) gt_region *find_region(gt_warp *warp, const gt_op *op,
                                                                    unsigned lane,
                                                                    const gputest_texture *texture,
                                                                    unsigned level) {
    gt_region *region = gt_address_space_find(warp->memory, texture->levels[level].address);
    if (region && region->kind != GT_REGION_FREED)
        return region;
    gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_INVALID_TEXTURE, "a %s whose memory %s",
                     texture->is_surface ? "surface" : "texture",
                     region ? "has been freed" : "is not the device's");
    return NULL;
}

/* NULL after a fault. */
static const gputest_texture *find_object(gt_warp *warp, const gt_op *op, unsigned lane,
                                          uint64_t handle) {
    gt_fetch_detail detail = {op->detail};
    const char *noun = detail.is_surface ? "surface" : "texture";
    const gputest_texture *texture = gt_texture_find(warp->memory, handle);
    if (!texture && gt_texture_was_destroyed(warp->memory, handle, detail.is_surface))
        gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_DESTROYED_TEXTURE, "%s", noun);
    else if (!texture || !texture->is_surface != !detail.is_surface)
        gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_INVALID_TEXTURE, "a %s object that %s",
                         noun,
                         texture ? (detail.is_surface ? "is a texture's" : "is a surface's")
                                 : "was never created");
    else if (!fits_geometry(detail, texture->geometry))
        gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_WRONG_GEOMETRY, "a %s %s as a %s one",
                         geometry_names[texture->geometry], noun, geometry_names[detail.geometry]);
    else if (detail.kind == GT_FETCH_GRADIENT && texture->sampler.is_anisotropic)
        gt_warp_fail(warp, op, 1u << lane, GT_FAULT_UNSUPPORTED, "anisotropic filtering");
    else if (find_region(warp, op, lane, texture, 0))
        return texture;
    return NULL;
}

bool gt_fetch_begin(gt_warp *warp, const gt_op *op, gt_mask active) {
    instruction_state *s = &current;
    const uint64_t *handles = gt_warp_register(warp, op->b);
    const gputest_texture *texture = NULL;
    uint64_t latest = 0;
    memset(s->by_piece_size, 0, sizeof s->by_piece_size);
    GT_EACH_ACTIVE (lane, active) {
        if ((!texture || handles[lane] != latest) &&
            !(texture = find_object(warp, op, lane, latest = handles[lane])))
            return false;
        s->textures[lane] = texture;
        s->by_piece_size[MIN(gt_texel_size(texture->format), 4)] |= 1u << lane;
    }
    memset(s->operands, 0, sizeof s->operands);
    s->unset_operands = s->unset_results = 0;
    return true;
}

bool gt_fetch_take(gt_warp *warp, const gt_op *op, gt_mask active) {
    instruction_state *s = &current;
    const gt_register sources[] = {op->b, op->c};
    for (unsigned i = 0; i < 2; i++) {
        uint8_t offset = (uint8_t)(op->detail >> 8 * i);
        if (offset == GT_NO_OPERAND)
            continue;
        const uint32_t *values = gt_warp_register(warp, sources[i]);
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            memcpy((char *)&s->operands[lane] + offset, &values[lane], 4);
        if (warp->frame->has_unset)
            s->unset_operands |= gt_unset_find_uses(warp, sources[i], 32, active, s->tags);
    }
    return true;
}

bool gt_fetch_result(gt_warp *warp, const gt_op *op, gt_mask active) {
    const instruction_state *s = &current;
    gt_warp_set(warp, op, s->results[op->detail], active);
    GT_EACH_ACTIVE (lane, active & s->unset_results & ~s->unset_operands)
        gt_unset_set(warp, op->d, GT_WORDS, lane, s->shadows[op->detail][lane]);
    GT_EACH_ACTIVE (lane, active & s->unset_operands)
        gt_unset_fill(warp, op, s->tags[lane], 1u << lane);
    return true;
}

/* One lane's fetch. A tap that is not read has no region. */
typedef struct {
    gt_texture_footprint footprint;
    gt_region *regions[GT_MAX_TAPS];
    const char *texels[GT_MAX_TAPS];
} lane_fetch;

/* Linear memory may be smaller than the texture that was made from it. */
static bool find_texels(gt_warp *warp, const gt_op *op, unsigned lane,
                        const gputest_texture *texture, lane_fetch *fetch) {
    uint64_t size = gt_texel_size(texture->format);
    for (unsigned i = 0; i < fetch->footprint.count; i++) {
        const gt_tap *tap = &fetch->footprint.taps[i];
        fetch->regions[i] = NULL;
        if (!tap->weight || tap->is_border)
            continue;
        gt_region *region = fetch->regions[i] = find_region(warp, op, lane, texture, tap->level);
        if (!region)
            return false;
        uint64_t offset = texture->levels[tap->level].address + tap->offset - region->address;
        if (offset > region->size || size > region->size - offset)
            return gt_warp_stop(warp,
                                &(gt_fault){GT_FAULT_BUG, GT_CAUSE_OVERRUN,
                                            gt_warp_site(warp, op, 1u << lane), .region = region,
                                            .first = (int64_t)offset,
                                            .last = (int64_t)(offset + size - 1), .count = 1});
        fetch->texels[i] = region->host + offset;
    }
    return true;
}

/* The observers see one piece of one tap as a load, by all the lanes that read near each other. */
static bool observe_piece(gt_warp *warp, const gt_op *op, const lane_fetch *fetches, unsigned tap,
                          unsigned start, gt_mask lanes) {
    enum { SPAN = 1 << 30 };
    for (gt_access access = {.op = op}; lanes; lanes &= ~access.lanes) {
        const lane_fetch *first = &fetches[gt_first_lane(lanes)];
        access.region = first->regions[tap];
        access.origin = (uint64_t)(first->texels[tap] - access.region->host) / SPAN * SPAN;
        access.host = access.region->host + access.origin;
        access.lanes = 0;
        for (unsigned lane = 0; lane < GT_LANES; lane++) {
            const lane_fetch *own = &fetches[lane];
            bool joins = lanes >> lane & 1 && own->regions[tap] == access.region &&
                         (uint64_t)(own->texels[tap] - access.host) < SPAN;
            access.offsets[lane] =
                (uint32_t)((joins ? own : first)->texels[tap] - access.host) + start;
            access.lanes |= (gt_mask)joins << lane;
        }
        if (!gt_warp_may_access(warp, &access))
            return false;
    }
    return true;
}

static bool observe(gt_warp *warp, const gt_op *op, const lane_fetch *fetches, gt_mask lanes) {
    const instruction_state *s = &current;
    gt_mask readers[GT_MAX_TAPS] = {0}, with_piece[4] = {0};
    GT_EACH_ACTIVE (lane, lanes) {
        for (unsigned tap = 0; tap < fetches[lane].footprint.count; tap++)
            readers[tap] |= (gt_mask)(fetches[lane].regions[tap] != NULL) << lane;
        for (unsigned piece = 0; 4 * piece < gt_texel_size(s->textures[lane]->format); piece++)
            with_piece[piece] |= 1u << lane;
    }
    for (unsigned tap = 0; tap < GT_MAX_TAPS; tap++)
        for (unsigned piece = 0; readers[tap] && piece < 4; piece++)
            if (!observe_piece(warp, op, fetches, tap, 4 * piece, readers[tap] & with_piece[piece]))
                return false;
    return true;
}

/* A result that is a copy of a channel has its unset bits. Any other is wholly unset if it depends
 * on one. False if all are set. */
static bool find_shadows(const gt_warp *warp, const gputest_texture *texture, gt_fetch_form form,
                         const lane_fetch *fetch, uint32_t shadows[4]) {
    gputest_texel_format format = texture->format;
    const gt_unset_origins *origins = gt_origins_of(warp);
    bool is_gather = form.kind == GT_FETCH_GATHER, has_unset = false;
    for (unsigned tap = 0; tap < fetch->footprint.count; tap++) {
        const gt_region *region = fetch->regions[tap];
        for (unsigned channel = 0; region && region->unset && channel < format.channels;
             channel++) {
            const char *bits = region->unset + (fetch->texels[tap] - region->host);
            uint32_t shadow = format.bytes == 4   ? ((const uint32_t *)bits)[channel]
                              : format.bytes == 2 ? ((const uint16_t *)bits)[channel]
                                                  : (uint8_t)bits[channel];
            if (!shadow || (is_gather && channel != form.component))
                continue;
            if (fetch->footprint.count > 1 || texture->sampler.reads_normalized ||
                (format.bytes == 2 && format.kind == GPUTEST_CHANNEL_FLOAT)) {
                uint8_t tag = GT_NO_TAG;
                gt_origins_untag(origins, shadow, &tag);
                shadow = (uint32_t)gt_origins_tag(origins, UINT32_MAX, tag);
            }
            shadows[is_gather ? gt_gather_result_of(tap) : channel] = shadow;
            has_unset = true;
        }
    }
    return has_unset;
}

static void narrow_results(gt_fetch_results results, uint32_t values[4], uint32_t shadows[4]) {
    for (unsigned i = 0; i < 4; i++) {
        float real = (gt_fetch_value){.bits = values[i]}.real;
        values[i] = isnan(real) ? INT16_MAX : gt_float16_from_double(real);
        shadows[i] = shadows[i] ? UINT16_MAX : 0;
    }
    for (size_t i = 0; results == GT_RESULTS_HALF_PAIRS && i < 2; i++) {
        values[i] = values[2 * i] | values[2 * i + 1] << 16;
        shadows[i] = shadows[2 * i] | shadows[2 * i + 1] << 16;
    }
}

bool gt_fetch_texels(gt_warp *warp, const gt_op *op, gt_mask active) {
    instruction_state *s = &current;
    gt_fetch_detail detail = {op->detail};
    gt_fetch_form form = {detail.kind, detail.has_integer_position, detail.component};
    lane_fetch fetches[GT_LANES];
    gt_mask lanes = active & ~s->unset_operands & s->by_piece_size[op->memop.size];
    GT_EACH_ACTIVE (lane, lanes) {
        const gputest_texture *texture = s->textures[lane];
        if (detail.geometry == GPUTEST_GEOMETRY_1D) /* on a GPU, the sign spills over */
            s->operands[lane].offset[1].integer = s->operands[lane].offset[0].integer >> 4;
        gt_texture_footprint_find(texture, form, &s->operands[lane], &fetches[lane].footprint);
        if (!find_texels(warp, op, lane, texture, &fetches[lane]))
            return false;
    }
    if (lanes && GT_IS_OBSERVED(warp->observers, access) && !observe(warp, op, fetches, lanes))
        return false;
    GT_EACH_ACTIVE (lane, lanes) {
        uint32_t values[4], shadows[4] = {0};
        gt_filter(s->textures[lane], form, &fetches[lane].footprint, fetches[lane].texels, values);
        if (GT_IS_OBSERVED(warp->observers, use_unset) &&
            find_shadows(warp, s->textures[lane], form, &fetches[lane], shadows))
            s->unset_results |= 1u << lane;
        if (detail.results != GT_RESULTS_WORDS)
            narrow_results(detail.results, values, shadows);
        for (unsigned i = 0; i < 4; i++) {
            s->results[i][lane] = values[i];
            s->shadows[i][lane] = shadows[i];
        }
    }
    return true;
}

/* Layers count as the next axis, and an axis that the geometry lacks has size 0. */
static unsigned size_along(const gputest_texture *texture, unsigned level, unsigned axis) {
    if (level >= texture->level_count)
        return 0;
    const unsigned *size = texture->levels[level].size;
    const unsigned sizes[][2] = {{0, 0},       {1, 0},
                                 {size[1], 0}, {size[1], size[2]},
                                 {size[2], 0}, {size[1], size[2]},
                                 {size[1], 0}, {size[1], size[2] / 6}};
    return axis ? sizes[texture->geometry][axis - 1] : size[0];
}

bool gt_fetch_query(gt_warp *warp, const gt_op *op, gt_mask active) {
    (void)warp;
    instruction_state *s = &current;
    GT_EACH_ACTIVE (lane, active)
        s->results[0][lane] = size_along(s->textures[lane], s->operands[lane].level.bits,
                                         (gt_fetch_detail){op->detail}.component);
    return true;
}

bool gt_fetch_pack(gt_warp *warp, const gt_op *op, gt_mask active) {
    (void)warp, (void)op;
    instruction_state *s = &current;
    GT_EACH_ACTIVE (lane, active) {
        gt_fetch_value values[4];
        uint32_t words[4];
        memcpy(values, s->operands[lane].gradients, sizeof values);
        gt_filter_pack(s->textures[lane], values, words);
        for (unsigned i = 0; i < 4; i++)
            s->results[i][lane] = words[i];
    }
    return true;
}

/* x is in bytes, and a layer has 16 bits. False after a fault. */
static bool locate_in_surface(gt_warp *warp, const gt_op *op, unsigned lane, uint64_t *address) {
    gt_fetch_detail detail = {op->detail};
    const gt_fetch_operands *operands = &current.operands[lane];
    const gputest_texture *surface = current.textures[lane];
    const gputest_texture_level *level = surface->levels;
    int64_t size = detail.size, texel_size = gt_texel_size(surface->format);
    int64_t at[3] = {operands->position[0].integer * (detail.is_formatted ? size : 1),
                     operands->position[1].integer,
                     operands->position[2].integer + (uint16_t)operands->layer.bits};
    const int64_t last[3] = {(level->size[0] * texel_size / size - 1) * size, level->size[1] - 1,
                             level->size[2] - 1};
    *address = 0;
    if (detail.is_formatted && size != texel_size)
        return true;
    if (at[0] % size)
        return gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_MISALIGNED_SURFACE,
                                "x is %lld, for an access of %lld bytes", (long long)at[0],
                                (long long)size);
    for (int i = 0; i < 3; i++) {
        if (at[i] >= 0 && at[i] <= last[i])
            continue;
        if (detail.outside == GT_OUTSIDE_TRAP)
            return gt_warp_fail_for(
                warp, op, 1u << lane, GT_CAUSE_SURFACE_OVERRUN,
                "%lld bytes at (%lld, %lld, %lld), in a surface of %lld bytes x %u x %u",
                (long long)size, (long long)at[0], (long long)at[1], (long long)at[2],
                (long long)(level->size[0] * texel_size), level->size[1], level->size[2]);
        if (detail.outside == GT_OUTSIDE_ZERO || last[i] < 0)
            return true;
        at[i] = at[i] < 0 ? 0 : last[i];
    }
    *address = level->address + (uint64_t)(at[2] * level->size[1] + at[1]) * level->pitch +
               (uint64_t)at[0];
    return true;
}

bool gt_fetch_surface_address(gt_warp *warp, const gt_op *op, gt_mask active) {
    const instruction_state *s = &current;
    alignas(64) uint64_t addresses[GT_LANES] = {0};
    GT_EACH_ACTIVE (lane, active & ~s->unset_operands)
        if (!locate_in_surface(warp, op, lane, &addresses[lane]))
            return false;
    gt_warp_set(warp, op, addresses, active);
    GT_EACH_ACTIVE (lane, active & s->unset_operands)
        gt_unset_fill(warp, op, s->tags[lane], 1u << lane);
    return true;
}
