/* A flame graph as one SVG file: a picture for viewers that run no script, and a tree that scripts draw anew. */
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

/* What the page of hotfeed view shares with the SVG: the text of flame.js, and the colours of functions. */
extern const char flame_script[];

struct colour_text {
    char text[48];
};

/* As "hsl(8,90%,63%)": warm for called code, teal for inlined, blue for the kernel's and grey for what has no name. */
struct colour_text flame_colour(const char *name, enum frame_kind kind);
