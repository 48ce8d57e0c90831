// link: -ljim -lm -ldl
#include <jim.h>

int main(void) {
    Jim_Interp *interpreter = Jim_CreateInterp();
    long answer = 0;
    Jim_RegisterCoreCommands(interpreter);
    if (Jim_Eval(interpreter, "expr {6 * 7}") != JIM_OK) return 1;
    return Jim_GetLong(interpreter, Jim_GetResult(interpreter), &answer) != JIM_OK || answer != 42;
}
