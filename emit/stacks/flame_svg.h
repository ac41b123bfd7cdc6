/* A flame graph as one SVG file: a picture for viewers that run no script, and the tree that flame.js draws anew. */
#pragma once

#include "base/buffer.h"
#include "views/report/flame_graph.h"

#define FLAME_WIDTH 1180 /* of the root, in pixels */

struct flame_svg_options {
    const char *title, *unit;
    bool is_inverted;   /* the root is at the top */
    double least_share; /* of the whole; narrower frames are left out. If negative, zooming brings every frame out. */
};

void flame_svg_write(const struct flame_graph *graph, const struct flame_svg_options *options, struct buffer *svg);
