#include "daemon/indexer/dwarf/form.h"

#include "lib/base/cleanup.h"

/* Sizes that the unit decides. */
enum {
    ADDRESS_SIZED = 0xfe,
    OFFSET_SIZED = 0xff,
};

/* Not in the dwarf.h of libdw. */
enum {
    FORM_LLVM_ADDRX_OFFSET = 0x2001
};

static const struct form standard_forms[] = {
    [DW_FORM_addr] = {STORAGE_FIXED, ADDRESS_SIZED, VALUE_ADDRESS},
    [DW_FORM_addrx] = {STORAGE_ULEB, 0, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx1] = {STORAGE_FIXED, 1, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx2] = {STORAGE_FIXED, 2, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx3] = {STORAGE_FIXED, 3, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx4] = {STORAGE_FIXED, 4, VALUE_ADDRESS_INDEX},
    [DW_FORM_block] = {STORAGE_BLOCK, 0, VALUE_BLOCK},
    [DW_FORM_block1] = {STORAGE_BLOCK, 1, VALUE_BLOCK},
    [DW_FORM_block2] = {STORAGE_BLOCK, 2, VALUE_BLOCK},
    [DW_FORM_block4] = {STORAGE_BLOCK, 4, VALUE_BLOCK},
    [DW_FORM_exprloc] = {STORAGE_BLOCK, 0, VALUE_BLOCK},
    [DW_FORM_data1] = {STORAGE_FIXED, 1, VALUE_CONSTANT},
    [DW_FORM_data2] = {STORAGE_FIXED, 2, VALUE_CONSTANT},
    [DW_FORM_data4] = {STORAGE_FIXED, 4, VALUE_CONSTANT},
    [DW_FORM_data8] = {STORAGE_FIXED, 8, VALUE_CONSTANT},
    [DW_FORM_data16] = {STORAGE_FIXED, 16, VALUE_CONSTANT},
    [DW_FORM_sdata] = {STORAGE_SLEB, 0, VALUE_CONSTANT},
    [DW_FORM_udata] = {STORAGE_ULEB, 0, VALUE_CONSTANT},
    [DW_FORM_implicit_const] = {STORAGE_IMPLICIT, 0, VALUE_CONSTANT},
    [DW_FORM_flag] = {STORAGE_FIXED, 1, VALUE_CONSTANT},
    [DW_FORM_flag_present] = {STORAGE_IMPLICIT, 0, VALUE_CONSTANT},
    [DW_FORM_sec_offset] = {STORAGE_FIXED, OFFSET_SIZED, VALUE_CONSTANT},
    [DW_FORM_loclistx] = {STORAGE_ULEB, 0, VALUE_LIST_INDEX},
    [DW_FORM_rnglistx] = {STORAGE_ULEB, 0, VALUE_LIST_INDEX},
    [DW_FORM_string] = {STORAGE_STRING, 0, VALUE_STRING},
    [DW_FORM_strp] = {STORAGE_FIXED, OFFSET_SIZED, VALUE_STRING_OFFSET},
    [DW_FORM_line_strp] = {STORAGE_FIXED, OFFSET_SIZED, VALUE_LINE_STRING},
    [DW_FORM_strp_sup] = {STORAGE_FIXED, OFFSET_SIZED, VALUE_ALTERNATE_STRING},
    [DW_FORM_strx] = {STORAGE_ULEB, 0, VALUE_STRING_INDEX},
    [DW_FORM_strx1] = {STORAGE_FIXED, 1, VALUE_STRING_INDEX},
    [DW_FORM_strx2] = {STORAGE_FIXED, 2, VALUE_STRING_INDEX},
    [DW_FORM_strx3] = {STORAGE_FIXED, 3, VALUE_STRING_INDEX},
    [DW_FORM_strx4] = {STORAGE_FIXED, 4, VALUE_STRING_INDEX},
    [DW_FORM_ref1] = {STORAGE_FIXED, 1, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref2] = {STORAGE_FIXED, 2, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref4] = {STORAGE_FIXED, 4, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref8] = {STORAGE_FIXED, 8, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_udata] = {STORAGE_ULEB, 0, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_addr] = {STORAGE_FIXED, OFFSET_SIZED, VALUE_FILE_REFERENCE},
    [DW_FORM_ref_sup4] = {STORAGE_FIXED, 4, VALUE_ALTERNATE_REFERENCE},
    [DW_FORM_ref_sup8] = {STORAGE_FIXED, 8, VALUE_ALTERNATE_REFERENCE},
    [DW_FORM_ref_sig8] = {STORAGE_FIXED, 8, VALUE_SIGNATURE},
    [DW_FORM_indirect] = {STORAGE_INDIRECT, 0, VALUE_CONSTANT},
};

static struct form describe_extension(uint64_t code)
{
    switch (code) {
    case DW_FORM_GNU_addr_index:
        return standard_forms[DW_FORM_addrx];
    case DW_FORM_GNU_str_index:
        return standard_forms[DW_FORM_strx];
    case DW_FORM_GNU_strp_alt:
        return standard_forms[DW_FORM_strp_sup];
    case DW_FORM_GNU_ref_alt:
        return (struct form){STORAGE_FIXED, OFFSET_SIZED, VALUE_ALTERNATE_REFERENCE};
    case FORM_LLVM_ADDRX_OFFSET:
        return (struct form){STORAGE_ULEB_AND_WORD, 0, VALUE_ADDRESS_INDEX_AND_OFFSET};
    default:
        return (struct form){0};
    }
}

struct form form_describe(uint64_t code, struct format format)
{
    struct form form =
        code < COUNT_OF(standard_forms) ? standard_forms[code] : describe_extension(code);
    if (form.kind == VALUE_NONE)
        form.storage = STORAGE_UNKNOWN;
    else if (form.size == ADDRESS_SIZED || (code == DW_FORM_ref_addr && format.version == 2))
        form.size = format.address_size;
    else if (form.size == OFFSET_SIZED)
        form.size = format.offset_size;
    return form;
}

struct value form_read_other(struct cursor *cursor, struct form form, struct format format)
{
    if (form.storage == STORAGE_INDIRECT)
        form = form_describe(cursor_uleb(cursor), format);
    struct value value = {.kind = form.kind};
    switch (form.storage) {
    case STORAGE_FIXED:
    case STORAGE_ULEB:
    case STORAGE_IMPLICIT:
        return form_read(cursor, form, format);
    case STORAGE_SLEB:
        value.number = cursor_sleb(cursor);
        return value;
    case STORAGE_ULEB_AND_WORD:
        value.number = cursor_uleb(cursor) << 32;
        value.number |= cursor_u32(cursor);
        return value;
    case STORAGE_STRING:
        value.data = (const uint8_t *)cursor_string(cursor);
        return value;
    case STORAGE_BLOCK: {
        uint64_t size = form.size ? cursor_number(cursor, form.size) : cursor_uleb(cursor);
        struct bytes block = cursor_bytes(cursor, size);
        return (struct value){form.kind, block.size, block.data};
    }
    default:
        cursor_fail(cursor);
        return (struct value){0};
    }
}
