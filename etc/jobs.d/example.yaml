# Harmless jobs to start from; see aecron.yaml(5). Copy this to /etc/aecron/jobs.d/, or for your own
# daemon to ~/.config/aecron/jobs.d/. "aectl check FILE" tries a file without running anything.

defaults:
  timeout: 5m

jobs:
  heartbeat:
    description: A string is a line for the shell
    every: 1m
    command: echo "alive at $AECRON_SLOT"

  disk-report:
    description: A list runs with no shell
    schedule: "30 7 * * mon-fri"  # always in quotes
    command: [df, -h, /]
    catchup: once  # run late if the host was off at 07:30
    retry: {attempts: 3, delay: 1m, backoff: 2}

  load-report:
    description: Runs after each success of disk-report
    after: disk-report
    command: cat /proc/loadavg

  greet:
    description: Runs only with "aectl run greet"
    schedule: "@manual"
    env:
      NAME: world
    command: echo "hello, $NAME"
