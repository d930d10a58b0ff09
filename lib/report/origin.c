/* These tables decide signatures: a change that moves a frame calls for a new signature version.
 * Each is a list of words, with a space before and after each. */
#include "lib/report/origin.h"

#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/span.h"
#include "lib/report/threads.h"
#include "proto/crash_notes.h"

/* Base names, up to the first dot or hyphen. */
static const char runtime_modules[] =
    " ld ld64 linux libc libm libmvec libdl libpthread librt libgcc_s libstdc++ libc++ libc++abi"
    " libunwind libatomic libgomp libomp libgfortran libquadmath libstd"
    " libasan libhwasan liblsan libtsan libubsan libclang_rt libsymd"
    " libgtest libgtest_main libgmock libgmock_main libcheck libcmocka libcppunit"
    " libboost_unit_test_framework ";

/* A name's outermost scope. */
static const char runtime_scopes[] =
    " std __gnu_cxx __gnu_debug __cxxabiv1 __pstl"
    " __asan __hwasan __interception __lsan __msan __sanitizer __tsan __ubsan fuzzer"
    " testing Catch doctest CppUnit ";

static const char *const runtime_prefixes[] = {
    "___interceptor_",
    "__interceptor_",
    "__asan_",
    "__hwasan_",
    "__lsan_",
    "__msan_",
    "__sanitizer_",
    "__tsan_",
    "__ubsan_",
    "__libc_",
    "__GI_",
    "__cxa_",
    "__gthread_",
    "__clang_call_",
    "_Unwind_",
    "__rust_",
    "_gfortran",
    "operator new",
    "operator delete",
    "boost::unit_test::",
    "boost::test_tools::",
    "boost::execution_monitor::",
    "_ck_assert_",
    "srunner_",
    "tcase_run_",
    NULL,
};

/* What a sanitizer's runtime or a static C library puts into the program itself. These count only
 * without debug info, since programs have functions of the same names. */
static const char linked_in_names[] =
    " _start abort raise gsignal pthread_kill exit start_thread clone clone3 asan_thread_start"
    " malloc calloc realloc reallocarray free cfree aligned_alloc memalign posix_memalign valloc"
    " malloc_printerr malloc_consolidate _int_malloc _int_free _int_realloc munmap_chunk"
    " unlink_chunk bcmp memchr memcmp memcpy memmove memset strcat strchr strcmp strcpy strdup"
    " strlen strncat strncmp strncpy strndup strnlen strrchr strstr"
    " printf fprintf sprintf snprintf vprintf vfprintf vsprintf vsnprintf puts fputs fgets fread"
    " fwrite read write pread pwrite recv recvfrom send sendto getcwd readlink realpath close"
    " qsort qsort_r bsearch printf_common scanf_common"
    " MemcmpInterceptorCommon StrstrCheck wrapped_qsort_compar wrapped_qsort_r_compar"
    " pthread_create pthread_join pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock"
    " pthread_mutex_destroy rust_panic rust_begin_unwind ";

static const char *const runtime_source_marks[] = {"/include/c++/",
                                                   "-gnu/bits/",
                                                   "/usr/include/bits/",
                                                   "/compiler-rt/",
                                                   "/libsanitizer/",
                                                   "/lib/clang/",
                                                   "/usr/lib/gcc/",
                                                   "/rustc/",
                                                   "/include/gtest/",
                                                   "/include/gmock/",
                                                   "/rustlib/src/",
                                                   "/usr/src/rustc-",
                                                   NULL};

/* The frames between a failed CHECK and abort(), in glog, Abseil and the projects that follow them.
 */
static const char *const logging_marks[] = {
    "LogMessage::",
    "LogMessageFatal::",
    "LogMessageQuietlyFatal::",
    "LogFinisher::",
    "::log_internal::",
    "::raw_log_internal::",
    "::raw_logging_internal::",
    "::CheckError::",
    "::DumpStackTraceAndExit",
    "google::logging_fail",
    "google::RawLog__",
    "google::NullStreamFatal::",
    NULL,
};

