/* compare_parts MODULE COUNT [DEBUG-ROOT...]: builds COUNT parts, each for one address of the
 * module's code or data, and compares them with the whole index there and at other addresses that
 * they cover. It prints how many addresses it compared and how many needed the whole, or else the
 * first difference. */
#include <stdio.h>
#include <sys/mman.h>

#include "daemon/indexer/build.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/cache/folder.h"
#include "tests/tools/answers.h"

enum {
    NEIGHBOURS = 200,
    FARTHEST_BITS = 18,
};

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return state >> 24;
}

/* Code is drawn by the byte. Data is drawn by the section, and from the last, where variables are.
 */
static uint64_t draw_address(const struct decoder_input *input)
{
    const interval_vector *data = &input->data, *code = &input->code;
    struct interval range = {0, 1, 0};
    if (next_random() % 3 && code->count)
        range = (struct interval){code->items[0].start, code->items[code->count - 1].end, 0};
    else if (data->count)
        range = data->items[next_random() % 2 ? data->count - 1 : next_random() % data->count];
    return range.start + next_random() % (range.end - range.start);
}

static void load(int error, int fd, struct parts *parts)
{
    if (error < 0 || parts_load(parts, fd, (uint64_t)lseek(fd, 0, SEEK_CUR), false) < 0)
        abort();
}

static void compare(struct index *part, struct index *whole, uint64_t asked, uint64_t address)
{
    AUTO_BUFFER struct buffer ours = {0}, theirs = {0};
    describe_module(part, &ours);
    describe_module(whole, &theirs);
    describe_address(part, address, &ours);
    describe_address(whole, address, &theirs);
    if (strcmp(buffer_text(&ours), buffer_text(&theirs)) == 0)
        return;
    printf("the part for %" PRIx64 " says\n%sand the whole says\n%s", asked, buffer_text(&ours),
           buffer_text(&theirs));
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

/* Returns at how many addresses, which is 0 if there can be no part. */
static size_t compare_part(struct module *module, struct index *whole, uint64_t asked)
{
    AUTO_CLOSE int fd = memfd_create("part", MFD_CLOEXEC);
    int error = build_part(module, &asked, 1, fd);
    if (error == -ERANGE)
        return 0;
    AUTO_PARTS struct parts part = {0};
    load(error, fd, &part);
    compare(part.items[0], whole, asked, asked);
    size_t count = 1;
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        uint64_t distance = next_random() % (UINT64_C(2) << next_random() % FARTHEST_BITS);
        uint64_t address = i % 2 ? asked + distance : asked - distance;
        if (index_covers(part.items[0], address)) {
            compare(part.items[0], whole, asked, address);
            count++;
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    AUTO_CLOSE int file = argc < 3 ? -EINVAL : file_open_regular(AT_FDCWD, argv[1], 0);
    if (file < 0)
        return EXIT_FAILURE;
    AUTO_FREE char *real_path = realpath(argv[1], NULL);
    struct folder_path directory = folder_of_label(argv[1]);
    struct build_request request = {.real_path = real_path,
                                    .directory = directory.text,
                                    .debug_roots = (const char **)argv + 3,
                                    .debug_root_count = (size_t)argc - 3,
                                    .kind = INDEX_WITH_LOCALS,
                                    .threads = 2};
    AUTO_CLOSE int fd = memfd_create("whole", MFD_CLOEXEC);
    AUTO_PARTS struct parts whole = {0};
    struct module *module = module_open(&request, file);
    load(build_whole(module, fd), fd, &whole);
    module_close(module);

    module = module_open(&request, file);
    size_t compared = 0, refused = 0;
    for (unsigned long left = strtoul(argv[2], NULL, 10); left; left--) {
        size_t count = compare_part(module, whole.items[0], draw_address(&module->input));
        compared += count;
        refused += !count;
    }
    module_close(module);
    printf("%zu %zu\n", compared, refused);
    return EXIT_SUCCESS;
}
