#include "daemon/indexer/types/member.h"

#include <dwarf.h>
#include <inttypes.h>

#include "daemon/indexer/types/definition.h"
#include "lib/base/span.h"

enum {
    DEPTH_MAX = 64,
    DIMENSIONS_MAX = 16,
    STEPS_MAX = 100000, /* damaged types can refer to each other in every way */
};

struct path {
    struct buffer *text;
    unsigned depth, steps;
};

static bool can_go_on(struct path *path)
{
    return path->depth < DEPTH_MAX && path->steps++ < STEPS_MAX;
}

/* The type of a DIE, without typedefs and qualifiers, and with its members if any unit has them. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) ||
        dwarf_peel_type(type, type) != 0)
        return false;
    if (dwarf_attr(type, DW_AT_signature, &attribute))
        return dwarf_formref_die(&attribute, type);
    return !dwarf_hasattr(type, DW_AT_declaration) || definition_find(type);
}

static bool get_number(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), value) == 0;
}

/* Fills in the lengths, of which the first is 0 if it is open. Returns how many there are. */
static size_t get_dimensions(Dwarf_Die *array, Dwarf_Word lengths[DIMENSIONS_MAX])
{
    size_t count = 0;
    Dwarf_Die range;
    for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
        Dwarf_Word last;
        if (count == DIMENSIONS_MAX)
            return 0;
        if (!get_number(&range, DW_AT_count, &lengths[count]))
            lengths[count] = get_number(&range, DW_AT_upper_bound, &last) ? last + 1 : 0;
        count++;
    }
    return count;
}

/* UINT64_MAX for an array that is open at its end, and 0 if it is unknown. */
static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size = 0, count = 1, lengths[DIMENSIONS_MAX];
    Dwarf_Die inner = *type;
    for (int depth = 0; dwarf_tag(&inner) == DW_TAG_array_type; depth++) {
        for (size_t i = get_dimensions(&inner, lengths); i--;)
            count *= lengths[i];
        if (depth == DEPTH_MAX || !type_of(&inner, &inner))
            return 0;
    }
    return !count ? UINT64_MAX : dwarf_aggregate_size(&inner, &size) == 0 ? count * size : 0;
}

static bool descend(struct path *path, Dwarf_Die *type, uint64_t offset);

static bool descend_array(struct path *path, Dwarf_Die *array, uint64_t offset)
{
    Dwarf_Word lengths[DIMENSIONS_MAX], indexes[DIMENSIONS_MAX];
    Dwarf_Die element;
    size_t count = get_dimensions(array, lengths);
    uint64_t size = count && type_of(array, &element) ? size_of(&element) : 0;
    if (!size)
        return true;
    indexes[0] = offset / size;
    for (size_t i = count; --i;) {
        if (!lengths[i])
            return true;
        indexes[i] = indexes[0] % lengths[i];
        indexes[0] /= lengths[i];
    }
    for (size_t i = 0; i < count; i++)
        buffer_printf(path->text, "[%" PRIu64 "]", indexes[i]);
    descend(path, &element, offset % size);
    return true;
}

/* False for a static member, a bit-field and a virtual base. */
static bool get_place(Dwarf_Die *member, Dwarf_Word *start)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_hasattr(member, DW_AT_bit_size) ||
        dwarf_getlocation(dwarf_attr(member, DW_AT_data_member_location, &attribute), &operations,
                          &count) != 0 ||
        count != 1 || operations->atom != DW_OP_plus_uconst)
        return false;
    *start = operations->number;
    return true;
}

static bool is_empty(Dwarf_Die *type)
{
    Dwarf_Die child;
    int tag = dwarf_tag(type);
    if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type)
        return false;
    for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_inheritance ||
            (dwarf_tag(&child) == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)))
            return false;
    return true;
}

