// link: -lbpf
#include <bpf/btf.h>

int main(void) {
    struct btf *types = btf__new_empty();
    int id = btf__add_int(types, "word", 4, BTF_INT_SIGNED);
    return id != 1 || btf__find_by_name(types, "word") != id || btf__resolve_size(types, id) != 4;
}
