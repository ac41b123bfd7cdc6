#include "toolchain/flags/flags_line.h"

#include "toolchain/look_up.h"

/* The first LLVM version that has each. */
enum {
    LLVM_PROFILE_ONLY_LAYOUT = 15,
    LLVM_REPEATED_OPTIONS = 15,
    LLVM_JOINED_XCLANG = 16,
    LLVM_IMPROVED_DISCRIMINATORS = 17,
    LLVM_STALE_PROBE_MATCHING = 17,
    LLVM_STALE_LINE_MATCHING = 19,
    LLVM_ADDRESS_MAP_FLAG = 19,
};

struct choice {
    const struct compiler *compiler;
    struct build_request request;
    string_vector *flags;
    struct warnings *warnings;
};

static void add_joined(struct choice *choice, const char *flag, const char *value)
{
    VECTOR_PUSH(choice->flags, string_format("%s%s", flag, value));
}

static void add(struct choice *choice, const char *flag)
{
    add_joined(choice, flag, "");
}

static void add_llvm_option(struct choice *choice, const char *option)
{
    if (choice->compiler->family == COMPILER_RUSTC) {
        add_joined(choice, "-Cllvm-args=", option);
    } else if (choice->request.link) {
        /* lld takes this spelling, and so does the plugin that gold and bfd load. */
        add_joined(choice, "-Wl,-plugin-opt=", option);
    } else {
        add(choice, "-mllvm");
        add(choice, option);
    }
}

/* As one word where clang allows it, since CMake drops a word that is repeated in a list of options. */
static void add_front_end_option(struct choice *choice, const char *option)
{
    bool joins = choice->compiler->version >= LLVM_JOINED_XCLANG;
    if (!joins)
        add(choice, "-Xclang");
    add_joined(choice, joins ? "-Xclang=" : "", option);
}

/* Each measured better in the benchmark, and none changes code that has no profile. */
static void add_tuning(struct choice *choice)
{
    add_llvm_option(choice, "-enable-ext-tsp-block-placement");
    add_llvm_option(choice, "-ext-tsp-apply-without-profile=false");
    /* A few loops can hold 99% of the counts, and leave the calls around them lukewarm. */
    add_llvm_option(choice, "-profile-summary-cutoff-hot=999500");
    /* Branch stacks tell the targets of an indirect call well enough to promote more than three. */
    add_llvm_option(choice, "-sample-profile-icp-max-prom=6");
    add_llvm_option(choice, "-icp-max-prom=6");
    add_llvm_option(choice, "-icp-remaining-percent-threshold=15");
    add_llvm_option(choice, "-icp-total-percent-threshold=3");
}

/* A count by line is exact only if the line's code is not merged, copied, moved or made free of branches. */
static void keep_source_shape(struct choice *choice)
{
    static const char *const options[] = {
        "-simplifycfg-sink-common=false",
        "-simplifycfg-hoist-common=false",
        "-enable-tail-merge=false",
        "-tail-dup-placement=false",
        "-tail-dup-size=0",
        "-jump-threading-threshold=0",
        "-rotation-max-header-size=0",
        "-disable-machine-sink",
        "-phi-node-folding-threshold=0",
        "-two-entry-phi-node-folding-threshold=0",
        "-bonus-inst-threshold=0",
    };
    bool is_clang = choice->compiler->family == COMPILER_CLANG;
    /* A command that has both CFLAGS and LDFLAGS gets them twice. */
    if (!is_clang || choice->compiler->version >= LLVM_REPEATED_OPTIONS)
        for (size_t i = 0; i < COUNT_OF(options); i++)
            add_llvm_option(choice, options[i]);
    if (!is_clang)
        return;
    add(choice, "-fno-unroll-loops");
    add(choice, "-fno-vectorize");
    add(choice, "-fno-slp-vectorize");
}