/* The insides of the standard libraries' types are not what a reader wrote. */
static bool descend_member(struct path *path, Dwarf_Die *member, Dwarf_Die *type, uint64_t offset)
{
    const char *name = dwarf_diename(member) ?: "";
    struct span rest = span_of(name);
    uint64_t position;
    if (span_skip(&rest, "__") && span_take_decimal(&rest, &position) && span_is_empty(rest))
        name += strlen("__"); /* of a tuple in Rust */
    else if (strcmp(name, "_M_elems") == 0 || strcmp(name, "__elems_") == 0)
        name = ""; /* of a std::array */
    else if (span_starts(span_of(name), "__") || span_starts(span_of(name), "_M_") ||
             dwarf_hasattr(member, DW_AT_artificial))
        return true;
    if (*name)
        buffer_printf(path->text, ".%s", name);
    descend(path, type, offset);
    return true;
}

static unsigned count_members_named(struct path *path, Dwarf_Die *type, struct span name)
{
    unsigned count = 0;
    Dwarf_Die child, base;
    path->depth++;
    for (int end = dwarf_child(type, &child); !end && can_go_on(path);
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_member)
            count += span_is(name, dwarf_diename(&child) ?: "");
        else if (dwarf_tag(&child) == DW_TAG_inheritance && type_of(&child, &base))
            count += count_members_named(path, &base, name);
    }
    path->depth--;
    return count;
}

/* A base adds its name only where the member's alone would mean another one. */
static bool descend_base(struct path *path, Dwarf_Die *derived, Dwarf_Die *base, uint64_t offset)
{
    struct buffer *text = path->text;
    size_t mark = text->size;
    if (!descend(path, base, offset))
        return false;
    AUTO_BUFFER struct buffer rest = {0};
    if (text->size > mark && text->data[mark] == '.')
        buffer_add(&rest, text->data + mark + 1, text->size - mark - 1);
    const char *member = buffer_text(&rest);
    if (*member && count_members_named(path, derived,
                                       span_between(member, member + strcspn(member, ".["))) > 1) {
        text->size = mark;
        buffer_printf(text, ".%s::%s", dwarf_diename(base) ?: "", member);
    }
    return true;
}

/* Members can lie in the padding of a base or of an empty member, so the last one to start counts.
 */
static bool descend_structure(struct path *path, Dwarf_Die *structure, uint64_t offset)
{
    Dwarf_Die child, type, member = {0}, member_type;
    Dwarf_Word start, member_start = 0;
    for (int end = dwarf_child(structure, &child); !end && can_go_on(path);
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_member && get_place(&child, &start) && start <= offset &&
            start >= member_start && (!type_of(&child, &type) || !is_empty(&type))) {
            member = child;
            member_start = start;
        }
    }
    if (member.addr && type_of(&member, &member_type) &&
        offset - member_start < size_of(&member_type))
        return descend_member(path, &member, &member_type, offset - member_start);
    for (int end = dwarf_child(structure, &child); !end && can_go_on(path);
         end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_inheritance && get_place(&child, &start) &&
            start <= offset && type_of(&child, &type) &&
            descend_base(path, structure, &type, offset - start))
            return true;
    return false;
}

/* False if a structure has no member there. */
static bool descend(struct path *path, Dwarf_Die *type, uint64_t offset)
{
    int tag = can_go_on(path) ? dwarf_tag(type) : DW_TAG_base_type;
    path->depth++;
    bool is_found = tag == DW_TAG_array_type ? descend_array(path, type, offset)
                    : tag == DW_TAG_structure_type || tag == DW_TAG_class_type
                        ? descend_structure(path, type, offset)
                        : true;
    path->depth--;
    return is_found;
}

/* Fortran and its kin order and number their arrays in other ways. */
static bool counts_from_zero(Dwarf_Die *variable)
{
    Dwarf_Die unit;
    Dwarf_Sword bound = 0;
    dwarf_default_lower_bound(dwarf_srclang(dwarf_diecu(variable, &unit, NULL, NULL)), &bound);
    return bound == 0;
}

void member_describe(Dwarf_Die *variable, uint64_t offset, struct buffer *out)
{
    Dwarf_Die type;
    const char *name = dwarf_diename(variable);
    if (!name || !counts_from_zero(variable) || !type_of(variable, &type) ||
        offset >= size_of(&type))
        return;
    size_t start = out->size;
    buffer_add_text(out, name);
    descend(&(struct path){.text = out}, &type, offset);
    if (out->size == start + strlen(name))
        out->size = start;
}
