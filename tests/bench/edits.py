"""An ordinary edit to the hot code of each program's library. The answers stay the same, and so does the plain speed."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from shell import Failure, cached

# Weak, so that the compiler cannot know that it stays zero.
TOP_LINES = "#ifndef EDIT_CANCELLED\n#define EDIT_CANCELLED\n__attribute__((weak)) int edit_cancelled;\n#endif\n"
CHECK_LINES = "/* A new branch, never taken. */\nif (edit_cancelled)\n    __builtin_trap();\n"
IDLE_LINES = "/* New lines that make no code. */\nconst int edit_unused = 0;\n(void)edit_unused;\n"
NEW_SUFFIX = "_renamed"


class Edit(NamedTuple):
    folder: str
    files: list
    check: tuple  # (function, text): CHECK_LINES go above the first line with that text after the function's name
    idle: tuple  # likewise for IDLE_LINES
    rename: str
    parameter: tuple  # (pattern of the function's name, the first word of its parameters)


EDITS = {
    "duktape": Edit("/usr/share/duktape", ["duktape.c"],
                    ("DUK_HOT void duk__js_execute_bytecode_inner(", "thr->ptr_curr_pc ="),
                    ("void duk__dragon4_generate(", "for (;;)"),
                    "duk_hobject_getprop", ("duk__get_own_propdesc_raw", "duk_hthread")),
    "json": Edit("/usr/include/nlohmann",
                 ["json.hpp", "detail/conversions/to_json.hpp", "detail/input/lexer.hpp", "detail/output/serializer.hpp"],
                 ("void dump_escaped(", "for ("), ("char_int_type get()", "if (next_unget)"),
                 "scan_string", ("(?<!::)destroy", "value_t")),
    "image": Edit("/usr/include/stb", ["stb_image.h"],
                  ("int stbi__jpeg_decode_block(", "k = 1;"), ("int stbi__create_png_image_raw(", "prior = cur"),
                  "stbi__YCbCr_to_RGB_simd", ("stbi__zhuffman_decode", "stbi__zbuf")),
    "eigen": Edit("/usr/include/eigen3/Eigen/src",
                  ["SVD/JacobiSVD.h", "misc/RealSvd2x2.h", "Jacobi/Jacobi.h", "Cholesky/LLT.h"],
                  ("::compute(const", "bool finished"), ("void real_2x2_jacobi_svd(", "RealScalar t ="),
                  "apply_rotation_in_the_plane", ("makeJacobi", "const")),
    "regex": Edit("/usr/include/boost/regex/v5",
                  ["perl_matcher.hpp", "perl_matcher_common.hpp", "perl_matcher_non_recursive.hpp"],
                  ("::match_all_states()", "push_recursion_stopper"), ("::match_set_repeat()", "std::size_t desired"),
                  "find_restart_any", ("unwind", "bool")),
    "truetype": Edit("/usr/include/stb", ["stb_truetype.h"],
                     ("void stbtt__rasterize_sorted_edges(", "float scan_y_top"),
                     ("void stbtt__fill_active_edges_new(", "e->fdx == 0"),
                     "stbtt__GetGlyphShapeTT", ("stbtt__tesselate_curve", "stbtt__point")),
    "graph": Edit("/usr/include/boost/graph",
                  ["detail/d_ary_heap.hpp", "dijkstra_shortest_paths_no_color_map.hpp", "relax.hpp"],
                  ("void preserve_heap_property_down()", "Value* child_base_ptr ="),
                  ("void dijkstra_shortest_paths_no_color_map_no_init(", "Vertex min_vertex ="),
                  "relax_target", ("preserve_heap_property_up", "size_type")),
    "nanoflann": Edit("/usr/include", ["nanoflann.hpp"],
                      ("bool searchLevel(", "Which child branch"), ("void planeSplit(", "for (;;)"),
                      "divideTree", ("middleSplit_", "Derived")),
    "fmt": Edit("/usr/include/fmt", ["core.h", "format.h"],
                ("auto format_float(", "int exp ="), ("auto do_parse_arg_id(", "int index ="),
                "parse_replacement_field", ("grisu_gen_digits", "fp")),
    "c_lexer": Edit("/usr/include/stb", ["stb_c_lexer.h"],
                    ("int stb_c_lexer_get_token(", "while (q != lexer->eof && (*q >= '0'"),
                    ("int stb__clex_parse_string(", "while (*p != delim)"),
                    "stb__clex_iswhite", ("stb__clex_token", "stb_lexer")),
    "toml": Edit("/usr/include/toml++/impl", ["parser.inl"],
                 ("bool read_next_block()", "size_t raw_bytes_read"),
                 ("string_view parse_bare_key_segment()", "string_buffer.clear()"),
                 "consume_leading_whitespace", ("parse_key_value_pair_and_insert", "table")),
    "xml": Edit("/usr/include/rapidxml", ["rapidxml.hpp"],
                ("void parse_node_attributes(", "Extract attribute name"),
                ("Ch *skip_and_expand_character_refs(", "Use translation skip"),
                "parse_node_contents", ("allocate_aligned", "std")),
    "sql": Edit("/usr/include/tao/pegtl", ["match.hpp", "memory_input.hpp", "normal.hpp", "internal/bump.hpp"],
                ("auto apply(", "action_input( begin"), ("auto match(", "auto m ="),
                "match_no_control", ("(?:internal::|inline void )bump", "iterator")),
}


def apply(edit, texts):
    """texts is {path: text}, and so is the result. Each step has to match in one file at least."""
    def step(pattern, replacement, count=0):
        nonlocal texts
        results = {path: re.subn(pattern, replacement, text, count=count) for path, text in texts.items()}
        if not any(matches for _, matches in results.values()):
            raise Failure(f"nothing in {', '.join(map(str, texts))} matches '{pattern}'; mend the table in edits.py")
        texts = {path: text for path, (text, _) in results.items()}

    for (function, line), added in ((edit.check, CHECK_LINES), (edit.idle, IDLE_LINES)):
        step(rf"({re.escape(function)}(?:.*\n)+?)(?=.*{re.escape(line)})", rf"\1{added}", count=1)
    step(rf"\b{edit.rename}\b", edit.rename + NEW_SUFFIX)
    function, first_word = edit.parameter
    step(rf"\b({function}\()(?!\s*{first_word}\b)", r"\g<1>0, ")
    step(rf"\b({function}\()(?=\s*{first_word}\b)", r"\1int edit_hint, ")
    return {path: TOP_LINES + text for path, text in texts.items()}


def overlay_flags(name):
    """Has clang see the edited files under the originals' paths, from which it derives the names of static functions."""
    edit = EDITS[name]
    paths = [Path(edit.folder, file) for file in edit.files]
    texts = apply(edit, {path: path.read_text(encoding="latin-1") for path in paths})

    def make(folder):
        for path, text in texts.items():
            (folder / path.name).write_text(text, encoding="latin-1")
        roots = [{"type": "file", "name": str(path), "external-contents": path.name} for path in texts]
        (folder / "overlay.json").write_text(json.dumps(
            {"version": 0, "use-external-names": False, "overlay-relative": True, "roots": roots}))

    return ["-ivfsoverlay", str(cached(f"{name}-edited", [texts], make) / "overlay.json")]


def source_maps(name):
    """The same for 'hotfeed flags', which reads the source too."""
    folder, edit = Path(overlay_flags(name)[1]).parent, EDITS[name]
    return [f"--source-map={Path(edit.folder, file)}={folder / Path(file).name}" for file in edit.files]


def check_applied(name, binary):
    """The binary needs debug info, which names inlined functions too."""
    if (new_name := EDITS[name].rename + NEW_SUFFIX).encode() not in binary.read_bytes():
        raise Failure(f"{binary} has no {new_name}, so the compiler did not read the edited files")
