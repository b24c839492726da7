#include "ctl/cmd.h"

int main(int argc, char **argv)
{
    return cmd_main((const char *const *)argv + (argc > 0), (size_t)(argc - (argc > 0)));
}
