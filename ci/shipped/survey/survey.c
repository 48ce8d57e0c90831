/* Prints a line for each thing that the libraries find through their plugins. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#ifdef WITH_FABRICS
#include <rdma/fabric.h>
#include <uct/api/uct.h>

static void transports(uct_component_h component, const char *domain) {
    uct_md_config_t *config;
    uct_md_h opened;
    uct_tl_resource_desc_t *found;
    unsigned count;
    if (uct_md_config_read(component, NULL, NULL, &config) != UCS_OK)
        return;
    if (uct_md_open(component, domain, config, &opened) == UCS_OK) {
        if (uct_md_query_tl_resources(opened, &found, &count) == UCS_OK) {
            for (unsigned i = 0; i < count; i++)
                printf("transport %s\n", found[i].tl_name);
            uct_release_tl_resource_list(found);
        }
        uct_md_close(opened);
    }
    uct_config_release(config);
}

static void fabrics(void) {
    uct_component_h *components;
    unsigned count = 0;
    uct_query_components(&components, &count);
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t about = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME | UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
        uct_component_query(components[i], &about);
        printf("component %s\n", about.name);
        uct_md_resource_desc_t domains[about.md_resource_count + 1];
        about.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        about.md_resources = domains;
        uct_component_query(components[i], &about);
        for (unsigned j = 0; j < about.md_resource_count; j++)
            transports(components[i], domains[j].md_name);
    }
    struct fi_info *providers = NULL;
    fi_getinfo(FI_VERSION(1, 18), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers);
    for (struct fi_info *one = providers; one; one = one->next)
        printf("provider %s\n", one->fabric_attr->prov_name);
    fi_freeinfo(providers);
}
#endif

void survey(void) {
    Dl_info verbs;
    if (dladdr((void *)ibv_get_device_list, &verbs))
        printf("from %s\n", verbs.dli_fname);
    struct ibv_device **devices = ibv_get_device_list(NULL);
    for (int i = 0; devices && devices[i]; i++)
        printf("device %s\n", ibv_get_device_name(devices[i]));
#ifdef WITH_FABRICS
    fabrics();
#endif
    fflush(stdout);
}
