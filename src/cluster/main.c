/* aecron-cluster: everything that speaks to etcd. See agent.h and follower.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "cluster/agent.h"
#include "cluster/follower.h"

int main(int argc, char **argv)
{
    bool keep = argc == 2 && strcmp(argv[1], "keep") == 0;
    bool follow = argc == 2 && strcmp(argv[1], "follow") == 0;

    /* The request holds the password. */
    prctl(PR_SET_DUMPABLE, 0L);
    json_t *request = keep || follow ? follower_receive() : NULL;
    if (json_array_size(json_object_get(json_object_get(request, "cluster"), "etcd")) == 0) {
        fputs("aecron-cluster: only aecrond starts this; see aecron-cluster(7)\n", stderr);
        json_decref(request);
        return 2;
    }
    (keep ? agent_main : follower_main)(request);
    json_decref(request);
    return EXIT_SUCCESS;
}