static void add_llvm_options(struct choice *choice)
{
    const struct build_request *request = &choice->request;
    unsigned version = choice->compiler->version;
    if (request->flow_sensitive) {
        add_llvm_option(choice, "-enable-fs-discriminator");
        if (version >= LLVM_IMPROVED_DISCRIMINATORS)
            add_llvm_option(choice, "-improved-fs-discriminator");
    }
    if (request->training)
        keep_source_shape(choice);
    if (!request->profile)
        return;
    /* Flow inference fills in the blocks that sampling missed. */
    add_llvm_option(choice, "-sample-profile-use-profi");
    if (version >= LLVM_PROFILE_ONLY_LAYOUT)
        add_tuning(choice);
    if (request->traits.has_coroutines && look_up_skips_coroutines(version))
        add_llvm_option(choice, LOOK_UP_SKIP_NONE);
    if (request->traits.kind == PROFILE_FLOW_SENSITIVE && request->traits.is_text)
        add_llvm_option(choice, "-profile-isfs");
    /* In LLVM 14 the code generator's loaders are off unless asked for. */
    if (request->traits.kind == PROFILE_FLOW_SENSITIVE && version < LLVM_IMPROVED_DISCRIMINATORS) {
        add_llvm_option(choice, "-disable-ra-fsprofile-loader=false");
        add_llvm_option(choice, "-disable-layout-fsprofile-loader=false");
    }
    /* Checksums confine matching to changed functions. Lines have none, and it moves the counts of fresh ones too. */
    if (request->probes ? version >= LLVM_STALE_PROBE_MATCHING : request->stale && version >= LLVM_STALE_LINE_MATCHING)
        add_llvm_option(choice, "-salvage-stale-profile");
    else if (request->stale)
        warnings_note(choice->warnings,
                      error_new("LLVM %u cannot match a stale profile of this kind, so --stale adds nothing", version));
    /* Or the symbol list would make cold code of all that was not sampled. */
    if (request->traits.is_partial)
        add_llvm_option(choice, "-profile-accurate-for-symsinlist=false");
}

static void add_frame_pointers(struct choice *choice)
{
    add(choice, "-fno-omit-frame-pointer");
    add(choice, "-mno-omit-leaf-frame-pointer");
}

static void add_propeller(struct choice *choice)
{
    const struct build_request *request = &choice->request;
    bool has_map_flag = choice->compiler->version >= LLVM_ADDRESS_MAP_FLAG;
    add(choice, "-ffunction-sections");
    if (request->clusters)
        add_joined(choice, "-fbasic-block-sections=list=", request->clusters);
    else
        add(choice, has_map_flag ? "-fbasic-block-address-map" : "-fbasic-block-sections=labels");
    if (request->link || request->symbol_order)
        add(choice, "-fuse-ld=lld");
    if (request->link && request->clusters)
        add_joined(choice, "--for-linker=--lto-basic-block-sections=", request->clusters);
    else if (request->link)
        add(choice, has_map_flag ? "-Wl,--lto-basic-block-address-map" : "-Wl,--lto-basic-block-sections=labels");
    if (request->symbol_order) {
        add_joined(choice, "--for-linker=--symbol-ordering-file=", request->symbol_order);
        add(choice, "--for-linker=--no-warn-symbol-ordering");
    }
}

static void choose_for_clang(struct choice *choice)
{
    const struct build_request *request = &choice->request;
    /* One line serves commands that compile, assemble or link. Each ignores a part, which -Werror must not mind. */
    add(choice, "--start-no-unused-arguments");
    /* -gline-tables-only would be enough, but would take the variables and types away from an earlier -g. */
    add(choice, "-g");
    /* Both of these write discriminators, so a build can have only one. */
    add(choice, request->probes ? "-fpseudo-probe-for-profiling" : "-fdebug-info-for-profiling");
    /* Unique names break aliases and assembly that name a static function, and depend on the source's path. */
    if (request->unique_names)
        add(choice, "-funique-internal-linkage-names");
    else if (request->probes) /* which turn them on */
        add(choice, "-fno-unique-internal-linkage-names");
    add_front_end_option(choice, "-default-function-attr");
    add_front_end_option(choice, LOOK_UP_ATTRIBUTE "=" LOOK_UP_WHOLE_NAME);
    /* ccache would move the -Wl, and -Xlinker spellings out of the brackets. */
    add(choice, "--for-linker=--build-id");
    if (request->context)
        add_frame_pointers(choice);
    if (request->bolt)
        add(choice, "--for-linker=--emit-relocs");
    if (request->propeller)
        add_propeller(choice);
    if (request->profile)
        add_joined(choice, "-fprofile-sample-use=", request->profile);
    if (request->traits.is_partial)
        add(choice, "-fno-profile-sample-accurate");
    add_llvm_options(choice);
    add(choice, "--end-no-unused-arguments");
}

