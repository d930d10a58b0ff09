/* The decoders of lines and DIEs, and the merging of what they give.
 *
 * The input is a byte of flags, then the sections in the order of enum debug_section, and then
 * those of a dwz file. Each ends in a mark, so that it can grow and shrink, and gets a heap block
 * of its own, so that ASan sees a read past its end. */
#include <sys/mman.h>

#include "daemon/indexer/merge.h"
#include "daemon/indexer/workers.h"
#include "tests/fuzz/index_queries.h"

#define SECTION_END "<end>"

enum {
    FLAG_BIG_ENDIAN = 1,
    FLAG_WITH_LOCALS = 2,
    CODE_START = 0x200,
};

static void take_sections(struct debug_file *file, struct cursor *input, unsigned flags)
{
    debug_file_init(file, NULL, (struct debug_file_options){0});
    file->big_endian = flags & FLAG_BIG_ENDIAN;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT && cursor_left(input); i++) {
        const uint8_t *end =
            memmem(input->at, cursor_left(input), SECTION_END, strlen(SECTION_END));
        struct bytes bytes = cursor_bytes(input, (size_t)((end ?: input->end) - input->at));
        if (bytes.size)
            file->sections[i].bytes =
                (struct bytes){memcpy(malloc(bytes.size), bytes.data, bytes.size), bytes.size};
        cursor_bytes(input, strlen(SECTION_END));
    }
}

static void free_sections(struct debug_file *file)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        free((void *)file->sections[i].bytes.data);
    debug_file_deinit(file);
}

static void write_and_query(const unit_vector *units)
{
    AUTO_CLOSE int fd = memfd_create("index", MFD_CLOEXEC);
    struct index_writer writer;
    index_writer_init(&writer);
    segment_vector segments = {0};
    segments_resolve(&segments, units, &(interval_vector){0});
    struct naming naming = {.symbols = &(struct symbol_list){0},
                            .units = units,
                            .has_all_units = true,
                            .linker_can_fold = true};
    merge_code(&writer, &segments, &naming);
    merge_variables(&writer, units, naming.symbols, NULL);
    naming_deinit(&naming);
    free(segments.items);
    if (index_writer_finish(&writer, &(struct index_info){0}, fd) < 0)
        abort();
    index_writer_deinit(&writer);
    AUTO_PARTS struct parts written = {0};
    query_written_index(fd, &written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor cursor = cursor_over((struct bytes){data, size});
    unsigned flags = cursor_u8(&cursor);
    struct debug_file file, alternate;
    take_sections(&file, &cursor, flags);
    take_sections(&alternate, &cursor, flags);
    alternate.is_shared = true;
    file.alternate = &alternate;

    interval_vector everywhere = {&(struct interval){CODE_START, UINT64_MAX - 1, 0}, 1, 1};
    struct decoder_input input = {.file = &file,
                                  .code = everywhere,
                                  .data = everywhere,
                                  .with_locals = flags & FLAG_WITH_LOCALS};
    struct workers workers = {.input = &input};
    workers_run(&workers, 1);
    write_and_query(&workers.units);
    workers_deinit(&workers);
    free_sections(&file);
    free_sections(&alternate);
    return 0;
}
