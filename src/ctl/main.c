#include "ctl/dispatch.h"

int main(int argc, char **argv)
{
    return dispatch_main((const char *const *)argv + (argc > 0), (size_t)(argc - (argc > 0)));
}
