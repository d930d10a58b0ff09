/* The least that an indexer on top of libdw has to do: read every line table, and the name and
 * ranges of every function and inlined call. It keeps nothing. Usage: libdw_walk FILE */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>

static size_t count_ranges(Dwarf_Die *parent)
{
    size_t count = 0;
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            Dwarf_Addr base, low, high;
            size_t ranges = 0;
            for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &low, &high)) > 0;)
                ranges++;
            count += ranges && dwarf_diename(&die) ? ranges : 0;
        }
        count += count_ranges(&die);
    }
    return count;
}

int main(int argc, char **argv)
{
    Dwarf *dwarf = argc == 2 ? dwarf_begin(open(argv[1], O_RDONLY), DWARF_C_READ) : NULL;
    if (!dwarf) {
        fprintf(stderr, "libdw_walk needs one file with DWARF: %s\n", dwarf_errmsg(-1));
        return 1;
    }
    size_t rows = 0, ranges = 0;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
        Dwarf_Lines *lines;
        size_t count;
        rows += dwarf_getsrclines(&root, &lines, &count) == 0 ? count : 0;
        ranges += count_ranges(&root);
    }
    printf("%zu rows, %zu ranges\n", rows, ranges);
    return !rows || !ranges;
}
