/* LLVM's demangler for C++ names, with no limit. Use it through bounded_demanglers.h. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the readable form in memory from malloc, or NULL if the name is not valid. */
char *llvm_demangler_run(const char *name);

#ifdef __cplusplus
}
#endif