/* What version 2 adds to the runtimes: allocators, the dependencies of languages' own libraries,
 * and functions that compilers make up. */
static const char later_modules[] =
    " libjemalloc libtcmalloc libtcmalloc_minimal libtcmalloc_debug libmimalloc libscudo"
    " libtbbmalloc libtbbmalloc_proxy libsnmallocshim libhardened_malloc libc_malloc_debug"
    " libbacktrace libobjc libitm libssp libiomp5 libgo libgphobos libgdruntime libgnat libflang ";

static const char later_scopes[] = " scudo gwp_asan tcmalloc snmalloc __rustc __llvm_libc ";

static const char allocator_names[] =
    " malloc calloc realloc reallocarray free aligned_alloc memalign posix_memalign ";

/* Of a function's whole name. */
static const char *const later_prefixes[] = {
    "__clang_trap_msg",
    "non-virtual thunk to ",
    "virtual thunk to ",
    "covariant return thunk to ",
    "TLS wrapper function for ",
    "__scudo_",
    "scudo_",
    "_rjem_",
    "__rdl_",
    "__rg_",
    "__llvm_",
    "__gcov_",
    "__stack_chk_",
    "__cfi_",
    "<core::",
    "<alloc::",
    "<std::",
    NULL,
};

/* Names that a program may have too, so they count only without debug info or parameters. */
static const char *const doubtful_prefixes[] = {
    "je_",           "tc_", "mi_", "_mi_", "core::", "alloc::", "hashbrown::", "panic_unwind::",
    "panic_abort::", NULL};

static const char *const later_source_marks[] = {
    "/rust/deps/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/library/std/src/",
    "/vendor/hashbrown",
    "/libstdc++-v3/",
    "/libgcc/",
    "/libgfortran/",
    "/libcxx/",
    "/libcxxabi/",
    "../sysdeps/",
    "/lib/zig/",
    "/lib/compiler_rt/",
    "/jemalloc/",
    "/mimalloc/",
    "/gperftools/",
    "/scudo/",
    NULL,
};

/* The first part of the path of a package in Go's standard library. */
static const char go_packages[] =
    " archive bufio bytes cmp compress container context crypto database debug embed encoding"
    " errors expvar flag fmt go hash html image index internal io iter log maps math mime net os"
    " path plugin reflect regexp runtime slices sort strconv strings structs sync syscall testing"
    " text time unicode unique vendor weak ";

