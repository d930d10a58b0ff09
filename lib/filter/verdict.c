#include "lib/filter/verdict.h"

#include "lib/base/log.h"
#include "lib/filter/calls.h"

enum {
    NEIGHBOUR_DISTANCE_MAX = 64, /* in frames of other processes */
    /* How many frames must fit a file that is newer than the log, to outweigh a first frame. */
    CONFIRMATIONS_OF_NEWER = 3,
};

/* The next frame of the same stack, towards its top for a `step` of -1, or NULL. */
static const struct witness *neighbour(const struct fit *fit, const struct witness *witness,
                                       int step)
{
    const struct witness *last =
        step < 0 ? fit->witnesses : fit->witnesses + fit->witness_count - 1;
    const struct witness *other = witness;
    for (int i = 0; i < NEIGHBOUR_DISTANCE_MAX && other != last; i++) {
        other += step;
        if (other->prefix_hash == witness->prefix_hash)
            return (step < 0 ? witness : other)->starts_stack ? NULL : other;
    }
    return NULL;
}

/* Whether the frame above may be the return of a signal handler. That lies in libc or the vDSO,
 * whose files are often not at hand. */
static bool may_interrupt(const struct witness *above, const struct witness *witness)
{
    if (above->testimony == WITNESS_SIGNAL_RETURN)
        return true;
    if (above->module_hash == witness->module_hash)
        return false;
    return witness->verdict->module->info.machine == EM_X86_64
               ? above->is_aligned
               : above->testimony != WITNESS_CONFIRMS;
}

static bool is_repeat(const struct witness *other, const struct witness *witness)
{
    return other && other->module_hash == witness->module_hash &&
           other->address == witness->address;
}

/* A prefix can differ on each line, so the frame on the line before counts too. Many handlers put
 * the faulting address in place of their own return, and so print it twice. */
static bool was_interrupted(const struct fit *fit, const struct witness *witness)
{
    const struct witness *above = neighbour(fit, witness, -1);
    if (!above && witness != fit->witnesses &&
        (!witness->starts_stack || witness[-1].testimony == WITNESS_SIGNAL_RETURN))
        above = witness - 1;
    return (above && may_interrupt(above, witness)) ||
           is_repeat(above, witness) != is_repeat(neighbour(fit, witness, 1), witness);
}

static bool is_outermost(const struct fit *fit, const struct witness *witness)
{
    const struct witness *below = neighbour(fit, witness, 1);
    return (!below || below->testimony != WITNESS_CONFIRMS) &&
           calls_is_entry(witness->verdict->module, witness->address);
}

static bool calls(const struct witness *caller, const struct witness *callee)
{
    if (!caller || !callee || caller->verdict != callee->verdict)
        return false;
    /* A call can be the last instruction of its function, and a fault the first. */
    return calls_directly(caller->verdict->module, caller->address - 1,
                          callee->address - (callee->testimony == WITNESS_CONFIRMS));
}

/* A faulting instruction follows no call, but its caller's must lead to it. The callers can be in
 * place though it is not: compilers put `main` before all other functions. */
static void weigh_fault(const struct fit *fit, const struct witness *witness)
{
    struct verdict *verdict = witness->verdict;
    const struct witness *below = neighbour(fit, witness, 1);
    if (below && below->verdict == verdict && below->testimony == WITNESS_CONFIRMS &&
        !calls_may_reach(verdict->module, below->address, witness->offset))
        verdict->refusal = "the log's fault is in none of the functions that its caller reaches, "
                           "so it is another build";
}

/* A handler can start its trace at the faulting instruction, and someone may have written all the
 * addresses in a way of their own. The functions there must then call each other. Only a file that
 * is known to be older than the log gets the benefit of the doubt. */
static void weigh_missing_call(const struct fit *fit, const struct witness *witness)
{
    struct verdict *verdict = witness->verdict;
    const struct witness *above = neighbour(fit, witness, -1), *below = neighbour(fit, witness, 1);
    bool is_suspect = verdict->is_guessed || verdict_is_newer(verdict);
    bool is_linked = calls(witness, above) || calls(below, witness);
    bool may_be_fault =
        !above &&
        (!below || is_linked ||
         (verdict->module->finder->log_modified_ns && below->testimony == WITNESS_CONFIRMS));
    weigh_fault(fit, witness);
    if (!is_suspect && may_be_fault)
        verdict->interrupted = witness->offset;
    else if (!is_suspect && is_linked && !verdict->confirmations)
        return;
    else if (!above && !verdict->doubted &&
             verdict->confirmations >= (is_suspect ? CONFIRMATIONS_OF_NEWER : 1))
        verdict->doubted = witness->offset;
    else
        verdict->refusal = "no call precedes a return address of the log, so it is another build";
}

/* An unwinder that has lost its way ends a stack with any values. */
static bool is_above_true_frame(const struct fit *fit, const struct witness *witness)
{
    for (int i = 0; witness && i < NEIGHBOUR_DISTANCE_MAX; i++)
        if ((witness = neighbour(fit, witness, 1)) && witness->testimony == WITNESS_CONFIRMS)
            return true;
    return false;
}

static void weigh(const struct fit *fit, const struct witness *witness)
{
    struct verdict *verdict = witness->verdict;
    bool lacks_call = witness->testimony == WITNESS_LACKS_CALL;
    if (witness->testimony == WITNESS_MISNAMED) {
        verdict->refusal = "a symbol is not where the log has it, so it is another build";
    } else if (witness->testimony == WITNESS_STRAYS) {
        verdict->strays += !verdict->confirmations || is_above_true_frame(fit, witness);
    } else if (witness->is_fault) {
        weigh_fault(fit, witness);
    } else if (lacks_call && (was_interrupted(fit, witness) || is_outermost(fit, witness))) {
        verdict->interrupted = verdict->interrupted ?: witness->offset;
        weigh_fault(fit, witness);
    } else if (lacks_call) {
        weigh_missing_call(fit, witness);
    }
}

static void conclude(struct verdict *verdict)
{
    struct found_module *module = verdict->module;
    if (!verdict->refusal && verdict->strays && verdict->strays >= verdict->confirmations)
        verdict->refusal = "addresses in the log lie outside its code, so it is another build";
    if (verdict->refusal || verdict->confirmations) {
        module->was_refused = verdict->refusal;
        module->refused_bias = verdict->bias;
        module->needs_no_warning = true;
    } else if (module->was_refused && (!verdict->bias || verdict->bias == module->refused_bias)) {
        verdict->refusal = "it did not fit the frames before";
    } else if (verdict->is_guessed) {
        verdict->refusal = "nothing shows that it is the program of the log";
    } else if (verdict_is_newer(verdict) && !module->needs_no_warning) {
        log_message("%s is newer than the log, which has no build-id, symbol or return address by "
                    "which to check it; if it was rebuilt, its names are wrong",
                    module->path);
        module->needs_no_warning = true;
    }
}

void verdicts_reach(struct fit *fit)
{
    const struct witness *end = fit->witnesses + fit->witness_count;
    for (const struct witness *witness = fit->witnesses + fit->earlier; witness < end; witness++) {
        const struct verdict *verdict = witness->verdict;
        if (verdict && !verdict->module->build_id.size && !verdict->refusal)
            weigh(fit, witness);
    }
    for (size_t i = 0; i < fit->count; i++)
        if (!fit->verdicts[i].module->build_id.size)
            conclude(&fit->verdicts[i]);
}
