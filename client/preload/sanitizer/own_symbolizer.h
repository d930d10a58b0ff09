/* A symbolizer for this process alone, as clang starts llvm-symbolizer. It answers LOOKUP requests
 * as the daemon does. It is no child of the process, and the process keeps no descriptor for it. */
#pragma once

/* Starts it unless it runs, and returns a connection or a negative errno. */
int own_symbolizer_connect(void);
