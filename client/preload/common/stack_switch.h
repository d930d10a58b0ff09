/* Calls a function on another stack. Unwinders find their way back to the caller's. */
#pragma once

/* `top` is the end of the other stack's memory, and a multiple of 16. */
void stack_switch(void (*function)(void *argument), void *argument, void *top);