/* GCC stores its options in the objects, so an LTO link needs no forms of its own. */
static void choose_for_gcc(struct choice *choice)
{
    const struct build_request *request = &choice->request;
    add(choice, "-g");
    add(choice, "-Wl,--build-id");
    if (request->context)
        add_frame_pointers(choice);
    if (request->bolt) {
        add(choice, "-Wl,--emit-relocs");
        /* BOLT cannot follow a jump table into a function's cold part. */
        add(choice, "-fno-reorder-blocks-and-partition");
    }
    if (!request->profile)
        return;
    /* Only a profile turns tail duplication on, and counts by line are too coarse for it: it measured slower. */
    add(choice, "-fno-tracer");
    /* With one count for each line, a loop's test equals its body, and so short loops look endless. */
    if (choice->compiler->version < FIRST_GCC_WITH_DISCRIMINATORS)
        add(choice, "-fno-unroll-loops");
    add_joined(choice, "-fauto-profile=", request->profile);
}

/* Adds the first spelling that rustc takes. The list ends with NULL. */
static bool add_accepted(struct choice *choice, const char *const *spellings, const char *value)
{
    for (; *spellings; spellings++) {
        AUTO_FREE char *option = string_format("%s%s", *spellings, value);
        if (compiler_rustc_accepts(choice->compiler, option)) {
            add(choice, option);
            return true;
        }
    }
    return false;
}

static struct error *choose_for_rustc(struct choice *choice)
{
    static const char *const discriminators[] = {"-Zdebug-info-for-profiling", "-Zdebuginfo-for-profiling", NULL};
    static const char *const use[] = {"-Zprofile-sample-use=", "-Cprofile-sample-use=", NULL};
    static const char remedy[] = "Use a nightly rustc, or export RUSTC_BOOTSTRAP=1 for both hotfeed and the build.";
    const struct build_request *request = &choice->request;
    add(choice, "-Cdebuginfo=2");
    /* Cargo strips a release build. */
    add(choice, "-Cstrip=none");
    add(choice, "-Clink-arg=-Wl,--build-id");
    if (request->context)
        add(choice, "-Cforce-frame-pointers=yes");
    if (request->bolt)
        add(choice, "-Clink-arg=-Wl,--emit-relocs");
    if (request->profile && !add_accepted(choice, use, request->profile))
        return error_detail(
            error_new("'%s' does not take -Zprofile-sample-use, an unstable option", choice->compiler->command), "%s",
            remedy);
    if (!add_accepted(choice, discriminators, ""))
        warnings_note(
            choice->warnings,
            error_detail(
                error_new("'%s' takes no unstable options, so its profile will not tell the branches of a line apart",
                          choice->compiler->command),
                "%s", remedy));
    add_llvm_options(choice);
    return NULL;
}

static struct error *check_request(const struct compiler *compiler, const struct build_request *request)
{
    bool is_clang = compiler->family == COMPILER_CLANG, is_gcc = compiler->family == COMPILER_GCC;
    const char *lacking = request->probes && !is_clang        ? "pseudo probes"
                          : request->propeller && !is_clang   ? "Propeller"
                          : request->flow_sensitive && is_gcc ? "flow-sensitive discriminators"
                          : request->stale && is_gcc          ? "stale-profile matching"
                                                              : NULL;
    if (lacking)
        return error_detail(error_new("'%s' has no support for %s", compiler->command, lacking),
                            "Build with clang, or do without.");
    if (request->probes && request->profile && request->traits.kind != PROFILE_PROBES)
        return error_detail(
            error_new("%s is a profile of lines, which a build with probes cannot use", request->profile),
            "Leave out --probes, or first profile a build made with --probes and without --use.");
    if (request->probes && request->flow_sensitive)
        return error_detail(error_new("a build cannot have both probes and flow-sensitive discriminators"),
                            "Leave out --flow-sensitive.");
    return NULL;
}

struct error *flags_choose(const struct compiler *compiler, const struct build_request *request, string_vector *flags,
                           struct warnings *warnings)
{
    struct choice choice = {.compiler = compiler, .request = *request, .flags = flags, .warnings = warnings};
    choice.request.probes |= request->traits.kind == PROFILE_PROBES;
    choice.request.flow_sensitive |= request->traits.kind == PROFILE_FLOW_SENSITIVE;
    choice.request.unique_names |= request->traits.has_unique_names;
    /* Only perf's own call chains need frame pointers, which a release build should not pay for. */
    choice.request.context &= !request->profile;
    choice.request.propeller |= request->clusters != NULL;
    TRY(check_request(compiler, &choice.request));
    if (compiler->family == COMPILER_RUSTC)
        return choose_for_rustc(&choice);
    if (compiler->family == COMPILER_GCC)
        choose_for_gcc(&choice);
    else
        choose_for_clang(&choice);
    return NULL;
}