static const char *const system_folders[] = {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", NULL};

static bool is_listed(const char *list, const char *word, size_t length)
{
    char pattern[PLAIN_NAME_SIZE + 2] = " ";
    if (length >= PLAIN_NAME_SIZE)
        return false;
    memcpy(pattern + 1, word, length);
    pattern[length + 1] = ' ';
    return strstr(list, pattern);
}

static bool is_ignored(const struct stack_walk *walk)
{
    char pattern[PLAIN_NAME_SIZE];
    struct span rest = span_of(walk->report->ignored_frames);
    for (struct span item; *walk->name && span_take_part(&rest, ",", &item);) {
        snprintf(pattern, sizeof pattern, "%.*s", (int)span_size(item), item.at);
        if (fnmatch(pattern, walk->name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_runtime_name(const char *name, bool is_described)
{
    size_t scope = strcspn(name, ":");
    if ((name[scope] && is_listed(runtime_scopes, name, scope)) ||
        span_starts_any(span_of(name), runtime_prefixes))
        return true;
    /* gfortran names a module's procedure __MODULE_MOD_NAME. */
    bool is_reserved = name[0] == '_' && name[1] == '_' && !strstr(name, "_MOD_");
    return !is_described && (is_reserved || is_listed(linked_in_names, name, strlen(name)));
}

static bool is_runtime_module(const char *path)
{
    const char *name = file_base_name(path);
    return is_listed(runtime_modules, name, strcspn(name, ".-"));
}

/* Debug info can give line 0, and a symbol table can give a file, though with no folder. */
static bool has_debug_info(const struct source_frame *source)
{
    return source && (source->line || (source->file && strchr(source->file, '/')));
}

/* clang links its runtime into the program, where an interceptor has the bare name of one of a
 * thousand functions of the C library. What gives it away is that it has no debug info, and is
 * called by code that has. */
static bool is_interceptor(const struct stack_walk *walk, const char *module)
{
    const struct source_frame *source = walk->place.source;
    const struct report_frame *caller = walk->place.frame + 1;
    return !walk->below_top && walk->report->log.size && !strstr(module, ".so") && source &&
           source->function && !strchr(source->function, '(') &&
           caller < walk->stack->frames + walk->stack->frame_count && caller->source_count &&
           has_debug_info(caller->source) && caller->module != REPORT_NO_MODULE &&
           !is_runtime_module(walk->report->modules[caller->module].file.path);
}

/* A stored report keeps the top frame that it was signed with. */
static bool has_version_1(const struct report *report)
{
    return text_starts(report->signature, SIGNATURE_V1);
}

/* Go's names are like "sync.fatal" and "net/http.serve". Some of its assembly has bare ones. */
static bool is_go_runtime(const char *name, const char *file)
{
    bool is_assembly = file_has_suffix(file, ".s");
    if (is_assembly && (strstr(file, "/src/runtime/") || strstr(file, "/src/internal/")))
        return true;
    return (is_assembly || !*file || file_has_suffix(file, ".go")) && strchr(name, '.') &&
           is_listed(go_packages, name, strcspn(name, strchr(name, '/') ? "/" : "."));
}

static bool is_later_runtime(const struct stack_walk *walk, const char *module, const char *file)
{
    const struct source_frame *source = walk->place.source;
    const char *function = source && source->function ? source->function : "", *name = walk->name;
    size_t scope = strcspn(name, ":");
    return is_listed(later_modules, module, strcspn(module, ".-")) ||
           is_listed(name[scope] ? later_scopes : allocator_names, name, scope) ||
           is_go_runtime(name, file) || span_starts_any(span_of(function), later_prefixes) ||
           text_has_any(file, later_source_marks) ||
           (!has_debug_info(source) && !strchr(function, '(') &&
            span_starts_any(span_of(name), doubtful_prefixes));
}

static enum origin find_origin(const struct stack_walk *walk)
{
    const struct report_frame *frame = walk->place.frame;
    if (frame->module == REPORT_NO_MODULE && !(frame->is_named && *walk->name))
        return ORIGIN_UNKNOWN;
    if (frame < walk->stack->frames + walk->stack->handler_frames)
        return ORIGIN_RUNTIME;
    /* A log names its frames in libraries too. */
    if (frame->is_named && !walk->report->log.size) {
        bool is_go = frame->module != REPORT_NO_MODULE && walk->place.source &&
                     !has_version_1(walk->report) &&
                     is_go_runtime(walk->name, walk->place.source->file ?: "");
        return is_go ? ORIGIN_RUNTIME : ORIGIN_OWN;
    }
    const char *path =
        frame->module == REPORT_NO_MODULE ? "" : walk->report->modules[frame->module].file.path;
    const char *module = file_base_name(path);
    const struct source_frame *source = walk->place.source;
    const char *file = source && source->file ? source->file : "";
    bool is_described = has_debug_info(source);
    if (is_runtime_module(path) || is_ignored(walk) || text_has_any(file, runtime_source_marks) ||
        is_runtime_name(walk->name, is_described) ||
        (!is_described && is_interceptor(walk, module)) ||
        (!has_version_1(walk->report) && is_later_runtime(walk, module, file)))
        return ORIGIN_RUNTIME;
    bool is_installed = span_starts_any(span_of(path), system_folders) && strstr(module, ".so");
    /* Boost.Test calls a test through other parts of Boost, wherever that is kept. */
    bool is_boost = text_starts(walk->name, "boost::");
    return is_installed || is_boost || strstr(file, "/usr/include/") ? ORIGIN_LIBRARY : ORIGIN_OWN;
}

bool stack_walk_next(struct stack_walk *walk)
{
    if (walk->next_frame == walk->stack->frame_count)
        return false;
    const struct report_frame *frame = &walk->stack->frames[walk->next_frame];
    const struct source_frame *source =
        frame->source_count ? &frame->source[walk->next_source] : NULL;
    if (++walk->next_source >= frame->source_count) {
        walk->next_frame++;
        walk->next_source = 0;
    }
    walk->place = (struct report_place){walk->stack, frame, source};
    plain_name(source && source->function ? source->function : "", walk->name);
    walk->origin = find_origin(walk);
    walk->is_logging = walk->origin == ORIGIN_OWN && strchr(walk->name, ':') &&
                       text_has_any(walk->name, logging_marks);
    walk->below_top |= walk->origin < ORIGIN_RUNTIME;
    return true;
}

enum origin stack_top_walk(const struct report *report, const struct report_stack *stack,
                           struct stack_walk *top)
{
    struct stack_walk walk = *top = stack_walk_start(report, stack);
    top->origin = ORIGIN_UNKNOWN;
    for (bool is_own = false; !is_own && stack_walk_next(&walk);) {
        is_own = walk.origin == ORIGIN_OWN && !walk.is_logging;
        if (!top->place.frame || walk.origin < top->origin || is_own)
            *top = walk;
    }
    return top->origin;
}

enum origin stack_top_place(const struct report *report, const struct report_stack *stack,
                            struct report_place *place)
{
    struct stack_walk top;
    stack_top_walk(report, stack, &top);
    *place = top.place;
    return top.origin;
}

bool report_is_of_leaks(const struct report *report)
{
    return !has_version_1(report) && report->log.size && report->stack_count &&
           strstr(report->stacks->title, "irect leak of ");
}

/* A trace in a log has an exact frame further down only if a handler printed it. */
static void find_handler(const struct report *report, struct report_stack *stack)
{
    struct span note = span_of(report_find_note(report, HANDLER_NOTE) ?: "");
    uint64_t fault;
    bool has_fault = report_is_of_signal(report) && span_skip(&note, HANDLER_NOTE_START) &&
                     span_take_hex_digits(&note, &fault);
    for (size_t i = 1; (has_fault || report->log.size) && i < stack->frame_count; i++)
        if (stack->frames[i].kind == FRAME_EXACT && (!has_fault || stack->frames[i].pc == fault))
            stack->handler_frames = i;
}

static bool can_hold_top(const struct report *report, const struct report_stack *stack)
{
    if (report_is_about_deadlock(report))
        return stack->of_thread && stack->of_thread->is_deadlocked;
    return stack == report->stacks || !stack->of_thread || !report_is_of_signal(report);
}

/* Every leak of a program may come through its xmalloc, so the caller says more. */
static void pass_allocators(const struct report *report, struct report_place *top)
{
    struct stack_walk walk = stack_walk_start(report, report->stacks);
    for (bool is_allocator = true; is_allocator && stack_walk_next(&walk);) {
        if (walk.origin == ORIGIN_OWN) {
            *top = walk.place;
            struct span name = span_of(walk.name);
            is_allocator = span_ends(name, "alloc") || span_ends(name, "allocator") ||
                           span_ends(name, "strdup");
        }
    }
}

/* The first stack counts, unless it holds none of the program's code, as after a wild jump. */
void report_find_top(struct report *report)
{
    struct report_place *top = &report->top;
    report_link_threads(report);
    if (report->stack_count)
        find_handler(report, report->stacks);
    if (report_is_of_leaks(report) &&
        stack_top_place(report, report->stacks, top) != ORIGIN_UNKNOWN) {
        pass_allocators(report, top);
        return;
    }
    for (size_t i = 0; i < report->stack_count; i++)
        if (can_hold_top(report, &report->stacks[i]) &&
            stack_top_place(report, &report->stacks[i], top) < ORIGIN_RUNTIME)
            return;
    if (!report->stack_count || stack_top_place(report, report->stacks, top) == ORIGIN_UNKNOWN)
        *top = (struct report_place){
            .source = report_make_source(report, report_find_note(report, "location") ?: "")};
}
