/* Filters a log in any of the forms in which logs are kept. It is apart from stream.c so that the
 * drop-ins, which read only text, do not link the libraries that unpack. */
#include "client/cli/filter/filter.h"
#include "client/cli/input/json_lines.h"
#include "client/cli/input/unpacker.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

int filter_stream(const struct filter_options *options, const char *name, int input_fd,
                  int output_fd)
{
    struct stat status;
    bool is_file = fstat(input_fd, &status) == 0 && S_ISREG(status.st_mode);
    options->finder->log_modified_ns = is_file ? file_stamp_of(&status).modified_ns : 0;
    struct file_input file = input_from_file(name, input_fd);
    AUTO_UNPACKER struct input *unpacked = unpacker_create(&file.input);
    AUTO_JSON_LINES struct input *text = unpacked ? json_lines_create(unpacked) : NULL;
    return text ? filter_input(options, text, output_fd)
                : log_error(-ENOMEM, "cannot read %s", name);
}
