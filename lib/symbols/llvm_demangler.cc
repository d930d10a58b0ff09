/* LLVM's demangler has a C++ interface only. */
#include <llvm/Demangle/Demangle.h>

#include "lib/symbols/llvm_demangler.h"

char *llvm_demangler_run(const char *name)
{
    return llvm::itaniumDemangle(name);
}
