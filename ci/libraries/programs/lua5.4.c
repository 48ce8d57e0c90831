// link: -llua -lm -ldl
#include <lauxlib.h>

int main(void) {
    lua_State *state = luaL_newstate();
    return luaL_dostring(state, "return 6 * 7") || lua_tointeger(state, -1) != 42;
}
