/* aecron-cluster: everything that speaks to etcd. See keeper.h and follower.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "cluster/follower.h"
#include "cluster/keeper.h"

int main(int argc, char **argv)
{
    bool keep = argc == 2 && strcmp(argv[1], "keep") == 0;
    bool follow = argc == 2 && strcmp(argv[1], "follow") == 0;

    /* The order holds the password. */
    prctl(PR_SET_DUMPABLE, 0L);
    json_t *order = keep || follow ? follower_receive() : NULL;
    if (json_array_size(json_object_get(json_object_get(order, "cluster"), "etcd")) == 0) {
        fputs("aecron-cluster: only aecrond starts this; see aecron-cluster(7)\n", stderr);
        json_decref(order);
        return 2;
    }
    (keep ? keeper_main : follower_main)(order);
    json_decref(order);
    return EXIT_SUCCESS;
}
